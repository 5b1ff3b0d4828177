//! What a product of bytes does in registers beyond an [`Epilogue`]'s stages.

use devplace_fusion::{Formula, StepKind};
use devplace_prim::{ScalarOp, Sizes};
use devplace_tensor::DType;

use super::super::Epilogue;
use super::super::epilogue::Stages;
use super::super::known::Known;
use super::residual::Residual;

pub struct Ending {
    pub epilogue: Epilogue,
    /// With the number of stages that come before it.
    pub residual: Option<(Residual, usize)>,
    /// Whether the rest only converts to `i8`, which holds the value unless that is NaN.
    pub gives_bytes: bool,
}

impl Ending {
    /// The result has `pitch` columns.
    pub fn new(formula: &Formula, pitch: usize, sizes: &Sizes) -> Self {
        let mut stages = Stages::of(formula, pitch, sizes);
        let next: Vec<usize> = stages.next_steps().take(Residual::STEPS).collect();
        let residual =
            next.try_into().ok().and_then(|steps @ [.., sum]: [usize; Residual::STEPS]| {
                let found = (Residual::added_by(formula, steps, sizes)?, stages.found.len());
                stages.resume_after(sum, Known::WHOLE);
                Some(found)
            });
        let narrows = |step: usize| {
            matches!(formula.0[step].kind, StepKind::Apply { op: ScalarOp::Convert(DType::I8), .. })
        };
        let gives_bytes = stages.known.fits(DType::I8)
            && stages
                .next_steps()
                .next()
                .is_some_and(|step| step == formula.result() && narrows(step));
        Self { epilogue: stages.into_epilogue(), residual, gives_bytes }
    }
}
