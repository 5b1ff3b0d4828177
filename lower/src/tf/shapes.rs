//! Constants, identities, and ops that make, read or change shapes.

use devplace_prim::{Binary, Comparison, Dim, NodeId, PadAxis, Prim};
use devplace_tensor::{DType, Scalar, Tensor};

use super::{axis_in, axis_operand, for_each_axis};
use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::{Rule, many, one};

pub(super) const RULES: &[Rule] = &[
    one("tf.Const", |cx| cx.constant()),
    many("tf.Identity", |cx| Ok(cx.operands.into())),
    many("tf.IdentityN", |cx| Ok(cx.operands.into())),
    one("tf.Placeholder", placeholder),
    many("tf.PlaceholderWithDefault", |cx| Ok(cx.operands.into())),
    many("tf.PreventGradient", |cx| Ok(cx.operands.into())),
    many("tf.StopGradient", |cx| Ok(cx.operands.into())),
    many("tf.NoOp", |_| Ok(vec![])),
    one("tf.Shape", shape),
    one("tf.Size", |cx| measure(cx, |shape| Dim::product(shape))),
    one("tf.Rank", |cx| measure(cx, |shape| shape.len().into())),
    one("tf.Reshape", reshape),
    one("tf.ExpandDims", expand_dims),
    one("tf.Squeeze", squeeze),
    one("tf.Transpose", transpose),
    one("tf.BroadcastTo", broadcast_to),
    one("tf.Tile", tile),
    one("tf.ConcatV2", concat),
    one("tf.Pack", pack),
    one("tf.Pad", pad),
    one("tf.PadV2", pad_with_value),
    one("tf.Fill", fill),
    one("tf.ZerosLike", |cx| filled_like(cx, 0.0)),
    one("tf.OnesLike", |cx| filled_like(cx, 1.0)),
    one("tf.Range", range),
    one("tf.OneHot", one_hot),
];

/// A GraphDef's placeholders are given their inputs as operands.
fn placeholder(cx: &mut Context) -> Result<NodeId> {
    cx.tensors().map(|[fed]| fed).or_else(|_| unsupported("since nothing feeds it"))
}

fn sizes(cx: &mut Context, shape: &[usize], dims: Vec<Dim>) -> Result<NodeId> {
    let dtype = cx.result_dtype()?;
    match dtype {
        DType::I32 => dims.iter().try_for_each(|dim| {
            cx.graph.require_at_most(dim, &i32::MAX.into(), "a size must fit i32")
        })?,
        DType::I64 => {}
        _ => return invalid(format!("sizes are i32 or i64, not {dtype}")),
    }
    Ok(cx.graph.sizes(dtype, shape, dims))
}

fn shape(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    sizes(cx, &[cx.rank(x)], cx.shape(x))
}

fn measure(cx: &mut Context, of_shape: fn(&[Dim]) -> Dim) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    sizes(cx, &[], vec![of_shape(&cx.shape(x))])
}

fn reshape(cx: &mut Context) -> Result<NodeId> {
    let [x, shape] = cx.tensors()?;
    let mut shape = cx.contents(shape)?;
    if let Some(open) = shape.iter().position(|size| size.is(-1)) {
        shape.remove(open);
        let (all, rest) = (Dim::product(&cx.shape(x)), Dim::product(&shape));
        shape.insert(open, all.exact_div(&rest).unwrap_or_else(|| all.floor_div(rest)));
    }
    cx.reshape(x, shape)
}

fn with_new_axis(cx: &mut Context, x: NodeId, axis: usize) -> Result<NodeId> {
    let mut shape = cx.shape(x);
    shape.insert(axis.min(shape.len()), 1.into());
    cx.reshape(x, shape)
}

fn expand_dims(cx: &mut Context) -> Result<NodeId> {
    let [x, axis] = cx.tensors()?;
    let axis = axis_operand(cx, axis, cx.rank(x) + 1)?;
    with_new_axis(cx, x, axis)
}

fn squeeze(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    let listed = cx
        .or::<Vec<i64>>("squeeze_dims", vec![])?
        .into_iter()
        .map(|axis| axis_in(axis, cx.rank(x)));
    let listed = listed.collect::<Result<Vec<_>>>()?;
    let mut kept = Vec::new();
    for (axis, size) in cx.shape(x).into_iter().enumerate() {
        if listed.contains(&axis) {
            cx.graph.require_equal(&size, &1.into(), "a squeezed axis must have size 1")?;
        } else if !listed.is_empty() || cx.fix(&size)? != 1 {
            kept.push(size);
        }
    }
    cx.reshape(x, kept)
}

fn transpose(cx: &mut Context) -> Result<NodeId> {
    let [x, order] = cx.tensors()?;
    let order = cx.static_contents(order)?.into_iter().map(|axis| axis_in(axis, cx.rank(x)));
    cx.transpose(x, order.collect::<Result<_>>()?)
}

fn broadcast_to(cx: &mut Context) -> Result<NodeId> {
    let [x, shape] = cx.tensors()?;
    cx.broadcast_to(x, &cx.contents(shape)?)
}

fn tile(cx: &mut Context) -> Result<NodeId> {
    let [x, times] = cx.tensors()?;
    let pairs: Vec<[Dim; 2]> =
        for_each_axis(cx, times, x, 1)?.into_iter().zip(cx.shape(x)).map(Into::into).collect();
    let axes = (0..pairs.len()).map(|axis| 2 * axis + 1).collect();
    let repeated = cx.add(Prim::Broadcast { shape: pairs.concat(), axes }, &[x])?;
    cx.reshape(repeated, pairs.iter().map(Dim::product).collect())
}

fn concat(cx: &mut Context) -> Result<NodeId> {
    let operands = cx.variadic()?;
    let (parts, axis) = operands.split_at(operands.len() - 1);
    let axis = axis_operand(cx, axis[0], cx.rank(operands[0]))?;
    cx.add(Prim::Concat { axis }, parts)
}

fn pack(cx: &mut Context) -> Result<NodeId> {
    let parts = cx.variadic()?;
    let axis = axis_in(cx.or("axis", 0)?, cx.rank(parts[0]) + 1)?;
    let parts =
        parts.into_iter().map(|part| with_new_axis(cx, part, axis)).collect::<Result<Vec<_>>>()?;
    cx.add(Prim::Concat { axis }, &parts)
}

fn zero_like(cx: &mut Context, x: NodeId) -> Result<NodeId> {
    match cx.dtype(x) {
        DType::String => Ok(cx.graph.constant(Tensor::scalar(DType::String, b""[..].into()))),
        dtype => cx.scalar(dtype, Scalar::Int(0)),
    }
}

fn pad(cx: &mut Context) -> Result<NodeId> {
    let [x, amounts] = cx.tensors()?;
    let zero = zero_like(cx, x)?;
    padded(cx, [x, amounts, zero])
}

fn pad_with_value(cx: &mut Context) -> Result<NodeId> {
    padded(cx, cx.tensors()?)
}

fn padded(cx: &mut Context, [x, amounts, value]: [NodeId; 3]) -> Result<NodeId> {
    let amounts = for_each_axis(cx, amounts, x, 2)?;
    let axes = amounts.chunks(2).map(|ends| PadAxis {
        low: ends[0].clone(),
        high: ends[1].clone(),
        interior: 0,
    });
    cx.add(Prim::Pad(axes.collect()), &[x, value])
}

fn fill(cx: &mut Context) -> Result<NodeId> {
    let [shape, value] = cx.tensors()?;
    let value = cx.reshape(value, vec![])?;
    cx.broadcast_to(value, &cx.contents(shape)?)
}

fn filled_like(cx: &mut Context, value: f64) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    let value = if value == 0.0 { zero_like(cx, x)? } else { cx.node_like(x, value)? };
    cx.broadcast_to(value, &cx.shape(x))
}

fn range(cx: &mut Context) -> Result<NodeId> {
    let [start, limit, step] = cx.tensors()?;
    let dtype = cx.dtype(start);
    if !dtype.is_integer() {
        return unsupported(format!("for {dtype}"));
    }
    let stride = cx.static_int(step)?;
    let ([from], [to], 1..) =
        (&cx.contents(start)?[..], &cx.contents(limit)?[..], stride.saturating_abs())
    else {
        return invalid("it needs scalar bounds and a step that is not 0");
    };
    let distance = (to - from) * stride.signum();
    cx.graph.require_at_most(&0.into(), &distance, "the step must lead to the limit")?;
    let counting = cx.graph.iota(dtype, distance.ceil_div(stride.saturating_abs()))?;
    let offsets = cx.binary(Binary::Mul, counting, step)?;
    cx.binary(Binary::Add, offsets, start)
}

fn one_hot(cx: &mut Context) -> Result<NodeId> {
    let [indices, depth, on, off] = cx.tensors()?;
    let axis = axis_in(cx.or("axis", -1)?, cx.rank(indices) + 1)?;
    let [depth] = &cx.contents(depth)?[..] else { return invalid("its depth must be a scalar") };
    let mut shape = cx.shape(indices);
    shape.insert(axis, depth.clone());
    // Narrow indices could not count to the depth.
    let dtype = if cx.dtype(indices).size() < 4 { DType::I32 } else { cx.dtype(indices) };
    let indices = cx.convert(indices, dtype)?;
    let (indices, positions) = (with_new_axis(cx, indices, axis)?, cx.iota(dtype, axis, &shape)?);
    let is_hot = cx.compare(Comparison::Eq, indices, positions)?;
    cx.select(is_hot, on, off)
}
