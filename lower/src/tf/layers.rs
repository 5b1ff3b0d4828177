//! Dense, convolution, pooling and normalisation layers.

use devplace_prim::Binary::{Add, Mul, Sub};
use devplace_prim::{Dim, NodeId, Prim, Reduction, Unary, WindowAxis};

use super::math::DIVIDE;
use crate::Value;
use crate::context::{Context, ConvAxes, Padding, Result, invalid, unsupported, window_axis};
use crate::rules::{Rule, many, one};

pub(super) const RULES: &[Rule] = &[
    one("tf.MatMul", matmul),
    one("tf.BatchMatMulV2", batch_matmul),
    one("tf.BiasAdd", bias_add),
    one("tf.Conv2D", conv_2d),
    one("tf.DepthwiseConv2dNative", depthwise_conv_2d),
    one("tf.MaxPool", max_pool),
    one("tf.AvgPool", average_pool),
    many("tf.FusedBatchNormV3", batch_norm),
];

fn matmul(cx: &mut Context) -> Result<NodeId> {
    let [a, b] = cx.tensors()?;
    let _ = (cx.dims::<2>(a)?, cx.dims::<2>(b)?);
    let (flip_a, flip_b) = (cx.or("transpose_a", false)?, cx.or("transpose_b", false)?);
    cx.contract([a, b], [&[], &[]], [&[usize::from(!flip_a)], &[usize::from(flip_b)]])
}

fn batch_matmul(cx: &mut Context) -> Result<NodeId> {
    let mut sides: [NodeId; 2] = cx.tensors()?;
    let shapes = sides.map(|side| cx.shape(side));
    if shapes.iter().any(|shape| shape.len() < 2) {
        return invalid("its operands must have rank 2 or more");
    }
    let mut batch = Vec::new();
    // With a single matrix on the right, the whole batch is one product.
    if shapes[1].len() > 2 {
        let sizes = Context::broadcast_shape(
            &shapes.clone().map(|shape| shape[..shape.len() - 2].to_vec()),
        );
        for (side, shape) in sides.iter_mut().zip(&shapes) {
            *side = cx.broadcast_to(*side, &[&sizes, &shape[shape.len() - 2..]].concat())?;
        }
        batch.extend(0..sizes.len());
    }
    let a_summed = cx.rank(sides[0]) - 1 - usize::from(cx.or("adj_x", false)?);
    let b_summed = cx.rank(sides[1]) - 2 + usize::from(cx.or("adj_y", false)?);
    cx.contract(sides, [&batch, &batch], [&[a_summed], &[b_summed]])
}

fn channel_axis(cx: &Context, x: NodeId) -> Result<usize> {
    match cx.or("data_format", "NHWC")? {
        "NHWC" | "NDHWC" => Ok(cx.rank(x).saturating_sub(1)),
        "NCHW" | "NCDHW" => Ok(1),
        other => unsupported(format!("with the data format {other}")),
    }
}

fn bias_add(cx: &mut Context) -> Result<NodeId> {
    let [x, bias] = cx.tensors()?;
    let bias = cx.along(bias, channel_axis(cx, x)?, &cx.shape(x))?;
    cx.binary(Add, x, bias)
}

/// The attributes of a window over an image, for each of its four axes.
struct Sliding {
    /// Batch, height, width, channels.
    order: [usize; 4],
    strides: Vec<usize>,
    dilations: Vec<usize>,
    padding: Vec<Padding>,
}

impl Sliding {
    fn of(cx: &Context, image: NodeId) -> Result<Self> {
        cx.dims::<4>(image)?;
        let padding = match cx.required("padding")? {
            "SAME" => vec![Padding::Same; 4],
            "VALID" => vec![Padding::Explicit(0, 0); 4],
            "EXPLICIT" => {
                let ends = cx.per_axis("explicit_paddings", 8, 0_i64)?;
                ends.chunks(2).map(|ends| Padding::Explicit(ends[0], ends[1])).collect()
            }
            other => return invalid(format!("`{other}` is no kind of padding")),
        };
        Ok(Self {
            order: if channel_axis(cx, image)? == 1 { [0, 2, 3, 1] } else { [0, 1, 2, 3] },
            strides: cx.per_axis("strides", 4, 1)?,
            dilations: cx.per_axis("dilations", 4, 1)?,
            padding,
        })
    }

    fn window(&self, axis: usize, size: &Dim, taps: usize) -> WindowAxis {
        window_axis(size, taps, self.strides[axis], self.dilations[axis], self.padding[axis])
    }

    fn convolve(&self, cx: &mut Context, operands: [NodeId; 2], groups: usize) -> Result<NodeId> {
        let slides = |axis: usize| self.strides[axis] != 1 || self.dilations[axis] != 1;
        if slides(self.order[0]) || slides(self.order[3]) {
            return invalid("it cannot stride or dilate over the batch or the channels");
        }
        let axes = ConvAxes {
            input: self.order.into(),
            filter: vec![0, 1, 2, 3],
            result: self.order.into(),
        };
        cx.convolve(operands, axes, groups, |axis, size, taps| {
            self.window(self.order[axis + 1], size, taps)
        })
    }
}

fn conv_2d(cx: &mut Context) -> Result<NodeId> {
    let [x, filter] = cx.tensors()?;
    let (sliding, [_, _, depth, _]) = (Sliding::of(cx, x)?, cx.dims(filter)?);
    let channels = &cx.shape(x)[sliding.order[3]];
    let groups = channels.floor_div(&depth).size(cx.sizes).max(1);
    sliding.convolve(cx, [x, filter], groups)
}

fn depthwise_conv_2d(cx: &mut Context) -> Result<NodeId> {
    let [x, filter] = cx.tensors()?;
    let [height, width, channels, multiplier] = cx.dims(filter)?;
    let filter = cx.reshape(filter, vec![height, width, 1.into(), &channels * multiplier])?;
    let groups = cx.fix_size(&channels)?;
    Sliding::of(cx, x)?.convolve(cx, [x, filter], groups)
}

fn pooling_window(cx: &Context, x: NodeId) -> Result<Vec<WindowAxis>> {
    let (sliding, taps) = (Sliding::of(cx, x)?, cx.per_axis("ksize", 4, 1_usize)?);
    Ok(cx
        .shape(x)
        .iter()
        .enumerate()
        .map(|(axis, size)| sliding.window(axis, size, taps[axis]))
        .collect())
}

fn max_pool(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    cx.add(Prim::Pool { reduction: Reduction::Max, window: pooling_window(cx, x)? }, &[x])
}

/// Padding does not count toward the average.
fn average_pool(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    let window = pooling_window(cx, x)?;
    let sum = |window| Prim::Pool { reduction: Reduction::Sum, window };
    cx.widened(x, |cx, x| {
        let sums = cx.add(sum(window.clone()), &[x])?;
        // The count is the same all along an axis with one tap, so it is worked out once.
        let unit = Dim::from(1);
        let (extent, window): (Vec<_>, _) = (cx.shape(x).into_iter().zip(window))
            .map(|(size, axis)| {
                if axis.taps == 1 { (unit.clone(), WindowAxis::unit(&unit)) } else { (size, axis) }
            })
            .unzip();
        let one = cx.node_like(x, 1.0)?;
        let ones = cx.broadcast_to(one, &extent)?;
        let counts = cx.add(sum(window), &[ones])?;
        cx.binary(DIVIDE, sums, counts)
    })
}

/// In inference it is one scale and one shift for each channel.
fn batch_norm(cx: &mut Context) -> Result<Vec<Value>> {
    let [x, gamma, beta, mean, variance] = cx.tensors()?;
    if cx.or("is_training", true)? {
        return unsupported("in training mode");
    }
    let padded = cx.binary(Add, variance, cx.or("epsilon", 1e-4)?)?;
    let inverse = cx.unary(Unary::Rsqrt, padded)?;
    let scale = cx.binary(Mul, gamma, inverse)?;
    let scaled_mean = cx.binary(Mul, mean, scale)?;
    let shift = cx.binary(Sub, beta, scaled_mean)?;
    let (axis, shape) = (channel_axis(cx, x)?, cx.shape(x));
    let y = cx.widened(x, |cx, x| {
        let (scale, shift) = (cx.along(scale, axis, &shape)?, cx.along(shift, axis, &shape)?);
        let scaled = cx.binary(Mul, x, scale)?;
        cx.binary(Add, scaled, shift)
    })?;
    // The last result is scratch space for the gradient, with no defined contents.
    Ok([y, mean, variance, mean, variance]
        .map(Value::Tensor)
        .into_iter()
        .chain([Value::Unknown])
        .collect())
}
