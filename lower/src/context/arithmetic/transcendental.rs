//! The gamma, zeta, Bessel, inverse error and quantile functions of `f32` and `f64`, without loops.

use std::f64::consts::{FRAC_2_SQRT_PI, PI, SQRT_2, TAU};

use devplace_prim::{Binary, Unary};
use devplace_tensor::DType;

use super::Term;

/// Lanczos's approximation with g = 7, in Godfrey's coefficients. The first is 1 to 12 digits.
const LANCZOS_SHIFT: f64 = 7.5;
const LANCZOS_BASE: f64 = 0.999_999_999_999_809_9;
const LANCZOS: [f64; 8] = [
    676.520_368_121_885_1,
    -1_259.139_216_722_402_8,
    771.323_428_777_653_1,
    -176.615_029_162_140_6,
    12.507_343_278_686_905,
    -0.138_571_095_265_720_12,
    9.984_369_578_019_572e-6,
    1.505_632_735_149_311_6e-7,
];

/// Lanczos's parts for gamma(x), or for gamma(1 - x) where x is below a half.
struct Lanczos<'f> {
    is_reflected: Term<'f>,
    /// The argument less 1.
    z: Term<'f>,
    series: Term<'f>,
    /// ln(z + g + 1/2)
    log_shifted: Term<'f>,
}

impl<'f> Lanczos<'f> {
    fn of(x: Term<'f>) -> Self {
        let is_reflected = x.lt(0.5);
        let z = is_reflected.select(-x, x - 1.0);
        let terms = LANCZOS.iter().zip(1..).map(|(&weight, k)| weight / (z + f64::from(k)));
        let series = terms.fold(x.like(LANCZOS_BASE), |sum, term| sum + term);
        let log_shifted = LANCZOS_SHIFT.ln() + (z / LANCZOS_SHIFT).log1p();
        Self { is_reflected, z, series, log_shifted }
    }
}

/// Pi times the distance from the nearest whole number, which has the sine and cosine of pi times x.
fn reduced_angle(x: Term) -> Term {
    PI * (x - x.unary(Unary::Round))
}

pub(super) fn lgamma(x: Term) -> Term {
    let Lanczos { is_reflected, z, series, log_shifted } = Lanczos::of(x);
    let stirling = (z + 0.5 - (z + LANCZOS_SHIFT) / log_shifted) * log_shifted;
    let direct = 0.5 * TAU.ln() + stirling + series.log();
    let reflected = PI.ln() - reduced_angle(x).abs().sin().log() - direct;
    is_reflected.select(reflected, direct).unless(x.is_infinite(), f64::INFINITY)
}

pub(super) fn digamma(x: Term) -> Term {
    let Lanczos { is_reflected, z, series, log_shifted } = Lanczos::of(x);
    let slope = LANCZOS.iter().zip(1..).fold(x.like(0.0), |slope, (&weight, k)| {
        let pole = z + f64::from(k);
        slope - weight / (pole * pole)
    });
    let direct = log_shifted + slope / series - (LANCZOS_SHIFT - 0.5) / (z + LANCZOS_SHIFT);
    let angle = reduced_angle(x);
    let reflected = direct - PI * angle.cos() / angle.sin();
    is_reflected.select(reflected, direct).unless(is_pole(x), f64::NAN)
}

fn is_pole(x: Term) -> Term {
    x.le(0.0) & is_whole(x)
}

fn is_whole(x: Term) -> Term {
    x.eq(x.floor())
}

/// The Bernoulli numbers B2, B4, ...
const BERNOULLI: [f64; 10] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
    43867.0 / 798.0,
    -174_611.0 / 330.0,
];

/// Sums the first ten terms, and the rest by Euler and Maclaurin's formula, which needs `q` above 0.
fn zeta_series<'f>(s: Term<'f>, q: Term<'f>) -> Term<'f> {
    let term = |k: u8| (q + f64::from(k)).binary(Binary::Pow, -s);
    let (head, last, a) = ((1..10).fold(term(0), |sum, k| sum + term(k)), term(10), q + 10.0);
    let (mut tail, mut factor) = (a / (s - 1.0) + 0.5, s / (2.0 * a));
    for (bernoulli, n) in BERNOULLI.into_iter().zip((2..).step_by(2).map(f64::from)) {
        tail = tail + bernoulli * factor;
        factor = factor * ((s + (n - 1.0)) / a) * ((s + n) / a) / ((n + 1.0) * (n + 2.0));
    }
    head.unless(last.ne(0.0), head + last * tail)
}

/// The terms below 0 mirror a stretch of those above it.
pub(super) fn zeta<'f>(s: Term<'f>, q: Term<'f>) -> Term<'f> {
    let above = zeta_series(s, q.unless(q.lt(0.0), q - q.floor()));
    let below = zeta_series(s, -q - (-q).floor()) - zeta_series(s, 1.0 - q);
    let sum = above.unless(q.lt(0.0), above + below.unless(!is_whole(s / 2.0), -below));
    let at_pole = is_whole(s / 2.0).select(s.like(f64::INFINITY), f64::NAN);
    let is_undefined = s.lt(1.0) | (q.le(0.0) & !is_whole(s));
    sum.unless(is_pole(q), at_pole).unless(is_undefined, f64::NAN).unless(s.eq(1.0), f64::INFINITY)
}

pub(super) fn polygamma<'f>(order: Term<'f>, x: Term<'f>) -> Term<'f> {
    let size = lgamma(order + 1.0).exp() * zeta(order + 1.0, x);
    let signed = size.unless(is_whole(order / 2.0), -size);
    signed.unless(order.eq(0.0), digamma(x)).unless(order.lt(0.0) | !is_whole(order), f64::NAN)
}

/// e^-x times the modified Bessel function of the first kind, for x from 0 on. The power series
/// serves up to where the asymptotic one reaches the type's precision, and each needs about 2x terms.
pub(super) fn scaled_bessel(order: u8, x: Term) -> Term {
    let (order, border) = (f64::from(order), if x.dtype() == DType::F64 { 19 } else { 9 });
    let steps = || (1..=2 * border).rev().map(f64::from);
    let (quarter_square, reciprocal) = (0.25 * x * x, 1.0 / x);
    let series = steps()
        .fold(x.like(1.0), |rest, k| 1.0 + quarter_square * (k * (k + order)).recip() * rest);
    let asymptotic = steps().fold(x.like(1.0), |rest, k| {
        1.0 + reciprocal * (((2.0 * k - 1.0).powi(2) - 4.0 * order) / (8.0 * k)) * rest
    });
    let near = (-x).exp() * if order == 0.0 { series } else { 0.5 * x * series };
    x.le(f64::from(border)).select(near, asymptotic * (reciprocal / TAU).sqrt())
}

/// From M. Giles, "Approximating the erfinv function" (2010), for single precision.
const ERF_INV_CENTRE: [f64; 9] = [
    1.501_409_41,
    0.246_640_727,
    -0.004_177_681_64,
    -0.001_253_725_03,
    0.000_218_580_87,
    -4.391_506_54e-6,
    -3.523_387_7e-6,
    3.432_739_39e-7,
    2.810_226_36e-8,
];
const ERF_INV_TAILS: [f64; 9] = [
    2.832_976_82,
    1.001_674_06,
    0.009_438_870_47,
    -0.007_622_461_3,
    0.005_739_507_73,
    -0.003_673_428_44,
    0.001_349_343_22,
    0.000_100_950_558,
    -0.000_200_214_257,
];

/// In `f64`, Newton's steps refine the polynomials, whose range ends where that of `f32` does.
pub(super) fn erf_inv(x: Term) -> Term {
    let (size, w) = (x.abs(), -(x * -x).log1p().max(-17.0));
    let tails = (w.sqrt() - 3.0).polynomial(&ERF_INV_TAILS);
    let mut root = w.lt(5.0).select((w - 2.5).polynomial(&ERF_INV_CENTRE), tails) * size;
    for _ in 0..if x.dtype() == DType::F64 { 5 } else { 0 } {
        let beyond = root.unary(Unary::Erfc);
        let in_tail = (beyond / (1.0 - size)).log() * beyond;
        let lack = size.lt(0.5).select(size - root.unary(Unary::Erf), in_tail);
        root = root + lack * (root * root).exp() / FRAC_2_SQRT_PI;
    }
    root.unless(size.eq(1.0), f64::INFINITY).times_sign_of(x)
}

/// From Abramowitz and Stegun, 26.2.23: a quantile in a tail, to within 0.00045.
const TAIL_NUMERATOR: [f64; 3] = [2.515_517, 0.802_853, 0.010_328];
const TAIL_DENOMINATOR: [f64; 4] = [1.0, 1.432_788, 0.189_269, 0.001_308];

/// `2p - 1` loses a small `p`, so in the tails Newton's steps on the logarithm take over.
pub(super) fn normal_quantile(p: Term) -> Term {
    let (tail, centred) = (p.min(1.0 - p), 2.0 * p - 1.0);
    let t = (-2.0 * tail.log()).sqrt();
    let mut x = t - t.polynomial(&TAIL_NUMERATOR) / t.polynomial(&TAIL_DENOMINATOR);
    for _ in 0..if p.dtype() == DType::F64 { 3 } else { 1 } {
        let (beyond, growth) = (0.5 * (x / SQRT_2).unary(Unary::Erfc), (0.25 * x * x).exp());
        let step = (beyond / tail).log() * (beyond * growth * growth) * TAU.sqrt();
        x = x.unless(beyond.gt(0.0), x + step);
    }
    let outer = x.unless(tail.eq(0.0), f64::INFINITY).times_sign_of(centred);
    tail.lt(0.05).select(outer, SQRT_2 * erf_inv(centred))
}
