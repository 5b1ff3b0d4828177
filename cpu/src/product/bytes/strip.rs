//! What the kernel of bytes is asked to do in one call.

use super::super::strip::StripStage;
use super::residual::Residual;

/// One panel's share of a block.
pub struct Strip<'a> {
    pub rows: usize,
    pub columns: usize,
    /// A pointer for each row of each run.
    pub left: &'a [*const i8],
    /// Where a run has one element for each column: the place of the first.
    pub depthwise_from: Option<usize>,
    /// Elements in each run.
    pub length: usize,
    pub zero_point: i8,
    pub panel: &'a [i32],
    pub stages: &'a [StripStage],
    pub residual: Option<Addend>,
    pub results: Results,
    pub pitch: usize,
}

/// A strip's share of a residual.
#[derive(Clone, Copy)]
pub struct Addend {
    pub residual: Residual,
    pub stages_before: usize,
    pub first: *const i8,
    pub pitch: usize,
}

#[derive(Clone, Copy)]
pub enum Results {
    Floats(*mut f32),
    Bytes(*mut i8),
}

impl Results {
    #[inline(always)]
    pub fn after(self, elements: usize) -> Self {
        match self {
            Self::Floats(first) => Self::Floats(first.wrapping_add(elements)),
            Self::Bytes(first) => Self::Bytes(first.wrapping_add(elements)),
        }
    }
}
