//! The cost model: an op graph on a topology, as a problem for the optimiser. Every prediction is
//! that problem's score, whichever strategy made the plan.
//!
//! The problem's nodes are the ops, and then two for the host: where inputs start and outputs end.
//! Its devices are *slots*. The host has the first, even if no CPU is listed.

use std::collections::BTreeMap;

use devplace_devices::{DeviceId, Link, Topology};
use devplace_optimiser::{self as optimiser, Alternative, Node, Problem, Rate};

use crate::constraints::Constraints;
use crate::parallel::both;
use crate::{Edge, Objective, OpGraph, OpId, Passage, Rival, Role, memory};

/// The problem has a time for each op in each slot, so a huge topology cannot have a slot for each
/// device. The devices that are left over share the last one, and only keep what they are asked for.
const MOST_TIMES: usize = 1 << 23;
const SLOTS: std::ops::RangeInclusive<usize> = 16..=256;

pub(crate) struct Costs {
    pub problem: Problem,
    /// By slot. The host has no device if no CPU is listed.
    devices: Vec<Option<DeviceId>>,
    /// By device.
    slots: Vec<usize>,
    /// By op: whether its group's device changes no cost. Such ops are counted with the host.
    pub is_idle: Vec<bool>,
    /// By op: whether its group takes no time and no memory, though values may pass through it.
    pub is_weightless: Vec<bool>,
}

impl Costs {
    /// `fixed` gives the devices of the ops that the optimiser cannot move.
    pub fn new(
        graph: &OpGraph,
        topology: &Topology,
        constraints: &Constraints,
        objective: Objective,
        fixed: &[DeviceId],
    ) -> Self {
        let objective = match (objective, &graph.profile) {
            (Objective::Throughput, _) => optimiser::Objective::Throughput,
            (Objective::Latency, None) => optimiser::Objective::SerialLatency,
            (Objective::Latency, Some(_)) => optimiser::Objective::CallLatency,
        };
        let (devices, slots) = slots(graph, topology, objective);
        let problem = Problem {
            objective,
            devices: devices.iter().map(|&id| device(graph, topology, id, &devices)).collect(),
            nodes: vec![],
            values: vec![],
            weights: weights(graph),
        };
        let mut costs = Self { problem, devices, slots, is_idle: vec![], is_weightless: vec![] };
        let node = |op: OpId| costs.node(graph, topology, constraints, op, fixed[op.index()]);
        (costs.problem.values, costs.problem.nodes) =
            both(fixed.len(), || values(graph), || graph.ids().map(node).collect());
        costs.add_host();
        costs
    }

    fn node(
        &self,
        graph: &OpGraph,
        topology: &Topology,
        constraints: &Constraints,
        op: OpId,
        fixed: DeviceId,
    ) -> Node {
        let seconds = |id: DeviceId| match &graph.profile {
            Some(profile) => {
                profile.seconds[op.index()][usize::from(topology[id].is_accelerator())]
            }
            None => graph.seconds(op, topology, id),
        };
        // Nothing is known of what an op with no lowering would cost anywhere.
        let is_free = |id: &DeviceId| {
            constraints.group(op).allowed.contains(id.0)
                && !matches!(graph[op].role, Role::Unlowered(_))
        };
        let mut times: Vec<_> =
            self.devices.iter().map(|id| id.filter(is_free).map(seconds)).collect();
        times[self.slots[fixed.0]] = Some(seconds(fixed));
        Node {
            times,
            group: constraints.group_number(op),
            resident: graph[op].resident_bytes,
            live: 0,
        }
    }

    /// Adds the host's two nodes, and puts the idle groups with them.
    fn add_host(&mut self) {
        let Problem { nodes, values, weights, .. } = &mut self.problem;
        let times = (0..self.devices.len()).map(|slot| (slot == 0).then_some(0.0)).collect();
        let host = Node { times, group: nodes.len(), ..Node::default() };
        nodes.extend([host.clone(), host.clone()]);
        let mut is_busy = vec![false; nodes.len()];
        for node in nodes.iter() {
            is_busy[node.group] |= node.resident > 0 || node.times.iter().any(|&t| t > Some(0.0));
        }
        self.is_weightless = nodes[..host.group].iter().map(|node| !is_busy[node.group]).collect();
        let ends = values.iter().flat_map(|value| value.readers.iter().chain([&value.producer]));
        for &node in ends.chain(weights.iter().flat_map(|weights| &weights.readers)) {
            is_busy[nodes[node].group] = true;
        }
        self.is_idle = nodes[..host.group].iter().map(|node| !is_busy[node.group]).collect();
        nodes.iter_mut().filter(|node| !is_busy[node.group]).for_each(|node| *node = host.clone());
    }

    /// The problem's assignment for these devices of the ops.
    pub fn assignment(&self, devices: &[DeviceId]) -> Vec<usize> {
        let slot = |(id, &is_idle): (&DeviceId, _)| if is_idle { 0 } else { self.slots[id.0] };
        devices.iter().zip(&self.is_idle).map(slot).chain([0, 0]).collect()
    }

    /// It is infinite for a plan that the objective forbids.
    pub fn seconds(&self, devices: &[DeviceId]) -> f64 {
        self.problem.score(&self.assignment(devices)).cost
    }

    /// The device that an assignment gives an op, if it matters and can be told.
    pub fn device_of(&self, assignment: &[usize], op: OpId) -> Option<DeviceId> {
        self.devices[assignment[op.index()]].filter(|_| !self.is_idle[op.index()])
    }

    /// For each op: the digest of what it would cost on each other device that it could take.
    pub fn rivals<T: Clone>(
        &self,
        devices: &[DeviceId],
        ops: impl Iterator<Item = OpId>,
        digest: impl Fn(Vec<Rival>) -> T,
    ) -> Vec<T> {
        let named =
            |&change: &Alternative| Some(Rival { device: self.devices[change.device]?, change });
        self.problem.alternatives(&self.assignment(devices), ops.map(OpId::index), |all| {
            digest(all.iter().filter_map(named).collect())
        })
    }
}

/// The device of each slot, and the slot of each device. Accelerators come before further CPUs.
fn slots(
    graph: &OpGraph,
    topology: &Topology,
    objective: optimiser::Objective,
) -> (Vec<Option<DeviceId>>, Vec<usize>) {
    let most = (MOST_TIMES / graph.ops.node_count().max(1)).clamp(*SLOTS.start(), *SLOTS.end());
    let host = topology.host();
    let mut others: Vec<DeviceId> = topology.ids().filter(|&id| Some(id) != host).collect();
    if objective == optimiser::Objective::CallLatency {
        // One host already runs any number of nodes at once.
        others.retain(|&id| topology[id].is_accelerator());
    }
    others.sort_by_key(|&id| !topology[id].is_accelerator());
    let mut devices: Vec<_> = [host].into_iter().chain(others.iter().copied().map(Some)).collect();
    if devices.len() > most {
        devices.truncate(most);
        devices.push(None);
    }
    let mut slots = vec![0; topology.devices().len()];
    others.iter().zip(1..).for_each(|(id, slot)| slots[id.0] = most.min(slot));
    (devices, slots)
}

fn device(
    graph: &OpGraph,
    topology: &Topology,
    id: Option<DeviceId>,
    all: &[Option<DeviceId>],
) -> optimiser::Device {
    let accelerator = id.map(|id| &topology[id]).filter(|device| device.is_accelerator());
    let link = |from: &Option<DeviceId>| {
        let link = id.zip(*from).map_or(Link::default(), |(to, from)| topology.link(from, to));
        Rate { fixed: link.latency, per_size: link.bandwidth.recip() }
    };
    let (send, receive) = match graph.profile {
        // A measured value's size is the time that an accelerator takes to move it either way.
        Some(_) => {
            let rate = Rate { fixed: 0.0, per_size: f64::from(u8::from(accelerator.is_some())) };
            (rate, vec![rate; all.len()])
        }
        // A value leaves an accelerator only once its partition has been submitted.
        None => {
            let submission = accelerator.map_or(0.0, |device| device.speeds().launch);
            (Rate { fixed: submission, per_size: 0.0 }, all.iter().map(link).collect())
        }
    };
    let capacity = id.and_then(|id| topology[id].memory);
    optimiser::Device { is_host: accelerator.is_none(), capacity, send, receive }
}

fn values(graph: &OpGraph) -> Vec<optimiser::Value> {
    let host = graph.ops.node_count();
    let runs = |op: Option<OpId>| op.map_or(1.0, |op| graph[op].demand.runs);
    let value = |passage: &Passage, size: f64| optimiser::Value {
        producer: passage.producer.map_or(host, OpId::index),
        readers: passage.readers.iter().map(|op| op.map_or(host + 1, OpId::index)).collect(),
        size,
        // A loop gets what was made before it once, and gives what is read after it once.
        crossings: passage
            .readers
            .iter()
            .map(|&op| runs(op))
            .fold(0.0, f64::max)
            .min(runs(passage.producer)),
    };
    let of_data = passages(graph).enumerate().filter(|(_, passage)| !passage.readers.is_empty());
    let of_data = of_data.map(|(number, passage)| match &graph.profile {
        Some(profile) => value(&passage, profile.crossing_seconds[number]),
        None => value(&passage, passage.bytes as f64),
    });
    let of_control = graph.control.iter().map(|passage| value(passage, passage.bytes as f64));
    of_data.chain(of_control).collect()
}

/// By value. What is known before a call has no readers here.
fn passages(graph: &OpGraph) -> impl Iterator<Item = Passage> {
    let mut waiting = vec![Vec::new(); graph.values.len()];
    for edge in graph.ops.raw_edges() {
        if let Edge::Data(value) = edge.weight {
            waiting[value].push(Some(edge.target()));
        }
    }
    graph.values.iter().zip(waiting).map(|(value, mut readers)| {
        if value.weights.is_none() {
            readers.extend(value.is_output.then_some(None));
            readers.extend(
                value.readers.iter().filter(|_| value.producer.is_none()).map(|&op| Some(op)),
            );
        }
        readers.sort_unstable();
        readers.dedup();
        Passage { producer: value.producer, readers, bytes: value.bytes }
    })
}

fn weights(graph: &OpGraph) -> Vec<optimiser::Weights> {
    let mut all = BTreeMap::new();
    for value in &graph.values {
        if let Some(number) = value.weights {
            let unread = optimiser::Weights { bytes: value.bytes, readers: vec![] };
            let readers = &mut all.entry(number).or_insert(unread).readers;
            readers.extend(memory::keepers(graph, value).map(OpId::index));
        }
    }
    all.into_values().collect()
}
