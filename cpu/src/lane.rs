//! The five types that kernels compute in. Each [`DType`] has one that holds all its values.

use devplace_tensor::{DType, Element, Scalar};

pub fn lane_type(dtype: DType) -> DType {
    match dtype {
        DType::F16 | DType::BF16 | DType::F32 => DType::F32,
        DType::Bool | DType::I8 | DType::U8 | DType::I16 | DType::U16 | DType::I32 => DType::I32,
        DType::U32 | DType::I64 => DType::I64,
        DType::U64 | DType::F64 => dtype,
        DType::String => unreachable!("kernels never see strings"),
    }
}

/// Evaluates `body` with `T` as the Rust type that `dtype` is computed in.
macro_rules! with_lane {
    ($dtype:expr, |$T:ident| $body:expr) => {
        $crate::lane::with_lane!(@each $dtype, $T, $body, F32 f32, F64 f64, I32 i32, I64 i64, U64 u64)
    };
    (@each $dtype:expr, $T:ident, $body:expr, $($name:ident $rust:ty),*) => {
        match $crate::lane::lane_type($dtype) {
            $(devplace_tensor::DType::$name => {
                type $T = $rust;
                $body
            })*
            other => unreachable!("{other} is no lane type"),
        }
    };
}

pub(crate) use with_lane;

/// Arithmetic as the primitives define it: integers wrap, and NaN wins `larger` and `smaller`.
pub trait Lane: Element + PartialOrd + Default {
    /// What long sums and products are kept in.
    type Wide: Lane;

    fn of(scalar: &Scalar) -> Self;
    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if self > other || self.partial_cmp(&self).is_none() { self } else { other }
    }

    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if self < other || self.partial_cmp(&self).is_none() { self } else { other }
    }
}

macro_rules! lanes {
    ($($rust:ty => $wide:ty),*; $of:expr, $plus:path, $times:path) => {$(
        impl Lane for $rust {
            type Wide = $wide;

            fn of(scalar: &Scalar) -> Self {
                $of(scalar) as Self
            }
            #[inline(always)]
            fn widen(self) -> $wide {
                self as $wide
            }
            #[inline(always)]
            fn narrow(wide: $wide) -> Self {
                wide as Self
            }
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
        }
    )*};
}

lanes!(f32 => f64, f64 => f64; Scalar::to_f64, std::ops::Add::add, std::ops::Mul::mul);
lanes!(i32 => i32, i64 => i64, u64 => u64; integer, Self::wrapping_add, Self::wrapping_mul);

fn integer(scalar: &Scalar) -> i128 {
    scalar.as_int().expect("an integer type has integer values")
}
