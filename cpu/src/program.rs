//! A compiled subgraph. Its kernels are bound to the sizes of a call until those change.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use devplace_fusion::{Buffer, Kernel, Schedule};
use devplace_prim::{Fault, Sizes};
use devplace_tensor::Tensor;
use rayon::prelude::*;

use crate::Cpu;
use crate::call::{Call, Faults};
use crate::kernel::{Binding, BoundKernel};
use crate::loan::take_over;
use crate::memory::Memory;
use crate::product::Weights;

/// A kernel that is quicker than this runs on one thread.
const THREADED_KERNEL_NANOS: usize = 20_000;
/// The pool is left asleep unless such kernels add up to this.
const THREADED_PROGRAM_NANOS: usize = 150_000;
/// Less than this is packed on the caller's thread.
const THREADED_WEIGHT_BYTES: usize = 1 << 20;

/// Threads may call it at the same time.
pub struct Program {
    cpu: Cpu,
    schedule: Schedule,
    /// For each kernel.
    weights: Vec<Option<Arc<Weights>>>,
    /// For each kernel: the input that can take the place of its result.
    handovers: Vec<Option<usize>>,
    /// For each output: the first that has the same buffer.
    first_alike: Vec<usize>,
    /// Those that no call is using. There are as many as have ever run at once.
    idle: Mutex<Vec<Workspace>>,
}

#[derive(Default)]
struct Workspace {
    memory: Memory,
    plan: Option<Plan>,
}

struct Plan {
    sizes: Sizes,
    /// With their positions in the schedule. Those without elements are left out.
    kernels: Vec<(usize, BoundKernel)>,
    output_shapes: Vec<Vec<usize>>,
    threaded: bool,
}

impl Program {
    pub(crate) fn new(cpu: Cpu, schedule: Schedule) -> Self {
        let weights = Weights::of_all(cpu.isa, &schedule);
        let mut handovers = vec![None; schedule.kernels.len()];
        schedule.handovers().iter().for_each(|each| handovers[each.kernel] = Some(each.input));
        let mut firsts = HashMap::new();
        let outputs = schedule.outputs.iter().zip(0..);
        let first_alike = outputs.map(|(x, at)| *firsts.entry(x.buffer).or_insert(at)).collect();
        Self { cpu, schedule, weights, handovers, first_alike, idle: Mutex::default() }
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.schedule.kernels
    }

    pub fn kernel_count(&self) -> usize {
        self.schedule.kernels.len()
    }

    /// The memory that a call needs between its kernels, without inputs, outputs and weights.
    pub fn arena_bytes(&self, sizes: &Sizes) -> u64 {
        let bytes =
            |buffer: &Buffer| buffer.elements.size(sizes).saturating_mul(buffer.dtype.size());
        let slots = self.schedule.plan_memory(bytes).slot_bytes;
        slots.into_iter().fold(0, usize::saturating_add) as u64
    }

    /// Whether what was assumed in compiling it holds for a call.
    pub fn serves(&self, sizes: &Sizes) -> bool {
        self.schedule.assumed.holds(sizes)
    }

    /// `sizes` must be served and pass the graph's guards, and `inputs` must have their types.
    pub fn run(&self, inputs: &[Tensor], sizes: &Sizes) -> Result<Vec<Tensor>, Fault> {
        self.run_updating(inputs.into(), sizes)
    }

    /// An input that a program has made, and that nothing else holds, may be updated in place.
    pub fn run_updating(&self, inputs: Vec<Tensor>, sizes: &Sizes) -> Result<Vec<Tensor>, Fault> {
        self.call(inputs, sizes, &mut [])
    }

    /// Also gives the time of each kernel.
    pub fn run_timed(
        &self,
        inputs: Vec<Tensor>,
        sizes: &Sizes,
    ) -> Result<(Vec<Tensor>, Vec<Duration>), Fault> {
        let mut times = vec![Duration::ZERO; self.kernel_count()];
        Ok((self.call(inputs, sizes, &mut times)?, times))
    }

    fn call(
        &self,
        mut inputs: Vec<Tensor>,
        sizes: &Sizes,
        times: &mut [Duration],
    ) -> Result<Vec<Tensor>, Fault> {
        let Workspace { mut memory, plan } = self.idle().pop().unwrap_or_default();
        let current = plan.filter(|plan| plan.sizes == *sizes);
        let plan = current.unwrap_or_else(|| self.bind(&mut memory, sizes));
        let (isa, faults) = (self.cpu.isa, Faults::default());
        let mut run_kernels = || {
            for (position, kernel) in &plan.kernels {
                let spare = self.handovers[*position].and_then(|at| take_over(&mut inputs[at]));
                if let Some(storage) = spare {
                    memory.set_output(kernel.output, storage);
                    continue;
                }
                let (inputs, faults) = (&inputs[..], &faults);
                let threaded = plan.threaded && kernel.nanos >= THREADED_KERNEL_NANOS;
                let clock = times.get_mut(*position).map(|time| (time, Instant::now()));
                memory.write(kernel.output, |memory, output| {
                    kernel.run(&Call { isa, memory, inputs, faults, threaded }, output);
                });
                if let Some((time, start)) = clock {
                    *time = start.elapsed();
                }
            }
        };
        if plan.threaded {
            self.cpu.pool.install(run_kernels)
        } else {
            run_kernels()
        }
        let outputs = self.outputs(&mut memory, &plan, &inputs);
        self.idle().push(Workspace { memory, plan: Some(plan) });
        faults.into_result().map(|()| outputs)
    }

    fn outputs(&self, memory: &mut Memory, plan: &Plan, inputs: &[Tensor]) -> Vec<Tensor> {
        let mut outputs = Vec::<Tensor>::with_capacity(plan.output_shapes.len());
        for (position, shape) in plan.output_shapes.iter().enumerate() {
            outputs.push(match outputs.get(self.first_alike[position]) {
                Some(earlier) => earlier.reshaped(shape),
                None => memory.output(self.schedule.outputs[position].buffer, shape, inputs),
            });
        }
        outputs
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Workspace>> {
        self.idle.lock().expect("nothing panics under this lock")
    }

    fn bind(&self, memory: &mut Memory, sizes: &Sizes) -> Plan {
        memory.arrange(&self.schedule, sizes);
        let threads = self.cpu.threads();
        let binding = Binding { isa: self.cpu.isa, threads, sizes, memory, weights: None };
        let bind = |at: usize| {
            let (kernel, weights) = (&self.schedule.kernels[at], self.weights[at].as_ref());
            let has_elements = kernel.elements.size(sizes) > 0;
            has_elements.then(|| (at, BoundKernel::new(kernel, &Binding { weights, ..binding })))
        };
        let (positions, weights) = (0..self.kernel_count(), self.weights.iter().flatten());
        let kernels: Vec<_> = match weights.map(|weights| weights.constant_bytes()).sum() {
            ..THREADED_WEIGHT_BYTES => positions.filter_map(bind).collect(),
            _ => self
                .cpu
                .pool
                .install(|| positions.into_par_iter().with_max_len(1).filter_map(bind).collect()),
        };
        // A copy that is left out in all rounds of a loop but the first is no reason to wake the pool.
        let regular = kernels.iter().filter(|(at, _)| self.handovers[*at].is_none());
        let nanos = regular.map(|(_, kernel)| kernel.nanos);
        let long = nanos.filter(|&nanos| nanos >= THREADED_KERNEL_NANOS);
        let threaded = threads > 1 && long.fold(0, usize::saturating_add) >= THREADED_PROGRAM_NANOS;
        let output_shapes = self.schedule.outputs.iter().map(|o| sizes.shape(&o.shape)).collect();
        Plan { sizes: sizes.clone(), kernels, output_shapes, threaded }
    }
}
