//! Weights of 8 bits, packed into panels of 32-bit words.
//!
//! A panel's first row has the sum of each column, which corrects for the zero point. In the rest,
//! a word has a column's weights for four elements of a run. A depthwise word has one, as `i16`.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::super::right::{PanelSize, Right};
use super::super::shape::Shape;
use crate::storage::Storage;
use crate::strided::pieces;

#[derive(Clone, Copy)]
pub struct Packing {
    runs: usize,
    length: usize,
    is_depthwise: bool,
}

impl Packing {
    pub fn new(&Shape { runs, length, .. }: &Shape, is_depthwise: bool) -> Self {
        Self { runs, length, is_depthwise }
    }

    /// Two packings of one matrix are the same if this is.
    pub fn terms_in_run(self) -> Option<usize> {
        (!self.is_depthwise).then_some(self.length)
    }

    fn rows(self) -> usize {
        1 + self.runs * self.length.div_ceil(4)
    }

    pub fn matrix_len(self, columns: usize, size: PanelSize) -> usize {
        self.rows() * size.pitch(&(0..columns))
    }

    /// Where a panel is among the words of its matrix.
    pub fn panel(self, columns: &Range<usize>, size: PanelSize) -> Range<usize> {
        let start = columns.start * self.rows();
        start..start + self.rows() * size.pitch(columns)
    }

    pub fn pack(self, right: &Right, size: PanelSize, weights: &[i8]) -> Storage {
        let len = self.matrix_len(right.n, size);
        let mut packed = Storage::zeroed(right.batches() * len * size_of::<i32>());
        for (batch, matrix) in cast_slice_mut::<_, i32>(&mut packed).chunks_mut(len).enumerate() {
            for columns in pieces(0..right.n, size.width) {
                let block = right.matrices.block(batch, &(0..right.k), &columns);
                let pitch = size.pitch(&columns);
                let (sums, words) = matrix[self.panel(&columns, size)].split_at_mut(pitch);
                for term in 0..right.k {
                    let (run, element) = (term / self.length, term % self.length);
                    let row = &mut words[(run * self.length.div_ceil(4) + element / 4) * pitch..];
                    let mask = if self.is_depthwise { 0xffff } else { 0xff };
                    let weights = &weights[block.address(term, 0)..][..columns.len()];
                    for ((word, sum), &weight) in row.iter_mut().zip(&mut *sums).zip(weights) {
                        *word |= (i32::from(weight) & mask) << (element % 4 * 8);
                        *sum += i32::from(weight);
                    }
                }
            }
        }
        packed
    }
}
