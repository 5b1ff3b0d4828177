//! Runs a segment on its device, with the CPU behind it where an accelerator cannot serve.

use std::time::Duration;

use devplace_cpu::Program;
use devplace_devices::DeviceId;
use devplace_fusion::Kernel;
use devplace_prim::{NodeId, Sizes, evaluate};
use devplace_tensor::Tensor;

use crate::call::Call;
use crate::failure::Result;
use crate::limits::Claim;
use crate::segment::Segment;
use crate::steps::Step;
use crate::store::Copies;
use crate::{Event, Timed, compare, lock};

impl Call<'_, '_> {
    /// It may run the first `later` steps too, and then takes them off.
    pub fn kernels(
        &mut self,
        segment: &Segment,
        released: &[NodeId],
        later: &mut &[Step],
    ) -> Result<()> {
        let sizes = segment.own_sizes(&self.store.sizes);
        if self.engines.topology[segment.seat.device].is_accelerator() {
            let Some(why) = self.unless_accelerated(segment, &sizes, released, later)? else {
                return if self.engines.compares {
                    compare::with_cpu(self, segment)
                } else {
                    Ok(())
                };
            };
            let ops = self.origins(&segment.nodes);
            self.ledger.stats.fallbacks.extend(ops.into_iter().map(|op| (op, why.clone())));
        }
        let inputs = self.tensors(&segment.subgraph.inputs)?;
        let outputs = match segment.has_strings {
            true => self.evaluate(segment, &inputs)?,
            false => self.on_cpu(segment, inputs, &sizes, released)?,
        };
        for (&node, tensor) in segment.subgraph.outputs.iter().zip(outputs) {
            self.store.put(node, Copies::of(tensor));
        }
        self.ledger.tell(Event::Computed(segment.seat));
        Ok(())
    }

    fn on_cpu(
        &mut self,
        segment: &Segment,
        inputs: Vec<Tensor>,
        sizes: &Sizes,
        released: &[NodeId],
    ) -> Result<Vec<Tensor>> {
        let program = segment.on_cpu(&self.engines.cpu, self.graph, sizes);
        self.claim_for(segment, program, sizes)?;
        // With the store's copy gone, a table can be updated where it is.
        self.store.release(released);
        let ran = match self.ledger.profile {
            Some(_) => program.run_timed(inputs, sizes),
            None => program.run_updating(inputs, sizes).map(|outputs| (outputs, vec![])),
        };
        let (outputs, times) = ran.map_err(|fault| self.fault(fault))?;
        self.record_kernels(self.engines.host_for(segment.seat), program.kernels(), &times);
        self.ledger.stats.cpu_kernels += program.kernels().len();
        Ok(outputs)
    }

    fn evaluate(&mut self, segment: &Segment, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.make_room(&segment.nodes)?;
        let start = self.ledger.clock();
        let outputs = evaluate(self.graph, &segment.subgraph, inputs, &self.store.sizes);
        let device = self.engines.host_for(segment.seat);
        self.record(start, device, "strings", |call| call.origins(&segment.nodes));
        self.ledger.stats.cpu_kernels += segment.nodes.len();
        outputs.map_err(|fault| self.fault(fault))
    }

    /// Claims the segment's outputs and its program's arena, which lasts while the sizes do.
    fn claim_for(&mut self, segment: &Segment, program: &Program, sizes: &Sizes) -> Result<()> {
        let mut granted = lock(&segment.granted);
        if let Some((_, bytes)) = granted.as_ref().filter(|(last, _)| last == sizes) {
            return self.claim(Claim::Held(*bytes), &segment.nodes);
        }
        let bytes =
            program.arena_bytes(sizes).saturating_add(self.bytes(&segment.subgraph.outputs));
        self.claim(Claim::New(bytes), &segment.nodes)?;
        *granted = Some((sizes.clone(), bytes));
        Ok(())
    }

    /// The kernels have just run, one after another.
    pub fn record_kernels(&mut self, device: DeviceId, kernels: &[Kernel], times: &[Duration]) {
        let Some(end) = self.ledger.clock() else { return };
        let mut start = end.saturating_sub(times.iter().sum());
        for (place, (kernel, &duration)) in kernels.iter().zip(times).enumerate() {
            let (kind, ops) = (kernel.kind(), self.origins(&kernel.nodes));
            let unfused = kernel.unfused.as_ref().map(ToString::to_string);
            let run = Timed { device, kind, ops, start, duration, count: 1, unfused };
            self.ledger.profile.get_or_insert_default().add(place, run);
            start += duration;
        }
    }
}
