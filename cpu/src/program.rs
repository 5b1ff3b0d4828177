//! A compiled subgraph. Its kernels are bound to the sizes of a call until those change.

use std::sync::Arc;

use devplace_fusion::Schedule;
use devplace_prim::{Fault, Sizes};
use devplace_tensor::Tensor;

use crate::Cpu;
use crate::call::{Call, Faults};
use crate::kernel::{Binding, BoundKernel};
use crate::memory::Memory;
use crate::product::Weights;

/// A kernel that is quicker than this runs on one thread.
const THREADED_KERNEL_NANOS: usize = 20_000;
/// The pool is left asleep unless such kernels add up to this.
const THREADED_PROGRAM_NANOS: usize = 150_000;

pub struct Program {
    cpu: Cpu,
    schedule: Schedule,
    /// For each kernel.
    weights: Vec<Option<Arc<Weights>>>,
    memory: Memory,
    plan: Option<Plan>,
}

struct Plan {
    sizes: Sizes,
    kernels: Vec<BoundKernel>,
    output_shapes: Vec<Vec<usize>>,
    threaded: bool,
}

impl Program {
    pub(crate) fn new(cpu: Cpu, schedule: Schedule) -> Self {
        let weights = Weights::pack_all(&cpu, &schedule);
        Self { cpu, schedule, weights, memory: Memory::default(), plan: None }
    }

    pub fn kernel_count(&self) -> usize {
        self.schedule.kernels.len()
    }

    /// `sizes` must pass the graph's guards, and `inputs` must have the types that they give.
    pub fn run(&mut self, inputs: &[Tensor], sizes: &Sizes) -> Result<Vec<Tensor>, Fault> {
        let current = self.plan.take().filter(|plan| plan.sizes == *sizes);
        let plan = current.unwrap_or_else(|| self.bind(sizes));
        let plan = &*self.plan.insert(plan);
        let (isa, faults) = (self.cpu.isa, Faults::default());
        let mut run_kernels = || {
            for kernel in &plan.kernels {
                let threaded = plan.threaded && kernel.nanos >= THREADED_KERNEL_NANOS;
                self.memory.write(kernel.output, |memory, output| {
                    kernel.run(&Call { isa, memory, inputs, faults: &faults, threaded }, output);
                });
            }
        };
        if plan.threaded {
            self.cpu.pool.install(run_kernels)
        } else {
            run_kernels()
        }
        faults.into_result()?;
        let outputs = self.schedule.outputs.iter().zip(&plan.output_shapes);
        Ok(outputs
            .map(|(output, shape)| self.memory.output(output.buffer, shape, inputs))
            .collect())
    }

    fn bind(&mut self, sizes: &Sizes) -> Plan {
        self.memory.arrange(&self.schedule, sizes);
        let threads = self.cpu.threads();
        let binding = Binding { isa: self.cpu.isa, threads, sizes, memory: &self.memory };
        let kernels = self.schedule.kernels.iter().zip(&self.weights);
        let kernels: Vec<_> = kernels
            .filter(|(kernel, _)| kernel.elements.size(sizes) > 0)
            .map(|(kernel, weights)| BoundKernel::new(kernel, weights.clone(), &binding))
            .collect();
        let long = kernels.iter().map(|k| k.nanos).filter(|&nanos| nanos >= THREADED_KERNEL_NANOS);
        let threaded = threads > 1 && long.fold(0, usize::saturating_add) >= THREADED_PROGRAM_NANOS;
        let output_shapes = self.schedule.outputs.iter().map(|o| sizes.shape(&o.shape)).collect();
        Plan { sizes: sizes.clone(), kernels, output_shapes, threaded }
    }
}
