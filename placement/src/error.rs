//! Why a program cannot be placed.

use devplace_devices::{DeviceId, MalformedName, Refusal, Topology, bytes_text};
use devplace_diagnostic::Diagnostic;
use devplace_lower::RequestKind;

use crate::reason::{asks, bond};
use crate::{Cause, OpGraph, OpId, Plan};

const SOFT_HELP: &str = "or leave out --strict, and devplace will move it and say so";

#[derive(Clone, Debug)]
pub struct PlacementError {
    pub kind: ErrorKind,
    pub ops: Vec<OpId>,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    MalformedDevice,
    UnknownDevice,
    NoKernel,
    ColocationConflict,
    OutOfMemory,
}

impl ErrorKind {
    /// The word for it in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::MalformedDevice => "malformed-device",
            Self::UnknownDevice => "unknown-device",
            Self::NoKernel => "no-kernel",
            Self::ColocationConflict => "colocation-conflict",
            Self::OutOfMemory => "out-of-memory",
        }
    }
}

fn about(graph: &OpGraph, op: OpId, clause: &str) -> Diagnostic {
    let op = &graph[op];
    Diagnostic::new(format!("cannot place `{}` ({}): {clause}", op.name, op.kind)).at(&op.span)
}

/// Adds the launch or the call that an op has its request from.
fn with_request(diagnostic: Diagnostic, graph: &OpGraph, op: OpId) -> Diagnostic {
    match &graph[op].request {
        Some(request) if request.kind != RequestKind::Attribute => {
            diagnostic.label(&request.span, "the device is named here")
        }
        _ => diagnostic,
    }
}

pub(crate) fn malformed(graph: &OpGraph, op: OpId, error: &MalformedName) -> PlacementError {
    let diagnostic =
        with_request(about(graph, op, &error.to_string()), graph, op).help(MalformedName::HELP);
    PlacementError { kind: ErrorKind::MalformedDevice, ops: vec![op], diagnostic }
}

pub(crate) fn runs_nowhere(graph: &OpGraph, op: OpId, refusal: Refusal) -> PlacementError {
    let diagnostic =
        about(graph, op, &format!("no listed device can run it: {refusal}")).help("list CPU:0 too");
    PlacementError { kind: ErrorKind::NoKernel, ops: vec![op], diagnostic }
}

/// A request that strict placement cannot honour.
pub(crate) fn unmet_request(
    graph: &OpGraph,
    topology: &Topology,
    op: OpId,
    cause: Cause,
) -> PlacementError {
    let clause = format!("{}, but {}", asks(graph, op), cause.text(graph, topology));
    let diagnostic = with_request(about(graph, op, &clause), graph, op);
    let (kind, ops, diagnostic) = match cause {
        Cause::UnknownDevice => {
            let diagnostic = diagnostic.note(format!("the devices are {}", topology.listing()));
            (
                ErrorKind::UnknownDevice,
                vec![op],
                diagnostic.help(format!("list the device, {SOFT_HELP}")),
            )
        }
        Cause::Refused(..) => {
            (ErrorKind::NoKernel, vec![op], diagnostic.help(format!("ask for a CPU, {SOFT_HELP}")))
        }
        Cause::Tied { rival, .. } => {
            let diagnostic = diagnostic.label(&graph[rival].span, limit(graph, topology, rival));
            let help = format!("ask for one device for both, {SOFT_HELP}");
            (ErrorKind::ColocationConflict, vec![op, rival], diagnostic.help(help))
        }
    };
    PlacementError { kind, ops, diagnostic }
}

/// A tie between two groups that no device suits. `rivals` are the ops that confine them.
pub(crate) fn broken_tie(
    graph: &OpGraph,
    topology: &Topology,
    tie: usize,
    rivals: [OpId; 2],
) -> PlacementError {
    let (owner, member) = (graph.ties[tie].owner, graph.ties[tie].member);
    let clause = format!("it {}, and no device suits both", bond(graph, tie, owner));
    let diagnostic = rivals.iter().fold(about(graph, member, &clause), |diagnostic, &rival| {
        diagnostic.note(limit(graph, topology, rival))
    });
    let mut ops = [[owner, member], rivals].concat();
    ops.sort();
    ops.dedup();
    let diagnostic =
        diagnostic.help("ask for one device that can run both, or remove the colocation");
    PlacementError { kind: ErrorKind::ColocationConflict, ops, diagnostic }
}

/// What keeps an op off some devices.
fn limit(graph: &OpGraph, topology: &Topology, op: OpId) -> String {
    let refused = topology
        .first_refusal(&graph[op].needs)
        .map(|(device, refusal)| Cause::Refused(device, refusal));
    let asked = graph[op].request.as_ref().map(|_| asks(graph, op));
    let limits: Vec<String> =
        asked.into_iter().chain(refused.map(|cause| cause.text(graph, topology))).collect();
    format!("`{}`: {}", graph[op].name, limits.join("; "))
}

pub(crate) fn out_of_memory(
    graph: &OpGraph,
    topology: &Topology,
    plan: &Plan,
    id: DeviceId,
) -> Option<PlacementError> {
    let (device, needed) = (&topology[id], plan.memory[id.0]);
    let memory = device.memory.filter(|&memory| needed > memory)?;
    let readers = graph
        .values
        .iter()
        .flat_map(|value| value.readers.iter().chain(&value.producer).map(move |&op| (value, op)));
    let largest =
        readers.filter(|&(_, op)| plan.device_of(op) == id).max_by_key(|(value, _)| value.bytes);
    let message = format!(
        "{} has {} of memory, and its ops need {}",
        device.name.short(),
        bytes_text(memory),
        bytes_text(needed)
    );
    let mut diagnostic = Diagnostic::new(message)
        .help("give it more `memory` in the topology, or ask for other devices for some ops");
    if let Some((value, op)) = largest {
        diagnostic = diagnostic.label(
            &graph[op].span,
            format!("its largest value, `{}`, takes {}", value.name, bytes_text(value.bytes)),
        );
    }
    Some(PlacementError {
        kind: ErrorKind::OutOfMemory,
        ops: largest.map(|(_, op)| op).into_iter().collect(),
        diagnostic,
    })
}
