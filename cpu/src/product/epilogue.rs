//! Finds the start of a formula that a product can do in registers, before it stores a tile.

use std::iter;
use std::ops::Range;

use bytemuck::cast_slice;
use devplace_fusion::{BufferId, Formula, Step, StepKind};
use devplace_prim::{Binary, ScalarOp, Sizes, Unary};
use devplace_tensor::DType;

use super::known::Known;
use super::strip::{MAX_WIDTH, StageOp};
use crate::call::Call;
use crate::formula::Interpreter;
use crate::isa::{Target, vectorised};
use crate::strided::Strided;

pub struct Epilogue {
    pub stages: Vec<Stage>,
    /// It takes the result of the stages as its core.
    pub rest: Interpreter,
}

/// The value so far, combined with an operand.
pub struct Stage {
    pub op: StageOp,
    operand: Operand,
}

enum Operand {
    /// Repeated to the width of a tile.
    Literal(Box<[f32; MAX_WIDTH]>),
    /// Its row stride is 0 for a bias, and the result's own for a residual.
    Matrix { buffer: BufferId, offset: usize, row_stride: usize },
}

impl Epilogue {
    /// The result has `pitch` columns.
    pub fn new(formula: &Formula, pitch: usize, sizes: &Sizes) -> Self {
        Stages::of(formula, pitch, sizes).into_epilogue()
    }

    pub fn interpreted(formula: &Formula, sizes: &Sizes) -> Self {
        Self { stages: vec![], rest: Interpreter::new(formula, sizes) }
    }

    /// For sums that are in memory: some `columns`, in whole vectors, of the rows from `row` on.
    pub fn apply_stages(&self, call: &Call, sums: &mut [f32], row: usize, columns: &Range<usize>) {
        vectorised!(call.isa, |simd| for stage in &self.stages {
            let (operand, row_stride) = stage.operand(call, (row, columns.start));
            for (row, sums) in sums.chunks_exact_mut(columns.len()).enumerate() {
                combine(simd, stage.op, sums, &operand[row * row_stride..][..columns.len()]);
            }
        });
    }
}

/// A walk from a formula's core, as far as its steps are stages.
pub struct Stages<'a> {
    formula: &'a Formula,
    pitch: usize,
    sizes: &'a Sizes,
    pub found: Vec<Stage>,
    /// The step whose value they give, and what they prove of it.
    last_step: usize,
    pub known: Known,
}

impl<'a> Stages<'a> {
    pub fn of(formula: &'a Formula, pitch: usize, sizes: &'a Sizes) -> Self {
        let is_core = |step: &Step| matches!(step.kind, StepKind::Core);
        let core = formula.0.iter().position(is_core).expect("a formula reads its core");
        let mut stages =
            Self { formula, pitch, sizes, found: vec![], last_step: core, known: Known::NOTHING };
        stages.resume_after(core, Known::NOTHING);
        stages
    }

    /// The steps after them, as far as each is the only one to read the one before.
    pub fn next_steps(&self) -> impl Iterator<Item = usize> + use<'a> {
        let steps = &self.formula.0;
        let start = Some(self.last_step).filter(|&last| steps[last].dtype == DType::F32);
        iter::successors(start, |&step| only_user(steps, step)).skip(1)
    }

    /// Goes on from a step that the kernel computes in some other way.
    pub fn resume_after(&mut self, step: usize, known: Known) {
        let Self { formula: Formula(steps), pitch, sizes, .. } = *self;
        (self.last_step, self.known) = (step, known);
        while let Some(user) = self.next_steps().next()
            && let Some((stage, last)) = round_trip(steps, user, self.known)
                .or_else(|| Some((stage(steps, user, self.last_step, pitch, sizes)?, user)))
        {
            let literal =
                if let Operand::Literal(tile) = &stage.operand { Some(tile[0]) } else { None };
            if self.known.apply(stage.op, literal) {
                self.found.push(stage);
            }
            self.last_step = last;
        }
    }

    pub fn into_epilogue(self) -> Epilogue {
        let mut rest = self.formula.clone();
        rest.0[self.last_step].kind = StepKind::Core;
        let rest = Interpreter::new(&rest.up_to(rest.result()), self.sizes);
        Epilogue { stages: self.found, rest }
    }
}

#[inline(always)]
fn combine<S: Target>(simd: S, op: StageOp, sums: &mut [f32], operand: &[f32]) {
    for (sum, &x) in S::as_mut_simd_f32s(sums).0.iter_mut().zip(S::as_simd_f32s(operand).0) {
        *sum = op.apply(simd, *sum, x);
    }
}

impl Stage {
    fn unary(op: StageOp) -> Self {
        Self { op, operand: Operand::Literal([0.0; MAX_WIDTH].into()) }
    }

    /// Its operand from a row and a column of the result on, and the distance between its rows.
    pub fn operand<'a>(
        &'a self,
        call: &Call<'a>,
        (row, column): (usize, usize),
    ) -> (&'a [f32], usize) {
        match self.operand {
            Operand::Literal(ref tile) => (&tile[..], 0),
            Operand::Matrix { buffer, offset, row_stride } => {
                (&cast_slice(call.read(buffer))[offset + row * row_stride + column..], row_stride)
            }
        }
    }
}

fn only_user(steps: &[Step], value: usize) -> Option<usize> {
    let mut users = (0..steps.len()).filter(|&user| steps[user].operands().contains(&value));
    users.next().filter(|_| users.next().is_none())
}

fn converts(step: &Step) -> bool {
    matches!(step.kind, StepKind::Apply { op: ScalarOp::Convert(_), .. })
}

/// A conversion to integers that hold the value, and back, as between two quantised layers.
fn round_trip(steps: &[Step], there: usize, known: Known) -> Option<(Stage, usize)> {
    let back = only_user(steps, there)?;
    (converts(&steps[there])
        && converts(&steps[back])
        && steps[back].dtype == DType::F32
        && known.fits(steps[there].dtype))
    .then(|| (Stage::unary(StageOp::NanToZero), back))
}

fn stage(steps: &[Step], user: usize, value: usize, pitch: usize, sizes: &Sizes) -> Option<Stage> {
    if let StepKind::Apply { op: ScalarOp::Unary(Unary::Round), .. } = steps[user].kind {
        return Some(Stage::unary(StageOp::Round));
    }
    let StepKind::Apply { op: ScalarOp::Binary(op), operands, .. } = &steps[user].kind else {
        return None;
    };
    let comes_first = operands[0] == value;
    let other = &steps[operands[usize::from(comes_first)]].kind;
    let is_bound = matches!(other, StepKind::Literal(bound) if !bound.to_f32().is_nan());
    let op = match op {
        Binary::Add => StageOp::Add,
        Binary::Sub if comes_first => StageOp::Sub,
        Binary::Mul => StageOp::Mul,
        Binary::Max if is_bound => StageOp::Max,
        Binary::Min if is_bound => StageOp::Min,
        _ => return None,
    };
    let operand = match other {
        StepKind::Literal(value) => Operand::Literal([value.to_f32(); MAX_WIDTH].into()),
        StepKind::Load(buffer, layout) => {
            let layout = Strided::new(layout, sizes);
            let row_stride = match layout.axes[..] {
                [(_, 1)] => pitch,
                [(columns, 1), (_, 0)] if columns == pitch => 0,
                _ => return None,
            };
            Operand::Matrix { buffer: *buffer, offset: layout.offset as usize, row_stride }
        }
        _ => return None,
    };
    Some(Stage { op, operand })
}
