//! Hands a segment to its accelerator.
//!
//! That does not wait, unless a kernel can fault: the call must know of a fault before it acts on
//! the results. Then a thread waits, while the steps that need none of them go on.

use std::panic::resume_unwind;
use std::thread;

use devplace_diagnostic::Diagnostic;
use devplace_gpu::{DeviceTensor, GpuError};
use devplace_prim::{NodeId, Sizes};

use crate::call::Call;
use crate::failure::Result;
use crate::segment::{Segment, Shaders};
use crate::steps::{Step, Work};
use crate::store::Copies;
use crate::{Event, FailureKind, lock};

/// Bounds the threads of one call, and how deep they nest.
const MOST_STEPS_MEANWHILE: usize = 16;

/// A device's own error is no failure of the call yet.
type Outputs = std::result::Result<Vec<DeviceTensor>, GpuError>;

impl Call<'_, '_> {
    /// Submits the segment, or says why the CPU has to stand in. It may run the first `later` steps.
    pub fn unless_accelerated(
        &mut self,
        segment: &Segment,
        sizes: &Sizes,
        released: &[NodeId],
        later: &mut &[Step],
    ) -> Result<Option<String>> {
        let seat = segment.seat;
        let Some(gpu) = self.engines.gpus.get(&seat.device) else {
            return Ok(Some("this machine has no GPU adapter".into()));
        };
        if let Some(why) = self.ledger.broken.get(&seat.device) {
            return Ok(Some(why.clone()));
        }
        let shaders = segment.on_gpu(gpu, self.graph, sizes);
        let mut spare = shaders.as_ref().map_or(vec![], |x| self.spare(segment, x, released));
        let outputs = match shaders {
            Ok(shaders) => match self.upload(gpu, seat, &segment.subgraph.inputs)? {
                Ok(inputs) => self.submit(segment, shaders, (&inputs, &spare), sizes, later)?,
                Err(error) => {
                    spare.clear();
                    Err(error)
                }
            },
            Err(error) => Err(error),
        };
        match outputs {
            Ok(outputs) => {
                let outputs = segment.subgraph.outputs.iter().zip(outputs);
                outputs.for_each(|(&node, x)| self.store.put(node, Copies::on_gpu(seat, x)));
                Ok(None)
            }
            Err(GpuError::Fault(fault)) => Err(self.fault(fault)),
            Err(error @ GpuError::TooLarge { .. }) => Ok(Some(error.to_string())),
            Err(error) => match self.ledger.give_up(self.engines.topology, seat, &error) {
                why if spare.is_empty() => Ok(Some(why)),
                // The spare inputs may be half updated, so they are as good as lost.
                why => Err(FailureKind::Device.with(Diagnostic::new(why))),
            },
        }
    }

    /// The positions of the inputs that the shaders may update, since nothing will read them again.
    fn spare(&self, segment: &Segment, shaders: &Shaders, released: &[NodeId]) -> Vec<usize> {
        let is_spare = |position: &usize| {
            let node = segment.subgraph.inputs[*position];
            let tensor = self.store.on(segment.seat.device, node);
            released.contains(&node) && tensor.is_some_and(DeviceTensor::is_unshared)
        };
        shaders
            .updatable
            .iter()
            .copied()
            .filter(|at| !self.engines.compares && is_spare(at))
            .collect()
    }

    fn submit(
        &mut self,
        segment: &Segment,
        Shaders { program, can_fault, .. }: &Shaders,
        (inputs, spare): (&[DeviceTensor], &[usize]),
        sizes: &Sizes,
        later: &mut &[Step],
    ) -> Result<Outputs> {
        let (seat, is_profiled) = (segment.seat, self.ledger.profile.is_some());
        let run = || {
            let mut program = lock(program);
            let (outputs, times) = match is_profiled {
                true => program.run_timed(inputs, spare, sizes)?,
                false => (program.run_updating(inputs, spare, sizes)?, vec![]),
            };
            Ok((outputs, times, program.dispatch_count()))
        };
        let may_overlap = *can_fault && !is_profiled && !self.engines.compares;
        let meanwhile = if may_overlap { independent(later, segment) } else { &[] };
        *later = &later[meanwhile.len()..];
        let ran = self.beside(segment, run, meanwhile)?;
        Ok(ran.map(|(outputs, times, dispatches)| {
            self.ledger.stats.wgpu_kernels += dispatches;
            if is_profiled {
                self.record_kernels(seat.device, lock(program).kernels(), &times);
            }
            if is_profiled || *can_fault {
                self.ledger.tell(Event::Awaited(seat));
            }
            outputs
        }))
    }

    /// Runs the segment's program and the `steps` at the same time.
    fn beside<T: Send>(
        &mut self,
        segment: &Segment,
        run: impl FnOnce() -> std::result::Result<T, GpuError> + Send,
        steps: &[Step],
    ) -> Result<std::result::Result<T, GpuError>> {
        if steps.is_empty() {
            return Ok(run().inspect(|_| self.ledger.tell(Event::Submitted(segment.seat))));
        }
        // The steps may be the last to read an input, which the CPU needs if it has to stand in.
        let inputs = segment.subgraph.inputs.iter();
        let inputs: Vec<_> = inputs.map(|node| (*node, self.store.values[node].clone())).collect();
        let (others, ran) = thread::scope(|scope| {
            let waiter = scope.spawn(run);
            self.ledger.tell(Event::Submitted(segment.seat));
            (self.run(steps), waiter.join().unwrap_or_else(|panic| resume_unwind(panic)))
        });
        match &ran {
            // It comes first in the program, so its fault is the one to report.
            Err(GpuError::Fault(_)) => return Ok(ran),
            Err(_) => self.store.values.extend(inputs),
            Ok(_) => {}
        }
        others.map(|()| ran)
    }
}

/// The first steps, as far as they have no effect and need nothing of the segment.
fn independent<'a>(steps: &'a [Step], segment: &Segment) -> &'a [Step] {
    let is_independent = |step: &&Step| {
        let reads = match &step.work {
            Work::Kernels(other) => &other.subgraph.inputs,
            Work::Host(host) if !host.has_effect => &host.call.operands,
            _ => return false,
        };
        !reads.iter().any(|node| segment.subgraph.outputs.contains(node))
    };
    &steps[..steps.iter().take(MOST_STEPS_MEANWHILE).take_while(is_independent).count()]
}
