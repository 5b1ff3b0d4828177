//! Computes once, when a session opens, what does not depend on a request.
//!
//! The results become constants, as do the variables that no call assigns. So a back end packs or
//! uploads them once, like any weights. What the CPU does anyway as it packs is left to it.

use std::borrow::Cow;

use devplace_placement::Steady;
use devplace_prim::{Graph, NodeId, Prim, ScalarOp, Sizes, Subgraph};
use devplace_tensor::DType;

use crate::Seat;
use crate::call::Call;
use crate::failure::Result;
use crate::limits::Claim;

/// `setup` has run the initialisers. The graph is copied only if something in it changes.
pub(crate) fn hoisted<'g>(
    graph: &'g Graph,
    steady: &Steady,
    seats: &[Seat],
    setup: &mut Call,
) -> Result<Cow<'g, Graph>> {
    let (mut graph, none) = (Cow::Borrowed(graph), Sizes::default());
    for (&at_start, &initial) in &steady.variables {
        graph.to_mut().freeze(at_start, setup.tensor(initial)?);
    }
    let subgraph = Subgraph { inputs: vec![], outputs: frontier(&graph, steady, seats, setup) };
    let program = setup.engines.cpu.compile(&graph, &subgraph);
    // A failure is left to the call that meets it: the op may be in a branch that none takes.
    if setup.claim(Claim::New(program.arena_bytes(&none)), &[]).is_ok()
        && let Ok(values) = program.run(&[], &none)
    {
        let results = subgraph.outputs.into_iter().zip(values);
        results.for_each(|(node, value)| graph.to_mut().freeze(node, value));
    }
    Ok(graph)
}

/// The steady nodes that are still to be computed, and that others read.
fn frontier(graph: &Graph, steady: &Steady, seats: &[Seat], setup: &Call) -> Vec<NodeId> {
    let Call { analysis, engines, .. } = setup;
    let reads = |user: NodeId| {
        let (mut reads, op) = (graph[user].operands.to_vec(), analysis.origin(user));
        let is_on_cpu = op.is_some_and(|op| !engines.topology[seats[op.0].device].is_accelerator());
        if is_on_cpu && let Prim::MatMul | Prim::Conv { .. } = graph[user].prim {
            // Another op may be in another partition, and would then do its part in each call.
            let is_own = |id| steady.contains(id) && analysis.origin(id) == op;
            reads[1] = packed_from(graph, user, engines.cpu.multiplies_bytes(), is_own);
        }
        reads
    };
    let mut frontier: Vec<NodeId> =
        graph.nodes_from(0).filter(|&id| !steady.contains(id)).flat_map(reads).collect();
    frontier.retain(|&id| steady.contains(id) && !graph.is_known(id));
    frontier.sort();
    frontier.dedup();
    frontier
}

/// The form of a product's weights that the CPU can pack: bytes, or a matrix in any order.
/// Where it cannot use the bytes after all, fusion converts them as it compiles.
fn packed_from(
    graph: &Graph,
    product: NodeId,
    has_bytes: bool,
    is_own: impl Fn(NodeId) -> bool,
) -> NodeId {
    let mut weights = graph[product].operands[1];
    while is_own(weights)
        && let &[source] = &graph[weights].operands[..]
    {
        match (&graph[weights].prim, graph[source].ty.dtype) {
            (Prim::Map(ScalarOp::Convert(DType::F32)), DType::I8) if has_bytes => return source,
            (Prim::Reshape(_) | Prim::Transpose(_), _) if graph[product].prim == Prim::MatMul => {
                weights = source
            }
            _ => break,
        }
    }
    weights
}
