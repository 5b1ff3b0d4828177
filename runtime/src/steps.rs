//! Turns a plan over source ops into steps over primitives.
//!
//! A partition on an accelerator is one step. One on a CPU is cut where host ops and strings
//! interrupt its kernels. What no output, variable or host op needs is left out.

use std::collections::{BTreeSet, HashSet};

use devplace_devices::DeviceId;
use devplace_host::HostOp;
use devplace_lower::{Action, Analysis, OpIndex, ValueIndex};
use devplace_placement::{OpId, Plan};
use devplace_prim::{Graph, NodeId, Prim, Subgraph};
use devplace_tensor::DType;

/// A node's value on one device.
pub(crate) type Slot = (DeviceId, NodeId);

pub(crate) enum Step {
    /// Copies values to a device.
    Transfer(Vec<Slot>, DeviceId),
    Compute(Segment),
    Host(HostCall),
}

pub(crate) struct HostCall {
    pub device: DeviceId,
    pub source: OpIndex,
    pub op: HostOp,
    pub operands: Vec<NodeId>,
    pub result: Option<NodeId>,
}

pub(crate) struct Segment {
    pub device: DeviceId,
    pub engine: Engine,
    pub subgraph: Subgraph,
    /// The nodes that it is responsible for.
    pub nodes: Vec<NodeId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Engine {
    /// The device's own back end.
    Device,
    /// The CPU's, for a known value that is wanted outside any kernel.
    Cpu,
    /// For strings, which no back end has, and for constants, which need no work.
    Evaluator,
}

/// The steps that leave a value in each of the `wanted` slots.
pub(crate) fn steps(analysis: &Analysis, plan: &Plan, wanted: &[Slot]) -> Vec<Step> {
    let mut builder = Builder { graph: &analysis.graph, steps: vec![] };
    let mut transfers = plan.transfers.iter().peekable();
    for (number, partition) in plan.partitions.iter().enumerate() {
        let arriving =
            std::iter::from_fn(|| transfers.next_if(|transfer| transfer.before == number));
        let sources =
            arriving.filter_map(|sent| Some((sent.from, analysis[ValueIndex(sent.value)].node()?)));
        // It also keeps this partition's segment apart from the last one's.
        builder.steps.push(Step::Transfer(sources.collect(), partition.device));
        let device = partition.device;
        for source in partition.ops.iter().map(|op| OpIndex(op.index())) {
            analysis.nodes(source).for_each(|node| builder.compute(device, node));
            if let Action::Host { op, operands, result } = &analysis[source].action {
                operands.iter().for_each(|&node| builder.provide((device, node)));
                let (op, operands, result) = (op.clone(), operands.clone(), *result);
                builder.steps.push(Step::Host(HostCall { device, source, op, operands, result }));
            }
        }
    }
    wanted.iter().for_each(|&slot| builder.provide(slot));
    prune(&analysis.graph, builder.steps, wanted)
}

pub(crate) fn device_of(plan: &Plan, op: OpIndex) -> DeviceId {
    plan.device_of(OpId::new(op.0))
}

struct Builder<'a> {
    graph: &'a Graph,
    steps: Vec<Step>,
}

impl Builder<'_> {
    fn compute(&mut self, device: DeviceId, node: NodeId) {
        if self.graph.is_known(node) || self.graph[node].prim == Prim::Input {
            return;
        }
        let engine = if self.has_strings(node) { Engine::Evaluator } else { Engine::Device };
        match self.steps.last_mut() {
            Some(Step::Compute(last))
                if last.engine == engine && last.subgraph.outputs.is_empty() =>
            {
                last.nodes.push(node)
            }
            _ => self.steps.push(Step::Compute(Segment {
                device,
                engine,
                subgraph: Subgraph::default(),
                nodes: vec![node],
            })),
        }
    }

    /// Kernels embed the known values that they read. Anything else needs a step to make one.
    fn provide(&mut self, (device, node): Slot) {
        if self.graph.is_known(node) {
            let is_ready = matches!(self.graph[node].prim, Prim::Constant(_));
            let engine =
                if is_ready || self.has_strings(node) { Engine::Evaluator } else { Engine::Cpu };
            let subgraph = Subgraph { inputs: vec![], outputs: vec![node] };
            self.steps.push(Step::Compute(Segment { device, engine, subgraph, nodes: vec![] }));
        }
    }

    fn has_strings(&self, node: NodeId) -> bool {
        self.graph[node]
            .operands
            .iter()
            .chain([&node])
            .any(|&id| self.graph[id].ty.dtype == DType::String)
    }
}

/// Walks backwards, and gives each segment the outputs that later steps read.
fn prune(graph: &Graph, mut steps: Vec<Step>, wanted: &[Slot]) -> Vec<Step> {
    let mut wanted: HashSet<NodeId> = wanted.iter().map(|&(_, node)| node).collect();
    for step in steps.iter_mut().rev() {
        if let Step::Compute(segment) = step {
            segment.connect(graph, &wanted);
        }
        wanted.extend(step.reads());
    }
    steps.retain(|step| match step {
        Step::Transfer(sources, _) => !sources.is_empty(),
        Step::Compute(segment) => !segment.subgraph.outputs.is_empty(),
        Step::Host(..) => true,
    });
    steps
}

impl Segment {
    fn connect(&mut self, graph: &Graph, wanted: &HashSet<NodeId>) {
        self.subgraph.outputs.extend(self.nodes.iter().filter(|node| wanted.contains(node)));
        let mut needed: BTreeSet<NodeId> = self.subgraph.outputs.iter().copied().collect();
        for node in self.nodes.iter().rev() {
            if needed.remove(node) {
                needed.extend(&graph[*node].operands);
            }
        }
        self.subgraph.inputs = needed.into_iter().filter(|&node| !graph.is_known(node)).collect();
    }
}

impl Step {
    pub(crate) fn reads(&self) -> Vec<NodeId> {
        match self {
            Self::Transfer(sources, _) => sources.iter().map(|&(_, node)| node).collect(),
            Self::Compute(segment) => segment.subgraph.inputs.clone(),
            Self::Host(call) => call.operands.clone(),
        }
    }
}
