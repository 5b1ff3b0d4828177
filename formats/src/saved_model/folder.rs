//! The files of a SavedModel.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use devplace_diagnostic::Diagnostic;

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

/// The absolute path of an asset, which must lie inside the model's folder. It need not exist.
pub(super) fn asset(folder: &Path, name: &str) -> Result<PathBuf, Diagnostic> {
    let outside = || {
        Diagnostic::new(format!(
            "the asset `{name}` lies outside the model's folder, {}",
            folder.display()
        ))
        .help("put the file itself, not a link to it, in the model's folder `assets`")
    };
    let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if !Path::new(name).components().all(descends) {
        return Err(outside());
    }
    let folder = folder.canonicalize().map_err(|error| unreadable(folder, error))?;
    let path = folder.join("assets").join(name);
    match path.canonicalize() {
        Ok(real) if real.starts_with(&folder) => Ok(real),
        Ok(_) => Err(outside()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(path),
        Err(error) => Err(unreadable(&path, error)),
    }
}
