//! Special functions, and tests of what kind of number an element is.

use devplace_prim::NodeId;
use devplace_tensor::DType;

use crate::context::{Context, Result, Special, Special2};
use crate::rules::{Rule, one};
use crate::tf::common::{elementwise, require_all};

pub(crate) const RULES: &[Rule] = &[
    one("tf.Acos", |cx| of_one(cx, Special::Acos)),
    one("tf.Acosh", |cx| of_one(cx, Special::Acosh)),
    one("tf.Asin", |cx| of_one(cx, Special::Asin)),
    one("tf.Asinh", |cx| of_one(cx, Special::Asinh)),
    one("tf.Atan", |cx| of_one(cx, Special::Atan)),
    one("tf.Atanh", |cx| of_one(cx, Special::Atanh)),
    one("tf.BesselI0e", |cx| of_one(cx, Special::BesselI0e)),
    one("tf.BesselI1e", |cx| of_one(cx, Special::BesselI1e)),
    one("tf.Cosh", |cx| of_one(cx, Special::Cosh)),
    one("tf.Digamma", |cx| of_one(cx, Special::Digamma)),
    one("tf.Erfinv", |cx| of_one(cx, Special::ErfInv)),
    one("tf.IsFinite", |cx| of_one(cx, Special::IsFinite)),
    one("tf.IsInf", |cx| of_one(cx, Special::IsInf)),
    one("tf.IsNan", |cx| of_one(cx, Special::IsNan)),
    one("tf.Lgamma", |cx| of_one(cx, Special::Lgamma)),
    one("tf.Ndtri", |cx| of_one(cx, Special::NormalQuantile)),
    one("tf.Sinh", |cx| of_one(cx, Special::Sinh)),
    one("tf.Tan", |cx| of_one(cx, Special::Tan)),
    one("tf.Atan2", |cx| elementwise(cx, |[y, x]| y.atan2(x))),
    one("tf.NextAfter", |cx| of_two(cx, Special2::NextAfter)),
    one("tf.Polygamma", |cx| of_two(cx, Special2::Polygamma)),
    one("tf.Zeta", |cx| of_two(cx, Special2::Zeta)),
    one("tf.PopulationCount", population_count),
    one("tf.CheckNumerics", check_numerics),
    one("tf.CheckNumericsV2", check_numerics),
];

fn of_one(cx: &mut Context, function: Special) -> Result<NodeId> {
    cx.special(function, cx.tensors::<1>()?[0])
}

fn of_two(cx: &mut Context, function: Special2) -> Result<NodeId> {
    let [x, y] = cx.tensors()?;
    cx.special2(function, x, y)
}

fn population_count(cx: &mut Context) -> Result<NodeId> {
    let count = of_one(cx, Special::PopulationCount)?;
    cx.convert(count, DType::U8)
}

fn check_numerics(cx: &mut Context) -> Result<NodeId> {
    let ([x], message) = (cx.tensors()?, cx.or("message", "")?);
    let is_finite = cx.special(Special::IsFinite, x)?;
    require_all(cx, is_finite, format!("its operand has NaN or infinite values: {message}"))?;
    Ok(x)
}
