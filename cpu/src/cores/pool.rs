//! Reduces a sliding window, one tap at a time over whole runs of the output.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use devplace_fusion::BufferId;
use devplace_prim::{Sizes, WindowAxis};

use super::ChunkedCore;
use super::fold::Fold;
use crate::call::Call;
use crate::formula::widened;
use crate::isa::vectorised;
use crate::storage::Scratch;
use crate::strided::{by_rows, scaled};
use crate::window::{Slide, Window};

/// Results in one task, so that their totals stay in the first cache.
const CHUNK: usize = 2048;

pub struct Pool<F> {
    fold: F,
    input: BufferId,
    window: Window,
    /// The elements of the trailing axes that the window leaves alone.
    channels: usize,
}

impl<F: Fold> Pool<F> {
    pub fn new(
        fold: F,
        input: BufferId,
        shape: &[usize],
        axes: &[WindowAxis],
        sizes: &Sizes,
    ) -> Self {
        let mut axes: Vec<_> =
            axes.iter().zip(shape).map(|(a, &n)| Slide::new(a, n, sizes)).collect();
        let mut channels = 1;
        while let Some(axis) = axes.pop_if(|axis| axis.is_unit()) {
            channels *= axis.outputs;
        }
        Self { fold, input, window: Window::new(axes, channels), channels }
    }

    /// Folds the input's line at `source` into the totals of some outputs of one line.
    fn absorb_line(
        &self,
        call: &Call,
        source: usize,
        outputs: &Range<usize>,
        totals: &mut [F::Total],
    ) {
        let (axis, channels, dtype) = (&self.window.last, self.channels, call.dtype(self.input));
        let pitch = axis.stride * channels;
        for tap in axis.taps_inside(outputs.end - 1).start..axis.taps_inside(outputs.start).end {
            let inside = axis.outputs_inside(tap, outputs.clone());
            if inside.is_empty() {
                continue;
            }
            let span = axis.offset(inside.start, tap)..axis.offset(inside.end - 1, tap) + channels;
            let bytes =
                &call.read(self.input)[source * dtype.size()..][scaled(&span, dtype.size())];
            let lanes = widened(call.isa, dtype, bytes);
            let elements: &[F::Element] = cast_slice(&lanes);
            let totals = &mut totals[(inside.start - outputs.start) * channels..];
            vectorised!(call.isa, |_| match (axis.stride, channels) {
                (1, _) => F::absorb(totals, elements),
                (_, 1) => {
                    for (total, &element) in totals.iter_mut().zip(elements.iter().step_by(pitch)) {
                        *total = F::combine(*total, F::lift(element));
                    }
                }
                _ => {
                    for (totals, pixel) in totals.chunks_mut(channels).zip(elements.chunks(pitch)) {
                        F::absorb(totals, pixel);
                    }
                }
            });
        }
    }
}

impl<F: Fold> ChunkedCore for Pool<F> {
    fn chunk(&self) -> usize {
        (CHUNK / self.channels).max(1) * self.channels
    }

    fn nanos(&self) -> usize {
        let taps = self.window.outer_taps() * self.window.last.taps;
        self.window.pixels() * self.channels * taps / 8
    }

    fn compute(&self, call: &Call, chunk: Range<usize>, lanes: &mut [u8]) {
        let mut scratch = Scratch::new(chunk.len() * size_of::<F::Total>());
        let totals: &mut [F::Total] = cast_slice_mut(&mut scratch);
        totals.fill(self.fold.identity());
        let (pixels, mut done) = (chunk.start / self.channels..chunk.end / self.channels, 0);
        for (line, outputs) in by_rows(pixels, self.window.last.outputs) {
            let totals = &mut totals[done * self.channels..];
            self.window.for_each_source(line, &mut |_, source| {
                self.absorb_line(call, source, &outputs, totals);
            });
            done += outputs.len();
        }
        F::finish(call.isa, totals, cast_slice_mut(lanes));
    }
}
