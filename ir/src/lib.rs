//! The program: ops, regions, attributes, types and locations, as MLIR defines them.
//!
//! Ops, blocks and values live in a [`Module`]'s arenas and are named by small indices. The IR
//! keeps what it read: the order of ops, raw device strings, and ops of dialects it does not know.
//!
//! [`parse()`] reads MLIR text, [`verify()`] checks what later stages rely on, and [`print()`]
//! writes text as MLIR does. In memory every op has its generic form, however it was written.

mod attribute;
mod dialect;
mod elements;
mod files;
mod float;
mod location;
mod module;
mod parse;
mod print;
mod registry;
mod syntax;
mod types;
mod verify;

pub use attribute::{Attribute, Dictionary};
pub use elements::{Elements, ElementsData};
pub use files::ModelFiles;
pub use float::FloatFormat;
pub use location::Location;
pub use module::{Block, BlockId, Module, Op, OpId, Region, ValueId};
pub use parse::{MAX_NESTING, parse, parse_chunks};
pub use print::{Form, print, print_generic_with_names, print_with_names};
pub use types::{FunctionType, QuantizedType, Signedness, TensorType, Type};
pub use verify::verify;
