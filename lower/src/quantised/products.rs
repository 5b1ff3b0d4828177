//! Sums of products of integers, exactly, through the float convolution and matrix product.
//!
//! An `f32` holds every integer up to 2^24. Where a sum could pass that, the activations are cut
//! into digits, each with a product of its own. Weights too heavy for that, as those of 16 bits are,
//! leave the sums rounded as floats.

use devplace_prim::{NodeId, Reduction, Unary};
use devplace_tensor::DType;

use super::Grid;
use crate::context::{Context, Result};

const EXACT_IN_F32: f64 = 16_777_216.0;
const SMALLEST_BASE: f64 = 4.0;
/// The steps in a unit of anything narrower would overflow.
const LEAST_SPAN: f64 = 1e-35;

/// Whole numbers as `f32`, which stand for their products with a scale.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    pub counts: NodeId,
    pub scale: NodeId,
    /// No count is further from zero.
    pub largest: f64,
}

impl Steps {
    pub fn of(cx: &mut Context, grid: Grid, stored: NodeId) -> Result<Self> {
        let largest = grid.range[1] - grid.range[0];
        Ok(Self { counts: grid.steps(cx, stored)?, scale: grid.scale, largest })
    }

    /// Quantises floats to 8 bits as LiteRT does for weights that alone are quantised, with a scale
    /// for each part that spans `axes`. Also gives the least count that each part can have.
    pub fn fitted(
        cx: &mut Context,
        x: NodeId,
        axes: &[usize],
        is_symmetric: bool,
    ) -> Result<(Self, NodeId)> {
        cx.require_dtype(x, DType::F32)?;
        let ends = [
            cx.reduce_keeping(Reduction::Min, x, axes)?,
            cx.reduce_keeping(Reduction::Max, x, axes)?,
        ];
        let [per_unit, scale, least] = cx.formulas(ends, |[low, high]| {
            let (low, high) = (low.min(0.0), high.max(0.0));
            let per_unit = if is_symmetric { 127.0 / high.max(-low) } else { 255.0 / (high - low) };
            let per_unit = per_unit.unless((high - low).lt(LEAST_SPAN), 1.0);
            let least =
                if is_symmetric { low.like(-127.0) } else { (low * per_unit).unary(Unary::Round) };
            [per_unit, 1.0 / per_unit, least]
        })?;
        let counts = cx.formula([x, per_unit, least], |[x, per_unit, least]| {
            (x * per_unit).unary(Unary::Round).max(least).min(least + 255.0)
        })?;
        Ok((Self { counts, scale, largest: 255.0 }, least))
    }

    /// The counts less an offset, with that offset. They pass through `i8`, so that a back end can
    /// store and multiply them as bytes.
    pub fn centred(self, cx: &mut Context, least: NodeId) -> Result<(Self, NodeId)> {
        let offset = cx.formula([least], |[least]| least + 128.0)?;
        let counts = cx.formula([self.counts, offset], |[count, offset]| {
            (count - offset).to(DType::I8).to(DType::F32)
        })?;
        Ok((Self { counts, largest: 128.0, ..self }, offset))
    }
}

/// `product` applies weights, whose magnitudes in one sum come to `weights` at most.
pub(crate) fn exact_sums(
    cx: &mut Context,
    x: Steps,
    weights: f64,
    product: &impl Fn(&mut Context, NodeId) -> Result<NodeId>,
) -> Result<NodeId> {
    let base = (EXACT_IN_F32 / weights).log2().floor().exp2();
    if x.largest * weights <= EXACT_IN_F32 || base < SMALLEST_BASE {
        return product(cx, x.counts);
    }
    let [high, low] = cx.formulas([x.counts], |[count]| {
        let high = (count * base.recip()).floor();
        [high, count - high * base]
    })?;
    let high = Steps { counts: high, largest: (x.largest / base).ceil(), ..x };
    let sums = [exact_sums(cx, high, weights, product)?, product(cx, low)?];
    cx.formula(sums, |[high, low]| high * base + low)
}
