//! A quantised tensor that is added to a product's result in fixed point, as `tfl.add` is lowered.

use devplace_fusion::{BufferId, Formula, StepKind};
use devplace_prim::{Binary, ScalarOp, Sizes};
use devplace_tensor::DType;

use crate::strided::Strided;

/// `(own * own_factor + x * factor + constant) >> shift` in `i32`, where `own` is the value so far,
/// and the bytes `x` are laid out as the result is.
#[derive(Clone, Copy)]
pub struct Residual {
    pub buffer: BufferId,
    pub offset: usize,
    pub own_factor: i32,
    pub factor: i32,
    pub constant: i32,
    pub shift: i32,
}

/// `(stored - zero_point) * factor` in `i32`, for a step of `i8`.
struct Term {
    stored: usize,
    zero_point: i32,
    factor: i32,
}

impl Residual {
    /// The steps from the value so far to the sum as a float.
    pub const STEPS: usize = 6;

    /// The one that these steps add, if they are such a sum. Each reads the one before.
    pub fn added_by(formula: &Formula, steps: [usize; Self::STEPS], sizes: &Sizes) -> Option<Self> {
        let [_, own, both, rounded, shifted, result] = steps;
        converted(formula, result, DType::F32)?;
        let (_, shift) = with_literal(formula, shifted, Binary::ShiftRight)?;
        let (_, half) = with_literal(formula, rounded, Binary::Add)?;
        let (Binary::Add, a, b) = formula.binary(both)? else { return None };
        let [own, other] = [own, if a == own { b } else { a }].map(|step| Term::at(formula, step));
        let (own, other) = (own?, other?);
        let StepKind::Load(buffer, layout) = &formula.0[other.stored].kind else { return None };
        Some(Self {
            buffer: *buffer,
            offset: Strided::new(layout, sizes).contiguous_from()?,
            own_factor: own.factor,
            factor: other.factor,
            constant: half.wrapping_sub(other.zero_point.wrapping_mul(other.factor)),
            shift: Some(shift).filter(|shift| (0..32).contains(shift))?,
        })
    }
}

impl Term {
    fn at(formula: &Formula, step: usize) -> Option<Self> {
        let (counts, factor) = with_literal(formula, step, Binary::Mul)?;
        let counts = converted(formula, counts, DType::I32)?;
        let (floats, zero_point) = with_literal(formula, counts, Binary::Sub)?;
        let stored = converted(formula, floats, DType::F32)?;
        (formula.0[stored].dtype == DType::I8 && i8::try_from(zero_point).is_ok()).then_some(Self {
            stored,
            zero_point,
            factor,
        })
    }
}

/// The operands of a step that applies `op` to another step and a whole number.
fn with_literal(formula: &Formula, step: usize, op: Binary) -> Option<(usize, i32)> {
    let (_, x, literal) = formula.binary(step).filter(|(own, ..)| *own == op)?;
    let literal = formula.literal(literal)?;
    (f64::from(literal as i32) == literal).then_some((x, literal as i32))
}

fn converted(formula: &Formula, step: usize, to: DType) -> Option<usize> {
    let StepKind::Apply { op, operands, .. } = &formula.0[step].kind else { return None };
    (*op == ScalarOp::Convert(to)).then(|| operands[0])
}
