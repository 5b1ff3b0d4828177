//! The files that a model may read, such as vocabularies, so that a plan can carry them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use devplace_diagnostic::Diagnostic;
use devplace_ir::{Elements, ElementsData, ModelFiles, Module, Op};
use devplace_tensor::Bytes;

use crate::{file, unreadable};

/// What the name of each op that opens a file has in it.
pub(crate) const FILE_READER: &str = "InitializeTableFromTextFile";

/// Whether an op of this name opens a file.
pub fn reads_files(kind: &str) -> bool {
    kind.contains(FILE_READER)
}

/// The real paths of the files that a plan would carry.
pub(crate) fn named_files(module: &mut Module) -> Vec<PathBuf> {
    let files = module.files.clone();
    module.ops_mut().iter().filter_map(|op| Some(named_file(op, &files)?.1)).collect()
}

/// Has the module carry each file that it may read and that a constant of one string names. A name
/// may reach its reader through calls and variables, so it is not followed. Absolute names inside
/// the model's folder are made relative.
pub fn carry_files(module: &mut Module) -> Result<Arc<BTreeMap<String, Bytes>>, Diagnostic> {
    let (files, mut carried) = (module.files.clone(), BTreeMap::new());
    if let Some(carried) = files.carried {
        return Ok(carried);
    }
    if module.ops_mut().iter().any(|op| reads_files(&op.name)) {
        for op in module.ops_mut() {
            let Some((name, path, constant)) = named_file(op, &files) else { continue };
            let bytes = file::map(&path).map_err(|error| unreadable(&path, error))?;
            op.set_attribute("value", constant.into());
            carried.insert(name, Bytes::from_owner(bytes));
        }
    }
    Ok(module.files.carried.insert(carried.into()).clone())
}

/// The name that the file has in a plan, its path, and the constant that holds that name.
fn named_file(op: &Op, files: &ModelFiles) -> Option<(String, PathBuf, Elements)> {
    let Elements { ty, data: ElementsData::Strings(strings) } =
        op.attribute("value")?.as_elements()?
    else {
        return None;
    };
    let [written] = &strings[..] else { return None };
    let written = Path::new(str::from_utf8(written).ok()?);
    let path = files.resolve(written).ok().filter(|path| path.is_file())?;
    let folder = files.real_folder().ok()?;
    let inside = [written, &path].into_iter().find_map(|path| path.strip_prefix(&folder).ok());
    let name = inside.filter(|_| written.is_absolute()).unwrap_or(written).to_str()?.to_owned();
    let data = ElementsData::Strings([name.as_bytes().into()].into());
    Some((name, path, Elements { ty: ty.clone(), data }))
}
