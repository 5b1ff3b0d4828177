//! Dot products and convolution.

use devplace_prim::NodeId;

use super::shapes::{padded, reversed};
use super::{padding, window_axis};
use crate::context::{Context, ConvAxes, Result, invalid, unsupported};
use crate::rules::{Rule, one};

pub(super) const RULES: &[Rule] = &[
    one("stablehlo.dot", dot),
    one("stablehlo.dot_general", dot_general),
    one("stablehlo.convolution", convolution),
];

/// Runs `product` in the result's element type, or in the operands' if that is wider.
fn accumulated(
    cx: &mut Context,
    product: impl FnOnce(&mut Context, [NodeId; 2]) -> Result<NodeId>,
) -> Result<NodeId> {
    let ([a, b], result) = (cx.tensors()?, cx.result_dtype()?);
    let widest = [cx.dtype(a), cx.dtype(b), result]
        .into_iter()
        .max_by_key(|dtype| (dtype.is_float(), dtype.size()));
    let Some(dtype) = widest.filter(|dtype| dtype.is_number()) else {
        return unsupported(format!("for {result}"));
    };
    let operands = [cx.convert(a, dtype)?, cx.convert(b, dtype)?];
    let sums = product(cx, operands)?;
    cx.convert(sums, result)
}

fn dot(cx: &mut Context) -> Result<NodeId> {
    accumulated(cx, |cx, [a, b]| {
        cx.contract([a, b], [&[], &[]], [&[cx.rank(a).saturating_sub(1)], &[0]])
    })
}

fn dot_general(cx: &mut Context) -> Result<NodeId> {
    let axes =
        |field| cx.or::<Vec<usize>>(&format!("dot_dimension_numbers.{field}_dimensions"), vec![]);
    let batch = [axes("lhs_batching")?, axes("rhs_batching")?];
    let summed = [axes("lhs_contracting")?, axes("rhs_contracting")?];
    accumulated(cx, |cx, operands| {
        cx.contract(operands, [&batch[0], &batch[1]], [&summed[0], &summed[1]])
    })
}

fn convolution_axes(cx: &Context) -> Result<ConvAxes> {
    let axis = |field: &str| {
        cx.or(&format!("dimension_numbers.{field}_dimension"), 0_usize).map(|axis| vec![axis])
    };
    let space = |of: &str| cx.or(&format!("dimension_numbers.{of}_spatial_dimensions"), vec![]);
    Ok(ConvAxes {
        input: [axis("input_batch")?, space("input")?, axis("input_feature")?].concat(),
        filter: [space("kernel")?, axis("kernel_input_feature")?, axis("kernel_output_feature")?]
            .concat(),
        result: [axis("output_batch")?, space("output")?, axis("output_feature")?].concat(),
    })
}

fn convolution(cx: &mut Context) -> Result<NodeId> {
    if cx.or("batch_group_count", 1_usize)? != 1 {
        return unsupported("with batch groups");
    }
    let axes = convolution_axes(cx)?;
    let count = axes.input.len() - 2;
    let list = |name| cx.per_axis(name, count, 1_usize);
    let (strides, dilations, spacings) =
        (list("window_strides")?, list("rhs_dilation")?, list("lhs_dilation")?);
    let (edges, groups) = (padding(cx, count)?, cx.or("feature_group_count", 1)?);
    let flips = cx.per_axis("window_reversal", count, 0_i64)?;
    let flipped: Vec<usize> = axes
        .filter
        .iter()
        .zip(flips)
        .filter(|(_, flip)| *flip != 0)
        .map(|(&axis, _)| axis)
        .collect();
    accumulated(cx, |cx, [x, filter]| {
        let mut gaps = vec![0; cx.rank(x)];
        for (&axis, spacing) in axes.input[1..].iter().zip(spacings) {
            match gaps.get_mut(axis).zip(spacing.checked_sub(1)) {
                Some((gap, wanted)) => *gap = wanted,
                None => return invalid("its input dilations do not suit its input"),
            }
        }
        let zero = cx.node_like(x, 0.0)?;
        let operands = [
            padded(cx, [x, zero], &vec![[0, 0]; gaps.len()], &gaps)?,
            reversed(cx, filter, &flipped)?,
        ];
        cx.convolve(operands, axes, groups, |axis, size, taps| {
            window_axis(size, taps, strides[axis], dilations[axis], edges[axis])
        })
    })
}
