//! Finds rows of a table `[outer, length, inner]`, and gathers them into `[outer, count, inner]`.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use devplace_fusion::BufferId;
use devplace_prim::{Fault, FaultKind, NodeId, OutOfRange, Sizes};
use devplace_tensor::DType;

use super::{CHUNK, ChunkedCore};
use crate::call::Call;
use crate::formula::widened;
use crate::lane::lane_type;
use crate::storage::Scratch;
use crate::strided::{by_rows, with_size};

pub struct Indexing {
    indices: BufferId,
    pub outer: usize,
    pub length: usize,
    pub inner: usize,
    pub count: usize,
    pub out_of_range: OutOfRange,
    node: NodeId,
}

impl Indexing {
    pub fn new(symbolic: &devplace_fusion::Indexing, sizes: &Sizes) -> Self {
        Self {
            indices: symbolic.indices,
            outer: symbolic.outer.size(sizes),
            length: symbolic.length.size(sizes),
            inner: symbolic.inner.size(sizes),
            count: symbolic.count.size(sizes),
            out_of_range: symbolic.out_of_range,
            node: symbolic.node,
        }
    }

    /// For each position among the indices, its row of the table, clamped, and whether it was inside.
    #[inline]
    pub fn rows(&self, call: &Call) -> impl Fn(usize) -> (usize, bool) {
        let (dtype, indices) = (call.dtype(self.indices), call.read(self.indices));
        move |position| {
            let index = integer_at(dtype, indices, position);
            let row = index.clamp(0, self.length as i128 - 1);
            if row != index && self.out_of_range == OutOfRange::Fault {
                let kind = FaultKind::IndexOutOfRange { index, length: self.length };
                call.faults.raise(Fault { node: self.node, kind }, position);
            }
            (row as usize, row == index)
        }
    }

    fn gather<T: Pod>(
        &self,
        call: &Call,
        table: BufferId,
        chunk: Range<usize>,
        mut output: &mut [T],
    ) {
        let (table, row_at) = (cast_slice::<_, T>(call.read(table)), self.rows(call));
        for (outer, range) in by_rows(chunk, self.count * self.inner) {
            for (position, columns) in by_rows(range, self.inner) {
                let start = (outer * self.length + row_at(position).0) * self.inner + columns.start;
                let (own, rest) = output.split_at_mut(columns.len());
                match own {
                    [only] => *only = table[start],
                    _ => own.copy_from_slice(&table[start..][..columns.len()]),
                }
                output = rest;
            }
        }
    }

    pub fn nanos(&self) -> usize {
        self.outer * self.count * (4 + self.inner / 4)
    }
}

#[inline]
fn integer_at(dtype: DType, bytes: &[u8], position: usize) -> i128 {
    let bits: i128 = with_size!(dtype.size(), |T| cast_slice::<_, T>(bytes)[position].into());
    let unused = 128 - 8 * dtype.size();
    if dtype.is_signed() { bits << unused >> unused } else { bits }
}

pub struct Take {
    pub table: BufferId,
    pub indexing: Indexing,
}

impl ChunkedCore for Take {
    fn chunk(&self) -> usize {
        CHUNK
    }

    fn nanos(&self) -> usize {
        self.indexing.nanos()
    }

    fn compute(&self, call: &Call, chunk: Range<usize>, lanes: &mut [u8]) {
        let dtype = call.dtype(self.table);
        let gather = |output: &mut [u8]| {
            with_size!(dtype.size(), |T| self.indexing.gather::<T>(
                call,
                self.table,
                chunk.clone(),
                cast_slice_mut(output)
            ));
        };
        if dtype == lane_type(dtype) {
            return gather(lanes);
        }
        let mut stored = Scratch::new(chunk.len() * dtype.size());
        gather(&mut stored);
        lanes.copy_from_slice(&widened(call.isa, dtype, &stored));
    }
}
