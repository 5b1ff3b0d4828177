//! Removes the middle axis of `[outer, length, inner]`. A long axis is summed pairwise, in halves
//! that threads share.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use devplace_fusion::Formula;
use devplace_prim::Sizes;

use super::ChunkedCore;
use super::fold::Fold;
use crate::call::Call;
use crate::formula::{Interpreter, TILE};
use crate::strided::{by_rows, pieces};

/// Elements that one task reads, where the shape allows it.
const TASK: usize = 32 * TILE;
/// A shorter axis is not halved, since merging the halves would cost too much.
const MIN_HALVED: usize = 128;

pub struct Reduce<F> {
    fold: F,
    input: Interpreter,
    outer: usize,
    length: usize,
    inner: usize,
}

impl<F: Fold> Reduce<F> {
    pub fn new(
        fold: F,
        input: &Formula,
        [outer, length, inner]: [usize; 3],
        sizes: &Sizes,
    ) -> Self {
        Self { fold, input: Interpreter::in_lanes(input, sizes), outer, length, inner }
    }

    /// The totals for `chunk` over one stretch of the reduced axis.
    fn totals(&self, call: &Call, chunk: &Range<usize>, stretch: Range<usize>) -> Vec<F::Total> {
        if stretch.len() >= MIN_HALVED && stretch.len() * chunk.len() > TASK {
            let middle = stretch.start.midpoint(stretch.end);
            let half = |stretch| move || self.totals(call, chunk, stretch);
            let (mut first, second) =
                call.join(half(stretch.start..middle), half(middle..stretch.end));
            F::merge(&mut first, &second);
            return first;
        }
        let mut totals = vec![self.fold.identity(); chunk.len()];
        match self.inner {
            _ if stretch.is_empty() => {}
            ..=TILE => self.absorb_narrow(call, chunk, stretch, &mut totals),
            _ => self.absorb_wide(call, chunk, stretch, &mut totals),
        }
        totals
    }

    /// Reads several rows at a time, or all those of several outer indices. These are adjacent,
    /// because a chunk with more than one outer index is too small to be halved.
    fn absorb_narrow(
        &self,
        call: &Call,
        chunk: &Range<usize>,
        stretch: Range<usize>,
        totals: &mut [F::Total],
    ) {
        let (inner, mut input) = (self.inner, self.input.start(call));
        let outers_at_once = (TILE / (self.length * inner)).max(1);
        for outers in pieces(chunk.start / inner..chunk.end / inner, outers_at_once) {
            let totals = &mut totals[outers.start * inner - chunk.start..][..outers.len() * inner];
            for rows in pieces(stretch.clone(), TILE / inner) {
                let start = (outers.start * self.length + rows.start) * inner;
                let elements = cast_slice(input.tile(start..start + totals.len() * rows.len()));
                self.fold.absorb_all(call.isa, totals, elements, [rows.len(), inner]);
            }
        }
    }

    /// Reads a piece of one row at a time.
    fn absorb_wide(
        &self,
        call: &Call,
        chunk: &Range<usize>,
        stretch: Range<usize>,
        totals: &mut [F::Total],
    ) {
        let mut input = self.input.start(call);
        for (outer, columns) in by_rows(chunk.clone(), self.inner) {
            let totals = &mut totals[outer * self.inner + columns.start - chunk.start..];
            for row in stretch.clone() {
                let start = (outer * self.length + row) * self.inner;
                let elements = cast_slice(input.tile(start + columns.start..start + columns.end));
                self.fold.absorb_all(call.isa, totals, elements, [1, columns.len()]);
            }
        }
    }
}

impl<F: Fold> ChunkedCore for Reduce<F> {
    fn chunk(&self) -> usize {
        match self.inner {
            ..=TILE => (TASK / (self.length.max(1) * self.inner)).max(1) * self.inner,
            _ => TILE,
        }
    }

    fn nanos(&self) -> usize {
        let elements = self.outer * self.length * self.inner;
        self.input.nanos(elements) + elements / 8
    }

    fn compute(&self, call: &Call, chunk: Range<usize>, lanes: &mut [u8]) {
        F::finish(call.isa, &self.totals(call, &chunk, 0..self.length), cast_slice_mut(lanes));
    }
}
