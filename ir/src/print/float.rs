//! Floating-point numbers, spelt as MLIR spells them: six digits if those read back as the same
//! number, else as many as the format needs, else the bits in hexadecimal.

use std::fmt::{self, Display};

use crate::float::FloatFormat;

pub(super) enum FloatText {
    Decimal(String),
    Bits(u64),
}

impl FloatText {
    pub fn new(format: &FloatFormat, bits: u64) -> Self {
        let value = format.decode(bits);
        let reads_back = |text: &String| text.parse().is_ok_and(|read| format.encode(read) == bits);
        let sign = if value.is_sign_negative() { "-" } else { "" };
        let short = || format!("{sign}{}", Digits::new(value.abs(), 6).padded());
        let long = || {
            let precision = 2 + (format.mantissa_bits as i32 + 1) * 59 / 196;
            Some(format!("{sign}{}", Digits::new(value.abs(), precision).natural(precision)?))
        };
        let text = value.is_finite().then(short).and_then(|short| {
            if reads_back(&short) { Some(short) } else { long().filter(reads_back) }
        });
        text.map_or(Self::Bits(bits), Self::Decimal)
    }
}

impl Display for FloatText {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Decimal(text) => f.write_str(text),
            Self::Bits(bits) => write!(f, "{bits:#X}"),
        }
    }
}

/// A decimal number.
struct Digits {
    /// With no zeros at the end.
    digits: String,
    /// The power of ten of the first digit.
    exponent: i32,
}

impl Digits {
    /// Rounds as LLVM does: it first cuts off the digits that it estimates to be surplus, which
    /// sometimes leaves none to round by, and then rounds half up.
    fn new(value: f64, precision: i32) -> Self {
        let exact = format!("{value:.39e}");
        let (mantissa, exponent) = exact.split_once('e').expect("the format has an exponent");
        let exponent: i32 = exponent.parse().expect("an exponent is an integer");
        let digits =
            mantissa.bytes().filter(u8::is_ascii_digit).map(|digit| u64::from(digit - b'0'));
        let kept = kept_digits(value, exponent, precision);
        let length = kept.clamp(1, precision) as usize;
        let round_up = kept > precision && digits.clone().nth(length) >= Some(5);
        let number = digits.take(length).fold(0, |number, digit| number * 10 + digit);
        let rounded = (number + u64::from(round_up)).to_string();
        let exponent = exponent + i32::from(rounded.len() > length);
        Self { digits: format!("{:0<1}", rounded.trim_end_matches('0')), exponent }
    }

    /// `1.250000e-01`.
    fn padded(&self) -> String {
        let (first, rest) = self.digits.split_at(1);
        format!("{first}.{rest:0<6}e{:+03}", self.exponent)
    }

    /// `0.125` or `1.25E-7`. `None` for a whole number that would need no point.
    fn natural(&self, precision: i32) -> Option<String> {
        const MAX_ZEROS: i32 = 3;
        let Self { digits, exponent } = self;
        let whole = exponent + 1;
        let zeros_after = whole - digits.len() as i32;
        if zeros_after > MAX_ZEROS
            || (zeros_after >= 0 && whole > precision)
            || -exponent > MAX_ZEROS
        {
            let (first, rest) = digits.split_at(1);
            Some(format!("{first}.{rest:0<1}E{exponent:+}"))
        } else if whole <= 0 {
            Some(format!("0.{}{digits}", "0".repeat(-whole as usize)))
        } else {
            let (whole, fraction) = digits.split_at_checked(whole as usize)?;
            (!fraction.is_empty()).then(|| format!("{whole}.{fraction}"))
        }
    }
}

/// How many digits LLVM has left to round with. It scales the value by ten until it is whole, and
/// drops digits by how far the bits of that integer exceed those of `precision` digits.
fn kept_digits(value: f64, exponent: i32, precision: i32) -> i32 {
    if value == 0.0 {
        return 1;
    }
    let (field, fraction) = (value.to_bits() >> 52, value.to_bits() & ((1 << 52) - 1));
    let significand = fraction | field.min(1) << 52;
    let twos = field.max(1) as i32 - 1075 + significand.trailing_zeros() as i32;
    let odd = significand >> significand.trailing_zeros();
    let tens = (-twos).max(0);
    let bits = match tens {
        0 => odd.ilog2() as i32 + twos + 1,
        _ => ((odd as f64).log2() + f64::from(tens) * 5f64.log2()) as i32 + 1,
    };
    let surplus = (bits - (precision * 196 + 58) / 59).max(0) * 59 / 196;
    exponent + 1 + tens - surplus
}
