//! The op graph: all that placement knows of a program.

use std::collections::{BTreeMap, HashMap};
use std::ops::Index;
use std::sync::Arc;

use devplace_devices::{DeviceId, DeviceName, Needs};
use devplace_diagnostic::Span;
use devplace_lower::{Membership, Request, RequestKind};
use devplace_prim::Work;
use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use crate::{Demand, Origin, Passage, Profile};

pub type OpId = NodeIndex;

/// Every edge leads from a lower id to a higher one.
#[derive(Debug, Default)]
pub struct OpGraph {
    pub ops: DiGraph<Op, Edge>,
    pub values: Vec<Value>,
    pub ties: Vec<Tie>,
    /// What branches and loops pass around, besides the values on the edges.
    pub control: Vec<Passage>,
    /// A profiled graph has one, and a model has none.
    pub profile: Option<Profile>,
    /// The seconds in a call that a real run has shown.
    pub measured: HashMap<(OpId, DeviceId), f64>,
    /// Of the requests that are not the model's own annotations.
    pub origins: HashMap<OpId, Origin>,
    /// Of the ops in compiled clusters.
    pub memberships: BTreeMap<OpId, Membership>,
}

#[derive(Clone, Debug, Default)]
pub struct Op {
    pub name: String,
    pub kind: Arc<str>,
    pub function: Arc<str>,
    pub span: Option<Span>,
    pub request: Option<Request>,
    /// Ops of different launch regions never share a partition.
    pub launch: Option<usize>,
    pub role: Role,
    pub needs: Needs,
    /// Of one run, with nothing fused.
    pub work: Work,
    pub demand: Demand,
    /// The bytes that its variables are assigned, which stay on its device between calls.
    pub resident_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Compute,
    /// Its results are known at compile time.
    Constant,
    /// Its results follow from sizes alone.
    Shapes,
    /// It stands for the ops that follow it.
    Call,
    /// It can be placed but not run. The text says why.
    Unlowered(String),
}

/// Values are named by their position in [`OpGraph::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// The value has to be on the user's device.
    Data(usize),
    /// The user needs only what is known before a call: a constant, a shape or a resource's handle.
    /// Nothing is sent, and nothing is waited for.
    Known(usize),
    /// Both touch one resource, and at least one changes it.
    Effect,
    Control,
}

#[derive(Clone, Debug, Default)]
pub struct Value {
    pub name: String,
    pub bytes: u64,
    /// An input has none.
    pub producer: Option<OpId>,
    /// The ops that use its elements.
    pub readers: Vec<OpId>,
    /// A constant or a saved variable is stored once on each device that reads it, for good.
    /// Values that are the same weights have the same number.
    pub weights: Option<usize>,
    pub is_output: bool,
}

/// A reason for two ops to share a device.
#[derive(Clone, Debug)]
pub struct Tie {
    /// The op that makes the resource, or that the class is named after.
    pub owner: OpId,
    pub member: OpId,
    pub kind: TieKind,
    /// Of the resource or the class.
    pub name: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TieKind {
    /// Always holds.
    Resource,
    /// From `_class`. Soft placement may relax it.
    Class,
}

impl Op {
    /// Its arithmetic in one call.
    pub fn operations(&self) -> f64 {
        self.work.operations * self.demand.runs
    }

    /// The device that it asks for, if the name is well formed.
    pub fn requested(&self) -> Option<&DeviceName> {
        self.request.as_ref()?.device.as_ref().ok()
    }
}

impl Edge {
    pub fn orders(self) -> bool {
        !matches!(self, Self::Known(_))
    }
}

impl OpGraph {
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = OpId> + use<> {
        self.ops.node_indices()
    }

    /// Where an op has its request from.
    pub(crate) fn origin(&self, op: OpId) -> &Origin {
        let kind = self[op].request.as_ref().map(|request| request.kind);
        self.origins.get(&op).unwrap_or(match kind {
            Some(RequestKind::Launch) => &Origin::Launch,
            Some(RequestKind::Call) => &Origin::Call,
            _ => &Origin::Attribute,
        })
    }

    /// The ops that use one of this op's results.
    pub(crate) fn users(&self, op: OpId) -> impl Iterator<Item = OpId> {
        let uses = self
            .ops
            .edges(op)
            .filter(|edge| matches!(edge.weight(), Edge::Data(_) | Edge::Known(_)));
        uses.map(|edge| edge.target())
    }

    /// The op whose result this one is sent, or else the last that it waits for, or else the first
    /// that waits for it.
    pub(crate) fn closest_to(&self, op: OpId) -> Option<OpId> {
        let before = self.ops.edges_directed(op, Incoming).filter(|edge| edge.weight().orders());
        let before = before.map(|edge| (matches!(edge.weight(), Edge::Data(_)), edge.source()));
        before.max().map(|(_, other)| other).or_else(|| self.ops.neighbors(op).min())
    }
}

impl Index<OpId> for OpGraph {
    type Output = Op;

    fn index(&self, op: OpId) -> &Op {
        &self.ops[op]
    }
}
