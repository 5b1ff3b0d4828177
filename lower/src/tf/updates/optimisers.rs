//! The steps of optimisers. Each is one formula, from the operands to the variables' new values.
//!
//! A sparse op applies the same step to the rows that its one integer operand names.

use devplace_prim::{Binary, Comparison, NodeId, OutOfRange, Unary};

use super::{all_values, exactly, reference};
use crate::Value;
use crate::context::{Context, Result, Term, unsupported};
use crate::rules::{Rule, many};
use crate::tf::array::scatters::{last_mention, scatter_rows};
use crate::tf::common::require_all;

pub(crate) const RULES: &[Rule] = &[
    many("tf.ApplyAdadelta", |cx| apply(cx, adadelta)),
    many("tf.ApplyAdagrad", |cx| apply(cx, adagrad)),
    many("tf.ApplyAdam", |cx| apply(cx, adam)),
    many("tf.ApplyCenteredRMSProp", |cx| apply(cx, centred_rms_prop)),
    many("tf.ApplyFtrl", |cx| apply(cx, ftrl)),
    many("tf.ApplyGradientDescent", |cx| apply(cx, descent)),
    many("tf.ApplyMomentum", |cx| apply(cx, momentum)),
    many("tf.ApplyRMSProp", |cx| apply(cx, rms_prop)),
    many("tf.SparseApplyAdagrad", |cx| apply(cx, adagrad)),
    many("tf.SparseApplyFtrl", |cx| apply(cx, ftrl)),
    many("tf.SparseApplyMomentum", |cx| apply(cx, momentum)),
    many("tf.ResourceApplyAdaMax", |cx| apply(cx, adamax)),
    many("tf.ResourceApplyAdadelta", |cx| apply(cx, adadelta)),
    many("tf.ResourceApplyAdagrad", |cx| apply(cx, adagrad)),
    many("tf.ResourceApplyAdagradV2", |cx| apply(cx, adagrad_with_epsilon)),
    many("tf.ResourceApplyAdam", |cx| apply(cx, adam)),
    many("tf.ResourceApplyAdamWithAmsgrad", |cx| apply(cx, amsgrad)),
    many("tf.ResourceApplyCenteredRMSProp", |cx| apply(cx, centred_rms_prop)),
    many("tf.ResourceApplyFtrl", |cx| apply(cx, ftrl)),
    many("tf.ResourceApplyFtrlV2", |cx| apply(cx, ftrl_with_shrinkage)),
    many("tf.ResourceApplyGradientDescent", |cx| apply(cx, descent)),
    many("tf.ResourceApplyKerasMomentum", |cx| apply(cx, keras_momentum)),
    many("tf.ResourceApplyMomentum", |cx| apply(cx, momentum)),
    many("tf.ResourceApplyProximalAdagrad", |cx| apply(cx, proximal_adagrad)),
    many("tf.ResourceApplyProximalGradientDescent", |cx| apply(cx, proximal_descent)),
    many("tf.ResourceApplyRMSProp", |cx| apply(cx, rms_prop)),
    many("tf.ResourceSparseApplyAdadelta", |cx| apply(cx, adadelta)),
    many("tf.ResourceSparseApplyAdagrad", |cx| apply(cx, adagrad)),
    many("tf.ResourceSparseApplyAdagradV2", |cx| apply(cx, adagrad_with_epsilon)),
    many("tf.ResourceSparseApplyCenteredRMSProp", |cx| apply(cx, centred_rms_prop)),
    many("tf.ResourceSparseApplyFtrl", |cx| apply(cx, ftrl)),
    many("tf.ResourceSparseApplyFtrlV2", |cx| apply(cx, ftrl_with_shrinkage)),
    many("tf.ResourceSparseApplyKerasMomentum", |cx| apply(cx, keras_momentum)),
    many("tf.ResourceSparseApplyMomentum", |cx| apply(cx, momentum)),
    many("tf.ResourceSparseApplyProximalAdagrad", |cx| apply(cx, proximal_adagrad)),
    many("tf.ResourceSparseApplyRMSProp", |cx| apply(cx, rms_prop)),
];

#[derive(Clone, Copy)]
struct Options {
    nesterov: bool,
    update_slots: bool,
}

/// Of its `N` operands, the first `V` are variables.
type Step<const N: usize, const V: usize> = for<'f> fn([Term<'f>; N], Options) -> [Term<'f>; V];

fn apply<const N: usize, const V: usize>(cx: &mut Context, step: Step<N, V>) -> Result<Vec<Value>> {
    if cx.or("multiply_linear_by_lr", false)? {
        return unsupported("with `multiply_linear_by_lr`");
    }
    let options = Options {
        nesterov: cx.or("use_nesterov", false)?,
        update_slots: cx.or("update_slots", true)?,
    };
    let mut whole = all_values(cx, V)?;
    let indices = whole.iter().skip(V).position(|&operand| cx.dtype(operand).is_integer());
    let indices = indices.map(|position| whole.remove(V + position));
    let whole: [NodeId; N] = exactly(whole)?;
    let mut operands = whole;
    if let Some(indices) = indices {
        require_distinct(cx, indices, whole[0])?;
        for variable in &mut operands[..V] {
            *variable = cx.take(*variable, 0, indices, OutOfRange::Fault)?;
        }
    }
    for operand in operands {
        if cx.rank(operand) > 0 {
            cx.require_same_shape(operand, operands[0])?;
        }
    }
    let dtype = cx.dtype(whole[0]);
    let new = cx
        .formulas(operands, |terms| step(terms.map(Term::widened), options).map(|x| x.to(dtype)))?;
    for (position, mut value) in new.into_iter().enumerate() {
        if let Some(indices) = indices {
            value = scatter_rows(cx, [whole[position], indices, value], None)?;
        }
        cx.write_variable(position, value)?;
    }
    Ok(reference(cx))
}

/// TensorFlow would step a repeated row twice in turn. Its optimisers sum such rows first.
fn require_distinct(cx: &mut Context, indices: NodeId, table: NodeId) -> Result<()> {
    let ([count], rows) = (cx.dims(indices)?, cx.size_along(table, 0)?);
    let last = last_mention(cx, indices, rows)?;
    let last = cx.take(last, 0, indices, OutOfRange::Clamp)?;
    let own = cx.graph.iota(cx.dtype(last), count)?;
    let is_last = cx.compare(Comparison::Eq, last, own)?;
    require_all(cx, is_last, "devplace cannot step a row twice; sum its gradients first".into())
}

fn rsqrt(x: Term) -> Term {
    x.unary(Unary::Rsqrt)
}

/// A running average that keeps `decay` of its old value.
fn decayed<'f>(average: Term<'f>, new: Term<'f>, decay: Term<'f>) -> Term<'f> {
    average + (new - average) * (1.0 - decay)
}

fn descent([x, rate, g]: [Term; 3], _: Options) -> [Term; 1] {
    [x - g * rate]
}

fn momentum([x, velocity, rate, g, inertia]: [Term; 5], options: Options) -> [Term; 2] {
    let velocity = velocity * inertia + g;
    let direction = if options.nesterov { g + velocity * inertia } else { velocity };
    [x - direction * rate, velocity]
}

fn keras_momentum([x, velocity, rate, g, inertia]: [Term; 5], options: Options) -> [Term; 2] {
    let velocity = velocity * inertia - g * rate;
    [x + if options.nesterov { velocity * inertia - g * rate } else { velocity }, velocity]
}

fn adagrad([x, sum, rate, g]: [Term; 4], options: Options) -> [Term; 2] {
    adagrad_with_epsilon([x, sum, rate, x.like(0.0), g], options)
}

fn adagrad_with_epsilon([x, sum, rate, epsilon, g]: [Term; 5], options: Options) -> [Term; 2] {
    let sum = if options.update_slots { sum + g * g } else { sum };
    [x - g * rate / (sum.sqrt() + epsilon), sum]
}

fn adadelta([x, squares, steps, rate, rho, epsilon, g]: [Term; 7], _: Options) -> [Term; 3] {
    let squares = decayed(squares, g * g, rho);
    let step = (steps + epsilon).sqrt() * rsqrt(squares + epsilon) * g;
    [x - step * rate, squares, decayed(steps, step * step, rho)]
}

fn adam(operands: [Term; 10], options: Options) -> [Term; 3] {
    let [x, m, v, power1, power2, rate, beta1, beta2, epsilon, g] = operands;
    let (m, v) = (decayed(m, g, beta1), decayed(v, g * g, beta2));
    let rate = rate * (1.0 - power2).sqrt() / (1.0 - power1);
    let direction = if options.nesterov { decayed(m, g, beta1) } else { m };
    [x - direction * rate / (v.sqrt() + epsilon), m, v]
}

fn amsgrad(operands: [Term; 11], _: Options) -> [Term; 4] {
    let [x, m, v, peak, power1, power2, rate, beta1, beta2, epsilon, g] = operands;
    let (m, v) = (decayed(m, g, beta1), decayed(v, g * g, beta2));
    let (peak, rate) = (peak.max(v), rate * (1.0 - power2).sqrt() / (1.0 - power1));
    [x - m * rate / (peak.sqrt() + epsilon), m, v, peak]
}

fn adamax([x, m, v, power1, rate, beta1, beta2, epsilon, g]: [Term; 9], _: Options) -> [Term; 3] {
    let (m, v) = (decayed(m, g, beta1), (beta2 * v).max(g.abs()));
    [x - rate / (1.0 - power1) * (m / (v + epsilon)), m, v]
}

fn rms_prop(operands: [Term; 8], _: Options) -> [Term; 3] {
    let [x, squares, velocity, rate, rho, inertia, epsilon, g] = operands;
    let squares = decayed(squares, g * g, rho);
    let velocity = velocity * inertia + g * rate / (squares + epsilon).sqrt();
    [x - velocity, squares, velocity]
}

fn centred_rms_prop(operands: [Term; 9], _: Options) -> [Term; 4] {
    let [x, mean, squares, velocity, rate, rho, inertia, epsilon, g] = operands;
    let (mean, squares) = (decayed(mean, g, rho), decayed(squares, g * g, rho));
    let velocity = velocity * inertia + g * rate / (squares - mean * mean + epsilon).sqrt();
    [x - velocity, mean, squares, velocity]
}

fn ftrl([x, sum, linear, g, rate, l1, l2, power]: [Term; 8], options: Options) -> [Term; 3] {
    ftrl_with_shrinkage([x, sum, linear, g, rate, l1, l2, x.like(0.0), power], options)
}

fn ftrl_with_shrinkage(operands: [Term; 9], _: Options) -> [Term; 3] {
    let [x, old_sum, linear, g, rate, l1, l2, shrinkage, power] = operands;
    let sum = old_sum + g * g;
    let [before, after] = [old_sum, sum].map(|sum| sum.binary(Binary::Pow, -power));
    let linear = linear + (g + 2.0 * shrinkage * x) - (after - before) / rate * x;
    let x = (l1 * linear.unary(Unary::Sign) - linear) / (after / rate + 2.0 * l2);
    [linear.abs().gt(l1).select(x, 0.0), sum, linear]
}

fn proximal_descent([x, rate, l1, l2, g]: [Term; 5], _: Options) -> [Term; 1] {
    let x = x - g * rate;
    [x.unary(Unary::Sign) * (x.abs() - rate * l1).max(0.0) / (1.0 + l2 * rate)]
}

fn proximal_adagrad([x, sum, rate, l1, l2, g]: [Term; 6], options: Options) -> [Term; 2] {
    let sum = sum + g * g;
    [proximal_descent([x, rate * rsqrt(sum), l1, l2, g], options)[0], sum]
}
