//! Groups primitives into kernels, and plans the memory between them. Both back ends start here.
//!
//! Fusion is decided once, on symbolic sizes: a new batch size changes numbers in a [`Schedule`],
//! never its structure.

mod access;
mod assumed;
mod attention;
mod build;
mod formula;
mod groups;
mod in_place;
mod layout;
mod memory;
mod parts;
mod rewrite;
mod rows;
mod schedule;
mod unfused;
mod wiring;

use devplace_prim::{Graph, Sizes, Subgraph};

pub use assumed::Assumed;
use assumed::Assuming;
pub use attention::{MAX_HEAD, MAX_KEYS};
pub use formula::{Formula, Step, StepKind};
pub use groups::inlined;
pub use in_place::Handover;
pub use layout::{Axis, Layout};
pub use memory::MemoryPlan;
pub use rows::MAX_ROW;
pub use schedule::{
    Attention, Buffer, BufferId, Contents, Core, Indexing, Kernel, Matrices, Output, Schedule,
};
pub use unfused::Unfused;

/// The kernels of a subgraph without strings. Each reads `max_reads` buffers at most, which must
/// be 3 or more. With the sizes of an `example` call it fuses more, and serves only the calls for
/// which [`Schedule::assumed`] holds.
pub fn schedule(
    graph: &Graph,
    subgraph: &Subgraph,
    max_reads: usize,
    example: Option<&Sizes>,
) -> Schedule {
    let mut assuming = Assuming::new(example);
    let rewritten = rewrite::rewrite(graph, subgraph, &mut assuming);
    let mut schedule = build::kernels(&rewritten, max_reads);
    rows::merge(&mut schedule, max_reads, &mut assuming);
    attention::merge(&mut schedule, max_reads, &mut assuming);
    parts::merge(&mut schedule);
    in_place::merge(&mut schedule);
    schedule.drop_unused_buffers();
    Schedule { assumed: assuming.assumed, ..schedule }
}
