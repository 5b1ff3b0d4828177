//! The two instruction sets that multiply bytes.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use pulp::cast;
use pulp::x86::{V3, V4};

use super::strip::Strip;
use super::tile::multiply;
use crate::isa::{Isa, Target};

/// Holding a value proves that this machine has the instructions.
#[derive(Clone, Copy)]
pub enum Vnni {
    Avx512(V4),
    Avx2(V3),
}

impl Vnni {
    pub fn of(isa: Isa) -> Option<Self> {
        match isa {
            Isa::Avx512(simd) => {
                is_x86_feature_detected!("avx512vnni").then_some(Self::Avx512(simd))
            }
            Isa::Avx2(simd) => is_x86_feature_detected!("avxvnni").then_some(Self::Avx2(simd)),
            Isa::Portable => None,
        }
    }

    /// # Safety
    /// Every address that the strip describes must be valid.
    pub(super) unsafe fn multiply(self, strip: &Strip) {
        // SAFETY: the caller's promise, and `self` for the instructions.
        unsafe {
            match self {
                Self::Avx512(simd) => multiply(simd, strip),
                Self::Avx2(simd) => multiply(simd, strip),
            }
        }
    }
}

/// Its methods need a machine with VNNI, and pointers that are valid for `count` elements.
pub(super) trait Bytes: Target {
    /// Calls `body` with the instructions enabled.
    unsafe fn with_vnni(self, body: impl FnOnce());
    /// Adds to each sum the products of four unsigned bytes with four signed ones.
    unsafe fn add_quads(sums: Self::i32s, x: Self::i32s, weights: Self::i32s) -> Self::i32s;
    /// Adds to each sum the products of two pairs of `i16`.
    unsafe fn add_pairs(sums: Self::i32s, x: Self::i32s, weights: Self::i32s) -> Self::i32s;
    unsafe fn to_floats(sums: Self::i32s) -> Self::f32s;
    /// Each value is a small whole number.
    unsafe fn to_integers(values: Self::f32s) -> Self::i32s;
    unsafe fn shift_right(values: Self::i32s, shifts: Self::i32s) -> Self::i32s;
    unsafe fn load_bytes(from: *const i8, count: usize) -> Self::i32s;
    /// Each value fits `i8`, or is NaN, which becomes 0.
    unsafe fn store_bytes(to: *mut i8, count: usize, values: Self::f32s);
}

#[allow(unsafe_op_in_unsafe_fn, reason = "each is an intrinsic, under the trait's conditions")]
impl Bytes for V4 {
    #[inline(always)]
    unsafe fn with_vnni(self, body: impl FnOnce()) {
        #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vnni")]
        #[target_feature(enable = "bmi1,bmi2,lzcnt,popcnt")]
        fn enabled(body: impl FnOnce()) {
            body()
        }
        enabled(body)
    }

    #[inline(always)]
    unsafe fn add_quads(sums: Self::i32s, x: Self::i32s, weights: Self::i32s) -> Self::i32s {
        cast(_mm512_dpbusd_epi32(cast(sums), cast(x), cast(weights)))
    }

    #[inline(always)]
    unsafe fn add_pairs(sums: Self::i32s, x: Self::i32s, weights: Self::i32s) -> Self::i32s {
        cast(_mm512_dpwssd_epi32(cast(sums), cast(x), cast(weights)))
    }

    #[inline(always)]
    unsafe fn to_floats(sums: Self::i32s) -> Self::f32s {
        cast(_mm512_cvtepi32_ps(cast(sums)))
    }

    #[inline(always)]
    unsafe fn to_integers(values: Self::f32s) -> Self::i32s {
        cast(_mm512_cvttps_epi32(cast(values)))
    }

    #[inline(always)]
    unsafe fn shift_right(values: Self::i32s, shifts: Self::i32s) -> Self::i32s {
        cast(_mm512_srav_epi32(cast(values), cast(shifts)))
    }

    #[inline(always)]
    unsafe fn load_bytes(from: *const i8, count: usize) -> Self::i32s {
        cast(_mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8(u16::MAX >> (16 - count), from)))
    }

    #[inline(always)]
    unsafe fn store_bytes(to: *mut i8, count: usize, values: Self::f32s) {
        let bytes = _mm512_cvtepi32_epi8(_mm512_cvttps_epi32(cast(values)));
        _mm_mask_storeu_epi8(to, u16::MAX >> (16 - count), bytes)
    }
}

#[allow(unsafe_op_in_unsafe_fn, reason = "each is an intrinsic, under the trait's conditions")]
impl Bytes for V3 {
    #[inline(always)]
    unsafe fn with_vnni(self, body: impl FnOnce()) {
        #[target_feature(enable = "avx2,fma,avxvnni,bmi1,bmi2,lzcnt,popcnt")]
        fn enabled(body: impl FnOnce()) {
            body()
        }
        enabled(body)
    }

    #[inline(always)]
    unsafe fn add_quads(sums: Self::i32s, x: Self::i32s, weights: Self::i32s) -> Self::i32s {
        cast(_mm256_dpbusd_avx_epi32(cast(sums), cast(x), cast(weights)))
    }

    #[inline(always)]
    unsafe fn add_pairs(sums: Self::i32s, x: Self::i32s, weights: Self::i32s) -> Self::i32s {
        cast(_mm256_dpwssd_avx_epi32(cast(sums), cast(x), cast(weights)))
    }

    #[inline(always)]
    unsafe fn to_floats(sums: Self::i32s) -> Self::f32s {
        cast(_mm256_cvtepi32_ps(cast(sums)))
    }

    #[inline(always)]
    unsafe fn to_integers(values: Self::f32s) -> Self::i32s {
        cast(_mm256_cvttps_epi32(cast(values)))
    }

    #[inline(always)]
    unsafe fn shift_right(values: Self::i32s, shifts: Self::i32s) -> Self::i32s {
        cast(_mm256_srav_epi32(cast(values), cast(shifts)))
    }

    #[inline(always)]
    unsafe fn load_bytes(from: *const i8, count: usize) -> Self::i32s {
        let mut bytes = [0; 8];
        from.copy_to_nonoverlapping(bytes.as_mut_ptr(), count);
        cast(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(cast(bytes))))
    }

    #[inline(always)]
    unsafe fn store_bytes(to: *mut i8, count: usize, values: Self::f32s) {
        let words = _mm256_cvttps_epi32(cast(values));
        // The low byte of each word, in the first word of each half.
        let halves = _mm256_shuffle_epi8(words, _mm256_set1_epi32(0x0c08_0400));
        let bytes = _mm256_permutevar8x32_epi32(halves, _mm256_set1_epi64x(4 << 32));
        to.copy_from_nonoverlapping(cast::<_, [i8; 32]>(bytes).as_ptr(), count)
    }
}
