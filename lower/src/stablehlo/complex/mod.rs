//! Ops on complex numbers. Back ends see only their real and imaginary parts.

mod functions;
mod number;

use devplace_ir::Type;
use devplace_prim::{Comparison, NodeId};
use devplace_tensor::DType;

use super::Kind;
use super::elementwise::comparison;
use super::values::{common_shape, conjugate, each, operands, part_type, parts, real_part};
use crate::Value;
use crate::context::{Context, Result, invalid};
use crate::rules::{Lowering, Rule, many, one};
use number::Complex;

/// The ops that take complex numbers apart and put them together. They take real ones too.
pub(super) const PARTS: &[Rule] = &[
    many("stablehlo.complex", |cx| {
        let [re, im] = cx.tensors()?;
        cx.require_dtype(im, cx.dtype(re)).and(cx.require_same_shape(re, im))?;
        Ok(vec![Value::Complex([re, im])])
    }),
    one("stablehlo.real", |cx| real_part(operands::<1>(cx)?[0])),
    one("stablehlo.imag", |cx| match operands(cx)? {
        [Value::Complex([_, im])] => Ok(im),
        _ => cx.formula(cx.tensors()?, |[x]| x.like(0.0)),
    }),
    many("chlo.conj", |cx| Ok(vec![conjugate(cx, operands::<1>(cx)?[0])?])),
];

/// `real` is the op's rule, which refuses complex operands unless it is written for them.
pub(super) fn lower(
    cx: &mut Context,
    name: &str,
    kind: Kind,
    real: Lowering,
) -> Result<Vec<Value>> {
    let result = match name.split_once('.').map_or(name, |(_, name)| name) {
        _ if kind == Kind::Moves => partwise(cx, real),
        "add" | "subtract" | "negate" | "select" => partwise(cx, real),
        "abs" => magnitude(cx),
        "compare" => compare(cx),
        "clamp" => clamp(cx),
        "square" => binary(cx, [operands::<1>(cx)?[0]; 2], false, |z, w| z * w),
        "multiply" => binary(cx, operands(cx)?, false, |z, w| z * w),
        "divide" => quotient(cx, operands(cx)?),
        "maximum" => binary(cx, operands(cx)?, false, |z, w| z.max(w)),
        "minimum" => binary(cx, operands(cx)?, false, |z, w| z.min(w)),
        "power" => binary(cx, operands(cx)?, true, functions::power),
        "atan2" => binary(cx, operands(cx)?, true, functions::atan2),
        name => match functions::named(name) {
            Some(function) => binary(cx, [operands::<1>(cx)?[0]; 2], true, |z, _| function(z)),
            None => return real.run(cx),
        },
    };
    Ok(vec![result?])
}

/// Runs a linear op on the real parts, and then on the imaginary ones.
fn partwise(cx: &mut Context, real: Lowering) -> Result<Value> {
    let (source, whole) = (cx.source, cx.operands);
    let types: Vec<Type> = cx.declared.iter().map(|ty| part_type(ty)).collect();
    let declared: Vec<&Type> = types.iter().collect();
    let mut part = |which: usize| {
        let pick = |&value: &Value| match value {
            Value::Complex(both) => Value::Tensor(both[which]),
            other => other,
        };
        let operands: Vec<Value> = whole.iter().map(pick).collect();
        real_part(real.run(&mut cx.child(source, &operands, &declared))?[0])
    };
    Ok(Value::Complex([part(0)?, part(1)?]))
}

/// The parts of two complex tensors of one type.
fn pair(cx: &mut Context, values: [Value; 2]) -> Result<[NodeId; 4]> {
    let Ok(parts) = <[NodeId; 4]>::try_from(parts(&values)?) else {
        return invalid("its operands must be all real or all complex");
    };
    cx.require_dtype(parts[2], cx.dtype(parts[0]))?;
    common_shape(cx, &parts)?;
    Ok(parts)
}

/// A function that `cancels` is computed in `f64`, where single parts lose nothing.
fn binary(
    cx: &mut Context,
    values: [Value; 2],
    cancels: bool,
    function: impl for<'f> FnOnce(Complex<'f>, Complex<'f>) -> Complex<'f>,
) -> Result<Value> {
    let parts = pair(cx, values)?;
    let dtype = cx.dtype(parts[0]);
    let result = cx.formulas(parts, |parts| {
        let [a, b, c, d] = parts.map(|part| part.to(if cancels { DType::F64 } else { dtype }));
        let Complex { re, im } = function(Complex::new(a, b), Complex::new(c, d));
        [re.to(dtype), im.to(dtype)]
    });
    result.map(Value::Complex)
}

/// Also of real numbers.
pub(super) fn quotient(cx: &mut Context, values: [Value; 2]) -> Result<Value> {
    match values {
        [Value::Tensor(x), Value::Tensor(y)] => {
            cx.formula([x, y], |[x, y]| x / y).map(Value::Tensor)
        }
        _ => binary(cx, values, true, |z, w| z / w),
    }
}

fn magnitude(cx: &mut Context) -> Result<Value> {
    let both = binary(cx, [operands::<1>(cx)?[0]; 2], true, |z, _| Complex::new(z.abs(), z.im))?;
    real_part(both).map(Value::Tensor)
}

/// The order is that of the real parts, and then that of the imaginary ones.
fn compare(cx: &mut Context) -> Result<Value> {
    let (comparison, parts) = (comparison(cx)?, pair(cx, operands(cx)?)?);
    let holds = cx.formula(parts, |[a, b, c, d]| match comparison {
        Comparison::Eq => a.eq(c) & b.eq(d),
        _ => a.eq(c).select(b.compare(comparison, d), a.compare(comparison, c)),
    });
    holds.map(Value::Tensor)
}

fn clamp(cx: &mut Context) -> Result<Value> {
    let [low, x, high] = operands(cx)?;
    let shape = cx.shape(real_part(x)?);
    let [low, high] =
        [low, high].map(|bound| each(cx, bound, |cx, part| cx.broadcast_to(part, &shape)));
    let raised = binary(cx, [x, low?], false, |z, w| z.max(w))?;
    binary(cx, [raised, high?], false, |z, w| z.min(w))
}
