//! The memory and the time that a plan needs, if ops run one after another and none is fused.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use devplace_devices::{DeviceId, Topology};

use crate::{OpGraph, Plan, Value};

pub(crate) fn peak_memory(graph: &OpGraph, topology: &Topology, plan: &Plan) -> Vec<u64> {
    let mut step_of = vec![0; graph.ops.node_count()];
    for (step, op) in plan.partitions.iter().flat_map(|partition| &partition.ops).enumerate() {
        step_of[op.index()] = step;
    }
    // By device: how the bytes in use change at each step.
    let mut changes = vec![BTreeMap::<usize, i128>::new(); topology.devices().len()];
    let mut hold = |device: DeviceId, bytes: u64, [first, last]: [usize; 2]| {
        *changes[device.0].entry(first).or_default() += i128::from(bytes);
        *changes[device.0].entry(last + 1).or_default() -= i128::from(bytes);
    };
    let always = [0, step_of.len()];
    graph.ids().for_each(|op| hold(plan.device_of(op), graph[op].resident_bytes, always));
    let mut stored = HashSet::new();
    for value in &graph.values {
        for (device, lifetime) in lifetimes(value, plan, &step_of) {
            match value.weights {
                Some(weights) if !stored.insert((weights, device)) => {}
                Some(_) => hold(device, value.bytes, always),
                None => hold(device, value.bytes, lifetime),
            }
        }
    }
    let peak = |changes: &BTreeMap<usize, i128>| {
        let (_, peak) = changes
            .values()
            .fold((0, 0), |(now, peak), change| (now + change, i128::max(peak, now + change)));
        u64::try_from(peak).unwrap_or(u64::MAX)
    };
    changes.iter().map(peak).collect()
}

/// The first and the last step at which each device has the value.
fn lifetimes(value: &Value, plan: &Plan, step_of: &[usize]) -> BTreeMap<DeviceId, [usize; 2]> {
    let mut lifetimes = BTreeMap::new();
    let mut note = |device, step: usize| {
        let [first, last] = lifetimes.entry(device).or_insert([step; 2]);
        (*first, *last) = (step.min(*first), step.max(*last));
    };
    value.readers.iter().for_each(|&reader| note(plan.device_of(reader), step_of[reader.index()]));
    if let (Some(producer), None) = (value.producer, value.weights) {
        let steps = value.readers.iter().chain([&producer]).map(|op| step_of[op.index()]);
        steps
            .chain(value.is_output.then_some(step_of.len()))
            .for_each(|step| note(plan.device_of(producer), step));
    }
    lifetimes
}

pub(crate) fn seconds(graph: &OpGraph, topology: &Topology, plan: &Plan) -> f64 {
    let computing = graph.ids().map(|op| topology[plan.device_of(op)].seconds(graph[op].work));
    let crossing = plan
        .transfers
        .iter()
        .map(|sent| topology.link(sent.from, sent.to).seconds(graph.values[sent.value].bytes));
    let entering_and_leaving = graph.values.iter().flat_map(|value| {
        let ends = match value.producer {
            None => &value.readers[..],
            Some(_) if value.is_output && value.weights.is_none() => value.producer.as_slice(),
            Some(_) => &[],
        };
        let devices: BTreeSet<DeviceId> = ends.iter().map(|&op| plan.device_of(op)).collect();
        let remote = devices.into_iter().filter(|&device| topology[device].is_accelerator());
        remote.map(|device| {
            topology.link(topology.host().unwrap_or(device), device).seconds(value.bytes)
        })
    });
    computing.chain(crossing).chain(entering_and_leaving).fold(0.0, |sum, seconds| sum + seconds)
}
