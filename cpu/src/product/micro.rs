//! The kernel of `f32` products: it covers a strip with tiles of the sizes that fit.
#![allow(unsafe_code)]

use pulp::Simd;

use super::right::PanelSize;
use super::strip::{ROWS, Strip};
use super::tile::tiles;
use crate::isa::{Isa, Target, with_target};

/// A full tile takes three quarters of the registers.
pub fn panel_size(isa: Isa) -> PanelSize {
    fn of<S: Simd>(_: S) -> PanelSize {
        PanelSize { width: S::F32_LANES * S::REGISTER_COUNT / 8, vector: S::F32_LANES }
    }
    with_target!(isa, |simd| of(simd))
}

/// # Safety
/// Every address that the strip describes must be valid. It is one panel wide at most.
pub unsafe fn multiply(isa: Isa, strip: &Strip<f32>) {
    // SAFETY: the caller's promise.
    with_target!(isa, |simd| unsafe { by_width(simd, strip) })
}

unsafe fn by_width<S: Target>(simd: S, strip: &Strip<f32>) {
    // SAFETY: the caller's promise.
    unsafe {
        match strip.columns.div_ceil(S::F32_LANES) {
            4 if const { S::REGISTER_COUNT >= 32 } => by_height::<S, 4>(simd, strip),
            3 if const { S::REGISTER_COUNT >= 32 } => by_height::<S, 3>(simd, strip),
            2 => by_height::<S, 2>(simd, strip),
            _ => by_height::<S, 1>(simd, strip),
        }
    }
}

unsafe fn by_height<S: Target, const V: usize>(simd: S, strip: &Strip<f32>) {
    let (full, rest) = (strip.rows / ROWS, strip.rows % ROWS);
    // SAFETY: the caller's promise. These tiles cover the strip's rows and no more.
    unsafe {
        tiles::<S, ROWS, V>(simd, strip, 0, full);
        match rest {
            0 => {}
            1 => tiles::<S, 1, V>(simd, strip, full * ROWS, 1),
            2 => tiles::<S, 2, V>(simd, strip, full * ROWS, 1),
            3 => tiles::<S, 3, V>(simd, strip, full * ROWS, 1),
            4 => tiles::<S, 4, V>(simd, strip, full * ROWS, 1),
            _ => tiles::<S, 5, V>(simd, strip, full * ROWS, 1),
        }
    }
}
