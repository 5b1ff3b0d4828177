//! Updates rows of a table `[outer, length, inner]` where it is.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use devplace_fusion::BufferId;
use devplace_prim::{OutOfRange, Reduction};

use super::CHUNK;
use super::indexing::Indexing;
use crate::call::Call;
use crate::formula::{narrowing, widened};
use crate::lane::{Lane, lane_type, with_lane};
use crate::storage::Scratch;
use crate::strided::scaled;

pub struct Scatter {
    pub indexing: Indexing,
    pub updates: BufferId,
    pub combine: Option<Reduction>,
}

impl Scatter {
    pub fn run(&self, call: &Call, table: &mut [u8]) {
        self.divide(call, 0..self.indexing.outer, table);
    }

    /// A task has whole outer slices, so each element gets its updates in order.
    fn divide(&self, call: &Call, outers: Range<usize>, table: &mut [u8]) {
        let Indexing { count, inner, .. } = self.indexing;
        if outers.len() == 1 || outers.len() * count * inner <= CHUNK {
            return self.update(call, scaled(&outers, count * inner), table);
        }
        let middle = outers.start.midpoint(outers.end);
        let (first, second) =
            table.split_at_mut(table.len() / outers.len() * (middle - outers.start));
        call.join(
            || self.divide(call, outers.start..middle, first),
            || self.divide(call, middle..outers.end, second),
        );
    }

    /// Applies a range of the updates to the slices that it is for.
    fn update(&self, call: &Call, range: Range<usize>, table: &mut [u8]) {
        let dtype = call.dtype(self.updates);
        let Some(reduction) = self.combine else {
            let updates = &call.read(self.updates)[scaled(&range, dtype.size())];
            return self.each_row(call, table, updates, dtype.size(), <[u8]>::copy_from_slice);
        };
        let updates = call.read_range(self.updates, &range);
        let combine = with_lane!(dtype, |T| combine::<T> as fn(Reduction, &mut [u8], &[u8]));
        let apply = |lanes: &mut [u8]| {
            let combine = |row: &mut [u8], updates: &[u8]| combine(reduction, row, updates);
            self.each_row(call, lanes, &updates, lane_type(dtype).size(), combine);
        };
        let Some(narrow) = narrowing(dtype) else { return apply(table) };
        // Sums of a narrow type are rounded once, so all of the table is widened.
        let mut lanes = Scratch::copy_of(&widened(call.isa, dtype, table));
        apply(&mut lanes);
        narrow(call.isa, table, &[&lanes; 3].map(|lanes| &lanes[..]));
    }

    fn each_row(
        &self,
        call: &Call,
        table: &mut [u8],
        updates: &[u8],
        element_size: usize,
        update: impl Fn(&mut [u8], &[u8]),
    ) {
        let Indexing { length, inner, count, out_of_range, .. } = self.indexing;
        let (row_at, row_bytes) = (self.indexing.rows(call), inner * element_size);
        for (number, updates) in updates.chunks_exact(row_bytes).enumerate() {
            let (row, is_inside) = row_at(number % count);
            if is_inside || out_of_range == OutOfRange::Clamp {
                let start = (number / count * length + row) * row_bytes;
                update(&mut table[start..][..row_bytes], updates);
            }
        }
    }
}

fn combine<T: Lane>(reduction: Reduction, row: &mut [u8], updates: &[u8]) {
    let pairs = cast_slice_mut::<_, T>(row).iter_mut().zip(cast_slice::<_, T>(updates));
    match reduction {
        Reduction::Sum => pairs.for_each(|(x, &y)| *x = x.plus(y)),
        Reduction::Product => pairs.for_each(|(x, &y)| *x = x.times(y)),
        Reduction::Max => pairs.for_each(|(x, &y)| *x = x.larger(y)),
        Reduction::Min => pairs.for_each(|(x, &y)| *x = x.smaller(y)),
    }
}
