//! One `tf_executor.graph`: an island for each node, or the executor's own op for control flow.

use std::sync::Arc;

use devplace_ir::{Attribute, Block, Location, Op, OpId, Region, Type, ValueId};
use foldhash::HashMap;

use super::attribute::Entries;
use super::{Function, Graph, Importer, Kind, Node, Output, Result, types};
use crate::tensorflow::full_type;
use crate::tensorflow::names::{FULL_TYPE, OUTPUT_NAMES};
use crate::tensorflow::signature::{SEGMENT_SIZES, is_variadic};

/// The nodes that become ops of `tf_executor`. `NextIteration` becomes two.
const EXECUTOR_OPS: [&str; 7] =
    ["ControlTrigger", "Enter", "Exit", "LoopCond", "Merge", "Switch", "_SwitchN"];

pub(crate) struct Body<'b, 'a> {
    pub importer: &'b mut Importer<'a>,
    graph: &'b Graph<'b>,
    fed: HashMap<Output, ValueId>,
    /// For each node added, the op whose results are its outputs and, last, its control token.
    added: Vec<Option<OpId>>,
    ops: Vec<OpId>,
    nowhere: Arc<Location>,
}

impl<'b, 'a> Body<'b, 'a> {
    pub fn new(importer: &'b mut Importer<'a>, graph: &'b Graph<'b>) -> Self {
        let added = vec![None; graph.nodes.len()];
        Self {
            importer,
            graph,
            fed: HashMap::default(),
            added,
            ops: vec![],
            nowhere: Arc::default(),
        }
    }

    /// Makes the readers of `output` read `value` instead.
    pub fn feed(&mut self, output: Output, value: ValueId) {
        self.fed.insert(output, value);
    }

    /// Adds the nodes that these outputs and nodes depend on, as far back as what is fed.
    pub fn add_needed(&mut self, outputs: &[Output], targets: &[usize]) -> Result<()> {
        let needed = self.graph.needed(outputs, targets, |output| self.fed.contains_key(&output));
        self.add_nodes(|node| needed[node])
    }

    /// Each output that the chosen nodes read must be that of a chosen node, or be fed.
    pub fn add_nodes(&mut self, is_chosen: impl Fn(usize) -> bool) -> Result<()> {
        let graph = self.graph;
        let chosen = graph.order.iter().copied().filter(|&id| is_chosen(id));
        for id in chosen.clone().filter(|&id| is_next_iteration(&graph.nodes[id])) {
            self.add_source(id).map_err(|problem| graph.nodes[id].blame(problem))?;
        }
        for id in chosen {
            self.add_node(id).map_err(|problem| graph.nodes[id].blame(problem))?;
        }
        Ok(())
    }

    /// Each node that is in an island, with the op that stands for it.
    pub fn wrapped_ops(&self) -> Vec<(usize, OpId)> {
        let module = &self.importer.module;
        let wrapped = |outer: OpId| Some(module.only_block(module[outer].regions.first()?)?.ops[0]);
        let added = self.added.iter().enumerate();
        added.filter_map(|(node, &outer)| Some((node, wrapped(outer?)?))).collect()
    }

    pub fn value(&self, output: Output) -> ValueId {
        self.fed.get(&output).copied().unwrap_or_else(|| {
            let op = self.added[output.node].expect("a node is added after those that it reads");
            self.importer.module[op].results[output.index]
        })
    }

    /// Adds `op`, which has these results, in an island. Returns the island.
    pub fn add_island(&mut self, mut op: Op, types: Vec<Type>, controls: Vec<ValueId>) -> OpId {
        let [island, end] =
            ["tf_executor.island", "tf_executor.yield"].map(|n| self.importer.intern(n));
        let module = &mut self.importer.module;
        op.results = types.iter().map(|ty| module.add_value(ty.clone())).collect();
        let location = op.location.clone();
        let end = Op {
            name: end,
            operands: op.results.clone(),
            location: location.clone(),
            ..Op::default()
        };
        let ops = vec![module.add_op(op), module.add_op(end)];
        let regions =
            vec![Region { blocks: vec![module.add_block(Block { arguments: vec![], ops })] }];
        self.add(Op { name: island, operands: controls, regions, location, ..Op::default() }, types)
    }

    /// Adds `function` to the module. It returns `results`, and also runs `targets`.
    pub fn finish(self, function: Function, results: &[Output], targets: &[usize]) {
        let controls = self.controls(targets);
        self.finish_after(function, results, controls);
    }

    pub fn finish_after(mut self, function: Function, results: &[Output], controls: Vec<ValueId>) {
        let mut operands: Vec<ValueId> = results.iter().map(|&output| self.value(output)).collect();
        let module = &mut self.importer.module;
        let results = operands.iter().map(|&value| module.add_value(module.type_of(value).clone()));
        let results = results.collect();
        operands.extend(controls);
        self.ops.push(module.add_op(Op {
            name: "tf_executor.fetch".into(),
            operands,
            ..Op::default()
        }));
        let block = module.add_block(Block { arguments: Vec::new(), ops: self.ops });
        let regions = vec![Region { blocks: vec![block] }];
        let graph = Op { name: "tf_executor.graph".into(), results, regions, ..Op::default() };
        let function = function.around(module, graph);
        self.importer.add_top_level(function);
    }

    pub fn location(&self, name: &str) -> Location {
        Location::Name { name: name.into(), child: self.nowhere.clone() }
    }

    /// Adds `op` with these results and a control token.
    fn add(&mut self, mut op: Op, types: Vec<Type>) -> OpId {
        let module = &mut self.importer.module;
        op.results =
            types.into_iter().chain([Type::Control]).map(|ty| module.add_value(ty)).collect();
        let id = module.add_op(op);
        self.ops.push(id);
        id
    }

    /// The tokens of those nodes that were added. The others are fed.
    fn controls(&self, nodes: &[usize]) -> Vec<ValueId> {
        let token = |&node: &usize| self.importer.module[self.added[node]?].results.last().copied();
        nodes.iter().filter_map(token).collect()
    }

    fn add_source(&mut self, id: usize) -> Result<()> {
        let node = &self.graph.nodes[id];
        let op = self.op(node, "tf_executor.NextIteration.Source")?;
        let types =
            vec![node.outputs[0].unranked().clone(), Type::Opaque("!tf_executor.token".into())];
        self.added[id] = Some(self.add(op, types));
        Ok(())
    }

    fn add_node(&mut self, id: usize) -> Result<()> {
        let node = &self.graph.nodes[id];
        let operands: Vec<ValueId> = node.inputs.iter().map(|&input| self.value(input)).collect();
        let controls = self.controls(&node.controls);
        if let Some(source) = self.added[id] {
            self.add_sink(source, operands[0], controls);
            return Ok(());
        }
        let is_executor_op =
            matches!(node.kind, Kind::Op(_)) && EXECUTOR_OPS.contains(&node.plain_op());
        let mut op = match is_executor_op {
            true => self.op(node, &format!("tf_executor.{}", node.plain_op()))?,
            false => self.tf_op(node)?,
        };
        op.operands = operands;
        if &*op.name == "tf.XlaCallModule" {
            self.importer.add_called_module(&mut op, node.name)?;
        }
        let constant = op.attribute("value").and_then(Attribute::value_type);
        let types = types::of_results(node, constant, self.importer.producer)?;
        self.added[id] = Some(if is_executor_op {
            op.operands.extend(controls);
            self.add(op, types)
        } else {
            self.add_island(op, types, controls)
        });
        Ok(())
    }

    fn add_sink(&mut self, source: OpId, input: ValueId, controls: Vec<ValueId>) {
        let module = &mut self.importer.module;
        let Op { results, attributes, location, .. } = module[source].clone();
        module.set_type(results[0], module.type_of(input).clone());
        let operands = [results[1], input].into_iter().chain(controls).collect();
        let name = "tf_executor.NextIteration.Sink".into();
        self.ops.push(module.add_op(Op { name, operands, attributes, location, ..Op::default() }));
    }

    /// The op with the node's name, device and attributes.
    fn op(&mut self, node: &Node, name: &str) -> Result<Op> {
        let importer = &mut *self.importer;
        let mut entries = Entries::with_capacity(node.def.attr.len() + 1);
        let device = importer.intern(&node.def.device);
        entries.push((importer.intern("device"), Attribute::String(device.into())));
        for attr in
            node.def.attr.iter().rev().filter(|attr| !types::IN_TYPES.contains(&&attr.key[..]))
        {
            importer.add_entry(&mut entries, &attr.key, &attr.value)?;
        }
        for attr in node.signature().iter().flat_map(|signature| &signature.attr) {
            if let Some(default) = &attr.default_value
                && node.def.attr.iter().all(|given| given.key != attr.name)
            {
                importer.add_entry(&mut entries, &attr.name, default)?;
            }
        }
        if let Some(ty) = &node.def.experimental_type {
            entries.push((importer.intern(FULL_TYPE), full_type::to_attribute(ty)));
        }
        let (name, attributes) = (importer.intern(name), entries.into_iter().collect());
        Ok(Op { name, attributes, location: self.location(node.name), ..Op::default() })
    }

    fn tf_op(&mut self, node: &Node) -> Result<Op> {
        let name = node.def.op.as_str();
        if let (Kind::Call(_), Some(function)) = (&node.kind, self.importer.library.function(name))
        {
            let mut op = self.op(node, "tf.LegacyCall")?;
            let symbol = self.importer.symbol(function, &node.def.attr)?;
            op.set_attribute("f", Attribute::Symbol([symbol].into()));
            return Ok(op);
        }
        let stateful = name.strip_prefix("Stateless").unwrap_or(name);
        if let "Case" | "If" | "While" = stateful {
            let mut op = self.op(node, &format!("tf.{stateful}"))?;
            op.set_attribute("is_stateless", Attribute::Bool(stateful != name));
            if stateful == "While" && !node.attrs().shapes("output_shapes").is_empty() {
                op.set_attribute("shape_invariant", Attribute::Unit);
            }
            return Ok(op);
        }
        let mut op = self.op(node, &format!("tf.{name}"))?;
        if let Kind::Unknown(names) = &node.kind
            && !names.is_empty()
        {
            let names = names.iter().copied().map(Attribute::string);
            op.set_attribute(OUTPUT_NAMES, Attribute::Array(names.collect()));
        }
        add_segment_sizes(node, &mut op)?;
        Ok(op)
    }
}

fn is_next_iteration(node: &Node) -> bool {
    matches!(node.kind, Kind::Op(_)) && node.plain_op() == "NextIteration"
}

fn add_segment_sizes(node: &Node, op: &mut Op) -> Result<()> {
    let Some(signature) = node.signature() else { return Ok(()) };
    for (key, args) in SEGMENT_SIZES.into_iter().zip([&signature.input_arg, &signature.output_arg])
    {
        if args.iter().filter(|arg| is_variadic(arg)).count() > 1 {
            let sizes = args.iter().map(|arg| Ok(node.attrs().count(arg)? as i64));
            op.set_attribute(key, Attribute::integers(&sizes.collect::<Result<Vec<_>>>()?, 32));
            // It stays only as a property, on the ops whose definition in MLIR has it.
            op.attributes.remove(key);
        }
    }
    Ok(())
}
