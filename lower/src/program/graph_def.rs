//! Opens a GraphDef, whose inputs and outputs are chosen by node name.

use std::collections::{HashMap, HashSet};

use devplace_diagnostic::Diagnostic;
use devplace_ir::{Module, Op, OpId, Type, ValueId};

use super::flatten::{Binding, Flattener, Frame, Result};
use super::scope::Scope;
use super::{Port, Selection};

struct Node<'a> {
    name: &'a str,
    /// The island, or the executor's own op.
    outer: OpId,
    /// The op in the island.
    inner: OpId,
    data: Vec<ValueId>,
}

/// A result of the node at a position.
struct Fetch {
    node: usize,
    result: usize,
}

impl Flattener<'_> {
    pub(super) fn graph_def(&mut self, main: OpId, selection: Selection) -> Result<()> {
        let module = self.module;
        self.functions.check_expansion(main)?;
        let body = self.body(&module[main])?;
        let graphs =
            body.ops.iter().filter_map(|&id| first_block_ops(module, &module[id]).split_last());
        let nodes: Vec<Node> =
            graphs.flat_map(|(_fetch, ops)| ops).map(|&id| Node::of(module, id)).collect();
        let fetches = match selection.outputs {
            [] => sinks(module, &nodes),
            names => names.iter().map(|name| Fetch::named(&nodes, name)).collect::<Result<_>>()?,
        };
        let is_fed = |node: &Node| match &*module[node.inner].name {
            "tf.Placeholder" | "tf.PlaceholderV2" => true,
            "tf.PlaceholderWithDefault" => {
                names(node, 0).iter().any(|name| selection.inputs.contains(&name.as_str()))
            }
            _ => false,
        };
        if !selection.everything {
            self.pruned = unneeded(module, &nodes, &fetches);
        }
        for node in nodes.iter().filter(|node| is_fed(node) && !node.data.is_empty()) {
            // An input that is given but not needed is no mistake.
            let is_given =
                names(node, 0).iter().any(|name| selection.inputs.contains(&name.as_str()));
            if is_given || !self.pruned.contains(&node.outer) {
                let value = self.value(module.type_of(node.data[0]), None);
                self.feeds.insert(node.inner, value);
                self.program.inputs.push(Port { value, names: names(node, 0) });
            }
        }
        let mut frame = Frame::new();
        self.block(body, &Scope { function: "main".into(), ..Scope::default() }, &mut frame)?;
        for Fetch { node, result } in fetches {
            if let Some(&Binding::Data(value)) = frame.get(&nodes[node].data[result]) {
                self.program.outputs.push(Port { value, names: names(&nodes[node], result) });
            }
        }
        Ok(())
    }
}

fn first_block_ops<'a>(module: &'a Module, op: &Op) -> &'a [OpId] {
    op.regions
        .first()
        .and_then(|region| region.blocks.first())
        .map_or(&[], |&block| &module[block].ops)
}

impl<'a> Node<'a> {
    fn of(module: &'a Module, outer: OpId) -> Self {
        let inner = first_block_ops(module, &module[outer]).first().copied().unwrap_or(outer);
        let data = module[outer]
            .results
            .iter()
            .copied()
            .filter(|&result| module.type_of(result).as_tensor().is_some());
        Self {
            name: module[inner].location.name().unwrap_or_default(),
            outer,
            inner,
            data: data.collect(),
        }
    }

    fn operands(&self, module: &'a Module) -> impl Iterator<Item = ValueId> + use<'a> {
        module[self.outer].operands.iter().chain(&module[self.inner].operands).copied()
    }
}

/// `node` means its first result.
fn names(node: &Node, result: usize) -> Vec<String> {
    let bare = (result == 0).then(|| node.name.to_owned());
    bare.into_iter().chain([format!("{}:{result}", node.name)]).collect()
}

impl Fetch {
    fn named(nodes: &[Node], wanted: &str) -> Result<Self> {
        let numbered =
            wanted.rsplit_once(':').and_then(|(name, result)| Some((name, result.parse().ok()?)));
        let (name, result) = numbered.unwrap_or((wanted, 0));
        match nodes.iter().position(|node| node.name == name) {
            Some(node) if result < nodes[node].data.len() => Ok(Self { node, result }),
            Some(node) => Err(Diagnostic::new(format!(
                "there is no `{wanted}`: the node has {} outputs",
                nodes[node].data.len()
            ))),
            None => Err(Diagnostic::new(format!("the graph has no node `{name}`"))
                .suggest(name, nodes.iter().map(|node| node.name))),
        }
    }
}

/// The results of the nodes that nothing uses.
fn sinks(module: &Module, nodes: &[Node]) -> Vec<Fetch> {
    let used: HashSet<ValueId> = nodes.iter().flat_map(|node| node.operands(module)).collect();
    let is_sink = |(_, node): &(usize, &Node)| {
        !module[node.outer].results.iter().any(|result| used.contains(result))
    };
    let sinks = nodes.iter().enumerate().filter(is_sink);
    sinks
        .flat_map(|(node, sink)| (0..sink.data.len()).map(move |result| Fetch { node, result }))
        .collect()
}

fn unneeded(module: &Module, nodes: &[Node], fetches: &[Fetch]) -> HashSet<OpId> {
    let producers: HashMap<ValueId, &Node> = nodes
        .iter()
        .flat_map(|node| module[node.outer].results.iter().map(move |&result| (result, node)))
        .collect();
    // A loop's back edge leads from a sink that takes the token of the source in its header.
    let is_token = |&value: &ValueId| {
        *module.type_of(value) != Type::Control && module.type_of(value).as_tensor().is_none()
    };
    let back_edges: HashMap<ValueId, &Node> = nodes
        .iter()
        .flat_map(|node| node.operands(module).filter(is_token).map(move |token| (token, node)))
        .collect();
    let mut unneeded: HashSet<OpId> = nodes.iter().map(|node| node.outer).collect();
    let mut pending: Vec<&Node> = fetches.iter().map(|fetch| &nodes[fetch.node]).collect();
    while let Some(node) = pending.pop() {
        if unneeded.remove(&node.outer) {
            pending.extend(node.operands(module).filter_map(|value| producers.get(&value)));
            pending.extend(
                module[node.outer].results.iter().filter_map(|result| back_edges.get(result)),
            );
        }
    }
    unneeded
}
