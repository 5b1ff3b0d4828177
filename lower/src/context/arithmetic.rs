//! Element-wise helpers. They broadcast as NumPy does.

mod bits;
mod elementary;
mod special;
mod term;
mod transcendental;

use devplace_prim::{Binary, Comparison, Dim, NodeId, Prim, Reduction, ScalarOp, Unary};
use devplace_tensor::{DType, Scalar, Tensor};

use super::{Context, Result, invalid};
pub(crate) use special::{Special, Special2};
pub(crate) use term::Term;

/// A node, or a number that takes the element type of the operand beside it.
#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Node(NodeId),
    Number(f64),
}

impl From<NodeId> for Operand {
    fn from(node: NodeId) -> Self {
        Self::Node(node)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

/// The type that elements are computed in.
pub(crate) fn wide_dtype(dtype: DType) -> DType {
    if dtype.is_float() && dtype.size() == 2 { DType::F32 } else { dtype }
}

impl Context<'_> {
    pub fn scalar(&mut self, dtype: DType, value: Scalar) -> Result<NodeId> {
        if dtype == DType::String {
            return invalid("it is not defined for strings");
        }
        Ok(self.graph.constant(Tensor::scalar(dtype, value)))
    }

    /// An operand as a node, with the element type of `like` if it is a number.
    pub fn node_like(&mut self, like: NodeId, operand: impl Into<Operand>) -> Result<NodeId> {
        match operand.into() {
            Operand::Node(node) => Ok(node),
            Operand::Number(number) => self.scalar(self.dtype(like), Scalar::Float(number)),
        }
    }

    /// A size as a scalar of `dtype`.
    pub fn size_as(&mut self, size: &Dim, dtype: DType) -> Result<NodeId> {
        if let Some(size) = size.as_static() {
            return self.scalar(dtype, Scalar::Int(size.into()));
        }
        // Every accelerator can convert from i32.
        self.graph.require_at_most(size, &i32::MAX.into(), "a size must fit i32")?;
        let size = self.graph.sizes(DType::I32, &[], vec![size.clone()]);
        self.convert(size, dtype)
    }

    pub fn map(&mut self, op: ScalarOp, operands: &[NodeId]) -> Result<NodeId> {
        let operands = self.broadcast_together(operands)?;
        self.add(Prim::Map(op), &operands)
    }

    pub fn unary(&mut self, op: Unary, x: NodeId) -> Result<NodeId> {
        self.map(ScalarOp::Unary(op), &[x])
    }

    pub fn binary(&mut self, op: Binary, x: NodeId, y: impl Into<Operand>) -> Result<NodeId> {
        let y = self.node_like(x, y)?;
        self.map(ScalarOp::Binary(op), &[x, y])
    }

    pub fn compare(&mut self, op: Comparison, x: NodeId, y: impl Into<Operand>) -> Result<NodeId> {
        let y = self.node_like(x, y)?;
        self.map(ScalarOp::Compare(op), &[x, y])
    }

    pub fn select(
        &mut self,
        condition: NodeId,
        x: NodeId,
        y: impl Into<Operand>,
    ) -> Result<NodeId> {
        let y = self.node_like(x, y)?;
        self.map(ScalarOp::Select, &[condition, x, y])
    }

    pub fn clamp(
        &mut self,
        x: NodeId,
        low: impl Into<Operand>,
        high: impl Into<Operand>,
    ) -> Result<NodeId> {
        let raised = self.binary(Binary::Max, x, low)?;
        self.binary(Binary::Min, raised, high)
    }

    pub fn convert(&mut self, x: NodeId, dtype: DType) -> Result<NodeId> {
        if self.dtype(x) == dtype { Ok(x) } else { self.map(ScalarOp::Convert(dtype), &[x]) }
    }

    /// Runs `compute` in f32 if `x` is a half, so that the result is rounded only once.
    pub fn widened(
        &mut self,
        x: NodeId,
        compute: impl FnOnce(&mut Self, NodeId) -> Result<NodeId>,
    ) -> Result<NodeId> {
        let dtype = self.dtype(x);
        let x = self.convert(x, wide_dtype(dtype))?;
        let result = compute(self, x)?;
        self.convert(result, dtype)
    }

    pub fn reduce(&mut self, reduction: Reduction, x: NodeId, axes: &[usize]) -> Result<NodeId> {
        let mut axes = axes.to_vec();
        axes.sort_unstable();
        self.add(Prim::Reduce { reduction, axes }, &[x])
    }

    /// Reduces, and leaves the axes in place with size 1.
    pub fn reduce_keeping(
        &mut self,
        reduction: Reduction,
        x: NodeId,
        axes: &[usize],
    ) -> Result<NodeId> {
        let reduced = self.reduce(reduction, x, axes)?;
        let mut shape = self.shape(x);
        axes.iter().for_each(|&axis| shape[axis] = 1.into());
        self.reshape(reduced, shape)
    }
}
