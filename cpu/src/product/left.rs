//! The left side of a product, as a table with a pointer for each run of each row.

use std::ops::Range;

use devplace_fusion::{BufferId, Core};
use devplace_prim::Sizes;

use super::right::{Matrices, Right};
use super::shape::Shape;
use crate::strided::{Strided, by_rows};
use crate::window::{Slide, Window};

/// With few channels, as in an image, the taps of the last axis make one run, up to this length.
const MAX_JOINED_RUN: usize = 96;

pub struct Left {
    pub buffer: BufferId,
    pub rows: Rows,
}

pub enum Rows {
    Matrices(Matrices),
    /// Each row is the window of one pixel. A run is the group's channels at `joined` taps.
    Patches {
        window: Window,
        joined: usize,
    },
    /// Each column reads its own channel, once each channel is repeated `copies` times.
    Depthwise {
        window: Window,
        copies: usize,
    },
}

/// Pointers by run and then by row.
pub struct Table<T> {
    pub pointers: Vec<*const T>,
    /// Copies of the runs that are partly padding.
    edges: Vec<T>,
}

impl Left {
    pub fn new(core: &Core, right: &Right, sizes: &Sizes) -> (Self, Shape) {
        let (k, n) = (right.k, right.n);
        match *core {
            Core::MatMul { ref batch, ref m, ref lhs, .. } => {
                let (mut batches, mut m) = (batch.size(sizes), m.size(sizes));
                let mut matrices = Matrices::new(lhs, sizes);
                let is_stacked =
                    matrices.batch.axes == [(batches, m as isize * matrices.row_stride)];
                if is_stacked && right.is_shared() {
                    (batches, m) = (1, batches * m);
                    matrices.batch = Strided { axes: vec![], ..matrices.batch };
                }
                let shape = Shape { batches, m, n, runs: 1, length: k, pitch: n };
                (Self { buffer: lhs.buffer, rows: Rows::Matrices(matrices) }, shape)
            }
            Core::Conv {
                input, ref batch, ref space, ref window, groups, depth, features, ..
            } => {
                let slides =
                    window.iter().zip(space).map(|(a, n)| Slide::new(a, n.size(sizes), sizes));
                let slides = [Slide::unit(batch.size(sizes))].into_iter().chain(slides);
                let is_depthwise = n > features / groups;
                let window =
                    Window::new(slides, if is_depthwise { features } else { depth * groups });
                let (m, last) = (window.pixels(), window.last);
                let joins =
                    groups == 1 && last.dilation == 1 && last.taps * depth <= MAX_JOINED_RUN;
                let joined = if joins { last.taps } else { 1 };
                let (runs, length) = (window.outer_taps() * last.taps / joined, depth * joined);
                let rows = match is_depthwise {
                    true => Rows::Depthwise { window, copies: features / groups },
                    false => Rows::Patches { window, joined },
                };
                let shape = Shape { batches: features / n, m, n, runs, length, pitch: features };
                (Self { buffer: input, rows }, shape)
            }
            _ => unreachable!("{core:?} is no product"),
        }
    }

    pub fn is_depthwise(&self) -> bool {
        matches!(self.rows, Rows::Depthwise { .. })
    }

    /// How many elements are read through a pointer to padding.
    pub fn padding_length(&self, shape: &Shape) -> usize {
        match self.rows {
            Rows::Matrices(_) => 0,
            Rows::Patches { .. } => shape.length,
            Rows::Depthwise { .. } => shape.n,
        }
    }

    /// Elements between neighbours in a run.
    pub fn step(&self) -> isize {
        if let Rows::Matrices(matrices) = &self.rows { matrices.column_stride } else { 1 }
    }

    /// Every run that it points to is checked to lie inside `input`, `zeros` or the table itself.
    pub fn table<T: Copy>(
        &self,
        shape: &Shape,
        (input, zeros): (&[T], &[T]),
        batch: usize,
        rows: Range<usize>,
    ) -> Table<T> {
        let pointers = vec![zeros.as_ptr(); shape.runs * rows.len()];
        let mut table = Table { pointers, edges: Vec::new() };
        match &self.rows {
            _ if shape.length == 0 || input.is_empty() => {}
            Rows::Matrices(matrices) => {
                let block = matrices.block(batch, &rows, &(0..shape.length));
                assert!(block.is_inside(input.len()));
                point(&mut table.pointers, input, block.start, block.row_stride);
            }
            Rows::Patches { window, joined } => {
                let patches = Patches { window, joined: *joined, zeros };
                patches.fill(&mut table, &input[batch * shape.length..], rows);
            }
            Rows::Depthwise { window, .. } => {
                Patches { window, joined: 1, zeros }.fill(&mut table, input, rows);
            }
        }
        table
    }
}

fn point<T>(pointers: &mut [*const T], input: &[T], start: usize, stride: isize) {
    let mut next = input.as_ptr().wrapping_add(start);
    for pointer in pointers {
        (*pointer, next) = (next, next.wrapping_offset(stride));
    }
}

struct Patches<'a, T> {
    window: &'a Window,
    joined: usize,
    /// A run of padding.
    zeros: &'a [T],
}

impl<T: Copy> Patches<'_, T> {
    /// Leaves the pointers of runs that are all padding as they are.
    fn fill(&self, table: &mut Table<T>, input: &[T], pixels: Range<usize>) {
        let (axis, height) = (&self.window.last, pixels.len());
        let runs_in_line = axis.taps / self.joined;
        let unpadded: Vec<_> = (0..runs_in_line).map(|run| self.unpadded(run)).collect();
        let mut edge_slots = Vec::new();
        let mut first_row = 0;
        for (line, outputs) in by_rows(pixels, axis.outputs) {
            self.window.for_each_source(line, &mut |outer_tap, source| {
                for (run, unpadded) in unpadded.iter().enumerate() {
                    let first_slot = (outer_tap * runs_in_line + run) * height + first_row;
                    let pointers = &mut table.pointers[first_slot..][..outputs.len()];
                    let [start, end] = [unpadded.start, unpadded.end]
                        .map(|at| at.clamp(outputs.start, outputs.end));
                    let (whole, pointers) =
                        (start..end, &mut pointers[start - outputs.start..end - outputs.start]);
                    self.point_inside(pointers, &input[source..], run, &whole);
                    if self.joined > 1 {
                        for output in (outputs.start..whole.start).chain(whole.end..outputs.end) {
                            edge_slots.push(first_slot + output - outputs.start);
                            self.copy_edge(&mut table.edges, &input[source..], output);
                        }
                    }
                }
            });
            first_row += outputs.len();
        }
        for (slot, edge) in edge_slots.into_iter().zip(table.edges.chunks_exact(self.zeros.len())) {
            table.pointers[slot] = edge.as_ptr();
        }
    }

    /// The outputs of a line for which a run has no padding.
    fn unpadded(&self, run: usize) -> Range<usize> {
        let (axis, tap) = (&self.window.last, run * self.joined);
        axis.outputs_inside(tap + self.joined - 1, axis.outputs_inside(tap, 0..axis.outputs))
    }

    #[inline]
    fn point_inside(
        &self,
        pointers: &mut [*const T],
        line: &[T],
        run: usize,
        outputs: &Range<usize>,
    ) {
        let (axis, tap) = (&self.window.last, run * self.joined);
        if !outputs.is_empty() {
            assert!(axis.offset(outputs.end - 1, tap) + self.zeros.len() <= line.len());
            point(
                pointers,
                line,
                axis.offset(outputs.start, tap),
                (axis.stride * axis.pitch) as isize,
            );
        }
    }

    fn copy_edge(&self, edges: &mut Vec<T>, line: &[T], output: usize) {
        let (axis, start) = (&self.window.last, edges.len());
        edges.extend_from_slice(self.zeros);
        let taps = axis.taps_inside(output);
        if !taps.is_empty() {
            let inside = &line[axis.offset(output, taps.start)..][..taps.len() * axis.pitch];
            edges[start + taps.start * axis.pitch..][..inside.len()].copy_from_slice(inside);
        }
    }
}
