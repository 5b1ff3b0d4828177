//! A compiled plan, with the tables and variables that last from call to call.

use std::collections::{HashMap, HashSet};

use devplace_cpu::Cpu;
use devplace_devices::{DeviceId, Topology, bytes_text};
use devplace_diagnostic::Diagnostic;
use devplace_gpu::{Counters, Gpu, GpuError};
use devplace_host::Table;
use devplace_lower::{Analysis, OpIndex, Port, Timing};
use devplace_placement::Plan;
use devplace_prim::{NodeId, Sizes};
use devplace_tensor::{MAX_BYTES, Tensor};

use crate::Machine;
use crate::kernels::{Kernels, Ran, Target};
use crate::steps::{HostCall, Slot, Step, device_of, steps};
use crate::store::{Held, Store};
use crate::variables::{Variable, variables};

pub struct Session<'a> {
    analysis: &'a Analysis,
    topology: &'a Topology,
    cpu: Cpu,
    gpus: HashMap<DeviceId, Gpu>,
    /// Each with the values that nothing needs after it.
    stages: Vec<(Stage, Vec<NodeId>)>,
    outputs: Vec<Slot>,
    variables: Vec<Variable>,
    /// By resource.
    tables: Vec<Table>,
    /// The last sizes that were found to be valid.
    checked: Option<Sizes>,
}

enum Stage {
    Transfer(Vec<Slot>, DeviceId),
    Kernels(Box<Kernels>),
    Host(HostCall),
}

#[derive(Clone, Debug, Default)]
pub struct CallStats {
    pub cpu_kernels: usize,
    pub wgpu_kernels: usize,
    pub fallbacks: Vec<Fallback>,
}

/// An op that was placed on an accelerator, and that the CPU had to execute.
#[derive(Clone, Debug)]
pub struct Fallback {
    pub op: OpIndex,
    pub why: String,
}

impl<'a> Session<'a> {
    /// Compiles the kernels and uploads the weights. The analysis must have no obstacles.
    pub fn new(
        analysis: &'a Analysis,
        topology: &'a Topology,
        plan: &Plan,
        machine: &Machine,
    ) -> Result<Self, Diagnostic> {
        assert!(analysis.obstacles.is_empty(), "the program cannot run");
        check_sizes(analysis, &analysis.sizes)?;
        let (outputs, variables) = (outputs(analysis, plan), variables(analysis, plan));
        let kept: Vec<Slot> = outputs
            .iter()
            .copied()
            .chain(variables.iter().map(|variable| variable.at_end))
            .collect();
        let mut session = Self {
            analysis,
            topology,
            cpu: machine.cpu.clone(),
            gpus: HashMap::new(),
            stages: vec![],
            outputs,
            variables,
            tables: analysis
                .resources
                .iter()
                .map(|resource| Table::named(&resource.name))
                .collect(),
            checked: None,
        };
        let steps = steps(analysis, plan, &kept);
        let releases = last_reads(&steps, &kept);
        for (step, released) in steps.into_iter().zip(releases) {
            let stage = session.compile(step, machine)?;
            session.stages.push((stage, released));
        }
        Ok(session)
    }

    fn compile(&mut self, step: Step, machine: &Machine) -> Result<Stage, Diagnostic> {
        let segment = match step {
            Step::Transfer(sources, to) => return Ok(Stage::Transfer(sources, to)),
            Step::Host(call) => return Ok(Stage::Host(call)),
            Step::Compute(segment) => segment,
        };
        let (device, analysis, topology) = (segment.device, self.analysis, self.topology);
        let failed = |error| failure(analysis, topology, Some(device), error);
        if let (Some(adapter), false) = (machine.adapter(device), self.gpus.contains_key(&device)) {
            self.gpus.insert(device, adapter.open().map_err(failed)?);
        }
        let target = match self.gpus.get(&device) {
            Some(gpu) => Target::Gpu(gpu),
            None if topology[device].is_accelerator() => Target::MissingGpu,
            None => Target::Cpu,
        };
        let kernels =
            Kernels::compile(segment, &analysis.graph, &self.cpu, target).map_err(failed)?;
        Ok(Stage::Kernels(kernels.into()))
    }

    /// Runs the entry once. A call that fails leaves the variables as they were.
    pub fn call(&mut self, inputs: &[Tensor]) -> Result<(Vec<Tensor>, CallStats), Diagnostic> {
        let (analysis, topology) = (self.analysis, self.topology);
        let sizes = analysis.sizes_of(inputs)?;
        if self.checked.as_ref() != Some(&sizes) {
            check_sizes(analysis, &sizes)?;
            self.checked = Some(sizes.clone());
        }
        let input_nodes =
            analysis.program.inputs.iter().filter_map(|port| analysis[port.value].node());
        let mut store = Store::new(&self.gpus, input_nodes.zip(inputs.iter().cloned()).collect());
        self.variables
            .iter()
            .for_each(|variable| store.put(variable.at_start, variable.value.clone()));
        let failed = |device, error| failure(analysis, topology, device, error);
        let mut stats = CallStats::default();
        for (stage, released) in &mut self.stages {
            match stage {
                Stage::Transfer(sources, to) => {
                    let tensors = store.on_host(sources).map_err(|error| failed(None, error))?;
                    sources.iter().zip(tensors).for_each(|(&(_, node), tensor)| {
                        store.put((*to, node), Held::Host(tensor))
                    });
                }
                Stage::Kernels(kernels) => {
                    let ran = kernels.run(&analysis.graph, &self.cpu, &sizes, &mut store);
                    stats.record(
                        ran.map_err(|error| failed(Some(kernels.segment.device), error))?,
                        kernels,
                        analysis,
                    );
                }
                Stage::Host(call) => {
                    let slots: Vec<Slot> =
                        call.operands.iter().map(|&node| (call.device, node)).collect();
                    let operands = store.on_host(&slots).map_err(|error| failed(None, error))?;
                    let result = call
                        .op
                        .run(&operands, &mut self.tables)
                        .map_err(|error| analysis.program[call.source].error(error))?;
                    call.result.zip(result).into_iter().for_each(|(node, value)| {
                        store.put((call.device, node), Held::Host(value))
                    });
                    stats.cpu_kernels += 1;
                }
            }
            released.iter().for_each(|&node| store.release(node));
        }
        let outputs = store.on_host(&self.outputs).map_err(|error| failed(None, error))?;
        self.variables.iter_mut().for_each(|variable| variable.value = store.get(variable.at_end));
        let fills_at_load = |call: &HostCall| {
            call.result.is_none() && analysis.program[call.source].timing == Timing::AtLoad
        };
        self.stages.retain(|(stage, _)| !matches!(stage, Stage::Host(call) if fills_at_load(call)));
        Ok((outputs, stats))
    }

    /// What each open accelerator has been asked to do so far.
    pub fn gpu_counters(&self) -> impl Iterator<Item = Counters> {
        self.gpus.values().map(Gpu::counters)
    }
}

impl CallStats {
    fn record(&mut self, ran: Ran, kernels: &Kernels, analysis: &Analysis) {
        match ran {
            Ran::OnGpu(count) => self.wgpu_kernels += count,
            Ran::OnCpu(count) => self.cpu_kernels += count,
            Ran::FellBack(count, why) => {
                self.cpu_kernels += count;
                let mut ops: Vec<OpIndex> = kernels
                    .segment
                    .nodes
                    .iter()
                    .filter_map(|&node| analysis.origin(node))
                    .collect();
                ops.dedup();
                self.fallbacks.extend(ops.into_iter().map(|op| Fallback { op, why: why.clone() }));
            }
        }
    }
}

fn outputs(analysis: &Analysis, plan: &Plan) -> Vec<Slot> {
    let slot = |port: &Port| {
        // An input that is returned as it is can be read on any device.
        let device = analysis.program[port.value]
            .producer
            .map_or(DeviceId(0), |(op, _)| device_of(plan, op));
        Some((device, analysis[port.value].node()?))
    };
    analysis.program.outputs.iter().filter_map(slot).collect()
}

/// For each step, the values that it is the last to read.
fn last_reads(steps: &[Step], kept: &[Slot]) -> Vec<Vec<NodeId>> {
    let mut seen: HashSet<NodeId> = kept.iter().map(|&(_, node)| node).collect();
    let mut last: Vec<Vec<NodeId>> = steps
        .iter()
        .rev()
        .map(|step| step.reads().into_iter().filter(|&node| seen.insert(node)).collect())
        .collect();
    last.reverse();
    last
}

/// Refuses sizes that an op cannot take, or that would need too much memory.
fn check_sizes(analysis: &Analysis, sizes: &Sizes) -> Result<(), Diagnostic> {
    analysis.check_guards(sizes)?;
    let bytes = |node| analysis.graph[node].ty.bytes(sizes);
    let Some(node) = analysis.graph.nodes_from(0).find(|&node| bytes(node) > MAX_BYTES) else {
        return Ok(());
    };
    let clause = format!(
        "a tensor of {} is over the limit of {}",
        bytes_text(bytes(node)),
        bytes_text(MAX_BYTES)
    );
    Err(analysis
        .origin(node)
        .map_or_else(|| Diagnostic::new(&clause), |op| analysis.program[op].error(&clause)))
}

fn failure(
    analysis: &Analysis,
    topology: &Topology,
    device: Option<DeviceId>,
    error: GpuError,
) -> Diagnostic {
    if let GpuError::Fault(fault) = error
        && let Some(op) = analysis.origin(fault.node)
    {
        return analysis.program[op].error(fault);
    }
    let place = device.map_or("a transfer".into(), |device| {
        format!("a partition on {}", topology[device].name.short())
    });
    Diagnostic::new(format!("{place} could not be run: {error}"))
        .help("--devices CPU:0 runs it on the CPU alone")
}
