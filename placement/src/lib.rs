//! Decides which device runs each op, cuts the program into partitions, and says why.
//!
//! It works on an [`OpGraph`] and a topology, both plain data, and never opens a device.

mod assign;
mod check;
mod constraints;
mod cost;
mod error;
mod from_analysis;
mod graph;
mod partition;
mod plan;
mod reason;

use devplace_devices::Topology;

pub use check::{Violation, check};
pub use error::{ErrorKind, PlacementError};
pub use graph::{Edge, Op, OpGraph, OpId, Role, Tie, TieKind, Value};
pub use plan::{Partition, Plan, Transfer};
pub use reason::{Cause, Reason};

/// What to do with an annotation that cannot be honoured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Relax it, and record why.
    Soft,
    Strict,
}

/// Places by the strategy `offload`. A refusal has every independent error.
pub fn place(
    graph: &OpGraph,
    topology: &Topology,
    mode: Mode,
) -> Result<Plan, Vec<PlacementError>> {
    let constraints = constraints::solve(graph, topology, mode)?;
    let (devices, reasons) = assign::offload(graph, topology, &constraints);
    let (partitions, transfers) = partition::cut(graph, topology, &devices);
    let mut plan = Plan {
        devices,
        reasons,
        relaxed_ties: constraints.relaxed_ties,
        partitions,
        transfers,
        memory: vec![],
        seconds: 0.0,
    };
    plan.memory = cost::peak_memory(graph, topology, &plan);
    plan.seconds = cost::seconds(graph, topology, &plan);
    let overflows: Vec<_> =
        topology.ids().filter_map(|id| error::out_of_memory(graph, topology, &plan, id)).collect();
    if overflows.is_empty() { Ok(plan) } else { Err(overflows) }
}
