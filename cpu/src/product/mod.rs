//! Matrix products and convolutions, which share one driver and one register-tiled kernel.
//!
//! Both multiply `batches` pairs of matrices, `[m, k]` by `[k, n]`; a convolution has one pair for
//! each group. The left side is read in place through a table of pointers, so there is no im2col
//! buffer. The right side is packed into panels as wide as the kernel. A task fills one block of
//! the result, and sums over `k` in stretches that depend on sizes alone.

mod block;
mod epilogue;
mod left;
mod micro;
mod plain;
mod right;

use std::ops::Range;
use std::sync::Arc;

use devplace_fusion::{Core, Formula};
use devplace_tensor::DType;

use crate::formula::Interpreter;
use crate::kernel::Binding;
use crate::lane::lane_type;
use crate::storage::Storage;
use crate::strided::pieces;
use epilogue::Stage;
use left::Left;
use micro::ROWS;
pub use right::Weights;
use right::{PanelSize, Right};

/// The most elements of `k` in one stretch, whose panel then stays in cache.
const STRETCH: usize = 256;
const BLOCK_ROWS: usize = 40 * ROWS;
const BLOCK_COLUMNS: usize = 256;
/// Bounds a block's table of pointers, where a window has very many taps.
const MAX_POINTERS: usize = 1 << 16;
/// Enough to even out threads that run at different speeds.
const TASKS_PER_THREAD: usize = 4;

pub struct Product {
    lane: DType,
    shape: Shape,
    left: Left,
    right: Right,
    weights: Option<Arc<Weights>>,
    stretches: Vec<Stretch>,
    panel: PanelSize,
    block_rows: usize,
    block_columns: usize,
    /// What padding reads.
    zeros: Storage,
    /// The start of the formula, which is done in registers, and the rest of it.
    stages: Vec<Stage>,
    rest: Interpreter,
}

#[derive(Clone, Copy)]
struct Shape {
    batches: usize,
    m: usize,
    n: usize,
    /// `k` is this many runs of `length` elements. Each row of the left has a pointer for each.
    runs: usize,
    length: usize,
    /// Elements between rows of the result. Groups lie side by side, and batches one above another.
    pitch: usize,
}

/// A part of `k`: the same elements of each of some runs. Those of several runs are whole.
#[derive(Clone)]
struct Stretch {
    runs: Range<usize>,
    elements: Range<usize>,
}

impl Product {
    /// The result must have elements.
    pub fn new(
        core: &Core,
        formula: &Formula,
        weights: Option<Arc<Weights>>,
        binding: &Binding,
    ) -> Self {
        let right = Right::new(core, binding.sizes);
        let (left, shape) = Left::new(core, &right, binding.sizes);
        let lane = lane_type(binding.memory.dtype(right.buffer));
        let panel = PanelSize::new(binding.isa, lane);
        let (stages, rest) = epilogue::split(formula, shape.pitch, binding.sizes);
        let (block_rows, block_columns) =
            shape.block(panel.width, binding.threads, weights.is_some());
        Self {
            zeros: Storage::zeroed(left.padding_length(&shape) * lane.size()),
            stretches: shape.stretches(),
            rest: Interpreter::new(&rest, binding.sizes),
            lane,
            shape,
            left,
            right,
            weights,
            panel,
            block_rows,
            block_columns,
            stages,
        }
    }

    /// A rough guess at its time on one thread.
    pub fn nanos(&self) -> usize {
        let Shape { batches, m, n, runs, length, .. } = self.shape;
        let padded = batches * m.max(ROWS) * n.next_multiple_of(16);
        padded.saturating_mul(runs * length) / 40 + self.rest.nanos(batches * m * n)
    }
}

impl Shape {
    /// The row and column of the result at which a batch starts.
    fn origin(&self, batch: usize) -> (usize, usize) {
        if self.pitch == self.n { (batch * self.m, 0) } else { (0, batch * self.n) }
    }

    fn stretches(&self) -> Vec<Stretch> {
        let (runs, length) = (self.runs, self.length);
        let stretch = STRETCH;
        if length == 0 {
            vec![Stretch { runs: 0..0, elements: 0..0 }]
        } else if length <= stretch {
            let groups = pieces(0..runs, even_piece(runs, stretch / length, 1));
            groups.map(|runs| Stretch { runs, elements: 0..length }).collect()
        } else {
            let parts = pieces(0..length, even_piece(length, stretch, 1));
            let of_run =
                |run| parts.clone().map(move |elements| Stretch { runs: run..run + 1, elements });
            (0..runs).flat_map(of_run).collect()
        }
    }

    /// The rows and columns of one task.
    fn block(&self, panel: usize, threads: usize, is_packed: bool) -> (usize, usize) {
        let most_rows = (MAX_POINTERS / self.runs).clamp(ROWS, BLOCK_ROWS);
        let mut rows = even_piece(self.m, most_rows, ROWS);
        let mut columns = even_piece(self.n, BLOCK_COLUMNS, panel);
        let wanted = if threads > 1 { threads * TASKS_PER_THREAD } else { 1 };
        // Each block of rows packs the right side again, unless it is packed already.
        let least_rows = if is_packed { 4 * ROWS } else { 8 * ROWS };
        while self.batches * self.m.div_ceil(rows) * self.n.div_ceil(columns) < wanted {
            if columns > panel && (2 * columns > rows || rows <= least_rows) {
                columns = (columns / 2).next_multiple_of(panel);
            } else if rows > least_rows {
                rows = (rows / 2).next_multiple_of(ROWS);
            } else {
                break;
            }
        }
        (rows, columns)
    }
}

/// The size, a multiple of `unit`, that cuts `total` evenly into pieces of about `most` at most.
fn even_piece(total: usize, most: usize, unit: usize) -> usize {
    total.div_ceil(total.div_ceil(most)).next_multiple_of(unit)
}
