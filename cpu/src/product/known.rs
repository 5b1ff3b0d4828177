//! What the stages so far prove of a value, so that a quantised layer needs fewer of them.

use devplace_tensor::DType;

use super::strip::StageOp;

/// It says nothing against NaN.
#[derive(Clone, Copy)]
pub struct Known {
    least: f32,
    most: f32,
    is_whole: bool,
}

impl Known {
    pub const NOTHING: Self =
        Self { least: f32::NEG_INFINITY, most: f32::INFINITY, is_whole: false };
    #[cfg(target_arch = "x86_64")]
    pub const WHOLE: Self = Self { is_whole: true, ..Self::NOTHING };

    /// Follows a stage, and tells whether that can change the value.
    pub fn apply(&mut self, op: StageOp, literal: Option<f32>) -> bool {
        let Self { least, most, is_whole } = *self;
        let Some(x) = literal.filter(|x| x.is_finite()) else {
            *self = Self::NOTHING;
            return true;
        };
        let stays_whole = is_whole && x.fract() == 0.0;
        let (least, most, is_whole) = match op {
            StageOp::Max if least >= x => return false,
            StageOp::Min if most <= x => return false,
            StageOp::Max => (x, most.max(x), stays_whole),
            StageOp::Min => (least.min(x), x, stays_whole),
            StageOp::Add => (least + x, most + x, stays_whole),
            StageOp::Sub => (least - x, most - x, stays_whole),
            StageOp::Round => (least.floor(), most.ceil(), true),
            StageOp::NanToZero => (least.min(0.0), most.max(0.0), is_whole),
            StageOp::Mul => (f32::NEG_INFINITY, f32::INFINITY, false),
        };
        *self = Self { least, most, is_whole };
        true
    }

    pub fn fits(self, integers: DType) -> bool {
        let holds =
            |bound: f32| integers.range().is_some_and(|range| range.contains(&(bound as i128)));
        integers.is_integer() && self.is_whole && holds(self.least) && holds(self.most)
    }
}
