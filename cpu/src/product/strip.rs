//! What a product's kernel is asked to do in one call.

use bytemuck::cast_slice_mut;

use crate::isa::Target;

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
    pub runs: usize,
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
    /// The weights of the next strip, which are fetched during this one.
    pub upcoming: &'a [T],
}

pub struct StripStage {
    pub op: StageOp,
    pub operand: *const f32,
    pub row_stride: usize,
}

/// The operand of `Max` and `Min` is never NaN.
#[derive(Clone, Copy, PartialEq)]
pub enum StageOp {
    Add,
    Sub,
    Mul,
    Max,
    Min,
    /// These two ignore their operand.
    Round,
    NanToZero,
}

impl StageOp {
    #[inline(always)]
    pub fn apply<S: Target>(self, simd: S, mut sum: S::f32s, x: S::f32s) -> S::f32s {
        match self {
            Self::Add => simd.add_f32s(sum, x),
            Self::Sub => simd.sub_f32s(sum, x),
            Self::Mul => simd.mul_f32s(sum, x),
            Self::Max => simd.at_least(sum, x),
            Self::Min => simd.at_most(sum, x),
            Self::NanToZero => {
                {
                    // Adding zero also takes the sign off a zero, as integers do.
                    let zero = simd.splat_f32s(0.0);
                    simd.select_f32s(simd.equal_f32s(sum, sum), simd.add_f32s(sum, zero), zero)
                }
            }
            Self::Round => {
                for lane in cast_slice_mut::<_, f32>(std::slice::from_mut(&mut sum)) {
                    *lane = lane.round_ties_even();
                }
                sum
            }
        }
    }
}
