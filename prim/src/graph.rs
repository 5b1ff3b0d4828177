//! Graphs of primitives. Operands come before their users, so the order of ids is an order to run in.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Index;

use devplace_tensor::{DType, Tensor, shape_text};

use crate::{Dim, Guard, Prim, ShapeError, Sizes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorType {
    pub dtype: DType,
    pub shape: Vec<Dim>,
}

impl TensorType {
    pub fn of(tensor: &Tensor) -> Self {
        Self { dtype: tensor.dtype(), shape: tensor.shape().iter().map(|&n| n.into()).collect() }
    }

    pub fn elements(&self) -> Dim {
        Dim::product(&self.shape)
    }

    /// The number of elements in a call.
    pub fn count(&self, sizes: &Sizes) -> usize {
        self.shape.iter().fold(1, |count, dim| count.saturating_mul(dim.size(sizes)))
    }

    pub fn bytes(&self, sizes: &Sizes) -> u64 {
        (self.count(sizes) as u64).saturating_mul(self.dtype.size() as u64)
    }

    pub fn static_shape(&self) -> Option<Vec<usize>> {
        self.shape.iter().map(|dim| dim.as_static()?.try_into().ok()).collect()
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", shape_text(&self.shape), self.dtype)
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub prim: Prim,
    pub operands: Vec<NodeId>,
    pub ty: TensorType,
    /// Whether it depends on neither an input nor a symbol.
    pub(crate) is_static: bool,
}

/// The part of a graph that computes `outputs` when it is handed the values of `inputs`.
#[derive(Clone, Debug, Default)]
pub struct Subgraph {
    pub inputs: Vec<NodeId>,
    pub outputs: Vec<NodeId>,
}

/// The default graph folds nothing but sizes.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    pub(crate) guards: Vec<Guard>,
    folds: bool,
}

impl Graph {
    /// A graph that computes small constant results as they are added.
    pub fn folding() -> Self {
        Self { folds: true, ..Self::default() }
    }

    pub fn folds(&self) -> bool {
        self.folds
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The nodes from the `first` on.
    pub fn nodes_from(&self, first: usize) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (first as u32..self.nodes.len() as u32).map(NodeId)
    }

    /// What must hold of the sizes before anything runs.
    pub fn guards(&self) -> &[Guard] {
        &self.guards
    }

    pub fn input(&mut self, ty: TensorType) -> NodeId {
        self.push(Prim::Input, &[], ty)
    }

    pub fn constant(&mut self, tensor: Tensor) -> NodeId {
        let ty = TensorType::of(&tensor);
        self.push(Prim::Constant(tensor), &[], ty)
    }

    pub fn iota(&mut self, dtype: DType, count: Dim) -> Result<NodeId, ShapeError> {
        if !dtype.is_number() {
            return Err(ShapeError::new(format!("it cannot count in {dtype}")));
        }
        let ty = TensorType { dtype, shape: vec![count] };
        self.check_limits(&ty)?;
        Ok(self.push(Prim::Iota, &[], ty))
    }

    /// Adds a primitive that has operands, or a simpler node with the same value.
    pub fn add(&mut self, prim: Prim, operands: &[NodeId]) -> Result<NodeId, ShapeError> {
        let ty = self.result_type(&prim, operands)?;
        self.check_limits(&ty)?;
        let Some(simpler) = self.simplify(&prim, operands, &ty) else {
            return Ok(self.push(prim, operands, ty));
        };
        self.require_no_overflow(simpler)?;
        Ok(simpler)
    }

    /// Adds a node as it is. Only a graph in which each `ty` is the one that [`Self::add`] would
    /// give can be evaluated.
    pub fn push(&mut self, prim: Prim, operands: &[NodeId], ty: TensorType) -> NodeId {
        let is_static = !prim.reads_call()
            && ty.shape.iter().all(|dim| dim.as_static().is_some())
            && operands.iter().all(|&operand| self[operand].is_static);
        self.nodes.push(Node { prim, operands: operands.into(), ty, is_static });
        NodeId(self.nodes.len() as u32 - 1)
    }

    /// Makes a node the constant that it always gives.
    pub fn freeze(&mut self, node: NodeId, value: Tensor) {
        let (ty, prim) = (TensorType::of(&value), Prim::Constant(value));
        assert_eq!(ty, self[node].ty);
        self.nodes[node.index()] = Node { prim, operands: vec![], ty, is_static: true };
    }

    /// The node that has to be in memory for this one to be read: a broadcast is never stored.
    pub fn stored(&self, node: NodeId) -> NodeId {
        if let Prim::Broadcast { .. } = self[node].prim { self[node].operands[0] } else { node }
    }

    /// Whether every device can have this value without being sent it during a call.
    pub fn is_known(&self, node: NodeId) -> bool {
        matches!(self[self.stored(node)].prim, Prim::Constant(_) | Prim::Sizes(_))
    }

    /// The nodes that `subgraph` has to compute, operands first.
    pub fn nodes_of(&self, subgraph: &Subgraph) -> Vec<NodeId> {
        let given: BTreeSet<_> = subgraph.inputs.iter().collect();
        let mut found = BTreeSet::new();
        let mut pending = subgraph.outputs.clone();
        while let Some(node) = pending.pop() {
            if !given.contains(&node) && found.insert(node) {
                pending.extend(&self[node].operands);
            }
        }
        found.into_iter().collect()
    }
}

impl Prim {
    /// Whether the result depends on the call by more than its operands and its shape.
    pub fn reads_call(&self) -> bool {
        let symbolic = |dim: &Dim| dim.as_static().is_none();
        match self {
            Self::Input | Self::Sizes(_) => true,
            Self::Slice(axes) => axes.iter().any(|axis| symbolic(&axis.start)),
            Self::Pad(axes) => axes.iter().any(|axis| symbolic(&axis.low)),
            Self::Pool { window, .. } | Self::Conv { window, .. } => {
                window.iter().any(|axis| symbolic(&axis.pad_low))
            }
            _ => false,
        }
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}
