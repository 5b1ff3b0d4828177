//! Identities, and ops that read or change shapes.

use devplace_prim::{Dim, NodeId};
use devplace_tensor::DType;

use crate::Value;
use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::{Rule, many, one};
use crate::tf::common::{present, reaches, require_shape, results, with_new_axis};
use crate::tf::math::complex::{on_part, partwise};
use crate::tf::{axes_operand, axis_in, axis_operand};

pub(crate) const RULES: &[Rule] = &[
    many("tf.DeepCopy", identity),
    many("tf.GuaranteeConst", identity),
    many("tf.Identity", identity),
    many("tf.IdentityN", identity),
    many("tf.PlaceholderWithDefault", identity),
    many("tf.PreventGradient", identity),
    many("tf.Snapshot", identity),
    many("tf.StopGradient", identity),
    one("tf.Placeholder", placeholder),
    many("tf.NoOp", |_| Ok(vec![])),
    one("tf.EnsureShape", ensure_shape),
    one("tf.Shape", |cx| on_part(cx, 0, |cx| shape_of(cx, cx.tensors::<1>()?[0]))),
    many("tf.ShapeN", shapes),
    one("tf.Size", |cx| measure(cx, |shape| Dim::product(shape))),
    one("tf.Rank", |cx| measure(cx, |shape| shape.len().into())),
    many("tf.Reshape", |cx| partwise(cx, reshape)),
    many("tf.ExpandDims", |cx| partwise(cx, expand_dims)),
    many("tf.Squeeze", |cx| partwise(cx, squeeze)),
    many("tf.Transpose", |cx| partwise(cx, transpose)),
    one("tf.ConjugateTranspose", transpose),
    many("tf.BroadcastTo", |cx| partwise(cx, broadcast_to)),
    one("tf.BroadcastArgs", broadcast_args),
    many("tf.BroadcastGradientArgs", broadcast_gradient_args),
];

fn identity(cx: &mut Context) -> Result<Vec<Value>> {
    Ok(cx.operands.into())
}

/// A GraphDef's placeholders are given their inputs as operands.
fn placeholder(cx: &mut Context) -> Result<NodeId> {
    cx.tensors().map(|[fed]| fed).or_else(|_| unsupported("since nothing feeds it"))
}

fn ensure_shape(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    let Some(promised) = cx.required::<Option<Vec<Option<u64>>>>("shape")? else { return Ok(x) };
    let own = cx.shape(x);
    let size = |(axis, size): (usize, Option<u64>)| match size {
        Some(size) => Dim::from(size as usize),
        None => own.get(axis).cloned().unwrap_or_default(),
    };
    let shape: Vec<Dim> = promised.into_iter().enumerate().map(size).collect();
    require_shape(cx, x, &shape)?;
    cx.reshape(x, shape)
}

/// `dims` as a tensor of `shape`, with the element type of the op's result.
pub(super) fn sizes(cx: &mut Context, shape: &[usize], dims: Vec<Dim>) -> Result<NodeId> {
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

fn shape_of(cx: &mut Context, x: NodeId) -> Result<NodeId> {
    sizes(cx, &[cx.rank(x)], cx.shape(x))
}

fn shapes(cx: &mut Context) -> Result<Vec<Value>> {
    cx.variadic()?.into_iter().map(|x| shape_of(cx, x).map(Value::Tensor)).collect()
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
        let (mut all, mut rest) = (Dim::product(&cx.shape(x)), Dim::product(&shape));
        // Where a given size is 0, the open one follows from the sizes that are not.
        if rest.is(0) {
            (all, rest) =
                (product_without_zeros(cx, &cx.shape(x))?, product_without_zeros(cx, &shape)?);
        }
        shape.insert(open, all.exact_div(&rest).unwrap_or_else(|| all.floor_div(rest)));
    }
    cx.reshape(x, shape)
}

fn product_without_zeros(cx: &mut Context, sizes: &[Dim]) -> Result<Dim> {
    let times =
        |product: Dim, size| Ok(if reaches(cx, size, 1)? { product * size } else { product });
    sizes.iter().try_fold(1.into(), times)
}

fn expand_dims(cx: &mut Context) -> Result<NodeId> {
    let [x, axis] = cx.tensors()?;
    let axis = axis_operand(cx, axis, cx.rank(x) + 1)?;
    with_new_axis(cx, x, axis)
}

fn squeeze(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    let listed = cx.or::<Vec<i64>>("squeeze_dims", vec![])?;
    let listed = listed.into_iter().map(|axis| axis_in(axis, cx.rank(x)));
    let listed = listed.collect::<Result<Vec<_>>>()?;
    let mut kept = Vec::new();
    for (axis, size) in cx.shape(x).into_iter().enumerate() {
        if listed.contains(&axis) {
            cx.graph.require_equal(&size, &1.into(), "a squeezed axis must have size 1")?;
        } else if !listed.is_empty() || reaches(cx, &size, 2)? || cx.fix(&size)? == 0 {
            kept.push(size);
        }
    }
    cx.reshape(x, kept)
}

fn transpose(cx: &mut Context) -> Result<NodeId> {
    let [x, order] = cx.tensors()?;
    let order = axes_operand(cx, order, cx.rank(x))?;
    cx.transpose(x, order)
}

fn broadcast_to(cx: &mut Context) -> Result<NodeId> {
    let [x, shape] = cx.tensors()?;
    let shape = cx.contents(shape)?;
    cx.broadcast_to(x, &shape)
}

/// The two shapes that the operands hold, and the one that they must broadcast to.
fn broadcast_shapes(cx: &mut Context) -> Result<([Vec<Dim>; 2], Vec<Dim>)> {
    let [first, second] = cx.tensors()?;
    let shapes = [cx.contents(first)?, cx.contents(second)?];
    let common = Context::broadcast_shape(&shapes);
    for (size, wide) in shapes.iter().flat_map(|own| own.iter().rev().zip(common.iter().rev())) {
        let misfit = (size - 1) * (size - wide);
        cx.graph.require_equal(&misfit, &0.into(), "the shapes must broadcast, leaving 0")?;
    }
    Ok((shapes, common))
}

fn broadcast_args(cx: &mut Context) -> Result<NodeId> {
    let (_, common) = broadcast_shapes(cx)?;
    sizes(cx, &[common.len()], common)
}

/// The axes over which each operand's gradient is summed. A symbolic size that is not stretched
/// is never listed: should it be 1, the sum would change nothing.
fn broadcast_gradient_args(cx: &mut Context) -> Result<Vec<Value>> {
    let (shapes, common) = broadcast_shapes(cx)?;
    let mut lists = Vec::new();
    for shape in &shapes {
        let added = common.len() - shape.len();
        let mut axes: Vec<Dim> = (0..added).map(Dim::from).collect();
        for (axis, size) in (added..).zip(shape).filter(|_| shapes[0] != shapes[1]) {
            if size.is(1) || is_stretched(cx, size, &common[axis])? {
                axes.push(axis.into());
            }
        }
        lists.push(sizes(cx, &[axes.len()], axes)?);
    }
    results(lists)
}

fn is_stretched(cx: &mut Context, size: &Dim, to: &Dim) -> Result<bool> {
    let is_stretched = size != to && present(cx, size) != present(cx, to);
    let wanted = if is_stretched { 1.into() } else { to.clone() };
    cx.graph.require_equal(size, &wanted, "it was compiled for one way of broadcasting")?;
    Ok(is_stretched)
}
