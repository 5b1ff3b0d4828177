//! Ops that join, split, repeat or reorder tensors along axes.

use devplace_prim::{Dim, NodeId, OutOfRange, Prim, SliceAxis};
use devplace_tensor::DType;

use super::shapes::sizes;
use crate::Value;
use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, many, one};
use crate::tf::common::{checked, entry, flattened, results, stacked};
use crate::tf::math::complex::partwise;
use crate::tf::{axes_operand, axis_in, axis_operand, for_each_axis};

pub(crate) const RULES: &[Rule] = &[
    one("tf.Concat", |cx| concat(cx, 0)),
    many("tf.ConcatV2", |cx| partwise(cx, |cx| concat(cx, cx.operands.len().saturating_sub(1)))),
    many("tf.ConcatOffset", concat_offsets),
    many("tf.Pack", |cx| partwise(cx, pack)),
    many("tf.Unpack", unpack),
    many("tf.Split", split),
    many("tf.SplitV", split_unevenly),
    many("tf.Tile", |cx| partwise(cx, tile)),
    many("tf.ReverseV2", |cx| partwise(cx, reverse)),
    one("tf.ReverseSequence", reverse_sequence),
    many("tf.Roll", |cx| partwise(cx, roll)),
];

fn concat(cx: &mut Context, axis_position: usize) -> Result<NodeId> {
    let mut parts = cx.variadic()?;
    let axis = parts.remove(axis_position);
    let axis = axis_operand(cx, axis, parts.first().map_or(0, |&part| cx.rank(part)))?;
    cx.add(Prim::Concat { axis }, &parts)
}

/// Where each part of a concatenation starts, from the parts' shapes.
fn concat_offsets(cx: &mut Context) -> Result<Vec<Value>> {
    let (operands, mut offset, mut starts) = (cx.variadic()?, Dim::from(0), Vec::new());
    for &shape in &operands[1..] {
        let shape = cx.contents(shape)?;
        let axis = axis_operand(cx, operands[0], shape.len())?;
        let mut start = vec![Dim::from(0); shape.len()];
        start[axis] = offset.clone();
        starts.push(sizes(cx, &[shape.len()], start)?);
        offset = offset + &shape[axis];
    }
    results(starts)
}

fn pack(cx: &mut Context) -> Result<NodeId> {
    let parts = cx.variadic()?;
    let axis = axis_in(cx.or("axis", 0)?, cx.rank(parts[0]) + 1)?;
    stacked(cx, &parts, axis)
}

fn unpack(cx: &mut Context) -> Result<Vec<Value>> {
    let ([x], count) = (cx.tensors()?, cx.declared.len());
    let axis = axis_in(cx.or("axis", 0)?, cx.rank(x))?;
    cx.graph.require_equal(&count.into(), &cx.shape(x)[axis], "the parts must fill the axis")?;
    (0..count).map(|index| entry(cx, x, axis, index).map(Value::Tensor)).collect()
}

/// Cuts an axis, which exists, into parts of these lengths.
pub(crate) fn parts(
    cx: &mut Context,
    x: NodeId,
    axis: usize,
    lengths: &[Dim],
) -> Result<Vec<NodeId>> {
    let (mut start, mut parts) = (Dim::from(0), Vec::new());
    for length in lengths {
        parts.push(cx.slice_axis(x, axis, SliceAxis::range(&start, length))?);
        start = start + length;
    }
    cx.graph.require_equal(&start, &cx.shape(x)[axis], "the parts must fill the axis")?;
    Ok(parts)
}

fn split(cx: &mut Context) -> Result<Vec<Value>> {
    let ([axis, x], count) = (cx.tensors()?, cx.declared.len());
    let axis = axis_operand(cx, axis, cx.rank(x))?;
    results(parts(cx, x, axis, &vec![cx.shape(x)[axis].floor_div(count); count])?)
}

/// A length of -1 takes what the others leave.
fn split_unevenly(cx: &mut Context) -> Result<Vec<Value>> {
    let [x, lengths, axis] = cx.tensors()?;
    let (axis, mut lengths) = (axis_operand(cx, axis, cx.rank(x))?, cx.contents(lengths)?);
    if let Some(open) = lengths.iter().position(|length| length.is(-1)) {
        lengths[open] = lengths.iter().fold(&cx.shape(x)[axis] - 1, |left, length| left - length);
    }
    results(parts(cx, x, axis, &lengths)?)
}

fn tile(cx: &mut Context) -> Result<NodeId> {
    let [x, times] = cx.tensors()?;
    let pairs: Vec<[Dim; 2]> =
        for_each_axis(cx, times, x, 1)?.into_iter().zip(cx.shape(x)).map(Into::into).collect();
    let axes = (0..pairs.len()).map(|axis| 2 * axis + 1).collect();
    let repeated = cx.add(Prim::Broadcast { shape: pairs.concat(), axes }, &[x])?;
    cx.reshape(repeated, pairs.iter().map(Dim::product).collect())
}

fn reverse(cx: &mut Context) -> Result<NodeId> {
    let [x, axes] = cx.tensors()?;
    let axes = axes_operand(cx, axes, cx.rank(x))?;
    if (1..axes.len()).any(|next| axes[..next].contains(&axes[next])) {
        return invalid("it names an axis twice");
    }
    cx.reverse(x, &axes)
}

/// Reverses the start of each sequence, up to its own length.
fn reverse_sequence(cx: &mut Context) -> Result<NodeId> {
    let [x, lengths] = cx.tensors()?;
    let shape = cx.shape(x);
    let time = axis_in(cx.required("seq_dim")?, shape.len())?;
    let batch = axis_in(cx.or("batch_dim", 0)?, shape.len())?;
    if time == batch {
        return invalid("`seq_dim` and `batch_dim` must differ");
    }
    let lengths = checked(cx, lengths, &(&shape[time] + 1))?;
    let (lengths, steps) = (cx.along(lengths, batch, &shape)?, cx.iota(DType::I32, time, &shape)?);
    let sources = cx.formula([steps, lengths], |[t, n]| t.lt(n).select(n - t - 1.0, t))?;
    cx.take_along(x, time, sources)
}

fn roll(cx: &mut Context) -> Result<NodeId> {
    let [mut x, shifts, axes] = cx.tensors()?;
    cx.require_same_shape(shifts, axes)?;
    let (shifts, dtype) = (flattened(cx, shifts)?, cx.dtype(shifts));
    for (index, axis) in axes_operand(cx, axes, cx.rank(x))?.into_iter().enumerate() {
        let size = cx.shape(x)[axis].clone();
        let (shift, period) = (entry(cx, shifts, 0, index)?, cx.size_as(&size.at_least(1), dtype)?);
        let places = cx.graph.iota(dtype, size)?;
        let sources = cx.formula([places, shift, period], |[place, shift, period]| {
            (place + period - shift % period) % period
        })?;
        x = cx.take(x, axis, sources, OutOfRange::Clamp)?;
    }
    Ok(x)
}
