//! Roots and hyperbolic functions of `f32` and `f64`, in forms that neither cancel nor overflow.

use std::f64::consts::LN_2;

use devplace_prim::Binary;

use super::Term;

/// Beyond this, 1 is nothing beside the square, in either type.
const HUGE: f64 = 1e9;

/// A third is no float, so one of Newton's steps follows the power.
pub(super) fn cbrt(x: Term) -> Term {
    let rough = x.abs().binary(Binary::Pow, 1.0 / 3.0).times_sign_of(x);
    let root = rough - (rough - x / (rough * rough)) / 3.0;
    root.unless(rough.eq(0.0) | x.is_infinite(), rough)
}

/// Of a right triangle whose hypotenuse is 1.
pub(super) fn other_leg(x: Term) -> Term {
    ((1.0 - x) * (1.0 + x)).sqrt()
}

/// As XLA computes it, which overflows no earlier than the result.
fn half_exp(x: Term) -> Term {
    (x - LN_2).exp()
}

pub(super) fn cosh(x: Term) -> Term {
    (half_exp(x) + half_exp(-x)).max(1.0)
}

pub(super) fn sinh(x: Term) -> Term {
    let grown = x.expm1();
    x.abs().lt(1.0).select(0.5 * (grown + grown / (grown + 1.0)), half_exp(x) - half_exp(-x))
}

pub(super) fn asinh(x: Term) -> Term {
    let (size, square) = (x.abs(), x * x);
    let near = (size + square / (1.0 + (1.0 + square).sqrt())).log1p();
    near.unless(size.gt(HUGE), size.log() + LN_2).times_sign_of(x)
}

pub(super) fn acosh(x: Term) -> Term {
    let excess = x - 1.0;
    let near = (excess + (excess * (x + 1.0)).sqrt()).log1p();
    near.unless(x.gt(HUGE), x.log() + LN_2).unless(x.lt(1.0), f64::NAN)
}
