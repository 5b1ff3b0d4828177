//! The files of a SavedModel.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use devplace_diagnostic::Diagnostic;
use devplace_ir::ModelFiles;

use crate::unreadable;

/// The `saved_model.pb` or `.pbtxt` of a model's folder, or of a serving folder's highest version.
pub(crate) fn locate(folder: &Path) -> Result<PathBuf, Diagnostic> {
    let entries = list(folder)?;
    if let Some(file) = model_file(&entries) {
        return Ok(file);
    }
    let version = |path: &PathBuf| path.file_name()?.to_str()?.parse::<u64>().ok();
    let versions = entries.iter().filter(|path| path.is_dir() && version(path).is_some());
    if let Some(newest) = versions.max_by_key(|path| version(path)) {
        let entries = list(newest)?;
        return model_file(&entries).ok_or_else(|| no_model(newest, &entries));
    }
    Err(no_model(folder, &entries))
}

fn list(folder: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let entries = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    entries.map_err(|error| unreadable(folder, error))
}

fn model_file(entries: &[PathBuf]) -> Option<PathBuf> {
    let named = |name| {
        entries
            .iter()
            .find(|path| path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name)))
    };
    named("saved_model.pb").or_else(|| named("saved_model.pbtxt")).cloned()
}

fn no_model(folder: &Path, entries: &[PathBuf]) -> Diagnostic {
    let error = Diagnostic::new(format!("{} holds no saved_model.pb", folder.display()));
    if entries.iter().any(|path| path.extension().is_some_and(|extension| extension == "index")) {
        error
            .note("it holds a checkpoint, which has weights but no graph")
            .help("export the model as a SavedModel")
    } else {
        error.help(
            "name a SavedModel's folder, a folder of its numbered versions, or a model's file",
        )
    }
}

/// The absolute path of an asset, which the model must be allowed to read. It need not exist.
pub(super) fn asset(files: &ModelFiles, name: &str) -> Result<PathBuf, Diagnostic> {
    let folder = files.real_folder().map_err(|error| unreadable(&files.folder, error))?;
    let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if !Path::new(name).components().all(descends) {
        let folder = folder.display();
        let message = format!("the asset `{name}` lies outside the model's folder, {folder}");
        return Err(Diagnostic::new(message).help("export the model with the file in `assets`"));
    }
    let path = folder.join("assets").join(name);
    check(files, &path).map(|()| path)
}

/// The checkpoint's index, if the model may read that and all its shards.
pub(super) fn checkpoint(files: &ModelFiles) -> Result<PathBuf, Diagnostic> {
    let folder = files.folder.join("variables");
    for path in list(&folder)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name == "variables.index" || name.starts_with("variables.data-") {
            check(files, &Path::new("variables").join(&*name))?;
        }
    }
    Ok(folder.join("variables.index"))
}

/// A missing file is left to whoever needs it.
fn check(files: &ModelFiles, name: &Path) -> Result<(), Diagnostic> {
    match files.resolve(name) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(unreadable(&files.folder.join(name), error)
                .help("put the file itself in the model's folder, not a link to it"))
        }
        _ => Ok(()),
    }
}
