//! The kernel of products in every lane type but `f32`: one row at a time, and no stages.
#![allow(unsafe_code)]

use std::slice;

use super::strip::Strip;
use crate::isa::{Isa, vectorised};
use crate::lane::Lane;

/// Columns in a panel.
pub const WIDTH: usize = 16;

/// # Safety
/// Every address that the strip describes must be valid. Its right side is [`WIDTH`] wide.
pub unsafe fn multiply<T: Lane>(isa: Isa, strip: &Strip<T>) {
    vectorised!(isa, |_| for row in 0..strip.rows {
        // SAFETY: the caller's promise.
        unsafe {
            let sums =
                slice::from_raw_parts_mut(strip.sums.add(row * strip.sums_pitch), strip.columns);
            for (sum, new) in sums.iter_mut().zip(row_of_sums(strip, row)) {
                *sum = if strip.accumulates { sum.plus(new) } else { new };
            }
        }
    });
}

#[inline(always)]
unsafe fn row_of_sums<T: Lane>(strip: &Strip<T>, row: usize) -> [T; WIDTH] {
    let (mut sums, mut right) = ([T::default(); WIDTH], strip.right);
    for run in strip.left.chunks_exact(strip.rows) {
        for element in 0..strip.length as isize {
            // SAFETY: the element and the row are the strip's.
            let (xs, weights) = unsafe {
                let left = run[row].offset(strip.left_offset + element * strip.left_step);
                let mut xs = [*left; WIDTH];
                if strip.is_depthwise {
                    xs[..strip.columns].copy_from_slice(slice::from_raw_parts(left, strip.columns));
                }
                (xs, right.cast::<[T; WIDTH]>().read())
            };
            for ((sum, x), weight) in sums.iter_mut().zip(xs).zip(weights) {
                *sum = sum.plus(x.times(weight));
            }
            right = right.wrapping_offset(strip.right_pitch);
        }
    }
    sums
}
