//! Where each buffer of a schedule lives, under one set of sizes.

use std::mem;

use devplace_fusion::{Buffer, BufferId, Contents, Schedule};
use devplace_prim::{Dim, Sizes};
use devplace_tensor::{DType, Scalar, Tensor};

use crate::loan::Lender;
use crate::storage::Storage;

#[derive(Default)]
pub struct Memory {
    /// By [`BufferId`].
    buffers: Vec<(DType, Place)>,
    slots: Vec<Storage>,
}

enum Place {
    Input(usize),
    Fixed(Tensor),
    Slot {
        slot: usize,
        bytes: usize,
    },
    Output {
        /// There is none before a call first writes it.
        storage: Option<Storage>,
        bytes: usize,
        lender: Lender,
    },
}

impl Memory {
    pub fn arrange(&mut self, schedule: &Schedule, sizes: &Sizes) {
        let bytes = |buffer: &Buffer| buffer.elements.size(sizes) * buffer.dtype.size();
        let plan = schedule.plan_memory(bytes);
        let place = |buffer: &Buffer, slot: Option<usize>| match (&buffer.contents, slot) {
            (Contents::Input(position), _) => Place::Input(*position),
            (Contents::Constant(tensor), _) => Place::Fixed(tensor.clone()),
            (Contents::Sizes(dims), _) => {
                let values = dims.iter().map(|dim: &Dim| Scalar::Int(dim.value(sizes).into()));
                Place::Fixed(Tensor::from_scalars(buffer.dtype, &[dims.len()], values))
            }
            (Contents::Computed, Some(slot)) => Place::Slot { slot, bytes: bytes(buffer) },
            (Contents::Computed, None) => {
                Place::Output { storage: None, bytes: bytes(buffer), lender: Lender::default() }
            }
        };
        let buffers = schedule.buffers.iter().zip(plan.slot_of);
        self.buffers = buffers.map(|(buffer, slot)| (buffer.dtype, place(buffer, slot))).collect();
        self.slots.resize_with(plan.slot_bytes.len(), Storage::default);
        self.slots.iter_mut().zip(plan.slot_bytes).for_each(|(slot, bytes)| slot.resize(bytes));
    }

    pub fn dtype(&self, id: BufferId) -> DType {
        self.buffers[id.0].0
    }

    pub fn read<'a>(&'a self, id: BufferId, inputs: &'a [Tensor]) -> &'a [u8] {
        match &self.buffers[id.0].1 {
            Place::Input(position) => inputs[*position].bytes(),
            Place::Fixed(tensor) => tensor.bytes(),
            Place::Slot { slot, bytes } => &self.slots[*slot][..*bytes],
            Place::Output { storage: Some(storage), .. } => storage,
            // It has no elements, but is read as words all the same.
            Place::Output { storage: None, .. } => bytemuck::cast_slice::<u64, u8>(&[]),
        }
    }

    /// Lets `kernel` write one computed buffer while it reads the others.
    pub fn write(&mut self, id: BufferId, kernel: impl FnOnce(&Self, &mut [u8])) {
        match self.buffers[id.0].1 {
            Place::Slot { slot, bytes } => {
                let mut storage = mem::take(&mut self.slots[slot]);
                kernel(self, &mut storage[..bytes]);
                self.slots[slot] = storage;
            }
            Place::Output { ref mut storage, bytes, ref lender } => {
                let mut storage = storage.take().unwrap_or_else(|| lender.storage());
                storage.resize(bytes);
                kernel(self, &mut storage);
                self.set_output(id, storage);
            }
            Place::Input(_) | Place::Fixed(_) => unreachable!("kernels write computed buffers"),
        }
    }

    pub fn set_output(&mut self, id: BufferId, new: Storage) {
        let Place::Output { storage, .. } = &mut self.buffers[id.0].1 else {
            unreachable!("it is an output")
        };
        *storage = Some(new);
    }

    /// Hands a buffer to the caller, which can be done once in a call.
    pub fn output(&mut self, id: BufferId, shape: &[usize], inputs: &[Tensor]) -> Tensor {
        match &mut self.buffers[id.0] {
            (_, Place::Input(position)) => inputs[*position].reshaped(shape),
            (_, Place::Fixed(tensor)) => tensor.reshaped(shape),
            (dtype, Place::Output { storage, lender, .. }) => {
                Tensor::from_bytes(*dtype, shape, lender.lend(storage.take().unwrap_or_default()))
            }
            (_, Place::Slot { .. }) => unreachable!("an output has storage of its own"),
        }
    }
}
