//! Matrix products and convolutions, which share one driver and one register-tiled kernel.
//!
//! Both multiply `batches` pairs of matrices, `[m, k]` by `[k, n]`; a convolution has one pair for
//! each group. The left side is read in place through a table of pointers, so there is no im2col
//! buffer. The right side is packed into panels as wide as the kernel. A task fills one block of
//! the result, and sums over `k` in stretches that depend on sizes alone.

mod block;
#[cfg(target_arch = "x86_64")]
mod bytes;
mod dense;
mod dots;
mod epilogue;
mod finish;
mod known;
mod left;
mod micro;
mod panels;
mod plain;
mod right;
mod shape;
mod strip;
mod tile;
mod usual;
mod weights;

use std::sync::Arc;

use devplace_fusion::{Core, Formula};
use devplace_tensor::DType;

use crate::kernel::Binding;
use crate::lane::lane_type;
use crate::storage::Storage;
#[cfg(target_arch = "x86_64")]
pub use bytes::{ByteProduct, Vnni};
pub use dense::Dense;
pub use epilogue::Epilogue;
use left::Left;
pub use right::{Matrices, panel_width};
use right::{PanelSize, Right};
use shape::{Blocking, Bound, Shape};
pub use strip::ROWS;
pub use weights::{Filters, Weights};

/// Finishing a sum takes as long as this many of its products.
const FINISH: usize = 8;
const CACHED_WEIGHT_BYTES: usize = 4 << 20;

pub struct Product {
    lane: DType,
    shape: Shape,
    blocking: Blocking,
    left: Left,
    right: Right,
    weights: Option<Arc<Weights>>,
    /// Whether each sum is the dot product of a row and a column that are contiguous.
    is_dotted: bool,
    panel: PanelSize,
    /// What padding reads.
    zeros: Storage,
    epilogue: Epilogue,
}

impl Product {
    /// The result must have elements.
    pub fn new(core: &Core, formula: &Formula, binding: &Binding) -> Self {
        let right = Right::new(core, binding.sizes);
        let (left, shape) = Left::new(core, &right, binding.sizes);
        let lane = lane_type(binding.memory.dtype(right.buffer));
        let panel = PanelSize::new(binding.isa, lane);
        // With few rows, packing pays only for a constant that stays in cache or cannot be streamed.
        let is_streamed = |weights: &Weights| {
            let right = &right.matrices;
            weights.constant_bytes() > CACHED_WEIGHT_BYTES
                && binding.memory.dtype(left.buffer) == DType::F32
                && (right.column_stride == 1 || (right.row_stride, left.step()) == (1, 1))
        };
        let pays = |weights: &&Arc<Weights>| {
            shape.m > ROWS || (weights.is_constant() && !is_streamed(weights))
        };
        let weights = binding.weights.filter(pays).cloned();
        weights.iter().for_each(|weights| weights.prepare());
        let is_dotted = weights.is_none()
            && lane == DType::F32
            && shape.m <= ROWS
            && shape.length >= panel.vector
            && matches!(core, Core::MatMul { .. })
            && (left.step(), right.matrices.row_stride) == (1, 1);
        let bound = if left.is_depthwise() {
            Bound::ReadingLeft
        } else if weights.is_none() && right.is_read_in_place(shape.m) {
            Bound::ReadingRight
        } else {
            Bound::Arithmetic
        };
        let blocking = Blocking::new(&shape, bound, panel.width, binding.threads);
        let zeros = Storage::zeroed(left.padding_length(&shape) * lane.size());
        let epilogue = match is_dotted {
            true => Epilogue::interpreted(formula, binding.sizes),
            false => Epilogue::new(formula, shape.pitch, binding.sizes),
        };
        Self { lane, shape, blocking, left, right, weights, is_dotted, panel, zeros, epilogue }
    }

    /// A rough guess at its time on one thread.
    pub fn nanos(&self) -> usize {
        let Shape { batches, m, n, runs, length, .. } = self.shape;
        let padded = batches * m.max(ROWS) * n.next_multiple_of(self.panel.vector);
        let products_per_nano = if self.left.is_depthwise() { 4 } else { 40 };
        padded.saturating_mul(runs * length + FINISH) / products_per_nano
            + self.epilogue.rest.nanos(batches * m * n)
    }
}
