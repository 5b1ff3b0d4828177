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

use super::strip::ROWS;
use super::{micro, plain};
use crate::Cpu;
use crate::formula::widened;
use crate::isa::Isa;
use crate::lane::{Lane, lane_type, with_lane};
use crate::rectangle::Rectangle;
use crate::storage::Storage;
use crate::strided::{Strided, pieces};

/// Broadcasting and padding make packed weights larger than their constant. If they would be over
/// twice its size and this many elements more, they are packed piecemeal in each call.
const SPARE_ELEMENTS: usize = 1 << 18;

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

    pub fn block(&self, batch: usize, rows: &Range<usize>, columns: &Range<usize>) -> Rectangle {
        let &Self { row_stride, column_stride, .. } = self;
        let start = self.batch.address(batch);
        let block = Rectangle {
            start,
            rows: rows.len(),
            columns: columns.len(),
            row_stride,
            column_stride,
        };
        Rectangle { start: block.address(rows.start, columns.start), ..block }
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

    fn batches(&self) -> usize {
        self.matrices.batch.axes.iter().fold(1, |count, &(size, _)| size.saturating_mul(count))
    }

    /// Whether packing would not pay, because `rows` of the left side read each element only once.
    pub fn is_read_in_place(&self, rows: usize) -> bool {
        rows <= ROWS && self.matrices.column_stride == 1
    }

    /// Whether every batch has the same matrix.
    pub fn is_shared(&self) -> bool {
        self.matrices.batch.axes.iter().all(|&(_, stride)| stride == 0)
    }
}

pub fn pack<T: Lane>(isa: Isa, elements: &[T], block: Rectangle, panel: &mut [T]) {
    let pitch = panel.len() / block.rows;
    if block.columns < pitch {
        panel.fill(T::default());
    }
    block.copy(isa, elements, panel, pitch);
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
            let pitch = PanelSize::new(cpu.isa, lane_type(tensor.dtype())).pitch(&(0..right.n));
            let elements =
                [right.k, pitch].into_iter().fold(right.batches(), usize::saturating_mul);
            (1..=2 * tensor.len() + SPARE_ELEMENTS).contains(&elements).then(|| {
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
        let pack_matrix = |batch| {
            let mut matrix = Storage::zeroed(size.pitch(&(0..right.n)) * column_bytes);
            for columns in pieces(0..right.n, size.width) {
                let panel = &mut matrix[columns.start * column_bytes..]
                    [..size.pitch(&columns) * column_bytes];
                let block = right.matrices.block(batch, &(0..right.k), &columns);
                with_lane!(lane, |T| {
                    pack::<T>(isa, cast_slice(&lanes), block, cast_slice_mut(panel));
                });
            }
            (right.matrices.batch.address(batch), matrix)
        };
        Self((0..right.batches()).map(pack_matrix).collect())
    }

    /// The panels of one batch's matrix.
    pub fn matrix<T: Lane>(&self, right: &Right, batch: usize) -> &[T] {
        cast_slice(&self.0[&right.matrices.batch.address(batch)])
    }
}

/// The distinct matrices of a product's right side, if they are the same in every call.
fn static_right(core: &Core) -> Option<Right> {
    let mut core = core.clone();
    let is_static = match &mut core {
        Core::MatMul { k, n, rhs, .. } => {
            rhs.batch.axes.retain(|axis| !axis.stride.is(0));
            let batch = rhs.batch.axes.iter().flat_map(|axis| [&axis.size, &axis.stride]);
            let others = [&*k, &*n, &rhs.row_stride, &rhs.column_stride, &rhs.batch.offset];
            let has_batches = rhs.batch.axes.iter().all(|axis| !axis.size.is(0));
            has_batches && batch.chain(others).all(|dim| dim.as_static().is_some())
        }
        other => matches!(other, Core::Conv { .. }),
    };
    is_static.then(|| Right::new(&core, &Sizes::default()))
}
