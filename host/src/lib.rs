//! The ops that only the host can run: strings, lookup tables, tensor lists, ragged and sparse
//! tensors, images, sound, factorisations, random numbers, searches and assertions.
//!
//! A lowering has checked the element types and the ranks of what it passes. The data is checked here.

/// An error whose text is formatted as by `format!`.
macro_rules! error {
    ($($message:tt)*) => {
        $crate::HostError(format!($($message)*))
    };
}

macro_rules! refuse {
    ($($message:tt)*) => {
        Err(error!($($message)*))
    };
}

mod assertions;
pub mod audio;
mod beam;
mod cross;
mod example;
pub mod hash;
mod image;
mod list;
mod matrix;
mod op;
pub mod places;
pub mod ragged;
pub mod random;
pub mod sparse;
pub mod suppression;
mod table;
mod tensors;
pub mod text;
mod vocabulary;

pub use assertions::{Closeness, assert};
pub use beam::BeamSearch;
pub use cross::{Column, Cross};
pub use example::Examples;
pub use image::decode_image;
pub use list::List;
pub use matrix::{Matrix, Triangle};
pub use op::{Datum, HostOp, State};
pub use table::{Table, TableKind, TableType};
pub use vocabulary::{LinePart, Vocabulary};

/// Why an op failed on its data, as a clause about that op.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct HostError(pub String);

type Result<T> = std::result::Result<T, HostError>;
