//! Which array of an archive is which input.

use std::path::Path;

use devplace_diagnostic::Diagnostic;
use devplace_tensor::{Archive, Tensor};

use crate::api::Port;

/// An archive in memory. An array is decoded only when it is asked for.
pub struct Arrays {
    archive: Archive,
    bytes: Vec<u8>,
    /// As the file has them, but for `.npy`.
    keys: Vec<String>,
}

impl Arrays {
    pub fn open(path: &Path, archive: Archive) -> Result<Self, Diagnostic> {
        let bytes = super::contents(path)?;
        let kind = match archive {
            Archive::Npz => ".npz",
            Archive::Safetensors => "safetensors",
        };
        let mut keys = archive.keys(&bytes).map_err(|why| {
            Diagnostic::new(format!("{} is cut short or is no {kind} file", path.display()))
                .note(why.to_string())
        })?;
        keys.sort();
        Ok(Self { archive, bytes, keys })
    }

    /// `numpy.savez` calls its positional arguments `arr_0`, `arr_1` and so on.
    pub fn names(&self) -> Vec<String> {
        self.keys.iter().map(|key| position(key).unwrap_or(key).into()).collect()
    }

    /// The array of the input's name or position, or else the only one.
    pub fn tensor_for(&self, port: &Port) -> Result<Tensor, String> {
        let is_own =
            |key: &&String| port.is_named(key) || position(key).is_some_and(|n| port.is_named(n));
        let key = match (&self.keys.iter().filter(is_own).collect::<Vec<_>>()[..], &self.keys[..]) {
            (&[key], _) | ([], [key]) => key,
            ([first, second, ..], _) => {
                return Err(format!("it has both `{first}` and `{second}`"));
            }
            ([], []) => return Err("it holds no array".into()),
            ([], all) => {
                let listed = all[..all.len().min(50)].join(", ");
                return Err(format!("it has no array of that name, only {listed}"));
            }
        };
        let tensor = self.archive.tensor(&self.bytes, key);
        tensor.map_err(|why| format!("in its array `{key}`, {why}"))
    }
}

fn position(key: &str) -> Option<&str> {
    key.strip_prefix("arr_").filter(|number| number.parse::<usize>().is_ok())
}
