//! Batch normalisation and local response normalisation, with their gradients.

use devplace_prim::{Binary, Dim, NodeId, Prim, Reduction, Unary, WindowAxis};

use super::window::{beside_channels, channel_axis};
use crate::Value;
use crate::context::{Context, Result, static_shape, wide_dtype};
use crate::rules::{Rule, many, one};
use crate::tf::common::{ones, results, zeros};
use crate::tf::math::reductions::mean;

pub(crate) const RULES: &[Rule] = &[
    many("tf.FusedBatchNorm", batch_norm),
    many("tf.FusedBatchNormV2", batch_norm),
    many("tf.FusedBatchNormV3", batch_norm),
    many("tf.FusedBatchNormGrad", |cx| batch_norm_gradient(cx, cx.tensors()?)),
    many("tf.FusedBatchNormGradV2", |cx| batch_norm_gradient(cx, cx.tensors()?)),
    many("tf.FusedBatchNormGradV3", |cx| {
        let [operands @ .., _scratch] = cx.tensors::<6>()?;
        batch_norm_gradient(cx, operands)
    }),
    one("tf.BatchNormWithGlobalNormalization", global_batch_norm),
    one("tf.LRN", |cx| LocalResponse::of(cx)?.normalise(cx, cx.tensors::<1>()?[0])),
    one("tf.LRNGrad", |cx| LocalResponse::of(cx)?.gradient(cx, cx.tensors()?)),
];

/// Repeats a vector over the channels of `x`.
pub(super) fn per_channel(cx: &mut Context, vector: NodeId, x: NodeId) -> Result<NodeId> {
    cx.along(vector, channel_axis(cx, x)?, &cx.shape(x))
}

fn centred(cx: &mut Context, x: NodeId, means: NodeId) -> Result<NodeId> {
    let means = per_channel(cx, means, x)?;
    cx.binary(Binary::Sub, x, means)
}

fn inverse_deviation(cx: &mut Context, variance: NodeId, epsilon: f64) -> Result<NodeId> {
    cx.formula([variance], |[variance]| (variance + epsilon).unary(Unary::Rsqrt))
}

/// One scale and one shift for each channel.
pub(super) fn normalise(
    cx: &mut Context,
    [x, gamma, beta, mean, variance]: [NodeId; 5],
    epsilon: f64,
) -> Result<NodeId> {
    let inverse = inverse_deviation(cx, variance, epsilon)?;
    let [scale, shift] =
        cx.formulas([gamma, beta, mean, inverse], |[gamma, beta, mean, inverse]| {
            let scale = gamma * inverse;
            [scale, beta - mean * scale]
        })?;
    let operands = [x, per_channel(cx, scale, x)?, per_channel(cx, shift, x)?];
    cx.formula(operands, |[x, scale, shift]| (x.to(scale.dtype()) * scale + shift).to(x.dtype()))
}

fn global_batch_norm(cx: &mut Context) -> Result<NodeId> {
    let [x, mean, variance, beta, mut gamma] = cx.tensors()?;
    if !cx.required("scale_after_normalization")? {
        gamma = ones(cx, cx.dtype(gamma), &cx.shape(gamma))?;
    }
    normalise(cx, [x, gamma, beta, mean, variance], cx.required("variance_epsilon")?)
}

/// The results are the normalised tensor, the running mean and variance, the mean and variance
/// that were used, and in V3 scratch space.
fn batch_norm(cx: &mut Context) -> Result<Vec<Value>> {
    let (operands, epsilon) = (cx.tensors::<5>()?, cx.or("epsilon", 1e-4)?);
    let [.., mean, variance] = operands;
    let computed = match cx.or("is_training", true)? {
        true => train(cx, operands, epsilon)?,
        false => [normalise(cx, operands, epsilon)?, mean, variance, mean, variance],
    };
    let scratch = unused_result(cx, 5, mean, vec![])?;
    results(computed.into_iter().chain([scratch]).take(cx.declared.len()))
}

/// A result with no defined contents, which may be declared with any shape.
fn unused_result(
    cx: &mut Context,
    position: usize,
    like: NodeId,
    shape: Vec<Dim>,
) -> Result<NodeId> {
    let shape = cx.declared.get(position).and_then(|ty| static_shape(ty)).unwrap_or(shape);
    zeros(cx, cx.dtype(like), &shape)
}

fn train(
    cx: &mut Context,
    [x, gamma, beta, old_mean, old_variance]: [NodeId; 5],
    epsilon: f64,
) -> Result<[NodeId; 5]> {
    let (axes, dtype) = (beside_channels(cx, x)?, cx.dtype(gamma));
    let wide = cx.convert(x, dtype)?;
    let means = mean(cx, wide, &axes)?;
    let offsets = centred(cx, wide, means)?;
    let squares = cx.binary(Binary::Mul, offsets, offsets)?;
    let variances = mean(cx, squares, &axes)?;
    let zero = zeros(cx, dtype, &cx.shape(means))?;
    let y = normalise(cx, [offsets, gamma, beta, zero, variances], epsilon)?;
    let count =
        cx.size_as(&Dim::product(axes.iter().map(|&axis| &cx.graph[x].ty.shape[axis])), dtype)?;
    let unbiased = cx.formula([variances, count], |[v, n]| v * (n / (n - 1.0).max(1.0)))?;
    let weight: f64 = cx.or("exponential_avg_factor", 1.0)?;
    // With all the weight on the batch, the old statistics may be empty.
    let mut running = |old, new| match weight {
        1.0 => Ok(new),
        _ => cx.formula([old, new], |[old, new]| (1.0 - weight) * old + weight * new),
    };
    let (new_mean, new_variance) = (running(old_mean, means)?, running(old_variance, unbiased)?);
    Ok([cx.convert(y, cx.dtype(x))?, new_mean, new_variance, means, variances])
}

fn batch_norm_gradient(
    cx: &mut Context,
    [gradient, x, gamma, means, variances]: [NodeId; 5],
) -> Result<Vec<Value>> {
    cx.require_same_shape(gradient, x)?;
    let (axes, dtype) = (beside_channels(cx, x)?, cx.dtype(x));
    let (gradient, x) =
        (cx.convert(gradient, wide_dtype(dtype))?, cx.convert(x, wide_dtype(dtype))?);
    let inverse = inverse_deviation(cx, variances, cx.or("epsilon", 1e-4)?)?;
    let operands = [centred(cx, x, means)?, per_channel(cx, inverse, x)?, gradient];
    let [standard, products] = cx.formulas(operands, |[offset, inverse, g]| {
        let standard = offset * inverse;
        [standard, standard * g]
    })?;
    let of_gamma = cx.reduce(Reduction::Sum, products, &axes)?;
    let of_beta = cx.reduce(Reduction::Sum, gradient, &axes)?;
    let mut passed = gradient;
    if cx.or("is_training", true)? {
        let count = Dim::product(axes.iter().map(|&axis| &cx.graph[x].ty.shape[axis]));
        let sums = [per_channel(cx, of_beta, x)?, per_channel(cx, of_gamma, x)?];
        let operands = [gradient, standard, sums[0], sums[1], cx.size_as(&count, cx.dtype(x))?];
        passed = cx.formula(operands, |[g, standard, of_beta, of_gamma, count]| {
            g - (of_beta + standard * of_gamma) / count
        })?;
    }
    let scale = cx.binary(Binary::Mul, gamma, inverse)?;
    let scale = per_channel(cx, scale, x)?;
    let of_x = cx.formula([passed, scale], |[passed, scale]| (passed * scale).to(dtype))?;
    let unused = [3, 4].map(|position| unused_result(cx, position, gamma, vec![0.into()]));
    [Ok(of_x), Ok(of_gamma), Ok(of_beta)]
        .into_iter()
        .chain(unused)
        .map(|x| x.map(Value::Tensor))
        .collect()
}

/// Divides by `(bias + alpha × s) ^ beta`, where `s` sums the squares within `radius` channels.
pub(crate) struct LocalResponse {
    pub radius: usize,
    pub bias: f64,
    pub alpha: f64,
    pub beta: f64,
}

impl LocalResponse {
    fn of(cx: &Context) -> Result<Self> {
        Ok(Self {
            radius: cx.or("depth_radius", 5)?,
            bias: cx.or("bias", 1.0)?,
            alpha: cx.or("alpha", 1.0)?,
            beta: cx.or("beta", 0.5)?,
        })
    }

    fn nearby_sums(&self, cx: &mut Context, x: NodeId) -> Result<NodeId> {
        let mut window = cx.dims::<4>(x)?.each_ref().map(WindowAxis::unit);
        window[3].taps = self.radius.saturating_mul(2).saturating_add(1);
        window[3].pad_low = self.radius.into();
        cx.add(Prim::Pool { reduction: Reduction::Sum, window: window.into() }, &[x])
    }

    fn base(&self, cx: &mut Context, x: NodeId) -> Result<NodeId> {
        let squares = cx.binary(Binary::Mul, x, x)?;
        let sums = self.nearby_sums(cx, squares)?;
        cx.formula([sums], |[sum]| self.bias + self.alpha * sum)
    }

    pub fn normalise(&self, cx: &mut Context, x: NodeId) -> Result<NodeId> {
        cx.widened(x, |cx, x| {
            let base = self.base(cx, x)?;
            cx.formula([x, base], |[x, base]| x * base.binary(Binary::Pow, -self.beta))
        })
    }

    fn gradient(&self, cx: &mut Context, [gradient, x, y]: [NodeId; 3]) -> Result<NodeId> {
        let base = self.base(cx, x)?;
        let pulls = cx.formula([gradient, y, base], |[g, y, base]| g * y / base)?;
        let pulls = self.nearby_sums(cx, pulls)?;
        cx.formula([gradient, x, base, pulls], |[g, x, base, pull]| {
            g * base.binary(Binary::Pow, -self.beta) - 2.0 * self.alpha * self.beta * x * pull
        })
    }
}
