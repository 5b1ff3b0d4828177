//! MLIR bytecode as StableHLO writes it: the builtin dialect and VHLO, in versions 0 to 6.
//!
//! The module is the one that the same program's text parses to, and its constants share the
//! file's bytes. Attributes, types and regions nest [`MAX_NESTING`] deep at most, and what they
//! share may unfold to a fixed multiple of the file's size.
//!
//! [`MAX_NESTING`]: devplace_ir::MAX_NESTING

mod attributes;
mod cursor;
mod entries;
mod locations;
mod ops;
mod sections;
mod types;
mod upgrade;

use std::ops::Range;

use devplace_diagnostic::Diagnostic;
use devplace_ir::Module;
use devplace_tensor::Bytes;

use crate::tflite::flatbuffer::{File, share};
use cursor::Cursor;
use sections::Sections;
pub(crate) use upgrade::upgrade;

const MAGIC: &[u8] = b"ML\xefR";

/// Whether this is MLIR bytecode, alone or inside what `jax.export`'s `serialize` writes.
pub fn recognises(bytes: &[u8]) -> bool {
    bytecode_in(bytes).is_some()
}

/// `name` is what errors call the bytes.
pub fn read(name: &str, bytes: Bytes) -> Result<Module, Diagnostic> {
    decode(&bytes).map_err(|fault| fault.in_file(name))
}

fn decode(bytes: &Bytes) -> Decoded<Module> {
    let extent = bytecode_in(bytes).ok_or_else(|| damaged("it does not start as bytecode does"))?;
    let file = share(bytes, extent);
    ops::read_module(&Sections::read(Cursor::new(&file))?, &file)
}

fn bytecode_in(bytes: &[u8]) -> Option<Range<usize>> {
    /// The field `mlir_module_serialized` of JAX's table `Exported`.
    const EXPORTED_MODULE: usize = 13;
    if bytes.starts_with(MAGIC) {
        return Some(0..bytes.len());
    }
    let extent = File::new(bytes).root().ok()?.extent(EXPORTED_MODULE, 1).ok()?;
    bytes[extent.clone()].starts_with(MAGIC).then_some(extent)
}

type Decoded<T = ()> = Result<T, Fault>;

enum Fault {
    Damaged(String),
    /// Names something that bytecode may well hold.
    Unsupported(String),
    /// Says which limit the file is past.
    TooLarge(String),
}

fn damaged(reason: impl Into<String>) -> Fault {
    Fault::Damaged(reason.into())
}

impl Fault {
    fn in_file(self, name: &str) -> Diagnostic {
        match self {
            Self::Damaged(reason) => {
                Diagnostic::new(format!("`{name}` is damaged MLIR bytecode: {reason}"))
                    .help("copy or export it again")
            }
            Self::Unsupported(what) => {
                Diagnostic::new(format!("`{name}` holds {what}, which devplace cannot decode"))
                    .note("it decodes the portable bytecode of StableHLO 0.9 to 1.17")
                    .help("give it the module as MLIR text")
            }
            Self::TooLarge(limit) => Diagnostic::new(format!("`{name}` is past a limit: {limit}")),
        }
    }
}
