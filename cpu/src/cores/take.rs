//! Gathers rows of a table `[outer, length, inner]` into `[outer, count, inner]`.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use devplace_fusion::BufferId;
use devplace_prim::{Fault, FaultKind, NodeId, OutOfRange};
use devplace_tensor::DType;

use super::ChunkedCore;
use crate::call::Call;
use crate::formula::widened;
use crate::lane::lane_type;
use crate::storage::Scratch;
use crate::strided::{by_rows, with_size};

const CHUNK: usize = 4096;

pub struct Take {
    pub table: BufferId,
    pub indices: BufferId,
    pub outer: usize,
    pub length: usize,
    pub inner: usize,
    pub count: usize,
    pub out_of_range: OutOfRange,
    pub node: NodeId,
}

impl Take {
    fn gather<T: Pod>(&self, call: &Call, chunk: Range<usize>, mut output: &mut [T]) {
        let table: &[T] = cast_slice(call.read(self.table));
        let (dtype, indices) = (call.dtype(self.indices), call.read(self.indices));
        for (outer, range) in by_rows(chunk, self.count * self.inner) {
            for (position, columns) in by_rows(range, self.inner) {
                let row = self.row(call, integer_at(dtype, indices, position), position);
                let start = (outer * self.length + row) * self.inner + columns.start;
                let (own, rest) = output.split_at_mut(columns.len());
                match own {
                    [only] => *only = table[start],
                    _ => own.copy_from_slice(&table[start..][..columns.len()]),
                }
                output = rest;
            }
        }
    }

    #[inline]
    fn row(&self, call: &Call, index: i128, position: usize) -> usize {
        let row = index.clamp(0, self.length as i128 - 1);
        if row != index && self.out_of_range == OutOfRange::Fault {
            let kind = FaultKind::IndexOutOfRange { index, length: self.length };
            call.faults.raise(Fault { node: self.node, kind }, position);
        }
        row as usize
    }
}

#[inline]
fn integer_at(dtype: DType, bytes: &[u8], position: usize) -> i128 {
    let bits: i128 = with_size!(dtype.size(), |T| cast_slice::<_, T>(bytes)[position].into());
    let unused = 128 - 8 * dtype.size();
    if dtype.is_signed() { bits << unused >> unused } else { bits }
}

impl ChunkedCore for Take {
    fn chunk(&self) -> usize {
        CHUNK
    }

    fn nanos(&self) -> usize {
        self.outer * self.count * (4 + self.inner / 4)
    }

    fn compute(&self, call: &Call, chunk: Range<usize>, lanes: &mut [u8]) {
        let dtype = call.dtype(self.table);
        let gather = |output: &mut [u8]| {
            with_size!(dtype.size(), |T| self.gather::<T>(
                call,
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
