//! Element-wise ops. Their operands have one shape.

use devplace_prim::{Binary, ByZero, Comparison, NodeId, Prim, ScalarOp, Unary};
use devplace_tensor::DType;

use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::{Rule, one};

pub(super) const RULES: &[Rule] = &[
    one("stablehlo.abs", |cx| unary(cx, Unary::Abs)),
    one("stablehlo.ceil", |cx| unary(cx, Unary::Ceil)),
    one("stablehlo.cosine", |cx| unary(cx, Unary::Cos)),
    one("stablehlo.exponential", |cx| unary(cx, Unary::Exp)),
    one("stablehlo.exponential_minus_one", |cx| unary(cx, Unary::Expm1)),
    one("stablehlo.floor", |cx| unary(cx, Unary::Floor)),
    one("stablehlo.log", |cx| unary(cx, Unary::Log)),
    one("stablehlo.log_plus_one", |cx| unary(cx, Unary::Log1p)),
    one("stablehlo.logistic", |cx| unary(cx, Unary::Logistic)),
    one("stablehlo.negate", |cx| unary(cx, Unary::Neg)),
    one("stablehlo.not", |cx| unary(cx, Unary::Not)),
    one("stablehlo.round_nearest_even", |cx| unary(cx, Unary::Round)),
    one("stablehlo.rsqrt", |cx| unary(cx, Unary::Rsqrt)),
    one("stablehlo.sign", |cx| unary(cx, Unary::Sign)),
    one("stablehlo.sine", |cx| unary(cx, Unary::Sin)),
    one("stablehlo.sqrt", |cx| unary(cx, Unary::Sqrt)),
    one("stablehlo.tanh", |cx| unary(cx, Unary::Tanh)),
    one("chlo.erf", |cx| unary(cx, Unary::Erf)),
    one("chlo.erfc", |cx| unary(cx, Unary::Erfc)),
    one("chlo.square", square),
    one("stablehlo.add", |cx| arithmetic(cx, Binary::Add, Binary::Or)),
    one("stablehlo.multiply", |cx| arithmetic(cx, Binary::Mul, Binary::And)),
    one("stablehlo.subtract", |cx| binary(cx, Binary::Sub)),
    one("stablehlo.divide", |cx| binary(cx, Binary::Div(ByZero::AllOnes))),
    one("stablehlo.remainder", |cx| binary(cx, Binary::Rem(ByZero::AllOnes))),
    one("stablehlo.maximum", |cx| binary(cx, Binary::Max)),
    one("stablehlo.minimum", |cx| binary(cx, Binary::Min)),
    one("stablehlo.and", |cx| binary(cx, Binary::And)),
    one("stablehlo.or", |cx| binary(cx, Binary::Or)),
    one("stablehlo.xor", |cx| binary(cx, Binary::Xor)),
    one("stablehlo.power", power),
    one("stablehlo.compare", compare),
    one("stablehlo.select", select),
    one("stablehlo.clamp", clamp),
    one("stablehlo.convert", |cx| cx.convert(cx.tensors::<1>()?[0], cx.result_dtype()?)),
];

fn unary(cx: &mut Context, op: Unary) -> Result<NodeId> {
    cx.unary(op, cx.tensors::<1>()?[0])
}

fn binary(cx: &mut Context, op: Binary) -> Result<NodeId> {
    cx.add(Prim::Map(ScalarOp::Binary(op)), &cx.tensors::<2>()?)
}

fn square(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    cx.binary(Binary::Mul, x, x)
}

fn arithmetic(cx: &mut Context, of_numbers: Binary, of_booleans: Binary) -> Result<NodeId> {
    binary(cx, if cx.result_dtype()? == DType::Bool { of_booleans } else { of_numbers })
}

fn power(cx: &mut Context) -> Result<NodeId> {
    if cx.result_dtype()?.is_integer() {
        unsupported("for integers")
    } else {
        binary(cx, Binary::Pow)
    }
}

fn compare(cx: &mut Context) -> Result<NodeId> {
    let comparison = match cx.required("comparison_direction")? {
        "EQ" => Comparison::Eq,
        "NE" => Comparison::Ne,
        "LT" => Comparison::Lt,
        "LE" => Comparison::Le,
        "GT" => Comparison::Gt,
        "GE" => Comparison::Ge,
        other => return invalid(format!("`{other}` is no comparison")),
    };
    if cx.or("compare_type", "")? == "TOTALORDER" {
        return unsupported("in total order");
    }
    cx.add(Prim::Map(ScalarOp::Compare(comparison)), &cx.tensors::<2>()?)
}

/// An operand that is either a scalar or has the shape of `x`.
fn scalar_or_like(cx: &mut Context, operand: NodeId, x: NodeId) -> Result<NodeId> {
    if cx.rank(operand) > 0 {
        cx.require_same_shape(operand, x)?;
    }
    Ok(operand)
}

fn select(cx: &mut Context) -> Result<NodeId> {
    let [condition, x, y] = cx.tensors()?;
    cx.require_same_shape(x, y)?;
    let condition = scalar_or_like(cx, condition, x)?;
    cx.select(condition, x, y)
}

fn clamp(cx: &mut Context) -> Result<NodeId> {
    let [low, x, high] = cx.tensors()?;
    let (low, high) = (scalar_or_like(cx, low, x)?, scalar_or_like(cx, high, x)?);
    cx.clamp(x, low, high)
}
