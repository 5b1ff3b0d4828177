//! Reductions over axes, whole or running.

use devplace_prim::Comparison::Eq;
use devplace_prim::Reduction::{self, Max, Min, Product, Sum};
use devplace_prim::{Binary, Dim, NodeId, SliceAxis, Unary};
use devplace_tensor::DType;

use super::complex::partwise;
use super::elementwise::DIVIDE;
use crate::context::{Context, Result, unsupported};
use crate::rules::{Rule, many, one};
use crate::tf::common::pad_axis;
use crate::tf::{axes_operand, axis_operand};

pub(crate) const RULES: &[Rule] = &[
    one("tf.All", |cx| over_axes(cx, |cx, x, axes| cx.reduce(Min, x, axes))),
    one("tf.Any", |cx| over_axes(cx, |cx, x, axes| cx.reduce(Max, x, axes))),
    one("tf.Max", |cx| over_axes(cx, |cx, x, axes| cx.reduce(Max, x, axes))),
    one("tf.Min", |cx| over_axes(cx, |cx, x, axes| cx.reduce(Min, x, axes))),
    one("tf.Prod", |cx| over_axes(cx, |cx, x, axes| cx.reduce(Product, x, axes))),
    many("tf.Sum", |cx| partwise(cx, |cx| over_axes(cx, |cx, x, axes| cx.reduce(Sum, x, axes)))),
    many("tf.Mean", |cx| partwise(cx, |cx| over_axes(cx, mean))),
    one("tf.EuclideanNorm", |cx| over_axes(cx, euclidean_norm)),
    one("tf.L2Loss", half_sum_of_squares),
    one("tf.ArgMax", |cx| position_of_extreme(cx, Max)),
    one("tf.ArgMin", |cx| position_of_extreme(cx, Min)),
    one("tf.Cumsum", |cx| running(cx, Sum)),
    one("tf.Cumprod", |cx| running(cx, Product)),
];

fn over_axes(
    cx: &mut Context,
    reduce: fn(&mut Context, NodeId, &[usize]) -> Result<NodeId>,
) -> Result<NodeId> {
    let [x, axes] = cx.tensors()?;
    let axes = axes_operand(cx, axes, cx.rank(x))?;
    let reduced = reduce(cx, x, &axes)?;
    if !cx.or("keep_dims", false)? {
        return Ok(reduced);
    }
    let mut shape = cx.shape(x);
    axes.iter().for_each(|&axis| shape[axis] = 1.into());
    cx.reshape(reduced, shape)
}

/// `x` has these axes.
pub(crate) fn mean(cx: &mut Context, x: NodeId, axes: &[usize]) -> Result<NodeId> {
    let (dtype, shape) = (cx.dtype(x), cx.shape(x));
    let count = Dim::product(axes.iter().map(|&axis| &shape[axis]));
    // The sum must not overflow where the mean does not.
    let (wide, count) = match dtype {
        DType::F16 | DType::BF16 => (DType::F32, count),
        _ if dtype.is_signed() => (DType::I64, count.at_least(1)),
        _ if dtype.is_unsigned() => (DType::U64, count.at_least(1)),
        _ => (dtype, count),
    };
    let (x, count) = (cx.convert(x, wide)?, cx.size_as(&count, wide)?);
    let sum = cx.reduce(Sum, x, axes)?;
    let mean = cx.binary(DIVIDE, sum, count)?;
    cx.convert(mean, dtype)
}

fn sum_of_squares(cx: &mut Context, x: NodeId, axes: &[usize]) -> Result<NodeId> {
    let squares = cx.binary(Binary::Mul, x, x)?;
    cx.reduce(Sum, squares, axes)
}

fn euclidean_norm(cx: &mut Context, x: NodeId, axes: &[usize]) -> Result<NodeId> {
    if !cx.dtype(x).is_float() {
        return unsupported(format!("for {}", cx.dtype(x)));
    }
    cx.widened(x, |cx, x| {
        let sum = sum_of_squares(cx, x, axes)?;
        cx.unary(Unary::Sqrt, sum)
    })
}

fn half_sum_of_squares(cx: &mut Context) -> Result<NodeId> {
    cx.widened(cx.tensors::<1>()?[0], |cx, x| {
        let sum = sum_of_squares(cx, x, &(0..cx.rank(x)).collect::<Vec<_>>())?;
        cx.binary(Binary::Mul, sum, 0.5)
    })
}

fn position_of_extreme(cx: &mut Context, extreme: Reduction) -> Result<NodeId> {
    let [x, axis] = cx.tensors()?;
    let axis = axis_operand(cx, axis, cx.rank(x))?;
    let first = position_of(cx, extreme, x, axis)?;
    cx.convert(first, cx.result_dtype()?)
}

/// The first position of the extreme, as i32. NaN is never the extreme.
pub(crate) fn position_of(
    cx: &mut Context,
    extreme: Reduction,
    mut x: NodeId,
    axis: usize,
) -> Result<NodeId> {
    let (dtype, shape, length) = (cx.dtype(x), cx.shape(x), cx.size_along(x, axis)?);
    if dtype == DType::String {
        return unsupported("for strings");
    }
    cx.graph.require_at_most(&1.into(), &length, "its axis must have an element")?;
    cx.graph.require_at_most(&length, &i32::MAX.into(), "a position must fit i32")?;
    if dtype.is_float() {
        let (is_number, worst) =
            (cx.compare(Eq, x, x)?, cx.scalar(dtype, extreme.identity(dtype))?);
        x = cx.select(is_number, x, worst)?;
    }
    let best = cx.reduce_keeping(extreme, x, &[axis])?;
    let (is_best, positions) = (cx.compare(Eq, x, best)?, cx.iota(DType::I32, axis, &shape)?);
    let candidates = cx.select(is_best, positions, f64::from(i32::MAX))?;
    cx.reduce(Min, candidates, &[axis])
}

fn running(cx: &mut Context, reduction: Reduction) -> Result<NodeId> {
    let [x, axis] = cx.tensors()?;
    let (axis, dtype) = (axis_operand(cx, axis, cx.rank(x))?, cx.dtype(x));
    let flipped = if cx.or("reverse", false)? { vec![axis] } else { vec![] };
    let mut terms = cx.reverse(x, &flipped)?;
    if cx.or("exclusive", false)? {
        let identity = cx.scalar(dtype, reduction.identity(dtype))?;
        let shifted = pad_axis(cx, [terms, identity], axis, [1.into(), 0.into()])?;
        terms = cx.slice_axis(shifted, axis, SliceAxis::range(0, &cx.shape(x)[axis]))?;
    }
    let totals = cx.cumulative(reduction, terms, axis)?;
    cx.reverse(totals, &flipped)
}
