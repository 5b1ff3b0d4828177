//! The functions that several dialects have and that are no primitives.

use devplace_prim::NodeId;
use devplace_tensor::DType;

use super::{Term, elementary, transcendental};
use crate::context::{Context, Result, invalid};

#[derive(Clone, Copy)]
pub(crate) enum Special {
    Tan,
    Cbrt,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Asinh,
    Acosh,
    Atanh,
    ErfInv,
    NormalQuantile,
    Lgamma,
    Digamma,
    BesselI0e,
    BesselI1e,
    RoundAway,
    IsNan,
    IsInf,
    IsFinite,
    PopulationCount,
    LeadingZeros,
}

#[derive(Clone, Copy)]
pub(crate) enum Special2 {
    NextAfter,
    /// Hurwitz's, of an exponent and an offset.
    Zeta,
    /// Of an order and an argument.
    Polygamma,
    IntegerPower,
    ShiftRightLogical,
    ShiftRightArithmetic,
}

impl Context<'_> {
    /// Halves are computed in `f32`.
    pub fn special(&mut self, function: Special, x: NodeId) -> Result<NodeId> {
        let takes_integers = matches!(function, Special::PopulationCount | Special::LeadingZeros);
        require_kind(self.dtype(x), takes_integers)?;
        self.formula([x], |[x]| function.of(x))
    }

    pub fn special2(&mut self, function: Special2, x: NodeId, y: NodeId) -> Result<NodeId> {
        let takes_floats =
            matches!(function, Special2::NextAfter | Special2::Zeta | Special2::Polygamma);
        require_kind(self.dtype(x), !takes_floats)?;
        self.require_dtype(y, self.dtype(x))?;
        self.formula([x, y], |[x, y]| function.of(x, y))
    }
}

fn require_kind(dtype: DType, integer: bool) -> Result<()> {
    match if integer { dtype.is_integer() } else { dtype.is_float() } {
        true => Ok(()),
        false => invalid(format!("it is not defined for {dtype}")),
    }
}

impl Special {
    pub fn of(self, x: Term) -> Term {
        let function: fn(Term) -> Term = match self {
            Self::IsNan => return x.is_nan(),
            Self::IsInf => return x.is_infinite(),
            Self::IsFinite => return x.is_finite(),
            Self::PopulationCount => return x.population_count(),
            Self::LeadingZeros => return x.leading_zeros(),
            Self::Tan => |x| x.sin() / x.cos(),
            Self::Cbrt => elementary::cbrt,
            Self::Asin => |x| x.atan2(elementary::other_leg(x)),
            Self::Acos => |x| elementary::other_leg(x).atan2(x),
            Self::Atan => |x| x.atan2(1.0),
            Self::Sinh => elementary::sinh,
            Self::Cosh => elementary::cosh,
            Self::Asinh => elementary::asinh,
            Self::Acosh => elementary::acosh,
            Self::Atanh => |x| 0.5 * (x.log1p() - (-x).log1p()),
            Self::ErfInv => transcendental::erf_inv,
            Self::NormalQuantile => transcendental::normal_quantile,
            Self::Lgamma => transcendental::lgamma,
            Self::Digamma => transcendental::digamma,
            Self::BesselI0e => |x| transcendental::scaled_bessel(0, x.abs()),
            Self::BesselI1e => |x| transcendental::scaled_bessel(1, x.abs()).times_sign_of(x),
            Self::RoundAway => |x| x.round_away(),
        };
        function(x.widened()).to(x.dtype())
    }
}

impl Special2 {
    fn of<'f>(self, x: Term<'f>, y: Term<'f>) -> Term<'f> {
        let dtype = x.dtype();
        match self {
            Self::NextAfter => x.next_after(y),
            Self::Zeta => transcendental::zeta(x.widened(), y.widened()).to(dtype),
            Self::Polygamma => transcendental::polygamma(x.widened(), y.widened()).to(dtype),
            Self::IntegerPower => x.integer_power(y),
            Self::ShiftRightLogical => x.shift_right_as(dtype.unsigned(), y),
            Self::ShiftRightArithmetic => x.shift_right_as(dtype.signed(), y),
        }
    }
}
