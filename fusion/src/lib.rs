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

/// What a back end's kernels can do.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// The most buffers that one reads, which must be 3 or more.
    pub max_reads: usize,
    /// Whether a convolution may have a [`zero_point`](Core::Conv::zero_point).
    pub byte_products: bool,
}

/// The kernels of a subgraph without strings. With the sizes of an `example` call it fuses more,
/// and serves only the calls for which [`Schedule::assumed`] holds.
pub fn schedule(
    graph: &Graph,
    subgraph: &Subgraph,
    abilities: Abilities,
    example: Option<&Sizes>,
) -> Schedule {
    let (mut assuming, max_reads) = (Assuming::new(example), abilities.max_reads);
    let rewritten = rewrite::rewrite(graph, subgraph, abilities, &mut assuming);
    let mut schedule = build::kernels(&rewritten, max_reads);
    rows::merge(&mut schedule, max_reads, &mut assuming);
    attention::merge(&mut schedule, max_reads, &mut assuming);
    parts::merge(&mut schedule);
    in_place::merge(&mut schedule);
    schedule.drop_unused_buffers();
    Schedule { assumed: assuming.assumed, ..schedule }
}
