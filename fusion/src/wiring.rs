//! Which kernels write and read each buffer, for the passes that merge kernels.

use std::collections::HashMap;

use crate::{BufferId, Kernel, Schedule};

/// By position in a schedule: the kernels that take the place of the one there.
pub(crate) type Replacements = HashMap<usize, Vec<Kernel>>;

pub(crate) struct Wiring {
    writers: Vec<Vec<usize>>,
    readers: Vec<Vec<usize>>,
    is_output: Vec<bool>,
}

impl Wiring {
    pub fn of(schedule: &Schedule) -> Self {
        let count = schedule.buffers.len();
        let (mut writers, mut readers) = (vec![vec![]; count], vec![vec![]; count]);
        let mut is_output = vec![false; count];
        for (position, kernel) in schedule.kernels.iter().enumerate() {
            writers[kernel.output.0].push(position);
            kernel.reads().iter().for_each(|read| readers[read.0].push(position));
        }
        schedule.outputs.iter().for_each(|output| is_output[output.buffer.0] = true);
        Self { writers, readers, is_output }
    }

    /// The kernel that writes a buffer, if one writes all of it.
    pub fn writer(&self, buffer: BufferId) -> Option<usize> {
        if let [only] = self.writers[buffer.0][..] { Some(only) } else { None }
    }

    pub fn first_writer(&self, buffer: BufferId) -> Option<usize> {
        self.writers[buffer.0].first().copied()
    }

    pub fn is_output(&self, buffer: BufferId) -> bool {
        self.is_output[buffer.0]
    }

    /// The kernels that read a buffer, unless the caller does too.
    pub fn readers(&self, buffer: BufferId) -> Option<&[usize]> {
        (!self.is_output(buffer)).then(|| &self.readers[buffer.0][..])
    }

    pub fn only_reader(&self, buffer: BufferId) -> Option<usize> {
        if let &[only] = self.readers(buffer)? { Some(only) } else { None }
    }
}

impl Schedule {
    pub(crate) fn replace(&mut self, mut replacements: Replacements) {
        let kernels = std::mem::take(&mut self.kernels).into_iter().enumerate();
        self.kernels = kernels
            .flat_map(|(at, kernel)| replacements.remove(&at).unwrap_or_else(|| vec![kernel]))
            .collect();
    }
}
