//! Runs a product, one block of its result to a task.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;

use bytemuck::{cast_slice, cast_slice_mut};
use devplace_tensor::DType;

use super::epilogue::Operand;
use super::left::Rows;
use super::micro::{self, Strip, StripStage};
use super::{Product, Stretch, plain};
use crate::call::{Call, Lanes};
use crate::lane::{Lane, with_lane};
use crate::storage::Scratch;
use crate::strided::{pieces, scaled};

/// The result of a product. Blocks are not contiguous, so tasks cannot own them as slices.
struct SharedOutput(*mut u8);

// SAFETY: each task writes only its own block, and blocks do not overlap.
unsafe impl Sync for SharedOutput {}

struct Block {
    batch: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    /// The row and column of the whole result at which it starts.
    corner: (usize, usize),
}

/// What the tasks of one call share.
struct Run<'a, T> {
    product: &'a Product,
    call: &'a Call<'a>,
    left: &'a [T],
    /// Empty if the weights are packed.
    right: &'a [T],
    output: SharedOutput,
}

impl Product {
    pub fn run(&self, call: &Call, output: &mut [u8]) {
        let shape = &self.shape;
        assert_eq!(output.len(), shape.batches * shape.m * shape.n * self.rest.result_size());
        let right = self.weights.is_none().then(|| call.read_lanes(self.right.buffer));
        let (left, right) = (self.left_lanes(call), right.as_deref().unwrap_or(&self.zeros[..0]));
        let tasks = shape.m.div_ceil(self.block_rows) * shape.n.div_ceil(self.block_columns);
        with_lane!(self.lane, |T| {
            let (left, right) = (cast_slice(&left), cast_slice(right));
            let output = SharedOutput(output.as_mut_ptr());
            let run = Run::<T> { product: self, call, left, right, output };
            call.for_each(0..shape.batches * tasks, &|task| run.fill(&self.block(task)));
        });
    }

    fn left_lanes<'a>(&self, call: &Call<'a>) -> Lanes<'a> {
        let lanes = call.read_lanes(self.left.buffer);
        let Rows::Depthwise { copies: copies @ 2.., .. } = self.left.rows else { return lanes };
        let mut repeated = Scratch::new(lanes.len() * copies);
        with_lane!(self.lane, |T| {
            let groups = cast_slice_mut::<_, T>(&mut repeated).chunks_exact_mut(copies);
            groups.zip(cast_slice(&lanes)).for_each(|(group, &channel)| group.fill(channel));
        });
        Lanes::Copied(repeated)
    }

    fn block(&self, task: usize) -> Block {
        let piece = |number: usize, size: usize, total: usize| {
            let count = total.div_ceil(size);
            let start = number % count * size;
            (number / count, start..total.min(start + size))
        };
        let (rest, columns) = piece(task, self.block_columns, self.shape.n);
        let (batch, rows) = piece(rest, self.block_rows, self.shape.m);
        let (row, column) = self.shape.origin(batch);
        Block { batch, corner: (row + rows.start, column + columns.start), rows, columns }
    }
}

impl<T: Lane> Run<'_, T> {
    fn fill(&self, block: &Block) {
        let (rest, pitch) = (&self.product.rest, self.product.shape.pitch);
        let (height, width) = (block.rows.len(), block.columns.len());
        let first = block.corner.0 * pitch + block.corner.1;
        if rest.is_identity() {
            // SAFETY: the block lies inside the result, which has the lane type, and is this task's.
            return unsafe { self.multiply(block, self.output.0.cast::<T>().add(first), pitch) };
        }
        let mut sums = Scratch::new(height * width * size_of::<T>());
        // SAFETY: `sums` has just the block's size.
        unsafe { self.multiply(block, sums.as_mut_ptr().cast(), width) };
        let (mut rest, size) = (rest.start(self.call), rest.result_size());
        let length = if width == pitch { height * width } else { width };
        for (row, sums) in sums.chunks_exact(length * size_of::<T>()).enumerate() {
            let range = first + row * pitch..first + row * pitch + length;
            let bytes = scaled(&range, size);
            // SAFETY: these elements belong to the block, as above.
            let output =
                unsafe { slice::from_raw_parts_mut(self.output.0.add(bytes.start), bytes.len()) };
            rest.write(range, sums, output);
        }
    }

    /// # Safety
    /// `sums` must be writable for the block's rows and columns, with `pitch` elements to a row.
    unsafe fn multiply(&self, block: &Block, sums: *mut T, pitch: usize) {
        let product = self.product;
        let sources = (self.left, cast_slice(&product.zeros));
        let table = product.left.table(&product.shape, sources, block.batch, block.rows.clone());
        let (height, step) = (block.rows.len(), product.left.step());
        let is_depthwise = matches!(product.left.rows, Rows::Depthwise { .. });
        let mut panels = Panels::new(self, block);
        let mut stages = Vec::new();
        for (index, stretch) in product.stretches.iter().enumerate() {
            for columns in pieces(block.columns.clone(), product.panel.width) {
                let offset = columns.start - block.columns.start;
                if index + 1 == product.stretches.len() {
                    self.stages(block, offset, columns.len(), &mut stages);
                }
                let (right, right_pitch) = panels.get(stretch, &columns);
                let first = if is_depthwise { columns.start } else { stretch.elements.start };
                let strip = Strip {
                    rows: height,
                    columns: columns.len(),
                    left: &table.pointers[scaled(&stretch.runs, height)],
                    left_offset: first as isize * step,
                    left_step: step,
                    length: stretch.elements.len(),
                    is_depthwise,
                    right,
                    right_pitch,
                    sums: sums.wrapping_add(offset),
                    sums_pitch: pitch,
                    accumulates: index > 0,
                    stages: &stages,
                };
                // SAFETY: the table, the panel and the stages were checked against their buffers as
                // they were made, and the caller vouches for `sums`.
                unsafe {
                    match T::DTYPE {
                        DType::F32 => micro::multiply(self.call.isa, &*(&raw const strip).cast()),
                        _ => plain::multiply(self.call.isa, &strip),
                    }
                }
            }
        }
    }

    /// The stages for `width` columns of a block, from its column `offset` on.
    fn stages(&self, block: &Block, offset: usize, width: usize, stages: &mut Vec<StripStage>) {
        stages.clear();
        stages.extend(self.product.stages.iter().map(|stage| {
            let (elements, row_stride) = match stage.operand {
                Operand::Literal(ref tile) => (&tile[..], 0),
                Operand::Matrix { buffer, offset: start, row_stride } => {
                    let start = start + block.corner.0 * row_stride + block.corner.1 + offset;
                    (&cast_slice(self.call.read(buffer))[start..], row_stride)
                }
            };
            assert!((block.rows.len() - 1) * row_stride + width <= elements.len());
            StripStage { op: stage.op, operand: elements.as_ptr(), row_stride }
        }));
    }
}

/// Supplies the right side of one block, a stretch of a panel at a time.
struct Panels<'a, T> {
    run: &'a Run<'a, T>,
    block: &'a Block,
    packed: Option<&'a [T]>,
    scratch: Option<Scratch>,
}

impl<'a, T: Lane> Panels<'a, T> {
    fn new(run: &'a Run<T>, block: &'a Block) -> Self {
        let Product { weights, right, .. } = run.product;
        let packed = weights.as_ref().map(|weights| weights.matrix(right, block.batch));
        Self { run, block, packed, scratch: None }
    }

    /// The first element, and the distance between rows. Each row has whole vectors.
    fn get(&mut self, stretch: &Stretch, columns: &Range<usize>) -> (*const T, isize) {
        let Run { product: Product { right, shape, panel, .. }, call, right: elements, .. } =
            *self.run;
        let first = stretch.runs.start * shape.length + stretch.elements.start;
        let rows = first..first + stretch.runs.len() * stretch.elements.len();
        let (pitch, matrices) = (panel.pitch(columns), &right.matrices);
        if rows.is_empty() {
            return (elements.as_ptr(), 0);
        }
        if let Some(matrix) = self.packed {
            let panel = &matrix[columns.start * right.k..][scaled(&rows, pitch)];
            return (panel.as_ptr(), pitch as isize);
        }
        // What is read only once is not worth packing.
        if self.block.rows.len() <= micro::ROWS
            && matrices.column_stride == 1
            && pitch == columns.len()
        {
            let start = matrices.checked_start(elements.len(), self.block.batch, &rows, columns);
            return (elements.as_ptr().wrapping_add(start), matrices.row_stride);
        }
        self.scratch = None;
        let panel =
            cast_slice_mut(self.scratch.insert(Scratch::new(rows.len() * pitch * size_of::<T>())));
        right.pack(call.isa, elements, self.block.batch, (rows, columns.clone()), panel);
        (panel.as_ptr(), pitch as isize)
    }
}
