//! The `f32` kernel of products: a tile of sums in registers, for every instruction set.
#![allow(unsafe_code)]

use pulp::{MemMask, Simd};

use super::right::PanelSize;
use crate::isa::{Isa, Target, with_target};

/// Rows in a full tile.
pub const ROWS: usize = 6;
/// Columns in the widest tile of any instruction set.
pub const MAX_WIDTH: usize = 64;

/// One panel's share of a block, over one stretch of `k`.
pub struct Strip<'a, T> {
    pub rows: usize,
    pub columns: usize,
    /// A pointer for each row of each run. Element `i` is at `left_offset + i * left_step`.
    pub left: &'a [*const T],
    pub left_offset: isize,
    pub left_step: isize,
    /// Elements in each run.
    pub length: usize,
    /// Whether a run has one element for each column, where it is otherwise shared by all.
    pub is_depthwise: bool,
    /// A row, of whole vectors, for each element of each run.
    pub right: *const T,
    pub right_pitch: isize,
    pub sums: *mut T,
    pub sums_pitch: usize,
    /// Whether `sums` holds those of earlier stretches.
    pub accumulates: bool,
    pub stages: &'a [StripStage],
}

pub struct StripStage {
    pub op: StageOp,
    pub operand: *const f32,
    pub row_stride: usize,
}

/// The operand of `Max` and `Min` is never NaN.
#[derive(Clone, Copy)]
pub enum StageOp {
    Add,
    Sub,
    Mul,
    Max,
    Min,
}

/// A full tile takes three quarters of the registers.
pub fn panel_size(isa: Isa) -> PanelSize {
    fn of<S: Simd>(_: S) -> PanelSize {
        PanelSize { width: S::F32_LANES * S::REGISTER_COUNT / 8, vector: S::F32_LANES }
    }
    with_target!(isa, |simd| of(simd))
}

/// # Safety
/// Every address that the strip describes must be valid. It is one panel wide at most.
pub unsafe fn multiply(isa: Isa, strip: &Strip<f32>) {
    // SAFETY: the caller's promise.
    with_target!(isa, |simd| unsafe { by_width(simd, strip) })
}

unsafe fn by_width<S: Target>(simd: S, strip: &Strip<f32>) {
    // SAFETY: the caller's promise.
    unsafe {
        match strip.columns.div_ceil(S::F32_LANES) {
            4 if const { S::REGISTER_COUNT >= 32 } => by_height::<S, 4>(simd, strip),
            3 if const { S::REGISTER_COUNT >= 32 } => by_height::<S, 3>(simd, strip),
            2 => by_height::<S, 2>(simd, strip),
            _ => by_height::<S, 1>(simd, strip),
        }
    }
}

unsafe fn by_height<S: Target, const V: usize>(simd: S, strip: &Strip<f32>) {
    let (full, rest) = (strip.rows / ROWS, strip.rows % ROWS);
    // SAFETY: the caller's promise. These tiles cover the strip's rows and no more.
    unsafe {
        tiles::<S, ROWS, V>(simd, strip, 0, full);
        match rest {
            0 => {}
            1 => tiles::<S, 1, V>(simd, strip, full * ROWS, 1),
            2 => tiles::<S, 2, V>(simd, strip, full * ROWS, 1),
            3 => tiles::<S, 3, V>(simd, strip, full * ROWS, 1),
            4 => tiles::<S, 4, V>(simd, strip, full * ROWS, 1),
            _ => tiles::<S, 5, V>(simd, strip, full * ROWS, 1),
        }
    }
}

/// Computes `count` tiles of `R` rows and `V` vectors.
unsafe fn tiles<S: Target, const R: usize, const V: usize>(
    simd: S,
    strip: &Strip<f32>,
    first_row: usize,
    count: usize,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let last_lanes = strip.columns - (V - 1) * S::F32_LANES;
            // Without its jump table, the mask compiles to one instruction.
            let mask = simd.mask_between_m32s(0, last_lanes as u32).mask();
            let mask = (last_lanes < S::F32_LANES).then_some(mask);
            for index in 0..count {
                let sums = [[simd.splat_f32s(0.0); V]; R];
                let mut tile = Tile { simd, sums, mask, row: first_row + index * R };
                // SAFETY: the caller's promise.
                unsafe {
                    match strip.is_depthwise {
                        true => tile.add_depthwise(strip),
                        false => tile.add_products(strip),
                    }
                    tile.finish(strip);
                }
            }
        },
    );
}

/// Its methods need the addresses of the strip to be valid for its rows.
struct Tile<S: Target, const R: usize, const V: usize> {
    simd: S,
    sums: [[S::f32s; V]; R],
    /// The lanes of the last vector, if that is not whole.
    mask: Option<S::m32s>,
    row: usize,
}

impl<S: Target, const R: usize, const V: usize> Tile<S, R, V> {
    #[inline(always)]
    unsafe fn add_products(&mut self, strip: &Strip<f32>) {
        let (simd, mut right) = (self.simd, strip.right);
        for run in strip.left.chunks_exact(strip.rows) {
            let left: [_; R] = *run[self.row..].first_chunk().expect("the tile is in the strip");
            let mut offset = strip.left_offset;
            for _ in 0..strip.length {
                // SAFETY: the element and the row are the strip's.
                unsafe {
                    let weights = right.cast::<[S::f32s; V]>().read_unaligned();
                    for row in 0..R {
                        let x = simd.splat_f32s(*left[row].offset(offset));
                        for v in 0..V {
                            self.sums[row][v] = simd.madd_f32s(x, weights[v], self.sums[row][v]);
                        }
                    }
                }
                offset += strip.left_step;
                right = right.wrapping_offset(strip.right_pitch);
            }
        }
    }

    #[inline(always)]
    unsafe fn add_depthwise(&mut self, strip: &Strip<f32>) {
        let (simd, mut right) = (self.simd, strip.right);
        for run in strip.left.chunks_exact(strip.rows) {
            let left: [_; R] = *run[self.row..].first_chunk().expect("the tile is in the strip");
            // SAFETY: the run and the row are the strip's.
            unsafe {
                let weights = right.cast::<[S::f32s; V]>().read_unaligned();
                for row in 0..R {
                    let x = self.load(left[row].offset(strip.left_offset));
                    for v in 0..V {
                        self.sums[row][v] = simd.madd_f32s(x[v], weights[v], self.sums[row][v]);
                    }
                }
            }
            right = right.wrapping_offset(strip.right_pitch);
        }
    }

    #[inline(always)]
    unsafe fn finish(&mut self, strip: &Strip<f32>) {
        let simd = self.simd;
        macro_rules! combine {
            ($operand:expr, $row_stride:expr, |$sum:ident, $x:ident| $result:expr) => {
                for row in 0..R {
                    // SAFETY: the operand has the strip's rows and columns.
                    let operand =
                        unsafe { self.load($operand.add((self.row + row) * $row_stride)) };
                    for v in 0..V {
                        let ($sum, $x) = (self.sums[row][v], operand[v]);
                        self.sums[row][v] = $result;
                    }
                }
            };
        }
        if strip.accumulates {
            combine!(strip.sums, strip.sums_pitch, |sum, x| simd.add_f32s(sum, x));
        }
        for &StripStage { op, operand, row_stride } in strip.stages {
            // A comparison with NaN is false, which keeps the NaN.
            match op {
                StageOp::Add => combine!(operand, row_stride, |sum, x| simd.add_f32s(sum, x)),
                StageOp::Sub => combine!(operand, row_stride, |sum, x| simd.sub_f32s(sum, x)),
                StageOp::Mul => combine!(operand, row_stride, |sum, x| simd.mul_f32s(sum, x)),
                StageOp::Max => {
                    combine!(operand, 0, |sum, x| simd.select_f32s(
                        simd.less_than_f32s(sum, x),
                        x,
                        sum
                    ))
                }
                StageOp::Min => {
                    combine!(operand, 0, |sum, x| simd.select_f32s(
                        simd.less_than_f32s(x, sum),
                        x,
                        sum
                    ))
                }
            }
        }
        for row in 0..R {
            // SAFETY: the row is the strip's.
            unsafe {
                self.store(strip.sums.add((self.row + row) * strip.sums_pitch), self.sums[row])
            };
        }
    }

    /// Reads the tile's columns, and nothing beyond them.
    #[inline(always)]
    unsafe fn load(&self, row: *const f32) -> [S::f32s; V] {
        let mut vectors = [self.simd.splat_f32s(0.0); V];
        for (v, vector) in vectors.iter_mut().enumerate() {
            let at = row.wrapping_add(v * S::F32_LANES);
            // SAFETY: only the last vector can pass the end of the row, and then it is masked.
            *vector = unsafe {
                match self.mask {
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
