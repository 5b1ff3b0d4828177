//! Element-wise formulas, written with operators.
//!
//! All the terms of a formula have one shape. Its first error is kept until it is complete.

use std::cell::RefCell;
use std::{mem, ops};

use devplace_prim::{Binary, ByZero, Comparison, Graph, NodeId, Prim, ScalarOp, ShapeError, Unary};
use devplace_tensor::{DType, Scalar, Tensor};

use super::wide_dtype;
use crate::context::{Context, Result, invalid};

struct Draft {
    graph: Graph,
    error: Option<ShapeError>,
}

/// A tensor in a formula.
#[derive(Clone, Copy)]
pub(crate) struct Term<'f> {
    node: NodeId,
    draft: &'f RefCell<Draft>,
}

/// A term, or a number that takes the element type of the term beside it.
pub(crate) trait Beside<'f> {
    fn beside(self, other: Term<'f>) -> Term<'f>;
}

impl<'f> Beside<'f> for Term<'f> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'f> Beside<'f> for f64 {
    fn beside(self, other: Term<'f>) -> Term<'f> {
        other.like(self)
    }
}

impl Context<'_> {
    /// The operands are broadcast together.
    pub fn formula<const N: usize>(
        &mut self,
        operands: [NodeId; N],
        write: impl for<'f> FnOnce([Term<'f>; N]) -> Term<'f>,
    ) -> Result<NodeId> {
        Ok(self.formulas(operands, |terms| [write(terms)])?[0])
    }

    /// As [`Self::formula`], with several results.
    pub fn formulas<const N: usize, const M: usize>(
        &mut self,
        operands: [NodeId; N],
        write: impl for<'f> FnOnce([Term<'f>; N]) -> [Term<'f>; M],
    ) -> Result<[NodeId; M]> {
        if operands.iter().any(|&x| self.dtype(x) == DType::String) {
            return invalid("it is not defined for strings");
        }
        let nodes = self.broadcast_together(&operands)?;
        let draft = RefCell::new(Draft { graph: mem::take(self.graph), error: None });
        let terms = std::array::from_fn(|position| Term { node: nodes[position], draft: &draft });
        let results = write(terms).map(|term| term.node);
        let Draft { graph, error } = draft.into_inner();
        *self.graph = graph;
        error.map_or(Ok(results), |error| Err(error.into()))
    }
}

impl<'f> Term<'f> {
    pub fn dtype(self) -> DType {
        self.draft.borrow().graph[self.node].ty.dtype
    }

    fn derive(self, prim: Prim, operands: &[NodeId]) -> Self {
        let Draft { graph, error } = &mut *self.draft.borrow_mut();
        let node = graph.add(prim, operands).map_err(|first| error.get_or_insert(first));
        Self { node: node.unwrap_or(self.node), ..self }
    }

    fn filled(self, value: Scalar) -> Self {
        let ty = self.draft.borrow().graph[self.node].ty.clone();
        let scalar = self.draft.borrow_mut().graph.constant(Tensor::scalar(ty.dtype, value));
        self.derive(Prim::Broadcast { shape: ty.shape, axes: vec![] }, &[scalar])
    }

    /// A number in this term's type.
    pub fn like(self, number: f64) -> Self {
        self.filled(Scalar::Float(number))
    }

    /// An integer in this term's type, to which it wraps.
    pub fn int(self, number: i128) -> Self {
        self.filled(Scalar::Int(number))
    }

    pub fn unary(self, op: Unary) -> Self {
        self.derive(Prim::Map(ScalarOp::Unary(op)), &[self.node])
    }

    pub fn binary(self, op: Binary, other: impl Beside<'f>) -> Self {
        self.derive(Prim::Map(ScalarOp::Binary(op)), &[self.node, other.beside(self).node])
    }

    pub fn compare(self, op: Comparison, other: impl Beside<'f>) -> Self {
        self.derive(Prim::Map(ScalarOp::Compare(op)), &[self.node, other.beside(self).node])
    }

    /// This term is the condition.
    pub fn select(self, if_true: Self, if_false: impl Beside<'f>) -> Self {
        let operands = [self.node, if_true.node, if_false.beside(if_true).node];
        self.derive(Prim::Map(ScalarOp::Select), &operands)
    }

    /// This term, but `other` where `condition` holds.
    pub fn unless(self, condition: Self, other: impl Beside<'f>) -> Self {
        condition.select(other.beside(self), self)
    }

    pub fn to(self, dtype: DType) -> Self {
        self.derive(Prim::Map(ScalarOp::Convert(dtype)), &[self.node])
    }

    /// In `f32` if it is a half.
    pub fn widened(self) -> Self {
        self.to(wide_dtype(self.dtype()))
    }

    /// The same bits as another number of their size.
    pub fn bitcast(self, dtype: DType) -> Self {
        match (self.dtype().is_float(), dtype.is_float()) {
            (false, false) => self.to(dtype),
            (true, true) => self.bitcast(dtype.signed()).bitcast(dtype),
            _ => self.derive(Prim::Map(ScalarOp::Bitcast(dtype)), &[self.node]),
        }
    }

    /// The polynomial with these coefficients, of which the constant one is the first.
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        let terms = coefficients.iter().rev().map(|&coefficient| self.like(coefficient));
        terms.reduce(|higher, term| higher * self + term).unwrap_or_else(|| self.like(0.0))
    }
}

macro_rules! methods {
    ($($name:ident $unary:ident),*; $($pair:ident $by:ident $op:expr),*) => {
        impl<'f> Term<'f> {
            $(pub fn $name(self) -> Self {
                self.unary(Unary::$unary)
            })*
            $(pub fn $pair(self, other: impl Beside<'f>) -> Self {
                self.$by($op, other)
            })*
        }
    };
}

methods! {
    abs Abs, floor Floor, sqrt Sqrt, exp Exp, expm1 Expm1, log Log, log1p Log1p, sin Sin, cos Cos;
    max binary Binary::Max, min binary Binary::Min, atan2 binary Binary::Atan2,
    eq compare Comparison::Eq, ne compare Comparison::Ne, lt compare Comparison::Lt,
    le compare Comparison::Le, gt compare Comparison::Gt, ge compare Comparison::Ge
}

macro_rules! operators {
    ($($operator:ident $method:ident $op:expr),*) => {$(
        impl<'f, T: Beside<'f>> ops::$operator<T> for Term<'f> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.binary($op, other)
            }
        }
        impl<'f> ops::$operator<Term<'f>> for f64 {
            type Output = Term<'f>;
            fn $method(self, other: Term<'f>) -> Term<'f> {
                other.like(self).binary($op, other)
            }
        }
    )*};
}

operators! {
    Add add Binary::Add, Sub sub Binary::Sub, Mul mul Binary::Mul,
    Div div Binary::Div(ByZero::AllOnes), Rem rem Binary::Rem(ByZero::AllOnes),
    BitAnd bitand Binary::And, BitOr bitor Binary::Or, BitXor bitxor Binary::Xor,
    Shl shl Binary::ShiftLeft, Shr shr Binary::ShiftRight
}

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}
