//! A tile of `f32` sums in registers, for every instruction set.
#![allow(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "loops over constants unroll into registers")]

use pulp::MemMask;

use super::strip::{ROWS, StageOp, Strip, StripStage};
use super::usual::{ORDER, Usual};
use crate::isa::{Target, prefetch};
use crate::storage::CACHE_LINE;

const FLOATS_IN_LINE: usize = CACHE_LINE / size_of::<f32>();

/// Computes `count` tiles of `R` rows and `V` vectors.
///
/// # Safety
/// The tiles lie inside the strip, and every address that it describes is valid.
pub unsafe fn tiles<S: Target, const R: usize, const V: usize>(
    simd: S,
    strip: &Strip<f32>,
    first_row: usize,
    count: usize,
) {
    let rows = (first_row, count);
    // SAFETY: the caller's promise.
    unsafe {
        // The cases that take the time each get a function, and so all the registers.
        if const { R == ROWS }
            && let Some(usual) = &Usual::of(strip.stages)
        {
            return match strip.is_depthwise {
                true => each_tile::<S, R, V>(
                    simd,
                    strip,
                    rows,
                    #[inline(always)]
                    |tile, _| {
                        tile.add_taps(strip);
                        tile.finish(strip, Some(usual));
                    },
                ),
                false => each_tile::<S, R, V>(
                    simd,
                    strip,
                    rows,
                    #[inline(always)]
                    |tile, upcoming| {
                        tile.add_products(strip, upcoming);
                        tile.finish(strip, Some(usual));
                    },
                ),
            };
        }
        each_tile::<S, R, V>(
            simd,
            strip,
            rows,
            #[inline(always)]
            |tile, upcoming| {
                match strip.is_depthwise {
                    true => tile.add_taps(strip),
                    false => tile.add_products(strip, upcoming),
                }
                tile.finish(strip, None);
            },
        )
    }
}

fn each_tile<S: Target, const R: usize, const V: usize>(
    simd: S,
    strip: &Strip<f32>,
    (first_row, count): (usize, usize),
    compute: impl Fn(&mut Tile<S, R, V>, &mut Upcoming),
) {
    simd.enable(
        #[inline(always)]
        || {
            let mask = last_lanes(simd, strip.columns - (V - 1) * S::F32_LANES);
            let mut upcoming = Upcoming::new(strip, count);
            for index in 0..count {
                compute(&mut Tile::new(simd, mask, first_row + index * R), &mut upcoming);
            }
        },
    );
}

/// The mask for a last vector of `count` lanes, unless that is whole.
#[inline(always)]
pub fn last_lanes<S: Target>(simd: S, count: usize) -> Option<S::m32s> {
    // Without its jump table, the mask compiles to one instruction.
    let mask = simd.mask_between_m32s(0, count as u32).mask();
    (count < S::F32_LANES).then_some(mask)
}

/// Spreads the prefetching of the next strip's weights over this strip.
struct Upcoming<'a> {
    weights: &'a [f32],
    interval: usize,
}

impl<'a> Upcoming<'a> {
    const BURST: usize = 8 * FLOATS_IN_LINE;
    /// With less work than this between bursts, the hardware's prefetcher does better.
    const MIN_INTERVAL: usize = 4;

    #[inline(always)]
    fn new(strip: &Strip<'a, f32>, tiles: usize) -> Self {
        let bursts = strip.upcoming.len() / Self::BURST;
        match (tiles * strip.runs * strip.length).checked_div(bursts) {
            Some(interval @ Self::MIN_INTERVAL..) => Self { weights: strip.upcoming, interval },
            _ => Self { weights: &[], interval: 0 },
        }
    }

    /// Prefetches some, and tells after how many elements of `k` to call again.
    #[inline(always)]
    fn advance(&mut self) -> usize {
        let Some((burst, rest)) = self.weights.split_at_checked(Self::BURST) else {
            return usize::MAX;
        };
        for line in burst.as_chunks::<FLOATS_IN_LINE>().0 {
            prefetch(line);
        }
        self.weights = rest;
        self.interval
    }
}

/// Its methods need the addresses of the strip to be valid for its rows.
pub struct Tile<S: Target, const R: usize, const V: usize> {
    simd: S,
    pub sums: [[S::f32s; V]; R],
    /// The lanes of the last vector, if that is not whole.
    mask: Option<S::m32s>,
    pub row: usize,
}

impl<S: Target, const R: usize, const V: usize> Tile<S, R, V> {
    #[inline(always)]
    pub fn new(simd: S, mask: Option<S::m32s>, row: usize) -> Self {
        Self { simd, sums: [[simd.splat_f32s(0.0); V]; R], mask, row }
    }

    /// Asks for what the next tile will finish with.
    #[inline(always)]
    fn prefetch_results(&self, strip: &Strip<f32>) {
        let prefetch_rows = |first: *const f32, row_stride: usize| {
            for row in self.row + R..self.row + 2 * R {
                for line in 0..(V * S::F32_LANES).div_ceil(FLOATS_IN_LINE) {
                    prefetch(first.wrapping_add(row * row_stride + line * FLOATS_IN_LINE));
                }
            }
        };
        prefetch_rows(strip.sums, strip.sums_pitch);
        for residual in strip.stages.iter().filter(|stage| stage.row_stride > 0) {
            prefetch_rows(residual.operand, residual.row_stride);
        }
    }

    #[inline(always)]
    fn pointers(&self, strip: &Strip<f32>, run: usize) -> [*const f32; R] {
        *strip.left[run * strip.rows + self.row..].first_chunk().expect("the tile is in the strip")
    }

    #[inline(always)]
    unsafe fn add_products(&mut self, strip: &Strip<f32>, upcoming: &mut Upcoming) {
        self.prefetch_results(strip);
        let (simd, mut right) = (self.simd, strip.right);
        for run in 0..strip.runs {
            let left = self.pointers(strip, run);
            let (mut offset, mut remaining) = (strip.left_offset, strip.length);
            while remaining > 0 {
                let count = remaining.min(upcoming.advance());
                for _ in 0..count {
                    // SAFETY: the element and the row are the strip's.
                    unsafe {
                        let weights = right.cast::<[S::f32s; V]>().read_unaligned();
                        for row in 0..R {
                            let x = simd.splat_f32s(*left[row].offset(offset));
                            for v in 0..V {
                                self.sums[row][v] =
                                    simd.madd_f32s(x, weights[v], self.sums[row][v]);
                            }
                        }
                    }
                    offset += strip.left_step;
                    right = right.wrapping_offset(strip.right_pitch);
                }
                remaining -= count;
            }
        }
    }

    #[inline(always)]
    unsafe fn add_taps(&mut self, strip: &Strip<f32>) {
        // SAFETY: the caller's promise. Naming each case keeps the test for a mask out of the loop.
        unsafe {
            match self.mask {
                None => self.add_depthwise(strip, None),
                Some(mask) => self.add_depthwise(strip, Some(mask)),
            }
        }
    }

    #[inline(always)]
    unsafe fn add_depthwise(&mut self, strip: &Strip<f32>, mask: Option<S::m32s>) {
        let (simd, mut right) = (self.simd, strip.right);
        for run in 0..strip.runs {
            let left = self.pointers(strip, run);
            // SAFETY: the run and the row are the strip's.
            unsafe {
                let weights = right.cast::<[S::f32s; V]>().read_unaligned();
                for row in 0..R {
                    let x = self.load(left[row].offset(strip.left_offset), mask);
                    for v in 0..V {
                        self.sums[row][v] = simd.madd_f32s(x[v], weights[v], self.sums[row][v]);
                    }
                }
            }
            right = right.wrapping_offset(strip.right_pitch);
        }
    }

    #[inline(always)]
    unsafe fn finish(&mut self, strip: &Strip<f32>, usual: Option<&Usual>) {
        // SAFETY: the sums and the operands have the strip's rows and columns.
        unsafe {
            if strip.accumulates {
                self.combine(StageOp::Add, strip.sums, strip.sums_pitch);
            }
            match usual {
                Some(usual) => self.apply_usual(usual),
                None => self.apply(strip.stages),
            }
            self.store_all(strip.sums, strip.sums_pitch);
        }
    }

    #[inline(always)]
    pub unsafe fn apply_usual(&mut self, Usual(stages): &Usual) {
        macro_rules! at {
            ($($place:literal)*) => {$(
                if let Some(stage) = stages[$place] {
                    let (op, has_rows) = ORDER[$place];
                    // SAFETY: the operand has the strip's rows and columns.
                    unsafe { self.combine(op, stage.operand, usize::from(has_rows) * stage.row_stride) }
                }
            )*};
        }
        const { assert!(ORDER.len() == 10) };
        at!(0 1 2 3 4 5 6 7 8 9);
    }

    #[inline(always)]
    pub unsafe fn apply(&mut self, stages: &[StripStage]) {
        use StageOp::*;
        for &StripStage { op, operand, row_stride } in stages {
            // SAFETY: the operand has the strip's rows and columns.
            unsafe {
                // Naming each op gives it its own loop, and a stride of 0 loads the operand once.
                match (op, row_stride) {
                    (Add, 0) => self.combine(Add, operand, 0),
                    (Mul, 0) => self.combine(Mul, operand, 0),
                    (Add, _) => self.combine(Add, operand, row_stride),
                    (Sub, _) => self.combine(Sub, operand, row_stride),
                    (Mul, _) => self.combine(Mul, operand, row_stride),
                    (Max, _) => self.combine(Max, operand, 0),
                    (Min, _) => self.combine(Min, operand, 0),
                    (NanToZero, _) => self.combine(NanToZero, operand, 0),
                    (Round, _) => self.combine(Round, operand, 0),
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn combine(&mut self, op: StageOp, operand: *const f32, row_stride: usize) {
        for row in 0..R {
            // SAFETY: the operand has the strip's rows and columns.
            let operand =
                unsafe { self.load(operand.add((self.row + row) * row_stride), self.mask) };
            for v in 0..V {
                self.sums[row][v] = op.apply(self.simd, self.sums[row][v], operand[v]);
            }
        }
    }

    #[inline(always)]
    pub unsafe fn store_all(&self, sums: *mut f32, pitch: usize) {
        for row in 0..R {
            // SAFETY: the row is the strip's.
            unsafe { self.store(sums.add((self.row + row) * pitch), self.sums[row]) };
        }
    }

    /// Reads the tile's columns, and nothing beyond them.
    #[inline(always)]
    unsafe fn load(&self, row: *const f32, mask: Option<S::m32s>) -> [S::f32s; V] {
        let mut vectors = [self.simd.splat_f32s(0.0); V];
        for (v, vector) in vectors.iter_mut().enumerate() {
            let at = row.wrapping_add(v * S::F32_LANES);
            // SAFETY: only the last vector can pass the end of the row, and then it is masked.
            *vector = unsafe {
                match mask {
                    Some(mask) if v == V - 1 => {
                        self.simd.mask_load_ptr_f32s(MemMask::new(mask), at)
                    }
                    _ => at.cast::<S::f32s>().read_unaligned(),
                }
            };
        }
        vectors
    }

    #[inline(always)]
    unsafe fn store(&self, row: *mut f32, vectors: [S::f32s; V]) {
        for (v, &vector) in vectors.iter().enumerate() {
            let at = row.wrapping_add(v * S::F32_LANES);
            // SAFETY: as for `load`.
            unsafe {
                match self.mask {
                    Some(mask) if v == V - 1 => {
                        self.simd.mask_store_ptr_f32s(MemMask::new(mask), at, vector)
                    }
                    _ => at.cast::<S::f32s>().write_unaligned(vector),
                }
            }
        }
    }
}
