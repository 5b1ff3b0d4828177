//! Element-wise arithmetic, comparison and conversion.

use devplace_prim::Binary::{self, Add, And, Div, Max, Min, Mul, Or, Pow, Rem, Sub, Xor};
use devplace_prim::Comparison::{self, Eq, Ge, Gt, Le, Lt, Ne};
use devplace_prim::{ByZero, Dim, NodeId, Prim, ScalarOp, Unary};
use devplace_tensor::{DType, Scalar};

use crate::context::{Context, Result, unsupported};
use crate::rules::{Rule, one};

pub(super) const DIVIDE: Binary = Div(ByZero::Fault);

pub(super) const RULES: &[Rule] = &[
    one("tf.Abs", |cx| unary(cx, Unary::Abs)),
    one("tf.Ceil", |cx| unary(cx, Unary::Ceil)),
    one("tf.Cos", |cx| unary(cx, Unary::Cos)),
    one("tf.Erf", |cx| unary(cx, Unary::Erf)),
    one("tf.Erfc", |cx| unary(cx, Unary::Erfc)),
    one("tf.Exp", |cx| unary(cx, Unary::Exp)),
    one("tf.Expm1", |cx| unary(cx, Unary::Expm1)),
    one("tf.Floor", |cx| unary(cx, Unary::Floor)),
    one("tf.Invert", |cx| unary(cx, Unary::Not)),
    one("tf.Log", |cx| unary(cx, Unary::Log)),
    one("tf.Log1p", |cx| unary(cx, Unary::Log1p)),
    one("tf.LogicalNot", |cx| unary(cx, Unary::Not)),
    one("tf.Neg", |cx| unary(cx, Unary::Neg)),
    one("tf.Rsqrt", |cx| unary(cx, Unary::Rsqrt)),
    one("tf.Sigmoid", |cx| unary(cx, Unary::Logistic)),
    one("tf.Sign", |cx| unary(cx, Unary::Sign)),
    one("tf.Sin", |cx| unary(cx, Unary::Sin)),
    one("tf.Sqrt", |cx| unary(cx, Unary::Sqrt)),
    one("tf.Tanh", |cx| unary(cx, Unary::Tanh)),
    one("tf.Round", round),
    one("tf.Square", square),
    one("tf.Reciprocal", reciprocal),
    one("tf.Add", add),
    one("tf.AddV2", add),
    one("tf.BitwiseAnd", |cx| binary(cx, And)),
    one("tf.BitwiseOr", |cx| binary(cx, Or)),
    one("tf.BitwiseXor", |cx| binary(cx, Xor)),
    one("tf.Div", |cx| binary(cx, DIVIDE)),
    one("tf.LogicalAnd", |cx| binary(cx, And)),
    one("tf.LogicalOr", |cx| binary(cx, Or)),
    one("tf.Maximum", |cx| binary(cx, Max)),
    one("tf.Minimum", |cx| binary(cx, Min)),
    one("tf.Mul", |cx| binary(cx, Mul)),
    one("tf.RealDiv", |cx| binary(cx, DIVIDE)),
    one("tf.Sub", |cx| binary(cx, Sub)),
    one("tf.AddN", add_n),
    one("tf.ClipByValue", clip_by_value),
    one("tf.DivNoNan", div_no_nan),
    one("tf.FloorDiv", floor_div),
    one("tf.FloorMod", floor_mod),
    one("tf.Pow", pow),
    one("tf.SquaredDifference", squared_difference),
    one("tf.Equal", |cx| equality(cx, Eq)),
    one("tf.Greater", |cx| compare(cx, Gt)),
    one("tf.GreaterEqual", |cx| compare(cx, Ge)),
    one("tf.Less", |cx| compare(cx, Lt)),
    one("tf.LessEqual", |cx| compare(cx, Le)),
    one("tf.NotEqual", |cx| equality(cx, Ne)),
    one("tf.Select", select),
    one("tf.SelectV2", |cx| cx.map(ScalarOp::Select, &cx.tensors::<3>()?)),
    one("tf.Cast", cast),
];

fn unary(cx: &mut Context, op: Unary) -> Result<NodeId> {
    cx.map(ScalarOp::Unary(op), &cx.tensors::<1>()?)
}

fn binary(cx: &mut Context, op: Binary) -> Result<NodeId> {
    cx.map(ScalarOp::Binary(op), &cx.tensors::<2>()?)
}

fn compare(cx: &mut Context, comparison: Comparison) -> Result<NodeId> {
    cx.map(ScalarOp::Compare(comparison), &cx.tensors::<2>()?)
}

/// It may be told that operands which do not broadcast are simply unequal.
fn equality(cx: &mut Context, comparison: Comparison) -> Result<NodeId> {
    if !cx.or("incompatible_shape_error", true)?
        && cx.broadcast_together(&cx.tensors::<2>()?).is_err()
    {
        return cx.scalar(DType::Bool, (comparison == Ne).into());
    }
    compare(cx, comparison)
}

fn round(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    if cx.dtype(x).is_integer() { Ok(x) } else { cx.unary(Unary::Round, x) }
}

fn square(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    cx.binary(Mul, x, x)
}

fn reciprocal(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    let one = cx.node_like(x, 1.0)?;
    cx.binary(DIVIDE, one, x)
}

fn add(cx: &mut Context) -> Result<NodeId> {
    let [x, y] = cx.tensors()?;
    if cx.dtype(x) == DType::String {
        super::text::join(cx, &[x, y], "")
    } else {
        cx.binary(Add, x, y)
    }
}

fn add_n(cx: &mut Context) -> Result<NodeId> {
    let terms = cx.variadic()?;
    let add = Prim::Map(ScalarOp::Binary(Add));
    terms[1..].iter().try_fold(terms[0], |sum, &term| cx.add(add.clone(), &[sum, term]))
}

/// Where the bounds cross, the lower one wins.
fn clip_by_value(cx: &mut Context) -> Result<NodeId> {
    let [x, low, high] = cx.tensors()?;
    let lowered = cx.binary(Min, x, high)?;
    cx.binary(Max, lowered, low)
}

fn div_no_nan(cx: &mut Context) -> Result<NodeId> {
    let [x, y] = cx.tensors()?;
    let (divides, quotient) = (cx.compare(Ne, y, 0.0)?, cx.binary(Div(ByZero::AllOnes), x, y)?);
    cx.select(divides, quotient, 0.0)
}

fn floor_div(cx: &mut Context) -> Result<NodeId> {
    let [x, y] = cx.tensors()?;
    let quotient = cx.binary(DIVIDE, x, y)?;
    if cx.dtype(x).is_float() {
        return cx.unary(Unary::Floor, quotient);
    }
    let remainder = cx.binary(Rem(ByZero::Fault), x, y)?;
    let Some(overshoots) = overshoots(cx, x, y, remainder)? else { return Ok(quotient) };
    let less = cx.binary(Sub, quotient, 1.0)?;
    cx.select(overshoots, less, quotient)
}

fn floor_mod(cx: &mut Context) -> Result<NodeId> {
    let [x, y] = cx.tensors()?;
    let remainder = cx.binary(Rem(ByZero::Fault), x, y)?;
    let Some(overshoots) = overshoots(cx, x, y, remainder)? else { return Ok(remainder) };
    let wrapped = cx.binary(Add, remainder, y)?;
    cx.select(overshoots, wrapped, remainder)
}

/// Where truncating `x / y` rounds up. `None` for sizes, where it never does.
fn overshoots(cx: &mut Context, x: NodeId, y: NodeId, remainder: NodeId) -> Result<Option<NodeId>> {
    let counts = |x| cx.graph.contents(x).is_some_and(|all| all.iter().all(Dim::is_non_negative));
    if counts(x) && counts(y) {
        return Ok(None);
    }
    let signs = (cx.compare(Lt, remainder, 0.0)?, cx.compare(Lt, y, 0.0)?);
    let (differ, inexact) = (cx.binary(Xor, signs.0, signs.1)?, cx.compare(Ne, remainder, 0.0)?);
    cx.binary(And, differ, inexact).map(Some)
}

fn pow(cx: &mut Context) -> Result<NodeId> {
    let [x, y] = cx.tensors()?;
    if cx.dtype(x).is_integer() { unsupported("for integers") } else { cx.binary(Pow, x, y) }
}

fn squared_difference(cx: &mut Context) -> Result<NodeId> {
    let difference = binary(cx, Sub)?;
    cx.binary(Mul, difference, difference)
}

/// Unlike in `SelectV2`, a vector of conditions chooses rows.
fn select(cx: &mut Context) -> Result<NodeId> {
    let [condition, x, y] = cx.tensors()?;
    let condition = match cx.rank(condition) {
        0 => cx.broadcast_to(condition, &cx.shape(x))?,
        1 => cx.along(condition, 0, &cx.shape(x))?,
        _ => condition,
    };
    cx.add(Prim::Map(ScalarOp::Select), &[condition, x, y])
}

/// As on x86, a float that is out of range becomes the least i32 or i64, and narrower types wrap that.
fn cast(cx: &mut Context) -> Result<NodeId> {
    let ([x], to) = (cx.tensors()?, cx.result_dtype()?);
    let from = cx.dtype(x);
    if from.is_float() && to.is_float() && to.size() < from.size() && cx.or("Truncate", false)? {
        return unsupported("with `Truncate`");
    }
    let (through, least) = match to {
        _ if !from.is_float() || !to.is_integer() => return cx.convert(x, to),
        DType::U64 => return cx.convert(x, to),
        DType::I64 | DType::U32 => (DType::I64, i64::MIN),
        _ => (DType::I32, i32::MIN.into()),
    };
    let (fits, converted) = (cx.compare(Lt, x, -(least as f64))?, cx.convert(x, through)?);
    let least = cx.scalar(through, Scalar::Int(least.into()))?;
    let whole = cx.select(fits, converted, least)?;
    cx.convert(whole, to)
}
