//! The ops that only the host can run: strings, lookup tables and assertions.

mod assertions;
mod fingerprint;
mod strings;
mod table;

use devplace_tensor::Tensor;

pub use assertions::Closeness;
pub use strings::StringOp;
pub use table::Table;

/// Its operands' types are checked when it is made.
#[derive(Clone, Debug, PartialEq)]
pub enum HostOp {
    Strings(StringOp),
    /// An op on the table with this number.
    Table(usize, TableOp),
    /// Operands: a value, and the value expected.
    Expect(Closeness),
    /// Operands: a condition, and the values to show if it is false.
    Assert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableOp {
    /// Operands: keys, and as many values.
    Fill,
    /// Operands: keys, and the value for a key that is absent.
    Find,
    Size,
}

/// Why an op failed on its data, as a clause about that op.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct HostError(String);

impl HostOp {
    /// Gives the op's result, if it has one.
    pub fn run(
        &self,
        operands: &[Tensor],
        tables: &mut [Table],
    ) -> Result<Option<Tensor>, HostError> {
        match *self {
            Self::Strings(ref op) => Ok(Some(op.run(operands))),
            Self::Table(table, TableOp::Fill) => {
                tables[table].fill(&operands[0], &operands[1]).map(|()| None)
            }
            Self::Table(table, TableOp::Find) => {
                tables[table].find(&operands[0], &operands[1]).map(Some)
            }
            Self::Table(table, TableOp::Size) => Ok(Some(tables[table].size())),
            Self::Expect(closeness) => closeness.expect(&operands[0], &operands[1]).map(|()| None),
            Self::Assert => assertions::assert(&operands[0], &operands[1..]).map(|()| None),
        }
    }
}
