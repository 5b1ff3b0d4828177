//! A right side that outlasts a call, in the forms that kernels read. Each is made when it is
//! first wanted. It is a constant, or an input that is the same tensor in call after call, as
//! the parameters of a JAX function are.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytemuck::{cast_slice, cast_slice_mut};
use devplace_fusion::{Contents, Core, Schedule};
use devplace_prim::Sizes;
use devplace_tensor::Tensor;

use super::right::{PanelSize, Right, pack};
use crate::formula::widened;
use crate::isa::Isa;
use crate::lane::{Lane, lane_type, with_lane};
use crate::storage::Storage;
use crate::strided::pieces;

/// Broadcasting and padding make packed weights larger than their constant. If they would be over
/// twice its size and this many elements more, they are packed piecemeal in each call.
const SPARE_ELEMENTS: usize = 1 << 18;

/// A smaller input is packed in each call.
const LEAST_KEPT_INPUT: usize = 1 << 14;

pub struct Weights {
    isa: Isa,
    right: Right,
    source: Source,
}

enum Source {
    Constant {
        tensor: Tensor,
        packed: OnceLock<Arc<Packed>>,
        transformed: OnceLock<Option<Filters>>,
        as_bytes: Mutex<HashMap<Option<usize>, Filters>>,
    },
    Input {
        position: usize,
        seen: Mutex<Seen>,
    },
}

enum Seen {
    Never,
    /// Holding the tensor itself would keep its maker from reusing the memory.
    Once {
        address: usize,
    },
    /// While the tensor is held, no other can have its address.
    Again(Tensor, Arc<Packed>),
    Changing,
}

/// The panels of each matrix, by its address.
pub struct Packed(HashMap<usize, Storage>);

pub type Filters = Arc<Storage>;

impl Weights {
    /// The weights of each kernel that has them. Kernels that read one constant alike share them.
    pub fn of_all(isa: Isa, schedule: &Schedule) -> Vec<Option<Arc<Self>>> {
        let mut known = HashMap::<Right, Arc<Self>>::new();
        let mut of_core = |core: &Core| {
            let right = static_right(core)?;
            let buffer = &schedule.buffers[right.buffer.0];
            let count = usize::try_from(buffer.elements.as_static()?).ok()?;
            let source = match buffer.contents {
                Contents::Constant(ref tensor) => {
                    let (packed, transformed, as_bytes) = Default::default();
                    Source::Constant { tensor: tensor.clone(), packed, transformed, as_bytes }
                }
                Contents::Input(position) if count >= LEAST_KEPT_INPUT => {
                    Source::Input { position, seen: Seen::Never.into() }
                }
                _ => return None,
            };
            let pitch = PanelSize::new(isa, lane_type(buffer.dtype)).pitch(&(0..right.n));
            let elements =
                [right.k, pitch].into_iter().fold(right.batches(), usize::saturating_mul);
            (1..=2 * count + SPARE_ELEMENTS).contains(&elements).then(|| {
                let new = |right: &Right| Self { isa, right: right.clone(), source }.into();
                known.entry(right).or_insert_with_key(new).clone()
            })
        };
        schedule.kernels.iter().map(|kernel| of_core(kernel.core.as_ref()?)).collect()
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.source, Source::Constant { .. })
    }

    pub fn constant_bytes(&self) -> usize {
        if let Source::Constant { tensor, .. } = &self.source { tensor.bytes().len() } else { 0 }
    }

    /// Packs a constant ahead of its first call.
    pub fn prepare(&self) {
        if self.is_constant() {
            self.packed(&[]);
        }
    }

    pub fn packed(&self, inputs: &[Tensor]) -> Option<Arc<Packed>> {
        let (input, seen) = match &self.source {
            Source::Constant { tensor, packed, .. } => {
                return Some(packed.get_or_init(|| self.pack(tensor).into()).clone());
            }
            Source::Input { position, seen } => (&inputs[*position], seen),
        };
        let address_of = |tensor: &Tensor| tensor.bytes().as_ptr().addr();
        let mut seen = seen.lock().unwrap_or_else(PoisonError::into_inner);
        match &*seen {
            Seen::Never => *seen = Seen::Once { address: address_of(input) },
            Seen::Once { address } if *address == address_of(input) => {
                *seen = Seen::Again(input.clone(), self.pack(input).into());
            }
            Seen::Again(held, _) if address_of(held) == address_of(input) => {}
            _ => *seen = Seen::Changing,
        }
        if let Seen::Again(_, packed) = &*seen { Some(packed.clone()) } else { None }
    }

    /// What `transform` gave for a constant when it was first called.
    pub fn transformed(
        &self,
        transform: impl FnOnce(&Tensor) -> Option<Storage>,
    ) -> Option<Filters> {
        let Source::Constant { tensor, transformed, .. } = &self.source else { return None };
        transformed.get_or_init(|| transform(tensor).map(Arc::new)).clone()
    }

    /// What `pack` gave for a constant when it was first called with this key.
    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(dead_code, reason = "only x86 multiplies bytes")
    )]
    pub fn as_bytes(&self, key: Option<usize>, pack: impl FnOnce() -> Storage) -> Filters {
        let Source::Constant { as_bytes, .. } = &self.source else { return pack().into() };
        let mut known = as_bytes.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(key).or_insert_with(|| pack().into()).clone()
    }

    fn pack(&self, tensor: &Tensor) -> Packed {
        let Self { isa, right, .. } = self;
        let (lane, lanes) =
            (lane_type(tensor.dtype()), widened(*isa, tensor.dtype(), tensor.bytes()));
        let (size, column_bytes) = (PanelSize::new(*isa, lane), right.k * lane.size());
        let pack_matrix = |batch| {
            let mut matrix = Storage::zeroed(size.pitch(&(0..right.n)) * column_bytes);
            for columns in pieces(0..right.n, size.width) {
                let panel = &mut matrix[columns.start * column_bytes..]
                    [..size.pitch(&columns) * column_bytes];
                let block = right.matrices.block(batch, &(0..right.k), &columns);
                with_lane!(lane, |T| {
                    pack::<T>(*isa, cast_slice(&lanes), block, cast_slice_mut(panel));
                });
            }
            (right.matrices.batch.address(batch), matrix)
        };
        Packed((0..right.batches()).map(pack_matrix).collect())
    }
}

impl Packed {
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
