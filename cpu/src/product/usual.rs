//! Stages in the order that nearly every layer has them. A tile takes them in straight-line code,
//! which keeps its sums in registers. A loop over any stages makes the compiler spill them.

use super::strip::{StageOp, StripStage};

/// Each op, and whether its operand differs from row to row.
pub const ORDER: [(StageOp, bool); 10] = {
    use StageOp::*;
    let (all, each) = (false, true);
    [
        (Add, all),
        (Mul, all),
        (Round, all),
        (Add, all),
        (Add, each),
        (Max, all),
        (Min, all),
        (Add, all),
        (Max, all),
        (Min, all),
    ]
};

/// The stage, if there is one, in each place of [`ORDER`].
pub struct Usual<'a>(pub [Option<&'a StripStage>; ORDER.len()]);

impl<'a> Usual<'a> {
    pub fn of(stages: &'a [StripStage]) -> Option<Self> {
        let mut stages = stages.iter().peekable();
        let places = ORDER.map(|place| stages.next_if(|x| (x.op, x.row_stride > 0) == place));
        stages.peek().is_none().then_some(Self(places))
    }
}
