//! Ops that take parts of a tensor.

use devplace_prim::{Dim, NodeId, OutOfRange, Prim, SliceAxis};

use super::{axis_in, axis_operand, for_each_axis};
use crate::Value;
use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::{Rule, many, one};

pub(super) const RULES: &[Rule] = &[
    one("tf.Slice", slice),
    one("tf.StridedSlice", strided_slice),
    many("tf.Split", split),
    many("tf.Unpack", unpack),
    one("tf.GatherV2", gather),
];

fn slice(cx: &mut Context) -> Result<NodeId> {
    let [x, starts, counts] = cx.tensors()?;
    let (starts, counts) = (for_each_axis(cx, starts, x, 1)?, for_each_axis(cx, counts, x, 1)?);
    let axes = cx.shape(x).into_iter().zip(starts).zip(counts).map(|((size, start), count)| {
        let count = if count.is(-1) { size - &start } else { count };
        SliceAxis::range(start, count)
    });
    cx.add(Prim::Slice(axes.collect()), &[x])
}

/// Python's indexing: each mask has a bit for each entry of the subscript.
fn strided_slice(cx: &mut Context) -> Result<NodeId> {
    let [x, begins, ends, steps] = cx.tensors()?;
    let (begins, ends, steps) =
        (cx.contents(begins)?, cx.contents(ends)?, cx.static_contents(steps)?);
    if begins.len() != steps.len()
        || ends.len() != steps.len()
        || steps.len() > 32
        || steps.contains(&0)
    {
        return invalid(
            "it needs as many begins, ends and strides, 32 at most, and no stride of 0",
        );
    }
    let mask = |name| cx.or(name, 0_i64).map(|bits| move |entry: usize| bits >> entry & 1 == 1);
    let (open_begin, open_end) = (mask("begin_mask")?, mask("end_mask")?);
    let (ellipsis, new_axis, shrinks) =
        (mask("ellipsis_mask")?, mask("new_axis_mask")?, mask("shrink_axis_mask")?);
    let shape = cx.shape(x);
    let indexed = (0..steps.len()).filter(|&entry| !ellipsis(entry) && !new_axis(entry)).count();
    if indexed > shape.len() || (0..steps.len()).filter(|&entry| ellipsis(entry)).count() > 1 {
        return invalid("it has too many indices, or more than one ellipsis");
    }
    let mut axes: Vec<SliceAxis> = shape.iter().map(|size| SliceAxis::range(0, size)).collect();
    let (mut result, mut axis) = (Vec::new(), 0);
    for (entry, &step) in steps.iter().enumerate() {
        if ellipsis(entry) {
            let skipped = shape.len() - indexed;
            result.extend_from_slice(&shape[axis..axis + skipped]);
            axis += skipped;
            continue;
        }
        if new_axis(entry) {
            result.push(1.into());
            continue;
        }
        let size = &shape[axis];
        if shrinks(entry) {
            axes[axis] = SliceAxis::range(from_start(cx, &begins[entry], size)?, 1);
        } else {
            let mut bound =
                |open: bool, index| (!open).then(|| from_start(cx, index, size)).transpose();
            let bounds =
                [bound(open_begin(entry), &begins[entry])?, bound(open_end(entry), &ends[entry])?];
            axes[axis] = python_range(size, bounds, step);
            result.push(axes[axis].count.clone());
        }
        axis += 1;
    }
    result.extend_from_slice(&shape[axis..]);
    let sliced = cx.add(Prim::Slice(axes), &[x])?;
    cx.reshape(sliced, result)
}

/// An index that may count from the end.
fn from_start(cx: &mut Context, index: &Dim, size: &Dim) -> Result<Dim> {
    if index.value(cx.sizes) < 0 {
        cx.graph.require_at_most(index, &(-1).into(), "it was compiled for a negative index")?;
        return Ok(size + index);
    }
    cx.graph.require_at_most(&0.into(), index, "it was compiled for an index from the start")?;
    Ok(index.clone())
}

/// A bound that is left out is an end of the axis. One beyond the other end leaves the range
/// empty without being clamped, which keeps symbolic sizes simple.
fn python_range(size: &Dim, [begin, end]: [Option<Dim>; 2], step: i64) -> SliceAxis {
    let from = |low: i64, bound: Option<Dim>| bound.map_or(low.into(), |index| index.at_least(low));
    let to =
        |high: Dim, bound: Option<Dim>| bound.map_or(high.clone(), |index| index.at_most(high));
    let (start, end) = match step > 0 {
        true => (from(0, begin), to(size.clone(), end)),
        false => (to(size - 1, begin), from(-1, end)),
    };
    let count = ((end - &start) * step.signum()).at_least(0).ceil_div(step.saturating_abs());
    SliceAxis { start, step, count }
}

/// The op's results as equal parts of an axis.
fn equal_parts(cx: &mut Context, x: NodeId, axis: usize, length: &Dim) -> Result<Vec<NodeId>> {
    let count = cx.declared.len();
    cx.graph.require_equal(
        &(length * count),
        &cx.shape(x)[axis],
        "the parts must fill the axis",
    )?;
    (0..count).map(|part| cx.slice_axis(x, axis, SliceAxis::range(length * part, length))).collect()
}

fn split(cx: &mut Context) -> Result<Vec<Value>> {
    let [axis, x] = cx.tensors()?;
    let axis = axis_operand(cx, axis, cx.rank(x))?;
    let length = cx.shape(x)[axis].floor_div(cx.declared.len());
    Ok(equal_parts(cx, x, axis, &length)?.into_iter().map(Value::Tensor).collect())
}

fn unpack(cx: &mut Context) -> Result<Vec<Value>> {
    let [x] = cx.tensors()?;
    let axis = axis_in(cx.or("axis", 0)?, cx.rank(x))?;
    let mut shape = cx.shape(x);
    shape.remove(axis);
    let parts = equal_parts(cx, x, axis, &1.into())?;
    parts.into_iter().map(|part| cx.reshape(part, shape.clone()).map(Value::Tensor)).collect()
}

fn gather(cx: &mut Context) -> Result<NodeId> {
    let [table, indices, axis] = cx.tensors()?;
    let axis = axis_operand(cx, axis, cx.rank(table))?;
    take(cx, table, indices, axis)
}

pub(super) fn take(
    cx: &mut Context,
    table: NodeId,
    indices: NodeId,
    axis: usize,
) -> Result<NodeId> {
    if cx.or("batch_dims", 0_i64)? != 0 {
        return unsupported("with `batch_dims`");
    }
    cx.add(Prim::Take { axis, out_of_range: OutOfRange::Fault }, &[table, indices])
}
