//! A compiled subgraph: its pipelines and weights, which no size changes, and how it is run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use devplace_fusion::{Abilities, Buffer, BufferId, Contents, Handover, Kernel, Output, Schedule};
use devplace_prim::{Graph, Sizes, Subgraph};
use devplace_tensor::element_count;

use crate::device::device_error;
use crate::faults::{Site, first_fault, record_bytes};
use crate::halves::halves;
use crate::kernels::{Shaders, shaders};
use crate::plan::Plan;
use crate::pool::Lease;
use crate::shader::{Context, OWN_BUFFERS};
use crate::transfer::{Weight, device_bytes, ensure_held};
use crate::tuning::{Choice, Typical};
use crate::{DeviceTensor, Gpu, Result};

/// Some drivers allow a million, but a kernel's reads are searched one by one.
const MAX_STORAGE_BUFFERS: usize = 32;
/// Results up to this size come back with the fault records, which spares a second wait. Larger
/// ones may never be wanted on the host, and would take longer to copy than that wait does.
const MAX_FETCHED_BYTES: usize = 1 << 20;

pub struct Program {
    pub(crate) code: Code,
    /// For the sizes of the last run.
    plan: Option<Plan>,
}

pub(crate) struct Code {
    pub gpu: Gpu,
    pub schedule: Schedule,
    /// By kernel.
    pub shaders: Vec<Shaders>,
    /// By buffer.
    pub weights: Vec<Option<Arc<Weight>>>,
    pub sites: Vec<Site>,
    handovers: Vec<Handover>,
}

impl Gpu {
    /// Compiles every shader that any sizes may need, and uploads the constants.
    pub fn compile(&self, graph: &Graph, subgraph: &Subgraph) -> Result<Program> {
        self.compile_with(graph, subgraph, None, self.0.adapter.choice)
    }

    /// Fuses more, by assuming that calls are like one of these sizes. See [`Program::serves`].
    pub fn compile_like(
        &self,
        graph: &Graph,
        subgraph: &Subgraph,
        example: &Sizes,
    ) -> Result<Program> {
        self.compile_with(graph, subgraph, Some(example), self.0.adapter.choice)
    }

    pub(crate) fn compile_with(
        &self,
        graph: &Graph,
        subgraph: &Subgraph,
        example: Option<&Sizes>,
        choice: Option<Choice>,
    ) -> Result<Program> {
        let nodes = graph.nodes_of(subgraph);
        nodes.iter().chain(&subgraph.inputs).try_for_each(|&id| ensure_held(graph[id].ty.dtype))?;
        let storage = self.0.adapter.limits.max_storage_buffers_per_shader_stage as usize;
        let max_reads = storage.min(MAX_STORAGE_BUFFERS) - OWN_BUFFERS;
        let abilities = Abilities { max_reads, byte_products: false };
        let schedule = devplace_fusion::schedule(graph, subgraph, abilities, example);
        for buffer in &schedule.buffers {
            let elements = buffer.elements.as_static().unwrap_or(0);
            self.fitting(device_bytes(buffer.dtype, elements as usize))?;
        }

        let typical = Typical(example.cloned());
        let mut context = Context {
            gpu: self.clone(),
            dtypes: schedule.buffers.iter().map(|buffer| buffer.dtype).collect(),
            halves: halves(&self.0.adapter, &schedule, max_reads),
            choice: choice.unwrap_or_else(|| Choice::suiting(&schedule, &typical)),
            typical,
            sites: vec![],
        };
        let shaders = schedule.kernels.iter().map(|kernel| shaders(&mut context, kernel));
        let shaders = self.checked(|| shaders.collect())?;
        let weight = |(index, buffer): (usize, &Buffer)| match &buffer.contents {
            Contents::Constant(tensor) => {
                self.weight(tensor, context.halves.contains(&BufferId(index))).map(Some)
            }
            _ => Ok(None),
        };
        let weights = schedule.buffers.iter().enumerate().map(weight).collect::<Result<_>>()?;
        let Context { gpu, sites, .. } = context;
        // After a fault the kernels run again, and must find the same inputs.
        let handovers = if sites.is_empty() { schedule.handovers() } else { vec![] };
        Ok(Program { code: Code { gpu, schedule, shaders, weights, sites, handovers }, plan: None })
    }
}

impl Program {
    /// Submits the kernels, and waits for them only if they can fault. `sizes` must pass the
    /// graph's guards.
    pub fn run(&mut self, inputs: &[DeviceTensor], sizes: &Sizes) -> Result<Vec<DeviceTensor>> {
        self.run_updating(inputs, &[], sizes)
    }

    /// The positions of the inputs that it could update in place, where it otherwise copies them.
    pub fn updatable(&self) -> impl Iterator<Item = usize> {
        self.code.handovers.iter().map(|handover| handover.input)
    }

    /// The inputs at the `spare` positions may be changed, even by a run that fails.
    pub fn run_updating(
        &mut self,
        inputs: &[DeviceTensor],
        spare: &[usize],
        sizes: &Sizes,
    ) -> Result<Vec<DeviceTensor>> {
        self.call(inputs, spare, sizes, |gpu, plan| Ok(plan.commands(gpu)))
    }

    /// Also gives the time of each kernel, and waits for each.
    pub fn run_timed(
        &mut self,
        inputs: &[DeviceTensor],
        spare: &[usize],
        sizes: &Sizes,
    ) -> Result<(Vec<DeviceTensor>, Vec<Duration>)> {
        let mut times = Vec::new();
        let outputs = self.call(inputs, spare, sizes, |gpu, plan| {
            times = plan.time(gpu)?;
            Ok(gpu.encoder())
        })?;
        Ok((outputs, times))
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.code.schedule.kernels
    }

    /// Whether it may be run at these sizes. Only [`Gpu::compile_like`] rules any out.
    pub fn serves(&self, sizes: &Sizes) -> bool {
        self.code.schedule.assumed.holds(sizes)
    }

    /// Whether a run waits for its kernels.
    pub fn can_fault(&self) -> bool {
        !self.code.sites.is_empty()
    }

    /// `start` gives the commands that are left to submit.
    fn call(
        &mut self,
        inputs: &[DeviceTensor],
        spare: &[usize],
        sizes: &Sizes,
        start: impl FnOnce(&Gpu, &Plan) -> Result<wgpu::CommandEncoder>,
    ) -> Result<Vec<DeviceTensor>> {
        let code = &self.code;
        code.ensure_inputs(inputs, sizes)?;
        // Its memory goes back before a new plan asks for more, and after any failure.
        let kept = self.plan.take().filter(|plan| plan.sizes == *sizes);
        let (plan, outputs) = code.gpu.checked(|| {
            let mut plan = kept.map_or_else(|| Plan::new(code, sizes), Ok)?;
            let handovers = code.handovers.iter().filter(|each| spare.contains(&each.input));
            let buffers = plan.bind(code, inputs, handovers.copied().collect());
            let mut outputs = code.outputs(&buffers, inputs, sizes);
            code.execute(&plan, start(&code.gpu, &plan)?, &mut outputs)?;
            Ok((plan, outputs))
        })?;
        self.plan = Some(plan);
        Ok(outputs)
    }

    /// Of the last run, if it succeeded.
    pub fn dispatch_count(&self) -> usize {
        self.plan.as_ref().map_or(0, Plan::dispatch_count)
    }
}

impl Code {
    fn ensure_inputs(&self, inputs: &[DeviceTensor], sizes: &Sizes) -> Result<()> {
        if !self.schedule.assumed.holds(sizes) {
            return Err(device_error("the program was compiled for calls unlike this one"));
        }
        inputs.iter().try_for_each(|input| input.ensure_on(&self.gpu))?;
        for Buffer { dtype, elements, contents } in &self.schedule.buffers {
            let &Contents::Input(position) = contents else { continue };
            let (input, elements) = (inputs.get(position), elements.size(sizes));
            if input.map(|x| (x.dtype(), element_count(x.shape()))) != Some((*dtype, elements)) {
                let given = input.map_or("missing".into(), |input| format!("{input:?}"));
                return Err(device_error(format!(
                    "input {position} must have {elements} elements of {dtype}, but is {given}"
                )));
            }
        }
        Ok(())
    }

    fn outputs(
        &self,
        buffers: &[Arc<Lease>],
        inputs: &[DeviceTensor],
        sizes: &Sizes,
    ) -> Vec<DeviceTensor> {
        let mut clones = HashMap::new();
        let tensor = |&Output { buffer, ref shape }: &Output| {
            let (Buffer { dtype, contents, .. }, shape) =
                (&self.schedule.buffers[buffer.0], sizes.shape(shape));
            let mut tensor =
                DeviceTensor::new(&self.gpu, *dtype, &shape, buffers[buffer.0].clone());
            tensor.clones = match *contents {
                Contents::Computed => Some(Arc::clone(clones.entry(buffer).or_default())),
                Contents::Input(position) => inputs[position].clones.clone(),
                Contents::Constant(_) | Contents::Sizes(_) => None,
            };
            tensor
        };
        self.schedule.outputs.iter().map(tensor).collect()
    }

    fn execute(
        &self,
        plan: &Plan,
        commands: wgpu::CommandEncoder,
        outputs: &mut [DeviceTensor],
    ) -> Result<()> {
        if self.sites.is_empty() {
            self.gpu.submit(commands);
            return Ok(());
        }
        // The records are still clear, because a plan does not outlive a fault.
        let records = (&plan.faults, record_bytes(&self.sites));
        let mut parts: Vec<_> = outputs.iter().map(DeviceTensor::part).collect();
        if parts.iter().map(|&(_, bytes)| bytes).sum::<usize>() > MAX_FETCHED_BYTES {
            parts.clear();
        }
        parts.insert(0, records);
        let mut words = self.gpu.submit_and_read(commands, &parts)?;
        if let Some(vague) = first_fault(&self.sites, &words.remove(0), &plan.sizes) {
            // A second run records the index at the position that the first one found.
            let words = self.gpu.submit_and_read(plan.commands(&self.gpu), &[records])?;
            return Err(first_fault(&self.sites, &words[0], &plan.sizes).unwrap_or(vague).into());
        }
        for (output, words) in outputs.iter_mut().zip(words) {
            output.fetched = Some(output.on_host(words));
        }
        Ok(())
    }
}
