//! Lowers a whole program into one graph of primitives, and keeps what each op became.

mod declared;
mod lowerer;

use std::collections::{BTreeMap, HashMap};
use std::ops::{Index, Range};

use devplace_devices::{Capabilities, Needs};
use devplace_diagnostic::Diagnostic;
use devplace_host::HostOp;
use devplace_ir::Module;
use devplace_prim::{Dim, Graph, Guard, NodeId, Sizes, Symbol, TensorType, Work};
use devplace_tensor::Tensor;

use crate::{OpIndex, Program, Resource, ResourceId, ResourceKind, Timing, ValueIndex};

/// An input's sizes, where a file or the user has given them.
pub type InputShape = Option<Vec<usize>>;

/// The symbols whose sizes nothing gave, each with its value and its axis.
pub type Assumptions = BTreeMap<Symbol, (ValueIndex, usize)>;

pub struct Analysis {
    pub program: Program,
    pub graph: Graph,
    /// The sizes that costs and support are worked out for.
    pub sizes: Sizes,
    pub assumed: Assumptions,
    pub resources: Vec<Resource>,
    /// Why the program can be placed but not run.
    pub obstacles: Vec<Diagnostic>,
    values: Vec<Value>,
    quantised: HashMap<ValueIndex, Quantised>,
    lowered: Vec<Lowered>,
}

/// The size of a value that devplace can measure but not compute with.
struct Quantised {
    bits: u32,
    shape: Vec<Dim>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Tensor(NodeId),
    Resource(ResourceId),
    /// Its rank is unknown, or its type is one that devplace does not compute with.
    Unknown,
}

/// What one op became.
pub struct Lowered {
    pub action: Action,
    /// Whether it changes a resource among its operands.
    pub mutates: bool,
    nodes: Range<usize>,
    guards: Range<usize>,
    /// The value that it stores in a variable.
    stored: Option<NodeId>,
}

pub enum Action {
    /// Its primitives say it all.
    Compute,
    /// Runs after its primitives.
    Host { op: HostOp, operands: Vec<NodeId>, result: Option<NodeId> },
    /// A constant whose values are not in the file.
    Elided,
    /// It keeps its declared types. The text says why it has no lowering.
    Unlowered(String),
}

impl Value {
    pub fn node(self) -> Option<NodeId> {
        if let Self::Tensor(node) = self { Some(node) } else { None }
    }

    pub fn resource(self) -> Option<ResourceId> {
        if let Self::Resource(id) = self { Some(id) } else { None }
    }
}

impl Analysis {
    /// `shapes` has an entry for each input. Dynamic sizes stay symbolic even where it gives them.
    pub fn of(
        module: &Module,
        program: Program,
        shapes: &[InputShape],
        fold: bool,
    ) -> Result<Self, Diagnostic> {
        let mut analysis = lowerer::lower(module, program, shapes, fold)?;
        let is_assumed = |symbol| analysis.assumed.contains_key(&symbol);
        analysis.check_some_guards(&analysis.sizes, |guard| !guard.mentions(&is_assumed))?;
        // Backwards, so that the first op to demand a size has the last word.
        for (symbol, demanded) in analysis.graph.guards().iter().rev().flat_map(Guard::equations) {
            if is_assumed(symbol) && !demanded.mentions(&is_assumed) {
                analysis.sizes.0[symbol.0] = demanded.size(&analysis.sizes);
            }
        }
        Ok(analysis)
    }

    /// The sizes of a call with these inputs, which must have the types that were analysed.
    pub fn sizes_of(&self, inputs: &[Tensor]) -> Result<Sizes, Diagnostic> {
        assert_eq!(inputs.len(), self.program.inputs.len());
        let mut sizes = self.sizes.clone();
        for (port, input) in self.program.inputs.iter().zip(inputs) {
            let Some(ty) = self[port.value].node().map(|node| &self.graph[node].ty) else {
                continue;
            };
            for (dim, &size) in ty.shape.iter().zip(input.shape()) {
                dim.as_symbol().into_iter().for_each(|symbol| sizes.0[symbol.0] = size);
            }
            let (name, given) = (port.name(), TensorType::of(input));
            if concrete(ty, &sizes) != given {
                return Err(Diagnostic::new(format!("input `{name}` is {given}, not {ty}")));
            }
        }
        Ok(sizes)
    }

    /// Finds the first op that these sizes do not suit.
    pub fn check_guards(&self, sizes: &Sizes) -> Result<(), Diagnostic> {
        self.check_some_guards(sizes, |_| true).map_err(|error| match self.assumed.is_empty() {
            true => error,
            false => {
                error.help("some dynamic sizes of the inputs were assumed; give them with --shape")
            }
        })
    }

    fn check_some_guards(
        &self,
        sizes: &Sizes,
        is_checked: impl Fn(&Guard) -> bool,
    ) -> Result<(), Diagnostic> {
        let mut certain = self
            .program
            .op_indices()
            .filter(|&op| self.program[op].timing != Timing::Conditionally);
        certain.try_for_each(|op| {
            let mut guards = self.graph.guards()[self[op].guards.clone()]
                .iter()
                .filter(|guard| is_checked(guard));
            guards.try_for_each(|guard| guard.check(sizes)).map_err(|error| {
                let operands =
                    self.program[op].operands.iter().filter_map(|&value| self[value].node());
                let types = operands.map(|node| concrete(&self.graph[node].ty, sizes));
                lowerer::with_operands(self.program[op].error(error), types)
            })
        })
    }

    /// The nodes that an op added to the graph.
    pub fn nodes(&self, op: OpIndex) -> impl Iterator<Item = NodeId> + use<> {
        self.graph.nodes_from(self[op].nodes.start).take(self[op].nodes.len())
    }

    /// The op that added a node. An input of the program has none.
    pub fn origin(&self, node: NodeId) -> Option<OpIndex> {
        let op = self.lowered.partition_point(|lowered| lowered.nodes.end <= node.index());
        self.lowered.get(op)?.nodes.contains(&node.index()).then_some(OpIndex(op))
    }

    /// The nodes whose elements an op uses, and not merely their shapes.
    pub fn nodes_read(&self, op: OpIndex) -> Vec<NodeId> {
        let source = &self.program[op];
        let mut read: Vec<NodeId> = match &self[op].action {
            Action::Host { operands, .. } => operands.clone(),
            Action::Unlowered(_) => source.reads().filter_map(|value| self[value].node()).collect(),
            Action::Compute | Action::Elided => vec![],
        };
        read.extend(self.nodes(op).flat_map(|node| &self.graph[node].operands));
        read.extend(source.results.iter().filter_map(|&value| self[value].node()));
        read.extend(self[op].stored);
        read.sort_unstable();
        read.dedup();
        read
    }

    /// The resources among an op's operands and results.
    pub fn resources_of(&self, op: OpIndex) -> impl Iterator<Item = ResourceId> {
        let source = &self.program[op];
        source
            .reads()
            .chain(source.results.iter().copied())
            .filter_map(|value| self[value].resource())
    }

    /// Whether a device can have the value without being sent it during a call.
    pub fn is_known(&self, value: ValueIndex) -> bool {
        self[value].node().is_some_and(|node| {
            let is_elided = |op: OpIndex| matches!(self[op].action, Action::Elided);
            let is_unseen = self.graph[node].operands.is_empty();
            self.graph.is_known(node) || (is_unseen && self.origin(node).is_some_and(is_elided))
        })
    }

    /// The memory that a node's value takes.
    pub fn bytes(&self, node: NodeId) -> u64 {
        self.graph[self.graph.stored(node)].ty.bytes(&self.sizes)
    }

    /// The bytes of a value as it is sent. Of one that devplace cannot hold, as far as it is declared.
    pub fn value_bytes(&self, value: ValueIndex) -> u64 {
        match self[value].node() {
            Some(node) if self.is_known(value) => self.bytes(node),
            Some(node) => self.graph[node].ty.bytes(&self.sizes),
            None => self.quantised.get(&value).map_or(0, |Quantised { bits, shape }| {
                (Dim::product(shape) * i64::from(*bits)).size(&self.sizes).div_ceil(8) as u64
            }),
        }
    }

    /// Whether it is a tensor of unknown rank, which counts for no bytes.
    pub fn is_unranked(&self, value: ValueIndex) -> bool {
        self[value] == Value::Unknown
            && matches!(declared::parts(&self.program[value].declared), (Some(_), None))
    }

    pub fn work(&self, op: OpIndex) -> Work {
        let of_primitives = self.nodes(op).map(|node| self.graph.work(node, &self.sizes));
        let on_host = match &self[op].action {
            Action::Host { operands, result, .. } => {
                operands.iter().chain(result).map(|&node| self.bytes(node) as f64).sum()
            }
            _ => 0.0,
        };
        of_primitives.chain([Work { operations: 0.0, bytes: on_host }]).sum()
    }

    pub fn needs(&self, op: OpIndex) -> Needs {
        let mut needs = Needs::default();
        self.nodes(op).for_each(|node| needs.compute(&self.graph, node, &self.sizes));
        for node in self.nodes_read(op) {
            needs.read(&self.graph, node, &self.sizes);
        }
        let source = &self.program[op];
        let values = source.reads().chain(source.results.iter().copied());
        for value in values.filter(|&value| self[value] == Value::Unknown) {
            self.program[value].declared.dtype().into_iter().for_each(|dtype| needs.hold(dtype, 0));
        }
        let is_table =
            |id: ResourceId| matches!(self.resources[id.0].kind, ResourceKind::Table { .. });
        if self.resources_of(op).any(is_table) {
            needs.capabilities |= Capabilities::TABLES;
        }
        if let Action::Host { op: HostOp::Expect(_) | HostOp::Assert, .. } = self[op].action {
            needs.capabilities |= Capabilities::ASSERTIONS;
        }
        needs
    }
}

fn concrete(ty: &TensorType, sizes: &Sizes) -> TensorType {
    TensorType {
        dtype: ty.dtype,
        shape: ty.shape.iter().map(|dim| dim.value(sizes).into()).collect(),
    }
}

impl Index<OpIndex> for Analysis {
    type Output = Lowered;

    fn index(&self, op: OpIndex) -> &Lowered {
        &self.lowered[op.0]
    }
}

impl Index<ValueIndex> for Analysis {
    type Output = Value;

    fn index(&self, value: ValueIndex) -> &Value {
        &self.values[value.0]
    }
}
