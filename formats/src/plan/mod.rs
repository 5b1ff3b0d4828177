//! Compiled plans: a module as it was read, with its weights and files, and the caller's manifest.
//!
//! The program is generic MLIR text, which every release reads, with its large constants cut out
//! into sections that stay in the file's memory map. `docs/plans.md` has the layout.

mod assets;
mod container;
mod weights;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use devplace_diagnostic::{Diagnostic, Source};
use devplace_ir::Module;
use devplace_tensor::Bytes;

pub(crate) use assets::{FILE_READER, named_files};
pub use assets::{carry_files, reads_files};
pub(crate) use container::MAGIC;

use crate::{file, unreadable, verify_tf_ops};

/// The sections that every plan starts with: its manifest, its program, and its files' names.
const FIXED_SECTIONS: usize = 3;

/// Why a file does not open as a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Unreadable,
    Damaged,
    Newer,
}

/// A plan that is ready to be written. It shares the module's weights.
pub struct Sections(Vec<Bytes>);

impl Sections {
    pub fn of(mut module: Module, manifest: Vec<u8>) -> Result<Self, Diagnostic> {
        let files = carry_files(&mut module)?;
        let names: Vec<u8> = files.keys().flat_map(|name| name.bytes().chain([0])).collect();
        let weights = weights::cut(&mut module, FIXED_SECTIONS + files.len())?;
        let program = Source::new("the plan", devplace_ir::print_generic_with_names(&module));
        // Binary formats may nest deeper than text can, and that should not wait for the first run.
        devplace_ir::parse(&program).map_err(|error| {
            Diagnostic::new(format!("the model cannot be stored in a plan: {}", error.message()))
        })?;
        let fixed = [manifest, program.text().into(), names].map(Bytes::from);
        Ok(Self(fixed.into_iter().chain(files.values().cloned()).chain(weights).collect()))
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        container::write(&self.0, out)
    }
}

/// Whether a file is named as a plan, or starts as one.
pub fn recognises(path: &Path) -> bool {
    let mut head = [0; MAGIC.len()];
    let mut read_head = || File::open(path)?.read_exact(&mut head);
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("plan"))
        && !path.is_dir()
        || path.is_file() && read_head().is_ok() && head == MAGIC
}

/// The verified module and the manifest.
pub fn read(path: &Path) -> Result<(Module, Bytes), (Fault, Diagnostic)> {
    let bytes = file::map(path).map_err(|error| (Fault::Unreadable, unreadable(path, error)))?;
    let sections = container::read(path, &bytes)?;
    let module = module(&sections).map_err(|why| unknown(path, why.message()))?;
    Ok((module, sections[0].clone()))
}

fn module(sections: &[Bytes]) -> Result<Module, Diagnostic> {
    let [_, program, names, contents @ ..] = sections else {
        return Err(Diagnostic::new("it lacks a section"));
    };
    let text = |bytes| str::from_utf8(bytes).map_err(|error| Diagnostic::new(error.to_string()));
    let mut module = devplace_ir::parse(&Source::new("its program", text(program)?.into()))?;
    // Nobody has this text to look at, so messages give an op's name and not its line.
    module.ops_mut().iter_mut().for_each(|op| op.span = None);
    weights::restore(&mut module, sections)?;
    let names = text(names)?.split_terminator('\0').map(String::from);
    module.files.carried = Some(std::sync::Arc::new(names.zip(contents.iter().cloned()).collect()));
    devplace_ir::verify(&module).and_then(|()| verify_tf_ops(&module))?;
    Ok(module)
}

/// For a plan whose checksum holds, so that it is as some release wrote it. `why` is a clause.
pub fn unknown(path: &Path, why: &str) -> (Fault, Diagnostic) {
    let message =
        format!("the plan {} holds what this release does not know: {why}", path.display());
    (
        Fault::Newer,
        Diagnostic::new(message).help("upgrade devplace, or compile the job with this release"),
    )
}

/// `why` is a clause.
fn damaged(path: &Path, why: &str) -> (Fault, Diagnostic) {
    let error = Diagnostic::new(format!("the plan {} is damaged: {why}", path.display()));
    (Fault::Damaged, error.help("copy it again, or make it anew with `devplace compile`"))
}
