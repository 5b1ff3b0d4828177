//! A tile of `i32` sums in registers, which is finished as a tile of floats.
#![allow(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "loops over constants unroll into registers")]

use super::super::strip::ROWS;
use super::super::tile::{Tile, last_lanes};
use super::super::usual::Usual;
use super::instructions::Bytes;
use super::strip::{Addend, Results, Strip};
use crate::isa::prefetch;

/// Covers a strip with tiles of the sizes that fit.
///
/// # Safety
/// The machine has VNNI, and every address that the strip describes is valid.
pub unsafe fn multiply<S: Bytes>(simd: S, strip: &Strip) {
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

unsafe fn by_height<S: Bytes, const V: usize>(simd: S, strip: &Strip) {
    let (full, rest) = (strip.rows / ROWS, strip.rows % ROWS);
    // SAFETY: the caller's promise. These tiles cover the strip's rows and no more.
    unsafe {
        match &Usual::of(strip.stages).filter(|_| strip.residual.is_none()) {
            Some(usual) => tiles::<S, ROWS, V>(
                simd,
                strip,
                (0, full),
                #[inline(always)]
                |tile| tile.apply_usual(usual),
            ),
            None => any_tiles::<S, ROWS, V>(simd, strip, (0, full)),
        }
        any_tiles::<S, 2, V>(simd, strip, (full * ROWS, rest / 2));
        any_tiles::<S, 1, V>(simd, strip, (strip.rows - rest % 2, rest % 2));
    }
}

unsafe fn any_tiles<S: Bytes, const R: usize, const V: usize>(
    simd: S,
    strip: &Strip,
    rows: (usize, usize),
) {
    let before = strip.residual.map_or(strip.stages.len(), |addend| addend.stages_before);
    let (before, after) = strip.stages.split_at(before);
    // SAFETY: the caller's promise.
    unsafe {
        tiles::<S, R, V>(
            simd,
            strip,
            rows,
            #[inline(always)]
            |tile| {
                tile.apply(before);
                if let Some(addend) = &strip.residual {
                    addend.add_to(simd, tile, strip.columns - (V - 1) * S::F32_LANES);
                    tile.apply(after);
                }
            },
        )
    }
}

/// Computes `count` tiles of `R` rows and `V` vectors.
unsafe fn tiles<S: Bytes, const R: usize, const V: usize>(
    simd: S,
    strip: &Strip,
    (first_row, count): (usize, usize),
    apply_stages: impl Fn(&mut Tile<S, R, V>),
) {
    let (totals, weights) = strip.panel.split_at(V * S::F32_LANES);
    let totals: [S::i32s; V] = *S::as_simd_i32s(totals).0.first_chunk().expect("it has V");
    // The instruction for dense runs takes unsigned bytes, which are 128 more.
    let zero = i32::from(strip.zero_point) + if strip.depthwise_from.is_some() { 0 } else { 128 };
    // SAFETY: the caller's promise.
    unsafe {
        simd.with_vnni(
            #[inline(always)]
            || {
                let (mut start, weights) = (totals, weights.as_ptr().cast());
                for total in &mut start {
                    *total = simd.mul_i32s(*total, simd.splat_i32s(-zero));
                }
                let last = strip.columns - (V - 1) * S::F32_LANES;
                for row in (first_row..).step_by(R).take(count) {
                    let mut sums = Sums::<S, R, V> { simd, sums: [start; R], row };
                    match strip.depthwise_from {
                        // Naming a whole vector keeps masks out of the loop.
                        Some(first) if last == S::F32_LANES => {
                            sums.add_depthwise(strip, weights, first, S::F32_LANES)
                        }
                        Some(first) => sums.add_depthwise(strip, weights, first, last),
                        None => sums.add_products(strip, weights),
                    }
                    sums.finish(strip, last, &apply_stages);
                }
            },
        )
    }
}

/// Its methods need the addresses of the strip to be valid for its rows.
struct Sums<S: Bytes, const R: usize, const V: usize> {
    simd: S,
    sums: [[S::i32s; V]; R],
    row: usize,
}

#[allow(
    unsafe_op_in_unsafe_fn,
    reason = "nearly each line reads or writes what the strip describes"
)]
impl<S: Bytes, const R: usize, const V: usize> Sums<S, R, V> {
    #[inline(always)]
    fn runs<'a>(
        &self,
        strip: &Strip<'a>,
    ) -> impl Iterator<Item = &'a [*const i8; R]> + use<'a, S, R, V> {
        let (left, row) = (strip.left, self.row);
        let starts = (row..left.len()).step_by(strip.rows);
        starts.map(move |start| left[start..].first_chunk().expect("the tile is in the strip"))
    }

    #[inline(always)]
    unsafe fn add_products(&mut self, strip: &Strip, mut weights: *const [S::i32s; V]) {
        let whole = strip.length / 4 * 4;
        for &left in self.runs(strip) {
            for at in (0..whole).step_by(4) {
                self.add_quads(weights, left, |x| x.add(at).cast::<i32>().read_unaligned());
                weights = weights.add(1);
            }
            if whole < strip.length {
                // The last element stands in for those after it, whose weights are 0.
                let last = strip.length - 1;
                self.add_quads(weights, left, |x| {
                    let byte = |at: usize| i32::from(*x.add(last.min(at)) as u8);
                    byte(whole) | byte(whole + 1) << 8 | byte(last) << 16
                });
                weights = weights.add(1);
            }
        }
    }

    #[inline(always)]
    unsafe fn add_quads(
        &mut self,
        weights: *const [S::i32s; V],
        left: [*const i8; R],
        read: impl Fn(*const i8) -> i32,
    ) {
        let (simd, weights) = (self.simd, weights.read_unaligned());
        let signs = simd.splat_i32s(i32::from_ne_bytes([0x80; 4]));
        for row in 0..R {
            let x = simd.xor_i32s(simd.splat_i32s(read(left[row])), signs);
            for v in 0..V {
                self.sums[row][v] = S::add_quads(self.sums[row][v], x, weights[v]);
            }
        }
    }

    #[inline(always)]
    unsafe fn add_depthwise(
        &mut self,
        strip: &Strip,
        mut weights: *const [S::i32s; V],
        first: usize,
        last: usize,
    ) {
        for left in self.runs(strip) {
            let own = weights.read_unaligned();
            for row in 0..R {
                for v in 0..V {
                    let count = if v == V - 1 { last } else { S::F32_LANES };
                    let x = S::load_bytes(left[row].add(first + v * S::F32_LANES), count);
                    self.sums[row][v] = S::add_pairs(self.sums[row][v], x, own[v]);
                }
            }
            weights = weights.add(1);
        }
    }

    /// The last vector has `last` columns.
    #[inline(always)]
    unsafe fn finish(self, strip: &Strip, last: usize, apply_stages: &impl Fn(&mut Tile<S, R, V>)) {
        let mut tile = Tile::<S, R, V>::new(self.simd, last_lanes(self.simd, last), self.row);
        for row in 0..R {
            for v in 0..V {
                tile.sums[row][v] = S::to_floats(self.sums[row][v]);
            }
        }
        apply_stages(&mut tile);
        let first = match strip.results {
            Results::Floats(first) => return tile.store_all(first, strip.pitch),
            Results::Bytes(first) => first.add(self.row * strip.pitch),
        };
        for row in 0..R {
            for v in 0..V {
                let (to, values) =
                    (first.add(row * strip.pitch + v * S::F32_LANES), tile.sums[row][v]);
                match v == V - 1 && last < S::F32_LANES {
                    true => S::store_bytes(to, last, values),
                    false => S::store_bytes(to, S::F32_LANES, values),
                }
            }
        }
    }
}

#[allow(unsafe_op_in_unsafe_fn, reason = "the tile is in the strip, and the machine has VNNI")]
impl Addend {
    /// The last vector has `last` columns.
    #[inline(always)]
    unsafe fn add_to<S: Bytes, const R: usize, const V: usize>(
        &self,
        simd: S,
        tile: &mut Tile<S, R, V>,
        last: usize,
    ) {
        let Self { residual, first, pitch, .. } = *self;
        let (own_factor, factor) =
            (simd.splat_i32s(residual.own_factor), simd.splat_i32s(residual.factor));
        let (constant, shift) =
            (simd.splat_i32s(residual.constant), simd.splat_i32s(residual.shift));
        for row in 0..R {
            let bytes = first.add((tile.row + row) * pitch);
            prefetch(bytes.wrapping_add(R * pitch));
            for v in 0..V {
                let count = if v == V - 1 { last } else { S::F32_LANES };
                let x = simd.mul_i32s(S::load_bytes(bytes.add(v * S::F32_LANES), count), factor);
                let own = simd.mul_i32s(S::to_integers(tile.sums[row][v]), own_factor);
                let sum = simd.add_i32s(simd.add_i32s(own, x), constant);
                tile.sums[row][v] = S::to_floats(S::shift_right(sum, shift));
            }
        }
    }
}
