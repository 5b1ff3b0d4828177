//! A SavedModel's folder, which takes the place of nothing but another.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use devplace_diagnostic::Diagnostic;
use devplace_formats::Encoding;
use devplace_ir::ModelFiles;

use super::Result;
use crate::files::{self, Folder};

const MODEL_FILES: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];
/// What stays true of a model when its devices change.
const COPIED: [&str; 5] = ["assets", "assets.extra", "debug", "keras_metadata.pb", "variables"];
/// Identifies the graph, so a placed model must not inherit it. TensorFlow loads one without.
const FINGERPRINT: &str = "fingerprint.pb";

/// Refuses a place where writing would destroy the source, or anything but an earlier SavedModel.
pub fn check(path: &Path, model: &Path) -> Result {
    let refusal = |problem: &str| {
        let message = format!("cannot emit a SavedModel as {}: {problem}", path.display());
        Err(Diagnostic::new(message).help("name a folder that is new or empty"))
    };
    let folder = files::resolved(path);
    let mut sources = devplace_formats::files_of(model).into_iter();
    if sources.any(|source| files::resolved(&source).starts_with(&folder)) {
        return refusal("the model that is being placed would be written over");
    }
    let held = match list(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => vec![],
        Err(error) => return refusal(&error.to_string()),
        Ok(held) => held,
    };
    let is_among = |path: &Path, names: &[&str]| names.iter().any(|name| path.ends_with(name));
    let is_model = held.iter().any(|path| is_among(path, &MODEL_FILES));
    let parts = [&MODEL_FILES[..], &COPIED, &[FINGERPRINT]].concat();
    match held.iter().find(|path| !is_model || !is_among(path, &parts)) {
        Some(other) => refusal(&format!("{} is no part of a SavedModel", other.display())),
        None => Ok(()),
    }
}

/// `source` has the variables and assets.
pub fn fill(
    new: &mut Folder,
    graph: &[u8],
    encoding: Encoding,
    source: Option<&ModelFiles>,
) -> io::Result<()> {
    let name = MODEL_FILES[usize::from(encoding == Encoding::Text)];
    new.add(Path::new(name), |out| out.write_all(graph))?;
    source.map_or(Ok(()), |source| copy_parts(source, new))
}

fn copy_parts(model: &ModelFiles, new: &mut Folder) -> io::Result<()> {
    let source = model.real_folder()?;
    let parts = COPIED.iter().map(PathBuf::from).filter(|part| source.join(part).exists());
    let mut pending: Vec<PathBuf> = parts.collect();
    while let Some(part) = pending.pop() {
        let from = source.join(&part);
        let mut copy = || {
            let real = model.resolve(&part)?;
            let mut above = from.ancestors().skip(1);
            if real.is_file() {
                new.add(&part, |out| {
                    out.get_ref().set_permissions(real.metadata()?.permissions())?;
                    io::copy(&mut File::open(&real)?, out).map(drop)
                })
            } else if above.any(|folder| files::resolved(folder).starts_with(&real)) {
                Err(io::Error::other("the copy would have to contain itself"))
            } else {
                let names =
                    list(&from)?.into_iter().filter_map(|path| Some(part.join(path.file_name()?)));
                pending.extend(names);
                new.add_folder(&part);
                Ok(())
            }
        };
        copy().map_err(|error| io::Error::other(format!("copying {}: {error}", from.display())))?;
    }
    Ok(())
}

fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    folder.read_dir()?.map(|entry| Ok(entry?.path())).collect()
}
