//! The geometry of a sliding window, for convolution and pooling.
//!
//! A *pixel* is a position of the window, which covers `channels` adjacent elements. A *line* is
//! the pixels that differ only on the last axis. Taps that fall in the padding are never visited.

use std::ops::Range;

use devplace_prim::{Sizes, WindowAxis};

pub struct Window {
    outer: Vec<Slide>,
    pub last: Slide,
}

/// One axis of a window.
#[derive(Clone, Copy)]
pub struct Slide {
    size: usize,
    pub outputs: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pad_low: i64,
    /// Elements between neighbours in the input.
    pub pitch: usize,
    /// How many lines each output of this axis spans.
    lines: usize,
}

impl Slide {
    pub fn new(axis: &WindowAxis, size: usize, sizes: &Sizes) -> Self {
        let &WindowAxis { taps, stride, dilation, .. } = axis;
        let (outputs, pad_low) = (axis.outputs.size(sizes), axis.pad_low.value(sizes));
        // Any more padding reads nothing either, and could overflow.
        let pad_low = pad_low.clamp(i64::MIN / 2, i64::MAX / 2);
        Self { outputs, taps, stride, dilation, pad_low, ..Self::unit(size) }
    }

    /// Leaves an axis as it is.
    pub fn unit(size: usize) -> Self {
        let outputs = size;
        Self { size, outputs, taps: 1, stride: 1, dilation: 1, pad_low: 0, pitch: 0, lines: 0 }
    }

    pub fn is_unit(&self) -> bool {
        (self.taps, self.stride, self.pad_low, self.outputs) == (1, 1, 0, self.size)
    }

    fn position(&self, output: usize, tap: usize) -> i64 {
        (output * self.stride + tap * self.dilation) as i64 - self.pad_low
    }

    /// The element at which a tap that is not padding starts.
    pub fn offset(&self, output: usize, tap: usize) -> usize {
        self.position(output, tap) as usize * self.pitch
    }

    /// The elements of a line from the first to the last that some outputs read.
    pub fn span(&self, outputs: &Range<usize>) -> Range<usize> {
        let offset = |position: i64| position.clamp(0, self.size as i64) as usize * self.pitch;
        offset(self.position(outputs.start, 0))
            ..offset(self.position(outputs.end - 1, self.taps - 1) + 1)
    }

    /// The taps that are not padding for this output.
    pub fn taps_inside(&self, output: usize) -> Range<usize> {
        self.steps_inside(self.position(output, 0), self.dilation, 0..self.taps)
    }

    /// The outputs for which this tap is not padding.
    pub fn outputs_inside(&self, tap: usize, among: Range<usize>) -> Range<usize> {
        self.steps_inside(self.position(0, tap), self.stride, among)
    }

    /// Each `i` among those given for which `origin + i * step` is a position in the input.
    fn steps_inside(&self, origin: i64, step: usize, among: Range<usize>) -> Range<usize> {
        let first_reaching = |position: i64| {
            let distance = (position - origin).max(0) as usize;
            let steps = if step == 1 { distance } else { distance.div_ceil(step) };
            steps.clamp(among.start, among.end)
        };
        first_reaching(0)..first_reaching(self.size as i64)
    }
}

impl Window {
    /// The window must have outputs.
    pub fn new(axes: impl IntoIterator<Item = Slide>, channels: usize) -> Self {
        let mut outer = Vec::<Slide>::new();
        for axis in axes {
            match outer.last_mut() {
                Some(before) if before.is_unit() && axis.is_unit() => {
                    *before = Slide::unit(before.size * axis.size);
                }
                _ => outer.push(axis),
            }
        }
        let last = Slide { pitch: channels, ..outer.pop().unwrap_or(Slide::unit(1)) };
        // An input without elements can have sizes whose product overflows.
        let (mut pitch, mut lines) = (channels.saturating_mul(last.size), 1);
        for axis in outer.iter_mut().rev() {
            (axis.pitch, axis.lines) = (pitch, lines);
            (pitch, lines) = (pitch.saturating_mul(axis.size), lines * axis.outputs);
        }
        Self { outer, last }
    }

    pub fn pixels(&self) -> usize {
        self.outer.iter().map(|axis| axis.outputs).product::<usize>() * self.last.outputs
    }

    /// On all axes but the last.
    pub fn outer_taps(&self) -> usize {
        self.outer.iter().map(|axis| axis.taps).product()
    }

    /// Visits the lines of the input that a line of the output reads. Each comes with its
    /// row-major number among the outer taps, and the element at which it starts.
    pub fn for_each_source(&self, line: usize, visit: &mut dyn FnMut(usize, usize)) {
        descend(&self.outer, line, 0, 0, visit);
    }
}

fn descend(
    axes: &[Slide],
    line: usize,
    tap: usize,
    at: usize,
    visit: &mut dyn FnMut(usize, usize),
) {
    let Some((axis, inner)) = axes.split_first() else { return visit(tap, at) };
    let (output, line) = (line / axis.lines, line % axis.lines);
    for own in axis.taps_inside(output) {
        descend(inner, line, tap * axis.taps + own, at + axis.offset(output, own), visit);
    }
}
