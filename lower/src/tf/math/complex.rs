//! Complex numbers. Back ends see only the real and the imaginary parts.

use devplace_ir::Type;
use devplace_prim::NodeId;

use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::{Lowering, Rule, lowering_of, many, one};
use crate::tf::common::{results, zeros};
use crate::{SourceOp, Value};

pub(crate) const RULES: &[Rule] = &[
    many("tf.Complex", |cx| {
        let parts = cx.broadcast_together(&cx.tensors::<2>()?)?;
        complex([parts[0], parts[1]])
    }),
    one("tf.Real", |cx| Ok(parts(cx, 0)?[0])),
    one("tf.Imag", |cx| Ok(parts(cx, 0)?[1])),
    one("tf.ComplexAbs", magnitude),
    one("tf.Angle", |cx| parts(cx, 0).and_then(|z| cx.formula(z, |[re, im]| im.atan2(re)))),
    many("tf.Conj", conjugate),
];

pub(super) fn complex(parts: [NodeId; 2]) -> Result<Vec<Value>> {
    Ok(vec![Value::Complex(parts)])
}

/// The parts of an operand. A real one has zeros for its imaginary part.
pub(crate) fn parts(cx: &mut Context, position: usize) -> Result<[NodeId; 2]> {
    match cx.operands.get(position) {
        Some(&Value::Complex(parts)) => Ok(parts),
        Some(&Value::Tensor(real)) => Ok([real, zeros(cx, cx.dtype(real), &cx.shape(real))?]),
        Some(_) => unsupported("on anything but tensors"),
        None => invalid("it lacks an operand"),
    }
}

/// Lowers an op that is linear in its complex operands, if it has any, once for each part.
pub(crate) fn partwise(
    cx: &mut Context,
    lower: fn(&mut Context) -> Result<NodeId>,
) -> Result<Vec<Value>> {
    if part_of_result(cx).is_none() {
        return results([lower(cx)?]);
    }
    complex([on_part(cx, 0, lower)?, on_part(cx, 1, lower)?])
}

/// Lowers the op with one part in the place of each complex operand.
pub(crate) fn on_part(
    cx: &mut Context,
    part: usize,
    lower: fn(&mut Context) -> Result<NodeId>,
) -> Result<NodeId> {
    let pick = |&operand: &Value| match operand {
        Value::Complex(parts) => Value::Tensor(parts[part]),
        real => real,
    };
    let operands: Vec<Value> = cx.operands.iter().map(pick).collect();
    let (source, declared) = (cx.source, cx.declared);
    lower(&mut cx.child(source, &operands, declared))
}

/// The element type of each part of the result, if that is complex.
pub(super) fn part_of_result<'a>(cx: &Context<'a>) -> Option<&'a Type> {
    if let Type::Complex(part) = cx.declared.first()?.element() { Some(part) } else { None }
}

/// An op whose result is complex is lowered as the StableHLO op `twin`, which does not broadcast.
pub(crate) fn real_or(
    cx: &mut Context,
    twin: &str,
    real: fn(&mut Context) -> Result<NodeId>,
) -> Result<Vec<Value>> {
    let Some(Lowering::Many(lower)) = part_of_result(cx).and_then(|_| lowering_of(twin)) else {
        return results([real(cx)?]);
    };
    let all = (0..cx.operands.len()).map(|position| parts(cx, position));
    let all = all.collect::<Result<Vec<_>>>()?.concat();
    let all = cx.broadcast_together(&all)?;
    let operands: Vec<Value> = all.as_chunks().0.iter().copied().map(Value::Complex).collect();
    let (source, declared) = (SourceOp { kind: twin.into(), ..cx.source.clone() }, cx.declared);
    lower(&mut cx.child(&source, &operands, declared))
}

/// Scaled by the larger part, so that the squares cannot overflow.
fn magnitude(cx: &mut Context) -> Result<NodeId> {
    let z = parts(cx, 0)?;
    cx.formula(z, |[re, im]| {
        let (large, small) = (re.abs().max(im.abs()), re.abs().min(im.abs()));
        let ratio = small.eq(large).select(small.like(1.0), small / large);
        let size = large * (1.0 + ratio * ratio).sqrt();
        size.unless(re.is_infinite() | im.is_infinite(), f64::INFINITY)
    })
}

fn conjugate(cx: &mut Context) -> Result<Vec<Value>> {
    let &[Value::Complex([re, im])] = cx.operands else { return results(cx.tensors::<1>()?) };
    complex([re, cx.formula([im], |[im]| -im)?])
}
