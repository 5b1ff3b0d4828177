//! Ops that make a tensor from a few numbers.

use devplace_prim::{Comparison, Dim, NodeId, Prim, ScalarOp, Unary};
use devplace_tensor::{DType, Scalar};

use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, many, one};
use crate::tf::axis_in;
use crate::tf::common::{integers, ones, with_new_axis, zeros};
use crate::tf::math::complex::real_or;

pub(crate) const RULES: &[Rule] = &[
    many("tf.Const", |cx| real_or(cx, "stablehlo.constant", |cx| cx.constant())),
    one("tf.Empty", empty),
    one("tf.Fill", fill),
    one("tf.ZerosLike", |cx| filled_like(cx, zeros)),
    one("tf.OnesLike", |cx| filled_like(cx, ones)),
    one("tf.Range", range),
    one("tf.LinSpace", evenly_spaced),
    one("tf.OneHot", one_hot),
];

fn empty(cx: &mut Context) -> Result<NodeId> {
    let shape = cx.contents(cx.tensors::<1>()?[0])?;
    zeros(cx, cx.result_dtype()?, &shape)
}

fn fill(cx: &mut Context) -> Result<NodeId> {
    let [shape, value] = cx.tensors()?;
    let (value, shape) = (cx.reshape(value, vec![])?, cx.contents(shape)?);
    cx.broadcast_to(value, &shape)
}

fn filled_like(
    cx: &mut Context,
    filled: fn(&mut Context, DType, &[Dim]) -> Result<NodeId>,
) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    filled(cx, cx.dtype(x), &cx.shape(x))
}

fn range(cx: &mut Context) -> Result<NodeId> {
    let [start, limit, step] = cx.tensors()?;
    let bounds = [start, limit, step].map(|x| whole_number(cx, x));
    let count = match (bounds, cx.dtype(start).is_float()) {
        ([Some(from), Some(to), Some(by)], _) => whole_steps(cx, [from, to, by])?,
        (_, true) => fractional_steps(cx, [start, limit, step])?,
        (_, false) => {
            let ([from], [to], [by]) =
                (integers(cx, start)?, integers(cx, limit)?, integers(cx, step)?);
            whole_steps(cx, [from, to, by])?
        }
    };
    let counting = cx.graph.iota(cx.dtype(start), count)?;
    cx.formula([counting, start, step], |[i, start, step]| start + i * step)
}

/// The value of a scalar that is a whole constant, or a size converted to a float.
fn whole_number(cx: &Context, x: NodeId) -> Option<Dim> {
    let node = &cx.graph[x];
    match (&node.prim, cx.graph.static_value(x)) {
        _ if !node.ty.shape.is_empty() => None,
        (_, Some(value)) => match value.get(0) {
            Scalar::Float(float) if float == float as i64 as f64 => Some((float as i64).into()),
            other => i64::try_from(other.as_int()?).ok().map(Dim::from),
        },
        (Prim::Map(ScalarOp::Convert(DType::F32 | DType::F64)), _) => {
            cx.graph.contents(node.operands[0])?.pop()
        }
        _ => None,
    }
}

fn whole_steps(cx: &mut Context, [from, to, by]: [Dim; 3]) -> Result<Dim> {
    let step = cx.fix(&by)?;
    if step == 0 {
        return invalid("its step cannot be 0");
    }
    // The distance between two `i64` may be more than a size can hold.
    if let (Some(from), Some(to)) = (from.as_static(), to.as_static())
        && to.cmp(&from) == step.cmp(&0)
    {
        return Ok(Dim::from(to.abs_diff(from).div_ceil(step.unsigned_abs()) as usize));
    }
    let distance = (to - from) * step.signum();
    cx.graph.require_at_most(&0.into(), &distance, "the step must lead to the limit")?;
    Ok(distance.ceil_div(step.saturating_abs()))
}

fn fractional_steps(cx: &mut Context, bounds: [NodeId; 3]) -> Result<Dim> {
    let count = cx.formula(bounds, |[start, limit, step]| {
        let steps = (limit - start) / step;
        let is_sound = steps.ge(0.0) & step.ne(0.0);
        is_sound.select(steps.unary(Unary::Ceil), -1.0).to(DType::I32)
    })?;
    let [count] = integers(cx, count)?;
    cx.graph.require_at_most(&0.into(), &count, "the step must lead to the limit")?;
    Ok(count)
}

fn evenly_spaced(cx: &mut Context) -> Result<NodeId> {
    let [start, stop, count] = cx.tensors()?;
    let (dtype, [count]) = (cx.dtype(start), integers(cx, count)?);
    cx.graph.require_at_most(&1.into(), &count, "it needs one element or more")?;
    let gaps = cx.size_as(&(&count - 1).at_least(1), dtype)?;
    let counting = cx.graph.iota(dtype, count)?;
    cx.formula([counting, start, stop, gaps], |[i, start, stop, gaps]| {
        i.eq(gaps).select(stop, start + (stop - start) / gaps * i)
    })
}

fn one_hot(cx: &mut Context) -> Result<NodeId> {
    let [indices, depth, on, off] = cx.tensors()?;
    let axis = axis_in(cx.or("axis", -1)?, cx.rank(indices) + 1)?;
    let ([depth], mut shape) = (integers(cx, depth)?, cx.shape(indices));
    shape.insert(axis, depth);
    // Narrow indices could not count to the depth.
    let dtype = if cx.dtype(indices).size() < 4 { DType::I32 } else { cx.dtype(indices) };
    let indices = cx.convert(indices, dtype)?;
    let (indices, positions) = (with_new_axis(cx, indices, axis)?, cx.iota(dtype, axis, &shape)?);
    let is_hot = cx.compare(Comparison::Eq, indices, positions)?;
    cx.select(is_hot, on, off)
}
