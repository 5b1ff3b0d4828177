//! One entry of a module as a flat list of ops, with calls, launch regions and islands opened up.
//!
//! The list is a view: the module stays as it was read. An op in a function appears once for each
//! call, since two calls may sit on two devices. Every op comes after those that it depends on.

mod flatten;
mod functions;
mod names;
mod ports;

use std::ops::Index;
use std::sync::Arc;

use devplace_devices::{DeviceName, MalformedName};
use devplace_diagnostic::{Diagnostic, Span};
use devplace_ir::{Module, OpId, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OpIndex(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueIndex(pub usize);

#[derive(Debug, Default)]
pub struct Program {
    pub entry: String,
    pub span: Option<Span>,
    pub ops: Vec<SourceOp>,
    pub values: Vec<ValueInfo>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// A saved model's initialiser, which is not among the ops.
    pub initialiser: Option<OpId>,
}

#[derive(Debug)]
pub struct SourceOp {
    pub id: OpId,
    /// Unique in the program.
    pub name: String,
    /// With its dialect: `tf.MatMul`.
    pub kind: Arc<str>,
    pub function: Arc<str>,
    pub span: Option<Span>,
    pub operands: Vec<ValueIndex>,
    /// The outer values that its regions use.
    pub captures: Vec<ValueIndex>,
    pub results: Vec<ValueIndex>,
    /// Its control dependencies.
    pub after: Vec<OpIndex>,
    pub request: Option<Request>,
    /// Which launch region it is directly in.
    pub launch: Option<usize>,
    /// The names in its `_class` attribute.
    pub colocated_with: Vec<String>,
}

/// The device that an op asks for, itself or through what encloses it.
#[derive(Clone, Debug)]
pub struct Request {
    pub device: Result<DeviceName, MalformedName>,
    pub kind: RequestKind,
    pub span: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    Attribute,
    Launch,
    Call,
}

#[derive(Debug)]
pub struct ValueInfo {
    pub declared: Type,
    /// The op and which of its results this is. An input has none.
    pub producer: Option<(OpIndex, usize)>,
}

/// An input or an output.
#[derive(Debug)]
pub struct Port {
    pub value: ValueIndex,
    /// Its names in the model, the best first, and lastly its position.
    pub names: Vec<String>,
}

impl Program {
    /// Opens the function or signature `entry`, or else the obvious one. The module must be verified.
    pub fn of(module: &Module, entry: Option<&str>) -> Result<Self, Diagnostic> {
        let functions = functions::Functions::of(module);
        let entry = functions.entry(entry)?;
        functions.check_expansion(entry)?;
        flatten::flatten(module, &functions, entry)
    }

    pub fn op_indices(&self) -> impl Iterator<Item = OpIndex> + use<> {
        (0..self.ops.len()).map(OpIndex)
    }
}

impl SourceOp {
    pub fn reads(&self) -> impl Iterator<Item = ValueIndex> {
        self.operands.iter().chain(&self.captures).copied()
    }

    /// An error about this op. `clause` continues "op (kind): ".
    pub fn error(&self, clause: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::new(format!("`{}` ({}): {clause}", self.name, self.kind)).at(&self.span)
    }
}

impl Port {
    pub fn name(&self) -> &str {
        &self.names[0]
    }
}

impl Index<OpIndex> for Program {
    type Output = SourceOp;

    fn index(&self, index: OpIndex) -> &SourceOp {
        &self.ops[index.0]
    }
}

impl Index<ValueIndex> for Program {
    type Output = ValueInfo;

    fn index(&self, index: ValueIndex) -> &ValueInfo {
        &self.values[index.0]
    }
}
