//! StableHLO's ops, as its specification defines them, and the few from CHLO that JAX writes.

mod checks;
mod elementwise;
mod gather;
mod linear;
mod reductions;
mod shapes;

use devplace_prim::{Dim, WindowAxis};

use crate::context::{Context, Padding, Result};
use crate::rules::Rule;

pub(crate) const RULES: &[&[Rule]] = &[
    checks::RULES,
    elementwise::RULES,
    gather::RULES,
    linear::RULES,
    reductions::RULES,
    shapes::RULES,
];

/// The attribute `padding`: a low and a high amount for each of `count` axes.
fn padding(cx: &Context, count: usize) -> Result<Vec<[i64; 2]>> {
    Ok(cx.per_axis("padding", 2 * count, 0_i64)?.as_chunks().0.into())
}

/// A window larger than its axis has no outputs.
fn window_axis(
    size: &Dim,
    taps: usize,
    stride: usize,
    dilation: usize,
    [low, high]: [i64; 2],
) -> WindowAxis {
    let axis =
        crate::context::window_axis(size, taps, stride, dilation, Padding::Explicit(low, high));
    WindowAxis { outputs: axis.outputs.at_least(0), ..axis }
}
