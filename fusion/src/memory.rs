//! Lets intermediate buffers that are never live together share their storage.

use std::collections::BTreeSet;

use devplace_tensor::Tensor;

use crate::wiring::Wiring;
use crate::{Buffer, BufferId, Contents, Schedule};

/// A kernel's output never shares a slot with anything that it reads.
#[derive(Clone, Debug)]
pub struct MemoryPlan {
    /// By [`BufferId`]: the slot of each computed buffer that is not an output.
    pub slot_of: Vec<Option<usize>>,
    pub slot_bytes: Vec<usize>,
}

impl Schedule {
    pub fn plan_memory(&self, bytes: impl Fn(&Buffer) -> usize) -> MemoryPlan {
        let mut last_use = vec![0; self.buffers.len()];
        for (step, kernel) in self.kernels.iter().enumerate() {
            kernel.reads().iter().for_each(|read| last_use[read.0] = step);
        }
        let outputs: BTreeSet<BufferId> = self.outputs.iter().map(|output| output.buffer).collect();
        let mut plan = MemoryPlan { slot_of: vec![None; self.buffers.len()], slot_bytes: vec![] };
        let mut free = BTreeSet::<(usize, usize)>::new();
        for (step, kernel) in self.kernels.iter().enumerate() {
            let buffer = &self.buffers[kernel.output.0];
            debug_assert!(matches!(buffer.contents, Contents::Computed));
            if plan.slot_of[kernel.output.0].is_none() && !outputs.contains(&kernel.output) {
                plan.slot_of[kernel.output.0] = Some(plan.claim(&mut free, bytes(buffer)));
            }
            for read in kernel.reads().into_iter().filter(|read| last_use[read.0] == step) {
                free.extend(plan.slot_of[read.0].map(|slot| (plan.slot_bytes[slot], slot)));
            }
        }
        plan
    }

    /// Empties the results of merged kernels, and the constants that became literals or were laid
    /// out anew, so that none is allocated or uploaded.
    pub(crate) fn drop_unused_buffers(&mut self) {
        let wiring = Wiring::of(self);
        for (index, buffer) in self.buffers.iter_mut().enumerate() {
            let is_unread = wiring.readers(BufferId(index)) == Some(&[]);
            let is_unwritten = matches!(buffer.contents, Contents::Computed)
                && wiring.first_writer(BufferId(index)).is_none();
            assert!(is_unread || !is_unwritten, "a merge has removed a kernel that is needed");
            if is_unwritten || (is_unread && matches!(buffer.contents, Contents::Constant(_))) {
                buffer.contents = Contents::Constant(Tensor::from_scalars(buffer.dtype, &[0], []));
                buffer.elements = 0.into();
            }
        }
    }
}

impl MemoryPlan {
    /// Takes the smallest free slot that fits, or else grows the largest.
    fn claim(&mut self, free: &mut BTreeSet<(usize, usize)>, bytes: usize) -> usize {
        let Some(&(size, slot)) = free.range((bytes, 0)..).next().or(free.last()) else {
            self.slot_bytes.push(bytes);
            return self.slot_bytes.len() - 1;
        };
        free.remove(&(size, slot));
        self.slot_bytes[slot] = size.max(bytes);
        slot
    }
}
