//! A segment compiled for its back end, with the CPU behind it where an accelerator cannot serve.

use devplace_cpu::Cpu;
use devplace_gpu::{Gpu, GpuError};
use devplace_prim::{Graph, Sizes, evaluate};

use crate::steps::{Engine, Segment, Slot};
use crate::store::{Held, Store};

pub(crate) struct Kernels {
    pub segment: Segment,
    /// For a segment on an accelerator: its shaders, or why it has none.
    on_gpu: Option<Result<devplace_gpu::Program, String>>,
    /// Compiled when it is first needed.
    on_cpu: Option<devplace_cpu::Program>,
}

/// What serves a segment's device.
pub(crate) enum Target<'a> {
    Cpu,
    Gpu(&'a Gpu),
    MissingGpu,
}

/// Where a segment ran, and how many kernels that took.
pub(crate) enum Ran {
    OnGpu(usize),
    OnCpu(usize),
    FellBack(usize, String),
}

impl Kernels {
    pub fn compile(
        segment: Segment,
        graph: &Graph,
        cpu: &Cpu,
        target: Target,
    ) -> Result<Self, GpuError> {
        let on_gpu = match (segment.engine, target) {
            (Engine::Device, Target::Gpu(gpu)) => {
                Some(unless_too_large(gpu.compile(graph, &segment.subgraph))?)
            }
            (Engine::Device, Target::MissingGpu) => {
                Some(Err("this machine has no GPU adapter".into()))
            }
            _ => None,
        };
        let needs_cpu = segment.engine != Engine::Evaluator && !matches!(on_gpu, Some(Ok(_)));
        let on_cpu = needs_cpu.then(|| cpu.compile(graph, &segment.subgraph));
        Ok(Self { segment, on_gpu, on_cpu })
    }

    pub fn run(
        &mut self,
        graph: &Graph,
        cpu: &Cpu,
        sizes: &Sizes,
        store: &mut Store,
    ) -> Result<Ran, GpuError> {
        let Segment { device, engine, ref subgraph, .. } = self.segment;
        let inputs: Vec<Slot> = subgraph.inputs.iter().map(|&node| (device, node)).collect();
        let keep = |store: &mut Store, outputs: Vec<Held>| {
            subgraph
                .outputs
                .iter()
                .zip(outputs)
                .for_each(|(&node, value)| store.put((device, node), value));
        };
        let why_not_gpu = match &mut self.on_gpu {
            Some(Ok(program)) => {
                let uploaded =
                    inputs.iter().map(|&slot| store.on_gpu(slot)).collect::<Result<Vec<_>, _>>();
                match unless_too_large(uploaded.and_then(|inputs| program.run(&inputs, sizes)))? {
                    Ok(outputs) => {
                        keep(store, outputs.into_iter().map(Held::Gpu).collect());
                        return Ok(Ran::OnGpu(program.dispatch_count()));
                    }
                    Err(why) => Some(why),
                }
            }
            Some(Err(why)) => Some(why.clone()),
            None => None,
        };
        let inputs = store.on_host(&inputs)?;
        let (outputs, count) = if engine == Engine::Evaluator {
            (evaluate(graph, subgraph, &inputs, sizes)?, self.segment.nodes.len())
        } else {
            let program = self.on_cpu.get_or_insert_with(|| cpu.compile(graph, subgraph));
            (program.run(&inputs, sizes)?, program.kernel_count())
        };
        keep(store, outputs.into_iter().map(Held::Host).collect());
        Ok(why_not_gpu.map_or(Ran::OnCpu(count), |why| Ran::FellBack(count, why)))
    }
}

/// Sets apart the one failure that the CPU can make good.
fn unless_too_large<T>(result: Result<T, GpuError>) -> Result<Result<T, String>, GpuError> {
    match result {
        Err(error @ GpuError::TooLarge { .. }) => Ok(Err(error.to_string())),
        other => other.map(Ok),
    }
}
