//! One element of any type, for code where clarity counts for more than speed.

use std::fmt;
use std::sync::Arc;

use half::{bf16, f16};

use crate::DType;

/// Booleans are the integers 0 and 1. Every float type is held exactly by `f64`.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Scalar {
    Int(i128),
    Float(f64),
    Text(Arc<[u8]>),
}

impl Scalar {
    /// The value as `dtype` holds it. Floats round to nearest, and integers wrap. From float to
    /// integer it truncates and saturates, with NaN as 0. Anything but zero is `true`.
    ///
    /// # Panics
    /// Between text and numbers.
    pub fn cast(&self, dtype: DType) -> Self {
        match (self, dtype, dtype.range()) {
            (Self::Text(_), DType::String, _) => self.clone(),
            (Self::Text(_), ..) | (_, DType::String, _) => panic!("{self} is no {dtype}"),
            (_, DType::Bool, _) => (self.to_f64() != 0.0).into(),
            (&Self::Int(int), _, Some(range)) => {
                let count = range.end() - range.start() + 1;
                Self::Int(int.wrapping_sub(*range.start()).rem_euclid(count) + range.start())
            }
            (&Self::Float(float), _, Some(range)) => {
                Self::Int((float as i128).clamp(*range.start(), *range.end()))
            }
            (_, DType::F64, _) => Self::Float(self.to_f64()),
            (_, DType::F16, _) => Self::Float(f16::from_f32(self.to_f32()).into()),
            (_, DType::BF16, _) => Self::Float(bf16::from_f32(self.to_f32()).into()),
            _ => Self::Float(self.to_f32().into()),
        }
    }

    /// Whether a cast to `dtype` does no more to this number than round it to another float.
    pub(crate) fn fits(&self, dtype: DType) -> bool {
        match (self, self.cast(dtype)) {
            (_, Self::Float(cast)) => cast.is_finite() == self.to_f64().is_finite(),
            (Self::Float(float), Self::Int(cast)) => float.fract() == 0.0 && *float as i128 == cast,
            (_, cast) => cast == *self,
        }
    }

    /// The nearest `f64`; NaN for text.
    pub fn to_f64(&self) -> f64 {
        match *self {
            Self::Int(int) => int as f64,
            Self::Float(float) => float,
            Self::Text(_) => f64::NAN,
        }
    }

    /// The nearest `f32`; NaN for text.
    pub fn to_f32(&self) -> f32 {
        match *self {
            // Through `f64`, a large integer would be rounded twice.
            Self::Int(int) => int as f32,
            _ => self.to_f64() as f32,
        }
    }

    pub fn as_int(&self) -> Option<i128> {
        match *self {
            Self::Int(int) => Some(int),
            _ => None,
        }
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self::Int(value.into())
    }
}

impl From<&[u8]> for Scalar {
    fn from(text: &[u8]) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(int) => write!(f, "{int}"),
            Self::Float(float) => write!(f, "{float:?}"),
            Self::Text(text) => write!(f, "{:?}", String::from_utf8_lossy(text)),
        }
    }
}
