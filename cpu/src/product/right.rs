//! The right side of a product, and its packing into panels.
//!
//! A panel is some columns of every row, row after row. All have the kernel's width but the last,
//! which is padded with zeros to a whole number of vectors.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use devplace_fusion::{self as fusion, BufferId, Contents, Core, Schedule};
use devplace_prim::Sizes;
use devplace_tensor::{DType, Tensor};

use super::{micro, plain};
use crate::Cpu;
use crate::formula::widened;
use crate::isa::{Isa, vectorised};
use crate::lane::{Lane, lane_type, with_lane};
use crate::storage::Storage;
use crate::strided::{Strided, pieces};

/// [`fusion::Matrices`] with known sizes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Matrices {
    pub batch: Strided,
    pub row_stride: isize,
    pub column_stride: isize,
}

impl Matrices {
    pub fn new(matrices: &fusion::Matrices, sizes: &Sizes) -> Self {
        Self {
            batch: Strided::new(&matrices.batch, sizes),
            row_stride: matrices.row_stride.value(sizes) as isize,
            column_stride: matrices.column_stride.value(sizes) as isize,
        }
    }

    /// The address at which a block starts. Panics unless all its addresses are below `len`.
    pub fn checked_start(
        &self,
        len: usize,
        batch: usize,
        rows: &Range<usize>,
        columns: &Range<usize>,
    ) -> usize {
        let origin = self.batch.address(batch) as isize;
        let address = |row: usize, column: usize| {
            (origin + row as isize * self.row_stride + column as isize * self.column_stride)
                as usize
        };
        for row in [rows.start, rows.end - 1] {
            assert!(address(row, columns.start) < len && address(row, columns.end - 1) < len);
        }
        address(rows.start, columns.start)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Right {
    pub buffer: BufferId,
    pub matrices: Matrices,
    pub k: usize,
    pub n: usize,
}

impl Right {
    /// The groups of a depthwise convolution become the columns of one matrix.
    pub fn new(core: &Core, sizes: &Sizes) -> Self {
        match *core {
            Core::MatMul { ref k, ref n, ref rhs, .. } => {
                let (k, n) = (k.size(sizes), n.size(sizes));
                Self { buffer: rhs.buffer, matrices: Matrices::new(rhs, sizes), k, n }
            }
            Core::Conv { filter, ref window, groups, depth, features, .. } => {
                let k = window.iter().map(|axis| axis.taps).product::<usize>() * depth;
                let groups = if depth == 1 { 1 } else { groups };
                let n = features / groups;
                let batch = Strided { offset: 0, axes: vec![(groups, n as isize)] };
                let matrices = Matrices { batch, row_stride: features as isize, column_stride: 1 };
                Self { buffer: filter, matrices, k, n }
            }
            _ => unreachable!("{core:?} is no product"),
        }
    }

    /// Whether every batch has the same matrix.
    pub fn is_shared(&self) -> bool {
        self.matrices.batch.axes.iter().all(|&(_, stride)| stride == 0)
    }

    /// Fills `panel` with a block of one matrix.
    pub fn pack<T: Lane>(
        &self,
        isa: Isa,
        elements: &[T],
        batch: usize,
        (rows, columns): (Range<usize>, Range<usize>),
        panel: &mut [T],
    ) {
        let (width, pitch) = (columns.len(), panel.len() / rows.len());
        let start = self.matrices.checked_start(elements.len(), batch, &rows, &columns);
        let Matrices { row_stride, column_stride, .. } = self.matrices;
        if width < pitch {
            panel.fill(T::default());
        }
        vectorised!(isa, |_| for (row, packed) in panel.chunks_exact_mut(pitch).enumerate() {
            let start = start.wrapping_add_signed(row as isize * row_stride);
            if column_stride == 1 {
                copy_vectors(&elements[start..][..width], &mut packed[..width]);
                continue;
            }
            for (column, packed) in packed[..width].iter_mut().enumerate() {
                *packed = elements[start.wrapping_add_signed(column as isize * column_stride)];
            }
        });
    }
}

/// The sizes, in columns, that the kernel for a lane type reads the right side in.
#[derive(Clone, Copy)]
pub struct PanelSize {
    pub width: usize,
    pub vector: usize,
}

impl PanelSize {
    pub fn new(isa: Isa, lane: DType) -> Self {
        let plain = Self { width: plain::WIDTH, vector: plain::WIDTH };
        if lane == DType::F32 { micro::panel_size(isa) } else { plain }
    }

    /// Elements between the rows of the panel that holds these columns.
    pub fn pitch(self, columns: &Range<usize>) -> usize {
        columns.len().next_multiple_of(self.vector)
    }
}

#[inline(always)]
fn copy_vectors<T: Copy>(from: &[T], to: &mut [T]) {
    to.copy_from_slice(from);
}

/// A constant right side, packed once. Its matrices are found by their address.
pub struct Weights(HashMap<usize, Storage>);

impl Weights {
    /// The weights of each kernel that has them. Kernels that read one constant alike share them.
    pub fn pack_all(cpu: &Cpu, schedule: &Schedule) -> Vec<Option<Arc<Self>>> {
        let mut packed = HashMap::<Right, Arc<Self>>::new();
        let mut of_core = |core: &Core| {
            let right = static_right(core)?;
            let Contents::Constant(tensor) = &schedule.buffers[right.buffer.0].contents else {
                return None;
            };
            // A constant that is broadcast could grow without bound.
            let batches = right.matrices.batch.axes.iter().map(|&(size, _)| size);
            let elements = batches.chain([right.k, right.n]).fold(1, usize::saturating_mul);
            (1..=tensor.len()).contains(&elements).then(|| {
                let pack = |right: &Right| Arc::new(Self::new(cpu.isa, right, tensor));
                packed.entry(right).or_insert_with_key(pack).clone()
            })
        };
        schedule.kernels.iter().map(|kernel| of_core(kernel.core.as_ref()?)).collect()
    }

    fn new(isa: Isa, right: &Right, tensor: &Tensor) -> Self {
        let (lane, lanes) =
            (lane_type(tensor.dtype()), widened(isa, tensor.dtype(), tensor.bytes()));
        let (size, column_bytes) = (PanelSize::new(isa, lane), right.k * lane.size());
        let pack = |batch| {
            let mut matrix = Storage::zeroed(size.pitch(&(0..right.n)) * column_bytes);
            for columns in pieces(0..right.n, size.width) {
                let panel = &mut matrix[columns.start * column_bytes..]
                    [..size.pitch(&columns) * column_bytes];
                let block = (0..right.k, columns);
                with_lane!(lane, |T| {
                    right.pack::<T>(isa, cast_slice(&lanes), batch, block, cast_slice_mut(panel));
                });
            }
            (right.matrices.batch.address(batch), matrix)
        };
        let batches = right.matrices.batch.axes.iter().map(|&(size, _)| size).product();
        Self((0..batches).map(pack).collect())
    }

    /// The panels of one batch's matrix.
    pub fn matrix<T: Lane>(&self, right: &Right, batch: usize) -> &[T] {
        cast_slice(&self.0[&right.matrices.batch.address(batch)])
    }
}

/// The distinct matrices of a product's right side, if they are the same in every call.
fn static_right(core: &Core) -> Option<Right> {
    let mut core = core.clone();
    match &mut core {
        Core::MatMul { k, n, rhs, .. } => {
            rhs.batch.axes.retain(|axis| !axis.stride.is(0));
            let batch = rhs.batch.axes.iter().flat_map(|axis| [&axis.size, &axis.stride]);
            let others = [&*k, &*n, &rhs.row_stride, &rhs.column_stride, &rhs.batch.offset];
            if batch.chain(others).any(|dim| dim.as_static().is_none())
                || rhs.batch.axes.iter().any(|axis| axis.size.is(0))
            {
                return None;
            }
        }
        Core::Conv { .. } => {}
        _ => return None,
    }
    Some(Right::new(&core, &Sizes::default()))
}
