//! Model files, to and from the IR.
//!
//! [`read`] takes any model that devplace knows, and gives a verified module that keeps the names
//! of its nodes. No length in a file is trusted before it is checked. Weights stay in the file's
//! memory map wherever the format stores them as plain bytes.

pub mod bytecode;
pub mod checkpoint;
pub mod export;
mod file;
mod identify;
mod import;
pub mod outline;
pub mod plan;
mod proto;
mod saved_model;
mod tensorflow;
pub mod tflite;

use std::path::{Path, PathBuf};

use bytes::Bytes;
use devplace_diagnostic::{Diagnostic, Source};
use devplace_ir::{ModelFiles, Module};

use identify::{Format, identify};
pub use tensorflow::signature::verify_tf_ops;

/// The two forms of a protocol buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Binary,
    Text,
}

/// Reads and verifies MLIR text or bytecode, a GraphDef, a TFLite file, or a SavedModel. That may
/// be named by its folder, its `saved_model.pb` or `.pbtxt`, or a folder of numbered versions.
pub fn read(path: &Path) -> Result<Module, Diagnostic> {
    read_allowing(path, &[])
}

/// As [`read`], for a model that may also read these files and folders.
pub fn read_allowing(path: &Path, readable: &[PathBuf]) -> Result<Module, Diagnostic> {
    let path = &if path.is_dir() { saved_model::locate(path)? } else { path.into() };
    let (name, files) = (path.display().to_string(), ModelFiles::beside(path, readable));
    let bytes = file::map(path).map_err(|error| unreadable(path, error))?;
    let format = identify(path, &bytes)?;
    let mut module = match format {
        Format::MlirText => devplace_ir::parse(&text(path, bytes)?),
        Format::Bytecode => bytecode::read(&name, devplace_tensor::Bytes::from_owner(bytes)),
        Format::TfLite => tflite::read(&name, devplace_tensor::Bytes::from_owner(bytes)),
        Format::GraphDef(encoding) => graph_def(path, &decode(path, bytes, encoding, "GraphDef")?),
        Format::SavedModel(encoding) => {
            saved_model::read(path, &files, &decode(path, bytes, encoding, "SavedModel")?)
        }
    }?;
    module.files = files;
    match devplace_ir::verify(&module).and_then(|()| verify_tf_ops(&module)) {
        Ok(()) => Ok(module),
        Err(error) if matches!(format, Format::MlirText) => Err(error),
        Err(error) => Err(error.note(format!("in {name}"))),
    }
}

/// The files and folders that make up the model at `path`, whether they exist or not.
pub fn files_of(path: &Path) -> Vec<PathBuf> {
    let file = if path.is_dir() { saved_model::locate(path).ok() } else { Some(path.into()) };
    let Some(file) = file else { return vec![] };
    let is_saved_model =
        file.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("saved_model"));
    let parts = ["assets", "variables"].into_iter().filter(|_| is_saved_model);
    parts.map(|part| file.with_file_name(part)).chain([file.clone()]).collect()
}

/// Whether the model at `path` may read the file `other` by a name that it holds.
pub fn names_file(path: &Path, readable: &[PathBuf], other: &Path) -> bool {
    let names = || {
        let file = files_of(path).pop()?;
        let other = other.canonicalize().ok()?;
        ModelFiles::beside(&file, readable).resolve(&other).ok()?;
        // A look at its bytes saves most models a second reading.
        memchr::memmem::find(&file::map(&file).ok()?, plan::FILE_READER.as_bytes())?;
        let mut module = read_allowing(path, readable).ok()?;
        Some(plan::named_files(&mut module).contains(&other))
    };
    names() == Some(true)
}

fn graph_def(path: &Path, graph: &proto::GraphDef) -> Result<Module, Diagnostic> {
    if graph.node.is_empty() && graph.library.function.is_empty() {
        let error = Diagnostic::new(format!("{} has no nodes", path.display()));
        return Err(error.help("if it belongs to a SavedModel, name that model's folder"));
    }
    import::graph_def(graph).map_err(|problem| unreadable(path, problem))
}

fn decode<M: proto::Message>(
    path: &Path,
    bytes: Bytes,
    encoding: Encoding,
    kind: &str,
) -> Result<M, Diagnostic> {
    match encoding {
        Encoding::Text => proto::parse(&text(path, bytes)?),
        Encoding::Binary => M::decode(bytes).map_err(|error| {
            Diagnostic::new(format!("{} is cut short or corrupt, or is no {kind}", path.display()))
                .note(error.to_string())
                .help("copy or export it again; if it is text, give it the extension .pbtxt")
        }),
    }
}

fn text(path: &Path, bytes: Bytes) -> Result<Source, Diagnostic> {
    let name = path.display().to_string();
    match str::from_utf8(&bytes) {
        Ok(text) => Ok(Source::new(name, text.into())),
        Err(_) => Err(Diagnostic::new(format!("{name} is not UTF-8 text"))
            .note("devplace reads MLIR, SavedModel, GraphDef (.pb, .pbtxt) and TFLite")
            .help("if it is text in another encoding, such as UTF-16, save it as UTF-8")),
    }
}

fn unreadable(path: &Path, problem: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot read {}: {problem}", path.display()))
}
