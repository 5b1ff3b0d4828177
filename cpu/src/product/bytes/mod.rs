//! Convolutions and matrix products of `i8`, summed exactly in `i32` with x86's VNNI instructions.
//!
//! They are cut up and finished as those of floats are. A sum is never split into stretches.
#![allow(unsafe_code)]

mod ending;
mod instructions;
mod panels;
mod residual;
mod strip;
mod tile;

use std::sync::Arc;

use bytemuck::cast_slice;
use devplace_fusion::{Core, Formula};

use super::left::Left;
use super::micro::panel_size;
use super::right::{PanelSize, Right};
use super::shape::{Block, Blocking, Bound, Shape};
use crate::call::Call;
use crate::kernel::Binding;
use crate::shared::SharedOutput;
use crate::storage::Storage;
use crate::strided::pieces;
use ending::Ending;
pub use instructions::Vnni;
use panels::Packing;
use strip::{Addend, Results, Strip};

/// Finishing a sum takes as long as this many of its products.
const FINISH: usize = 48;

pub struct ByteProduct {
    vnni: Vnni,
    shape: Shape,
    blocking: Blocking,
    left: Left,
    zero_point: i8,
    /// What padding reads.
    padding: Vec<i8>,
    packing: Packing,
    panel: PanelSize,
    weights: Arc<Storage>,
    ending: Ending,
}

impl ByteProduct {
    /// The result must have elements.
    pub fn new(core: &Core, zero_point: i8, formula: &Formula, binding: &Binding) -> Self {
        let vnni = Vnni::of(binding.isa).expect("bytes are scheduled only where there are kernels");
        let right = Right::new(core, binding.sizes);
        let (left, shape) = Left::new(core, &right, binding.sizes);
        let panel = panel_size(binding.isa);
        let packing = Packing::new(&shape, left.is_depthwise());
        let pack =
            || packing.pack(&right, panel, cast_slice(binding.memory.read(right.buffer, &[])));
        let weights = match binding.weights {
            Some(weights) => weights.as_bytes(packing.terms_in_run(), pack),
            None => pack().into(),
        };
        let bound = if left.is_depthwise() { Bound::ReadingLeft } else { Bound::Arithmetic };
        Self {
            blocking: Blocking::new(&shape, bound, panel.width, binding.threads),
            padding: vec![zero_point; left.padding_length(&shape)],
            ending: Ending::new(formula, shape.pitch, binding.sizes),
            vnni,
            shape,
            left,
            zero_point,
            packing,
            panel,
            weights,
        }
    }

    /// A rough guess at its time on one thread.
    pub fn nanos(&self) -> usize {
        let Shape { batches, m, n, runs, length, .. } = self.shape;
        let terms = if self.left.is_depthwise() { 24 * runs } else { runs * length };
        (batches * m.max(super::ROWS) * n).saturating_mul(terms + FINISH) / 160
    }

    pub fn run(&self, call: &Call, output: &mut [u8]) {
        let Self { shape, blocking, ending: Ending { epilogue, gives_bytes, .. }, .. } = self;
        assert_eq!(output.len(), shape.batches * shape.m * shape.n * epilogue.rest.result_size());
        let output = SharedOutput::new(output);
        call.for_each(0..blocking.tasks(shape), &|task| {
            let block = blocking.block(shape, task);
            // SAFETY: the block is this task's, and lies inside the result.
            unsafe {
                if *gives_bytes {
                    let first = output.as_ptr::<i8>().add(block.first(shape));
                    return self.multiply(call, &block, Results::Bytes(first), shape.pitch);
                }
                block.fill(call, shape, &epilogue.rest, &output, |sums, pitch| {
                    self.multiply(call, &block, Results::Floats(sums), pitch)
                });
            }
        });
    }

    /// # Safety
    /// `results` must be writable for the block's rows and columns, with `pitch` elements to a row.
    unsafe fn multiply(&self, call: &Call, block: &Block, results: Results, pitch: usize) {
        let (Self { shape, left, packing, panel, .. }, mut stages) = (self, Vec::new());
        let input = (cast_slice(call.read(left.buffer)), &self.padding[..]);
        let table = left.table(shape, input, block.batch, block.rows.clone());
        let matrix =
            &cast_slice(&self.weights)[block.batch * packing.matrix_len(shape.n, *panel)..];
        for columns in pieces(block.columns.clone(), panel.width) {
            let offset = columns.start - block.columns.start;
            block.stages(call, &self.ending.epilogue, offset..offset + columns.len(), &mut stages);
            let residual = self.ending.residual.map(|(residual, stages_before)| {
                let bytes =
                    &call.read(residual.buffer)[residual.offset + block.first(shape) + offset..];
                assert!((block.rows.len() - 1) * shape.pitch + columns.len() <= bytes.len());
                Addend { residual, stages_before, first: bytes.as_ptr().cast(), pitch: shape.pitch }
            });
            let strip = Strip {
                rows: block.rows.len(),
                columns: columns.len(),
                left: &table.pointers,
                depthwise_from: left.is_depthwise().then_some(columns.start),
                length: shape.length,
                zero_point: self.zero_point,
                panel: &matrix[packing.panel(&columns, *panel)],
                stages: &stages,
                residual,
                results: results.after(offset),
                pitch,
            };
            // SAFETY: the table, the stages and the residual were checked against their buffers
            // as they were made, and the caller vouches for the results.
            unsafe { self.vnni.multiply(&strip) }
        }
    }
}
