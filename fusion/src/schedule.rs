//! Kernels and buffers: all that a back end needs to know of a program.

use devplace_prim::{Dim, NodeId, OutOfRange, Reduction, WindowAxis};
use devplace_tensor::{DType, Tensor};

use crate::{Assumed, Formula, Layout, Unfused};

/// Kernels in an order to run in. No kernel but a scatter reads the buffer that it writes, and no
/// buffer holds strings. Under sizes that pass the graph's guards, every access is in bounds.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// Indexed by [`BufferId`].
    pub buffers: Vec<Buffer>,
    pub kernels: Vec<Kernel>,
    pub outputs: Vec<Output>,
    pub assumed: Assumed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BufferId(pub usize);

/// A flat array.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub dtype: DType,
    pub elements: Dim,
    pub contents: Contents,
}

#[derive(Clone, Debug)]
pub enum Contents {
    /// The subgraph's input at this position.
    Input(usize),
    Constant(Tensor),
    /// Integers that follow from the sizes of the call.
    Sizes(Vec<Dim>),
    /// Written by one kernel, or by several: those of its parts, and the scatters that update it.
    Computed,
}

/// A whole buffer of any [`Contents`]. Two outputs may share one.
#[derive(Clone, Debug)]
pub struct Output {
    pub buffer: BufferId,
    pub shape: Vec<Dim>,
}

/// For each `i` below `elements`: `output[store(i)] = formula(i)`.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub elements: Dim,
    /// The big op whose row-major result the formula reads as [`StepKind::Core`](crate::StepKind::Core).
    pub core: Option<Core>,
    pub formula: Formula,
    pub output: BufferId,
    /// Contiguous from 0, but for the parts of a concatenation or a padding, which have no core.
    pub store: Layout,
    /// The nodes that it computes, in order, or the one that it copies.
    pub nodes: Vec<NodeId>,
    /// Why it is a kernel of its own, if the next one might have done its work.
    pub unfused: Option<Unfused>,
}

/// Plain buffers are read in row-major order. A core has the element type of its first operand.
#[derive(Clone, Debug)]
pub enum Core {
    /// `[batch, m, k]` times `[batch, k, n]`.
    MatMul { batch: Dim, m: Dim, k: Dim, n: Dim, lhs: Matrices, rhs: Matrices },
    /// As `Prim::Conv`. The filter is `[taps.., depth, features]`, where a group has `depth` inputs.
    Conv {
        input: BufferId,
        filter: BufferId,
        batch: Dim,
        space: Vec<Dim>,
        window: Vec<WindowAxis>,
        groups: usize,
        depth: usize,
        features: usize,
        /// With one, the input is `i8` and counts from it, the filter is a constant of `i8`, and
        /// the result is `f32`. A depthwise filter then has one feature for each group.
        zero_point: Option<i8>,
    },
    /// As `Prim::Pool`.
    Pool { reduction: Reduction, input: BufferId, shape: Vec<Dim>, window: Vec<WindowAxis> },
    /// Removes the middle axis of `[outer, length, inner]`, whose elements `input` computes.
    Reduce { reduction: Reduction, input: Formula, outer: Dim, length: Dim, inner: Dim },
    /// Gives `[outer, count, inner]`.
    Take { table: BufferId, indexing: Indexing },
    /// Applies the updates `[outer, count, inner]` to the kernel's output, which holds the table
    /// already. No formula follows it.
    Scatter { indexing: Indexing, updates: BufferId, combine: Option<Reduction> },
    /// As `Prim::Argsort`, for rows of `length`. It gives `i32`, and no formula follows it.
    Argsort { keys: BufferId, length: Dim },
    /// Along the middle axis of `[outer, length, inner]`. No formula follows it.
    Scan { reduction: Reduction, input: BufferId, length: Dim, inner: Dim },
    /// The elements are `[rows, length]`, with a length of [`MAX_ROW`](crate::MAX_ROW) at most.
    /// It has no result of its own: the formula has totals of the element's row.
    Rows { rows: Dim, length: Dim },
    /// No formula follows it.
    Attention(Box<Attention>),
}

/// `result = (softmax(scores(query × key)) * factor) × value` in `f32`, for each of `batch`.
/// As in its separate ops, a row of scores with a NaN, with infinity, or with nothing above
/// minus infinity gives NaN. With no keys, the result is 0.
#[derive(Clone, Debug)]
pub struct Attention {
    pub batch: Dim,
    pub queries: Dim,
    /// [`MAX_KEYS`](crate::MAX_KEYS) at most.
    pub keys: Dim,
    /// It and `width` are [`MAX_HEAD`](crate::MAX_HEAD) at most.
    pub depth: Dim,
    pub width: Dim,
    /// `[batch, queries, depth]`.
    pub query: Matrices,
    /// `[batch, depth, keys]`.
    pub key: Matrices,
    /// `[batch, keys, width]`.
    pub value: Matrices,
    /// `[batch, queries, width]`. It covers the kernel's output, each element once.
    pub result: Matrices,
    /// Over `[batch, queries, keys]`, with the first product as its core: scales and masks.
    pub scores: Formula,
    /// Over the same elements, without a core.
    pub factor: Option<Formula>,
}

/// A table `[outer, length, inner]`, and `count` indices along its middle axis.
#[derive(Clone, Debug)]
pub struct Indexing {
    pub indices: BufferId,
    pub outer: Dim,
    pub length: Dim,
    pub inner: Dim,
    pub count: Dim,
    pub out_of_range: OutOfRange,
    pub node: NodeId,
}

/// Element `[b, row, column]` is at `batch(b) + row * row_stride + column * column_stride`.
/// Strides may be zero or negative.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrices {
    pub buffer: BufferId,
    pub batch: Layout,
    pub row_stride: Dim,
    pub column_stride: Dim,
}

impl Matrices {
    pub(crate) fn transposed(&self) -> Self {
        let (row_stride, column_stride) = (self.column_stride.clone(), self.row_stride.clone());
        Self { row_stride, column_stride, ..self.clone() }
    }
}

impl Kernel {
    /// What it does, in a word for a profile.
    pub fn kind(&self) -> &'static str {
        match &self.core {
            None if self.formula.0.len() == 1 => "copy",
            None => "elementwise",
            Some(Core::MatMul { .. }) => "matmul",
            Some(Core::Conv { zero_point: Some(_), .. }) => "int8 product",
            Some(Core::Conv { depth: 1, groups: 2.., .. }) => "depthwise",
            Some(Core::Conv { .. }) => "convolution",
            Some(Core::Pool { .. }) => "pooling",
            Some(Core::Reduce { .. }) => "reduction",
            Some(Core::Take { .. }) => "gather",
            Some(Core::Scatter { .. }) => "scatter",
            Some(Core::Argsort { .. }) => "sort",
            Some(Core::Scan { .. }) => "scan",
            Some(Core::Rows { .. }) => "rows",
            Some(Core::Attention(_)) => "attention",
        }
    }
}
