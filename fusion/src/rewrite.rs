//! Copies a subgraph into a graph of its own, in a form that takes fewer kernels.
//!
//! No rewrite changes a value, beyond the order of a sum. Those that leave a node unused need not
//! remove it.

mod bytes;
mod padding;
mod transposes;

use std::collections::{HashMap, HashSet};

use devplace_prim::{Dim, Graph, NodeId, Prim, Subgraph, TensorType};

use crate::Abilities;
use crate::assumed::Assuming;

/// Rewrites add nodes that are rewritten in turn. Past this depth, a node stays as it is.
const MAX_DEPTH: usize = 16;

pub(crate) struct Rewritten {
    pub graph: Graph,
    pub subgraph: Subgraph,
    /// By node: the one of the first graph that it was made for.
    pub origins: Vec<NodeId>,
    /// Of the convolutions that read `i8`. Unlike any other, they give a type that they do not read.
    pub zero_points: HashMap<NodeId, i8>,
}

pub(crate) fn rewrite(
    graph: &Graph,
    subgraph: &Subgraph,
    abilities: Abilities,
    assuming: &mut Assuming,
) -> Rewritten {
    let nodes = &graph.nodes_of(subgraph);
    let alike = assuming.alike(graph, nodes);
    let type_of = |id: NodeId| {
        let TensorType { dtype, shape } = &graph[id].ty;
        TensorType { dtype: *dtype, shape: shape.iter().map(|dim| alike.dim(dim)).collect() }
    };
    let mut uses = HashMap::<NodeId, usize>::new();
    for used in nodes.iter().flat_map(|&id| &graph[id].operands).chain(&subgraph.outputs) {
        *uses.entry(*used).or_default() += 1;
    }
    let mut rewriter = Rewriter {
        graph: if graph.folds() { Graph::folding() } else { Graph::default() },
        shared: HashSet::new(),
        images: HashSet::new(),
        zero_points: HashMap::new(),
        byte_weights: HashMap::new(),
        depth: 0,
        abilities,
        assuming,
    };
    let mut origins = subgraph.inputs.clone();
    let inputs: Vec<_> = origins.iter().map(|&id| rewriter.graph.input(type_of(id))).collect();
    let mut renamed: HashMap<_, _> = origins.iter().copied().zip(inputs.iter().copied()).collect();
    for &id in nodes {
        let operands: Vec<NodeId> = graph[id].operands.iter().map(|x| renamed[x]).collect();
        let new = rewriter.add(alike.prim(&graph[id].prim), &operands, type_of(id));
        if uses.get(&id) > Some(&1) {
            rewriter.shared.insert(new);
        }
        origins.resize(rewriter.graph.node_count(), id);
        renamed.insert(id, new);
    }
    let outputs = subgraph.outputs.iter().map(|id| renamed[id]).collect();
    let Rewriter { graph, zero_points, .. } = rewriter;
    Rewritten { graph, subgraph: Subgraph { inputs, outputs }, origins, zero_points }
}

struct Rewriter<'a, 'b> {
    graph: Graph,
    /// The nodes with several users.
    shared: HashSet<NodeId>,
    /// The results of convolutions and what follows from them, whose channels are best kept last.
    images: HashSet<NodeId>,
    zero_points: HashMap<NodeId, i8>,
    /// Each product's weights as `i8`, if they fit, so that products that share them still do.
    byte_weights: HashMap<NodeId, Option<NodeId>>,
    depth: usize,
    abilities: Abilities,
    assuming: &'a mut Assuming<'b>,
}

impl Rewriter<'_, '_> {
    fn add(&mut self, prim: Prim, operands: &[NodeId], ty: TensorType) -> NodeId {
        self.depth += 1;
        let simpler = match &prim {
            _ if self.depth > MAX_DEPTH => None,
            Prim::Reshape(_) | Prim::Pad(_) if self.graph[operands[0]].ty == ty => {
                Some(operands[0])
            }
            Prim::Broadcast { axes, .. } if self.only_reshapes(operands[0], axes, &ty.shape) => {
                Some(self.reshape(operands[0], ty.shape.clone()))
            }
            Prim::Transpose(order) => self.without_transposition(operands[0], order, &ty.shape),
            _ => self
                .before_transposition(&prim, operands, &ty)
                .or_else(|| self.with_own_padding(&prim, operands, &ty))
                .or_else(|| self.of_bytes(&prim, operands, &ty)),
        };
        self.depth -= 1;
        simpler.unwrap_or_else(|| {
            let is_image = match prim {
                Prim::Conv { .. } => true,
                Prim::Map(_) | Prim::Pool { .. } | Prim::Pad(_) | Prim::Concat { .. } => {
                    operands.iter().any(|operand| self.images.contains(operand))
                }
                _ => false,
            };
            let id = self.graph.push(prim, operands, ty);
            self.images.extend(is_image.then_some(id));
            id
        })
    }

    fn reshape(&mut self, x: NodeId, shape: Vec<Dim>) -> NodeId {
        let dtype = self.graph[x].ty.dtype;
        self.add(Prim::Reshape(shape.clone()), &[x], TensorType { dtype, shape })
    }

    /// Whether putting the axes of `x` at `axes` of `shape` neither repeats nor reorders anything.
    fn only_reshapes(&self, x: NodeId, axes: &[usize], shape: &[Dim]) -> bool {
        let own = self.graph[x].ty.shape.iter().zip(axes.iter().copied());
        let all = shape.iter().zip(0..);
        own.filter(|(size, _)| !size.is(1)).eq(all.filter(|(size, _)| !size.is(1)))
    }
}
