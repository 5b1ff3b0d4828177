//! The files that a model may read. It is untrusted, and so are the links in its folder.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use devplace_tensor::Bytes;

#[derive(Clone, Debug, Default)]
pub struct ModelFiles {
    /// The model's own, in which relative names start. Empty for the current folder.
    pub folder: PathBuf,
    /// The other files and folders that it may read.
    readable: Vec<PathBuf>,
    /// The files of a compiled plan, by name. They take the place of all the rest.
    pub carried: Option<Arc<BTreeMap<String, Bytes>>>,
}

impl ModelFiles {
    /// Download caches make a model's file a link, and keep all its parts where that leads.
    pub fn beside(model_file: &Path, readable: &[PathBuf]) -> Self {
        let real_folder =
            model_file.canonicalize().ok().and_then(|file| Some(file.parent()?.into()));
        Self {
            folder: model_file.parent().unwrap_or(model_file).into(),
            readable: readable.iter().cloned().chain(real_folder).collect(),
            carried: None,
        }
    }

    pub fn real_folder(&self) -> io::Result<PathBuf> {
        Path::new(".").join(&self.folder).canonicalize()
    }

    /// Where a name leads, if the model may read there.
    pub fn resolve(&self, name: &Path) -> io::Result<PathBuf> {
        let folder = self.real_folder()?;
        let path = folder.join(name).canonicalize()?;
        let mut others = self.readable.iter().flat_map(|other| other.canonicalize());
        if path.starts_with(&folder) || others.any(|other| path.starts_with(other)) {
            return Ok(path);
        }
        let why = format!(
            "it lies outside the model's folder, {}, and is not listed as `readable`",
            folder.display()
        );
        Err(io::Error::new(ErrorKind::PermissionDenied, why))
    }

    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        if let Some(carried) = &self.carried {
            let why = "a plan carries only the files whose names are constants";
            return carried.get(name).map(|bytes| bytes.to_vec()).ok_or(io::Error::other(why));
        }
        match self.resolve(Path::new(name))? {
            path if path.is_file() => std::fs::read(path),
            _ => Err(io::Error::other("it is not a regular file")),
        }
    }
}
