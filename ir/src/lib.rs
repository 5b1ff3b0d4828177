//! The program: ops, regions, attributes, types and locations, as MLIR defines them.
//!
//! Ops, blocks and values live in a [`Module`]'s arenas and are named by small indices. The IR
//! keeps what it read: the order of ops, raw device strings, and ops of dialects it does not know.

mod attribute;
mod elements;
mod location;
mod module;
mod types;

pub use attribute::{Attribute, Dictionary};
pub use elements::{Elements, ElementsData};
pub use location::Location;
pub use module::{Block, BlockId, Module, Op, OpId, Region, ValueId};
pub use types::{FunctionType, Signedness, TensorType, Type};
