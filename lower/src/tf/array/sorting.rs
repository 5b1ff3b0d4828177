//! Ops that sort, or search what is sorted. `tf.sort` and `tf.argsort` are `TopKV2`.

use devplace_prim::{Comparison, Dim, NodeId, Reduction, SliceAxis};
use devplace_tensor::{DType, Scalar, Tensor};

use super::gathers::gather;
use crate::Value;
use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, many, one};
use crate::tf::common::{
    declared_dtype, integers, pad_axis, require_shape, results, split_last, with_new_axis, zeros,
};

pub(crate) const RULES: &[Rule] = &[
    many("tf.TopKV2", top_k),
    one("tf.NthElement", nth_element),
    one("tf.InTopK", in_top_k),
    one("tf.InTopKV2", |cx| is_in_top(cx, cx.tensors()?)),
    one("tf.LowerBound", |cx| search_sorted(cx, Side::Before)),
    one("tf.UpperBound", |cx| search_sorted(cx, Side::After)),
    one("tf.Bucketize", bucketize),
];

/// The values and the places of a part of each row's order.
fn ranked(cx: &mut Context, x: NodeId, descending: bool, part: SliceAxis) -> Result<[NodeId; 2]> {
    let axis = split_last::<1>(cx, x)?.0.len();
    let order = cx.argsort(x, axis, descending)?;
    let places = cx.slice_axis(order, axis, part)?;
    Ok([cx.take_along(x, axis, places)?, places])
}

fn top_k(cx: &mut Context) -> Result<Vec<Value>> {
    let [x, count] = cx.tensors()?;
    let [count] = integers(cx, count)?;
    let (_, [length]) = split_last(cx, x)?;
    cx.graph.require_at_most(&count, &length, "a row must have k elements")?;
    let [values, places] = ranked(cx, x, true, SliceAxis::range(0, count))?;
    results([values, cx.convert(places, declared_dtype(cx, 1, DType::I32))?])
}

fn nth_element(cx: &mut Context) -> Result<NodeId> {
    let [x, rank] = cx.tensors()?;
    let ([rank], (batch, [_])) = (integers(cx, rank)?, split_last(cx, x)?);
    let [values, _] = ranked(cx, x, cx.or("reverse", false)?, SliceAxis::range(rank, 1))?;
    cx.reshape(values, batch)
}

fn in_top_k(cx: &mut Context) -> Result<NodeId> {
    let [scores, targets] = cx.tensors()?;
    let count = cx.scalar(DType::I32, Scalar::Int(cx.required::<i64>("k")?.into()))?;
    is_in_top(cx, [scores, targets, count])
}

/// Ties count in the target's favour. A row with a score that is not finite, or with a target
/// out of range, gives false.
fn is_in_top(cx: &mut Context, [scores, targets, count]: [NodeId; 3]) -> Result<NodeId> {
    let [examples, classes] = cx.dims(scores)?;
    require_shape(cx, targets, &[examples])?;
    let last = cx.size_as(&(classes - 1), cx.dtype(targets))?;
    let clamped = cx.clamp(targets, 0.0, last)?;
    let own = gather(cx, scores, clamped, 1, 1)?;
    let own = with_new_axis(cx, own, 1)?;
    let is_ahead = cx.formula([scores, own], |[score, own]| score.gt(own).to(DType::I32))?;
    let is_finite = cx.formula([scores], |[score]| score.abs().lt(f64::INFINITY))?;
    let ahead = cx.reduce(Reduction::Sum, is_ahead, &[1])?;
    let is_finite = cx.reduce(Reduction::Min, is_finite, &[1])?;
    let is_class = cx.compare(Comparison::Eq, clamped, targets)?;
    let count = cx.saturated(count, DType::I32)?;
    cx.formula([ahead, count, is_finite, is_class], |[ahead, count, is_finite, is_class]| {
        ahead.lt(count) & is_finite & is_class
    })
}

/// Where a value goes among its equals.
#[derive(Clone, Copy)]
enum Side {
    Before,
    After,
}

/// A binary search in each row of `sorted` for that row of `values`, one bit of the place a step.
fn insertion_places(cx: &mut Context, [sorted, values]: [NodeId; 2], side: Side) -> Result<NodeId> {
    let ([rows, length], [value_rows, _]) = (cx.dims(sorted)?, cx.dims(values)?);
    cx.graph.require_equal(&rows, &value_rows, "the batch sizes must agree")?;
    let bits = length.as_static().map_or(31, |length| (i64::BITS - length.leading_zeros()).min(31));
    // Padded, place `n` holds the last of the first `n` elements.
    let zero = zeros(cx, cx.dtype(sorted), &[])?;
    let sorted = pad_axis(cx, [sorted, zero], 1, [1.into(), 0.into()])?;
    let (length, mut places) =
        (cx.size_as(&length, DType::I32)?, zeros(cx, DType::I32, &cx.shape(values))?);
    for bit in (0..bits).rev() {
        let tried = cx.formula([places], |[place]| place + f64::from(1 << bit))?;
        let passed = cx.take_along(sorted, 1, tried)?;
        places =
            cx.formula([places, tried, length, passed, values], |[place, tried, n, passed, x]| {
                let goes_on = match side {
                    Side::Before => passed.lt(x),
                    Side::After => !x.lt(passed),
                };
                (tried.le(n) & goes_on).select(tried, place)
            })?;
    }
    Ok(places)
}

fn search_sorted(cx: &mut Context, side: Side) -> Result<NodeId> {
    let places = insertion_places(cx, cx.tensors()?, side)?;
    cx.convert(places, cx.result_dtype()?)
}

fn bucketize(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    let boundaries: Vec<f64> = cx.required("boundaries")?;
    if !boundaries.is_sorted() {
        return invalid("its `boundaries` must ascend");
    }
    let dtype = if cx.dtype(x) == DType::F64 { DType::F64 } else { DType::F32 };
    let shape = [1, boundaries.len()];
    let boundaries = boundaries.into_iter().map(|bound| Scalar::Float(bound).cast(DType::F32));
    let sorted = cx.graph.constant(Tensor::from_scalars(dtype, &shape, boundaries));
    let values = cx.convert(x, dtype)?;
    let values = cx.reshape(values, vec![1.into(), Dim::product(&cx.shape(x))])?;
    let places = insertion_places(cx, [sorted, values], Side::After)?;
    cx.reshape(places, cx.shape(x))
}
