//! Reductions over axes.

use devplace_prim::Comparison::Eq;
use devplace_prim::Reduction::{self, Max, Min, Product, Sum};
use devplace_prim::{Dim, NodeId};
use devplace_tensor::DType;

use super::math::DIVIDE;
use super::{axis_in, axis_operand};
use crate::context::{Context, Result, unsupported};
use crate::rules::{Rule, one};

pub(super) const RULES: &[Rule] = &[
    one("tf.All", |cx| reduction(cx, Min)),
    one("tf.Any", |cx| reduction(cx, Max)),
    one("tf.Max", |cx| reduction(cx, Max)),
    one("tf.Min", |cx| reduction(cx, Min)),
    one("tf.Prod", |cx| reduction(cx, Product)),
    one("tf.Sum", |cx| reduction(cx, Sum)),
    one("tf.Mean", mean),
    one("tf.ArgMax", |cx| position_of(cx, Max)),
    one("tf.ArgMin", |cx| position_of(cx, Min)),
];

fn reduction(cx: &mut Context, reduction: Reduction) -> Result<NodeId> {
    let (x, axes) = operands(cx)?;
    reduce(cx, reduction, x, &axes)
}

fn mean(cx: &mut Context) -> Result<NodeId> {
    let (x, axes) = operands(cx)?;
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
    let sum = reduce(cx, Sum, x, &axes)?;
    let mean = cx.binary(DIVIDE, sum, count)?;
    cx.convert(mean, dtype)
}

fn operands(cx: &mut Context) -> Result<(NodeId, Vec<usize>)> {
    let [x, axes] = cx.tensors()?;
    let axes = cx.static_contents(axes)?.into_iter().map(|axis| axis_in(axis, cx.rank(x)));
    Ok((x, axes.collect::<Result<_>>()?))
}

fn reduce(cx: &mut Context, reduction: Reduction, x: NodeId, axes: &[usize]) -> Result<NodeId> {
    match cx.or("keep_dims", false)? {
        true => cx.reduce_keeping(reduction, x, axes),
        false => cx.reduce(reduction, x, axes),
    }
}

/// The first position of the extreme. NaN is never the extreme.
fn position_of(cx: &mut Context, extreme: Reduction) -> Result<NodeId> {
    let [mut x, axis] = cx.tensors()?;
    let (dtype, shape) = (cx.dtype(x), cx.shape(x));
    if dtype == DType::String {
        return unsupported("for strings");
    }
    let axis = axis_operand(cx, axis, shape.len())?;
    cx.graph.require_at_most(&1.into(), &shape[axis], "its axis must have an element")?;
    cx.graph.require_at_most(&shape[axis], &i32::MAX.into(), "a position must fit i32")?;
    if dtype.is_float() {
        let (is_number, worst) =
            (cx.compare(Eq, x, x)?, cx.scalar(dtype, extreme.identity(dtype))?);
        x = cx.select(is_number, x, worst)?;
    }
    let best = cx.reduce_keeping(extreme, x, &[axis])?;
    let (is_best, positions) = (cx.compare(Eq, x, best)?, cx.iota(DType::I32, axis, &shape)?);
    let candidates = cx.select(is_best, positions, f64::from(i32::MAX))?;
    let first = cx.reduce(Min, candidates, &[axis])?;
    cx.convert(first, cx.result_dtype()?)
}
