//! Runs a product, one block of its result to a task.
#![allow(unsafe_code)]

use std::iter;

use bytemuck::{cast_slice, cast_slice_mut};
use devplace_tensor::DType;

use super::left::Rows;
use super::panels::Panels;
use super::shape::Block;
use super::strip::Strip;
use super::weights::Packed;
use super::{Product, dots, micro, plain};
use crate::call::{Call, Lanes};
use crate::lane::{Lane, with_lane};
use crate::shared::SharedOutput;
use crate::storage::Scratch;
use crate::strided::{pieces, scaled};

/// What the tasks of one call share.
struct Run<'a, T> {
    product: &'a Product,
    call: &'a Call<'a>,
    left: &'a [T],
    packed: Option<&'a Packed>,
    /// Empty if it is packed.
    right: &'a [T],
}

impl Product {
    pub fn run(&self, call: &Call, output: &mut [u8]) {
        let Self { shape, blocking, .. } = self;
        assert_eq!(
            output.len(),
            shape.batches * shape.m * shape.n * self.epilogue.rest.result_size()
        );
        let packed = self.weights.as_ref().and_then(|weights| weights.packed(call.inputs));
        let right = packed.is_none().then(|| call.read_lanes(self.right.buffer));
        let (left, right) = (self.left_lanes(call), right.as_deref().unwrap_or(&self.zeros[..0]));
        with_lane!(self.lane, |T| {
            let (left, right) = (cast_slice(&left), cast_slice(right));
            let output = SharedOutput::new(output);
            let run = Run::<T> { product: self, call, left, packed: packed.as_deref(), right };
            call.for_each(0..blocking.tasks(shape), &|task| {
                let block = blocking.block(shape, task);
                // SAFETY: the block is this task's, and lies inside the result.
                unsafe {
                    block.fill(call, shape, &self.epilogue.rest, &output, |sums, pitch| {
                        run.multiply(&block, sums, pitch)
                    });
                }
            });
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
}

impl<T: Lane> Run<'_, T> {
    /// # Safety
    /// `sums` must be writable for the block's rows and columns, with `pitch` elements to a row.
    unsafe fn multiply(&self, block: &Block, sums: *mut T, pitch: usize) {
        let Product { shape, blocking, left, zeros, panel, .. } = self.product;
        if let (true, Rows::Matrices(matrices)) = (self.product.is_dotted, &left.rows) {
            let k = 0..shape.length;
            let left = (cast_slice(self.left), matrices.block(block.batch, &block.rows, &k));
            let right = self.product.right.matrices.block(block.batch, &k, &block.columns);
            // SAFETY: each sum is one of the block's, and the lanes are `f32`.
            let store =
                |row, column, sum| unsafe { *sums.cast::<f32>().add(row * pitch + column) = sum };
            return dots::multiply(self.call.isa, left, (cast_slice(self.right), right), store);
        }
        let table =
            left.table(shape, (self.left, cast_slice(zeros)), block.batch, block.rows.clone());
        let mut panels = Panels::new(self.product, self.call.isa, self.packed, self.right, block);
        let mut stages = Vec::new();
        let in_panels =
            |stretch| iter::repeat(stretch).zip(pieces(block.columns.clone(), panel.width));
        let mut order = blocking.stretches.iter().flat_map(in_panels).peekable();
        while let Some((stretch, columns)) = order.next() {
            let offset = columns.start - block.columns.start;
            if stretch.span.end == self.product.right.k {
                block.stages(
                    self.call,
                    &self.product.epilogue,
                    offset..offset + columns.len(),
                    &mut stages,
                );
            }
            let (right, right_pitch) = panels.get(stretch, &columns);
            let first = if left.is_depthwise() { columns.start } else { stretch.elements.start };
            let strip = Strip {
                rows: block.rows.len(),
                columns: columns.len(),
                left: &table.pointers[scaled(&stretch.runs, block.rows.len())],
                left_offset: first as isize * left.step(),
                left_step: left.step(),
                runs: stretch.runs.len(),
                length: stretch.elements.len(),
                is_depthwise: left.is_depthwise(),
                right,
                right_pitch,
                sums: sums.wrapping_add(offset),
                sums_pitch: pitch,
                accumulates: stretch.span.start > 0,
                stages: &stages,
                upcoming: order.peek().map_or(&[], |(next, columns)| panels.packed(next, columns)),
            };
            // SAFETY: the table, the panel and the stages were checked against their buffers as
            // they were made, and the caller vouches for `sums`. The cast is from `f32` to itself.
            unsafe {
                match T::DTYPE {
                    DType::F32 => micro::multiply(self.call.isa, &*(&raw const strip).cast()),
                    _ => plain::multiply(self.call.isa, &strip),
                }
            }
        }
    }
}
