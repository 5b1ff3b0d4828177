//! The five types that kernels compute in. Each [`DType`] has one that holds all its values.

use std::convert::identity;
use std::ops::{Add, Mul};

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
        $crate::lane::with_lane!(@each $dtype, $T, $body,
            F32 f32, F64 f64, I32 i32, I64 i64, U64 u64)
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
    /// Integers in the same order, NaN aside. A loop that looks for the largest one vectorises.
    type Rank: Ord + Copy;

    fn of(scalar: &Scalar) -> Self;
    fn rank(self) -> Self::Rank;
    fn of_rank(rank: Self::Rank) -> Self;
    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        let larger = if self > other { self } else { other };
        if self.is_unordered() { self } else { larger }
    }

    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        let smaller = if self < other { self } else { other };
        if self.is_unordered() { self } else { smaller }
    }
}

macro_rules! lanes {
    ($(($rust:ty, $wide:ty, $rank:ty))*, $of:expr, $flip:expr, $plus:path, $times:path) => {$(
        impl Lane for $rust {
            type Wide = $wide;
            type Rank = $rank;

            fn of(scalar: &Scalar) -> Self {
                $of(scalar) as Self
            }
            #[inline(always)]
            fn rank(self) -> $rank {
                $flip(bytemuck::cast::<Self, $rank>(self))
            }
            #[inline(always)]
            fn of_rank(rank: $rank) -> Self {
                bytemuck::cast::<$rank, Self>($flip(rank))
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

// The bits of negative floats count the wrong way, so they are flipped.
lanes!(
    (f32, f64, i32)(f64, f64, i64),
    Scalar::to_f64,
    |bits: Self::Rank| if bits < 0 { bits ^ Self::Rank::MAX } else { bits },
    Add::add,
    Mul::mul
);
lanes!(
    (i32, i32, i32)(i64, i64, i64)(u64, u64, u64),
    integer,
    identity,
    Self::wrapping_add,
    Self::wrapping_mul
);

fn integer(scalar: &Scalar) -> i128 {
    scalar.as_int().expect("an integer type has integer values")
}
