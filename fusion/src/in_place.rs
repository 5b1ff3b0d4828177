//! Lets a scatter update its table where it is. Each starts as a copy of the table, which is then
//! updated, and that copy is not needed once nothing else will read the original.

use crate::wiring::{Replacements, Wiring};
use crate::{BufferId, Contents, Kernel, Schedule};

/// A kernel that copies an input to an output, and is the last to read that input. If the caller
/// has no more use for the input either, its memory can become the output, in place of the kernel.
#[derive(Clone, Copy, Debug)]
pub struct Handover {
    pub kernel: usize,
    /// Its position among the inputs.
    pub input: usize,
}

pub(crate) fn merge(schedule: &mut Schedule) {
    let (wiring, mut replacements) = (Wiring::of(schedule), Replacements::new());
    let mut homes: Vec<BufferId> = (0..schedule.buffers.len()).map(BufferId).collect();
    for (position, copy) in schedule.kernels.iter().enumerate() {
        if let Some(table) = schedule.last_copied(position, &wiring)
            && matches!(schedule.buffers[table.0].contents, Contents::Computed)
        {
            homes[copy.output.0] = homes[table.0];
            replacements.insert(position, vec![]);
        }
    }
    schedule.replace(replacements);
    let outputs = schedule.outputs.iter_mut().map(|output| &mut output.buffer);
    let buffers = schedule.kernels.iter_mut().flat_map(Kernel::buffers_mut);
    buffers.chain(outputs).for_each(|buffer| *buffer = homes[buffer.0]);
}

impl Schedule {
    pub fn handovers(&self) -> Vec<Handover> {
        let wiring = Wiring::of(self);
        let handover = |kernel: usize| {
            let table = self.last_copied(kernel, &wiring)?;
            let Contents::Input(input) = self.buffers[table.0].contents else { return None };
            wiring.is_output(self.kernels[kernel].output).then_some(Handover { kernel, input })
        };
        (0..self.kernels.len()).filter_map(handover).collect()
    }

    /// The buffer that a kernel copies as it is, if nothing reads that afterwards.
    fn last_copied(&self, position: usize, wiring: &Wiring) -> Option<BufferId> {
        let kernel = &self.kernels[position];
        let (source, layout) = kernel.copied()?;
        let is_whole = |buffer: BufferId| self.buffers[buffer.0].elements == kernel.elements;
        (layout.is_identity()
            && kernel.store.is_identity()
            && is_whole(source)
            && is_whole(kernel.output)
            && wiring.first_writer(kernel.output) == Some(position)
            && wiring.readers(source)?.last() == Some(&position))
        .then_some(source)
    }
}
