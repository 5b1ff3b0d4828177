//! Fills a report from a plan, or from the errors that stood in its way.

use devplace_devices::{DeviceId, DeviceKind, Topology};
use devplace_placement::{OpGraph, PlacementError, Plan};

use crate::{
    Backend, Device, DeviceName, Error, FORMAT, Op, Partition, Predicted, Reason, Report, Transfer,
};

impl Report {
    fn of_devices(topology: &Topology) -> Self {
        let device = |device: &devplace_devices::Device| Device {
            name: DeviceName {
                full: device.name.to_string().into(),
                short: device.name.short().into(),
            },
            backend: if device.is_accelerator() { Backend::Wgpu } else { Backend::Cpu },
            adapter: None,
            peak_bytes: 0,
            is_tpu: device.kind == DeviceKind::Tpu,
        };
        Self {
            format: FORMAT,
            devices: topology.devices().iter().map(device).collect(),
            ..Self::default()
        }
    }

    pub fn of_refusal(graph: &OpGraph, topology: &Topology, errors: &[PlacementError]) -> Self {
        let error = |error: &PlacementError| Error {
            kind: error.kind.name(),
            ops: error.ops.iter().map(|&op| graph[op].name.clone()).collect(),
            message: error.diagnostic.message().into(),
        };
        Self { errors: errors.iter().map(error).collect(), ..Self::of_devices(topology) }
    }

    pub fn of_plan(graph: &OpGraph, topology: &Topology, plan: &Plan) -> Self {
        let mut report = Self::of_devices(topology);
        report
            .devices
            .iter_mut()
            .zip(&plan.memory)
            .for_each(|(device, &bytes)| device.peak_bytes = bytes);
        let name = |device: DeviceId| report.devices[device.0].name.clone();
        let mut ops: Vec<Op> = (graph.ids().zip(&plan.reasons))
            .map(|(op, reason)| Op {
                name: graph[op].name.clone(),
                op: graph[op].kind.to_string(),
                function: graph[op].function.to_string(),
                device: name(plan.device_of(op)),
                partition: 0,
                reason: Reason {
                    rule: reason.rule(graph, op),
                    text: reason.text(graph, topology, op),
                    relaxed: reason.is_relaxation(),
                },
            })
            .collect();
        for tie in plan.relaxed_ties.iter().map(|&tie| &graph.ties[tie]) {
            let reason = &mut ops[tie.member.index()].reason;
            reason.text += &format!(
                "; its colocation with `{}` is given up, since no device suits both",
                graph[tie.owner].name
            );
            reason.relaxed = true;
        }
        let mut partitions = Vec::new();
        for (id, partition) in plan.partitions.iter().enumerate() {
            partition.ops.iter().for_each(|op| ops[op.index()].partition = id);
            partitions.push(Partition {
                id,
                device: name(partition.device),
                ops: partition.ops.len(),
            });
        }
        let transfers = plan.transfers.iter().map(|sent| {
            let value = &graph.values[sent.value];
            Transfer {
                value: value.name.clone(),
                from: name(sent.from),
                to: name(sent.to),
                bytes: value.bytes,
            }
        });
        let (transfers, predicted) =
            (transfers.collect(), Some(Predicted { milliseconds: plan.seconds * 1e3 }));
        Self { ops, partitions, transfers, predicted, ..report }
    }
}
