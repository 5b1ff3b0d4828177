//! The top level of a GraphDef: the entry, the nodes that feed and fetch it, and `init`.

use std::sync::Arc;

use devplace_ir::{Attribute, Module, Op, Type};
use foldhash::HashSet;

use super::attribute::{dtype, dtypes, shape};
use super::nodes::{Nodes, body, legal_name};
use super::{Exporter, Result, data_type, port_attribute};
use crate::proto::{AttrEntry, AttrValue, NodeDef};
use crate::tensorflow::names::{GRAPH_DEF, INDEX_PATH, INITIAL_VALUE, INITIALIZER_TYPE};
use crate::tensorflow::shape::Shape;

impl<'a> Exporter<'a> {
    pub(super) fn entry_nodes(&mut self) -> Result<Vec<NodeDef>> {
        let (module, entry) = (self.module, self.entry()?);
        let ty = entry.function_type().ok_or("its entry has no type")?;
        let mut nodes = Nodes::new(self, false);
        for (index, &argument) in body(module, entry)?.arguments.iter().enumerate() {
            let ty = module.type_of(argument);
            if let Type::Resource(_) = ty.element() {
                return Err("its entry takes a resource, which no session can feed".into());
            }
            let name = nodes.names.claim(&port_name(entry, "arg_attrs", index, "input"));
            let attrs = [("dtype", dtype(data_type(ty)?)), ("shape", shape(&Shape::of(ty)))];
            nodes.nodes.push(node(&name, "Placeholder", Vec::new(), attrs));
            nodes.define(argument, name.to_string());
        }
        let mut claim = |index| nodes.names.claim(&port_name(entry, "res_attrs", index, "output"));
        let names: Vec<Arc<str>> = (0..ty.results.len()).map(&mut claim).collect();
        let init = needs_init(module).then(|| nodes.names.claim("init"));
        let (results, effects) = nodes.body(entry)?;
        for ((name, result), ty) in names.iter().zip(results).zip(&ty.results) {
            let inputs = [result].into_iter().chain(after(&effects)).collect();
            nodes.nodes.push(node(name, "Identity", inputs, [("T", dtype(data_type(ty)?))]));
        }
        if let Some(init) = init {
            add_init(&mut nodes, &init)?;
        }
        let nodes = nodes.nodes;
        if entry.attribute(GRAPH_DEF).is_some() {
            self.use_all_graphs(entry);
        }
        Ok(nodes)
    }

    fn entry(&self) -> Result<&'a Op> {
        if let Some(chosen) = self.chosen {
            return Ok(&self.module[chosen]);
        }
        let is_entry = |op: &&Op| {
            op.function_type().is_some()
                && op.attribute(INITIALIZER_TYPE).is_none()
                && op.attribute("sym_visibility").and_then(Attribute::as_str) != Some("private")
        };
        let entries: Vec<&Op> = self.symbols.values().copied().filter(is_entry).collect();
        let named = |name| entries.iter().copied().find(|op| op.symbol_name() == Some(name));
        match entries[..] {
            [only] => Ok(only),
            _ => named("serving_default").or_else(|| named("main")).ok_or_else(|| {
                format!("it has {} entries; choose one with --entry", entries.len())
            }),
        }
    }

    /// A GraphDef keeps its whole library: TensorFlow finds some functions by other means than calls.
    fn use_all_graphs(&mut self, entry: &Op) {
        let module = self.module;
        for function in module.top_level().iter().map(|&op| &module[op]) {
            let first = body(module, function).ok().and_then(|body| body.ops.first());
            if first.is_some_and(|&op| &*module[op].name == "tf_executor.graph")
                && let Some(name) =
                    function.symbol_name().filter(|&name| Some(name) != entry.symbol_name())
            {
                self.use_function(name);
            }
        }
    }
}

fn needs_init(module: &Module) -> bool {
    module.top_level().iter().any(|&op| module[op].dialect() == "tf_saved_model")
}

/// Adds the node that gives variables their saved values, and then calls each initialiser.
fn add_init(nodes: &mut Nodes, init: &str) -> Result<()> {
    let module = nodes.exporter.module;
    let mut done = Vec::new();
    for (variable, global) in saved_variables(module) {
        let value = nodes.exporter.symbols.get(global).and_then(|global| global.attribute("value"));
        done.push(add_assignment(
            nodes,
            variable,
            value.ok_or_else(|| format!("`{global}` has no value"))?,
        )?);
    }
    let lists = module
        .top_level()
        .iter()
        .filter_map(|&op| module[op].attribute("initializers")?.as_array());
    for function in lists.flatten() {
        let name = nodes.names.claim(&format!("{init}/call"));
        let attrs =
            [("f", nodes.exporter.value(function)?), ("Tin", dtypes([])), ("Tout", dtypes([]))];
        nodes.nodes.push(node(&name, "StatefulPartitionedCall", after(&done).collect(), attrs));
        done = vec![name];
    }
    nodes.nodes.push(node(init, "NoOp", after(&done).collect(), []));
    Ok(())
}

/// One op for each variable that has a saved value, with the symbol of that value.
fn saved_variables(module: &Module) -> Vec<(&Op, &str)> {
    let (mut variables, mut seen) = (Vec::new(), HashSet::default());
    let mut pending = vec![&module[module.root()]];
    while let Some(op) = pending.pop() {
        let global = op.attribute(INITIAL_VALUE).and_then(Attribute::as_symbol);
        variables.extend(global.filter(|&global| seen.insert(global)).map(|global| (op, global)));
        let blocks = op.regions.iter().flat_map(|region| &region.blocks);
        pending.extend(blocks.flat_map(|&block| &module[block].ops).rev().map(|&op| &module[op]));
    }
    variables
}

/// Assigns through a copy of the variable's node, which has the same shared name.
fn add_assignment<'a>(
    nodes: &mut Nodes<'_, 'a>,
    variable: &'a Op,
    value: &'a Attribute,
) -> Result<Arc<str>> {
    let stem = format!("init/{}", legal_name(variable.location.name().unwrap_or("variable")));
    let [handle, constant, assign] =
        ["", "/value", "/assign"].map(|part| nodes.names.claim(&format!("{stem}{part}")));
    let source =
        super::node::Source { op: variable, inputs: Vec::new(), outputs: variable.results.clone() };
    let copy = NodeDef { name: handle.to_string(), ..nodes.exporter.node(&source)?.0 };
    let element = dtype(data_type(&value.value_type().unwrap_or(Type::None))?);
    let value = nodes.exporter.value(value).map_err(|problem| format!("`{stem}`: {problem}"))?;
    let (op, key) =
        if copy.op == "VarHandleOp" { ("AssignVariableOp", "dtype") } else { ("Assign", "T") };
    let inputs = vec![handle.to_string(), constant.to_string()];
    let constant =
        node(&constant, "Const", Vec::new(), [("dtype", element.clone()), ("value", value)]);
    nodes.nodes.extend([copy, constant, node(&assign, op, inputs, [(key, element)])]);
    Ok(assign)
}

fn node<const N: usize>(
    name: &str,
    op: &str,
    input: Vec<String>,
    attrs: [(&str, AttrValue); N],
) -> NodeDef {
    let attr = attrs.into_iter().map(|(key, value)| AttrEntry::new(key, value)).collect();
    NodeDef { name: name.into(), op: op.into(), input, attr, ..NodeDef::default() }
}

fn after(nodes: &[Arc<str>]) -> impl Iterator<Item = String> {
    nodes.iter().map(|name| format!("^{name}"))
}

fn port_name(entry: &Op, list: &str, index: usize, stem: &str) -> String {
    let key = port_attribute(entry, list, index, INDEX_PATH)
        .and_then(|path| path.as_array()?.last()?.as_str());
    key.map_or_else(|| format!("{stem}_{index}"), legal_name)
}
