//! Activation functions.

use devplace_prim::Binary::{Add, Max, Mul, Sub};
use devplace_prim::Comparison::{Gt, Lt};
use devplace_prim::{NodeId, Reduction, Unary};

use super::axis_in;
use super::math::DIVIDE;
use crate::context::{Context, Result};
use crate::rules::{Rule, one};

pub(super) const RULES: &[Rule] = &[
    one("tf.Relu", |cx| cx.binary(Max, cx.tensors::<1>()?[0], 0.0)),
    one("tf.Relu6", |cx| cx.clamp(cx.tensors::<1>()?[0], 0.0, 6.0)),
    one("tf.LeakyRelu", |cx| in_full_precision(cx, leaky_relu)),
    one("tf.Elu", |cx| in_full_precision(cx, |cx, x| elu(cx, x, 1.0))),
    one("tf.Selu", |cx| in_full_precision(cx, selu)),
    one("tf.Softplus", |cx| in_full_precision(cx, softplus)),
    one("tf.Softsign", |cx| in_full_precision(cx, softsign)),
    one("tf.Softmax", |cx| in_full_precision(cx, softmax)),
    one("tf.LogSoftmax", |cx| in_full_precision(cx, log_softmax)),
];

fn in_full_precision(
    cx: &mut Context,
    function: fn(&mut Context, NodeId) -> Result<NodeId>,
) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    cx.widened(x, function)
}

fn leaky_relu(cx: &mut Context, x: NodeId) -> Result<NodeId> {
    let (positive, leaked) = (cx.compare(Gt, x, 0.0)?, cx.binary(Mul, x, cx.or("alpha", 0.2)?)?);
    cx.select(positive, x, leaked)
}

fn elu(cx: &mut Context, x: NodeId, alpha: f64) -> Result<NodeId> {
    let (negative, curve) = (cx.compare(Lt, x, 0.0)?, cx.unary(Unary::Expm1, x)?);
    let curve = cx.binary(Mul, curve, alpha)?;
    cx.select(negative, curve, x)
}

fn selu(cx: &mut Context, x: NodeId) -> Result<NodeId> {
    let unscaled = elu(cx, x, 1.673_263_242_354_377_3)?;
    cx.binary(Mul, unscaled, 1.050_700_987_355_480_5)
}

/// As `max(x, 0) + log1p(exp(-|x|))`, which cannot overflow.
fn softplus(cx: &mut Context, x: NodeId) -> Result<NodeId> {
    let steps = [Unary::Abs, Unary::Neg, Unary::Exp, Unary::Log1p];
    let excess = steps.into_iter().try_fold(x, |x, step| cx.unary(step, x))?;
    let rectified = cx.binary(Max, x, 0.0)?;
    cx.binary(Add, rectified, excess)
}

fn softsign(cx: &mut Context, x: NodeId) -> Result<NodeId> {
    let magnitude = cx.unary(Unary::Abs, x)?;
    let divisor = cx.binary(Add, magnitude, 1.0)?;
    cx.binary(DIVIDE, x, divisor)
}

fn softmax(cx: &mut Context, x: NodeId) -> Result<NodeId> {
    let [_, powers, total] = exponentials(cx, x)?;
    cx.binary(DIVIDE, powers, total)
}

fn log_softmax(cx: &mut Context, x: NodeId) -> Result<NodeId> {
    let [shifted, _, total] = exponentials(cx, x)?;
    let log_total = cx.unary(Unary::Log, total)?;
    cx.binary(Sub, shifted, log_total)
}

/// Each row less its maximum, the exponentials of that, and their sum.
fn exponentials(cx: &mut Context, x: NodeId) -> Result<[NodeId; 3]> {
    let last = [axis_in(-1, cx.rank(x))?];
    let largest = cx.reduce_keeping(Reduction::Max, x, &last)?;
    let shifted = cx.binary(Sub, x, largest)?;
    let powers = cx.unary(Unary::Exp, shifted)?;
    Ok([shifted, powers, cx.reduce_keeping(Reduction::Sum, powers, &last)?])
}
