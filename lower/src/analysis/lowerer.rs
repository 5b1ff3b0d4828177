//! The walk that applies each op's lowering in turn.

use std::collections::{BTreeMap, HashMap};

use devplace_devices::DeviceName;
use devplace_diagnostic::Diagnostic;
use devplace_ir::{Module, OpId, Type};
use devplace_prim::{Graph, NodeId, Sizes, Symbol, TensorType};

use super::{Action, Analysis, Assumptions, LateSizes, Lowered, Value, declared};
use crate::context::{Context, Effects, Failure};
use crate::program::symbols;
use crate::resource::{Identity, NO_VALUE, Registry};
use crate::rules::lowering_of;
use crate::tf::lists::lowering_on_lists;
use crate::{OpIndex, Program, Resource, ResourceId, ResourceKind, SourceOp, Timing, ValueIndex};

/// How often the ops may be lowered on average. Each loop around an op can double that.
const MAX_PASSES: usize = 32;
const MAX_EXTRA_OPS: usize = 100_000;

pub(super) struct Lowerer<'a> {
    module: &'a Module,
    symbols: HashMap<&'a str, OpId>,
    pub program: &'a Program,
    /// The number that the first op has in the program that it was taken from.
    pub first_index: usize,
    pub graph: Graph,
    pub sizes: Sizes,
    pub assumed: Assumptions,
    pub late: LateSizes,
    pub registry: Registry,
    pub obstacles: Vec<Diagnostic>,
    /// Why the body at hand fails whenever it runs.
    pub failure: Option<Diagnostic>,
    pub values: Vec<Value>,
    pub lowered: Vec<Lowered>,
    /// How many ops have been lowered only to be lowered again.
    redone: usize,
}

/// A point to go back to. The nodes that were added since stay in the graph, unused.
pub(super) struct Mark {
    pub ops: usize,
    pub obstacles: usize,
    pub assigned: BTreeMap<ResourceId, NodeId>,
    symbols: usize,
}

pub(super) fn with_operands(
    error: Diagnostic,
    types: impl Iterator<Item = TensorType>,
) -> Diagnostic {
    let types: Vec<String> = types.take(8).map(|ty| ty.to_string()).collect();
    if types.is_empty() {
        error
    } else {
        error.note(format!("its operands are: {}", types.join(", ")))
    }
}

impl<'a> Lowerer<'a> {
    pub fn new(module: &'a Module, program: &'a Program, fold: bool) -> Self {
        Self {
            module,
            symbols: symbols(module),
            program,
            first_index: 0,
            graph: if fold { Graph::folding() } else { Graph::default() },
            sizes: Sizes::default(),
            assumed: Assumptions::new(),
            late: LateSizes::default(),
            registry: Registry::default(),
            obstacles: program.obstacles.clone(),
            failure: None,
            values: vec![Value::Unknown; program.values.len()],
            lowered: vec![],
            redone: 0,
        }
    }

    /// Lowers every op, once the inputs have their values. The caller adds the program.
    pub fn finish(mut self) -> Result<Analysis, Diagnostic> {
        let setup = self.flow(&self.program.setup)?;
        self.registry.finish_loading(&self.graph);
        let code = self.flow(&self.program.flow)?;
        self.obstacles.splice(0..0, self.failure.take());
        for port in &self.program.outputs {
            self.values[port.value.0] = self.read(port.value);
            let is_held = matches!(self.values[port.value.0], Value::Tensor(_) | Value::Complex(_));
            if !is_held && self.obstacles.is_empty() {
                let message = format!("output `{}` has no value that a file can hold", port.name());
                self.obstacles.push(Diagnostic::new(message).at(&self.program.span));
            }
        }
        let Self { graph, sizes, assumed, late, registry, obstacles, values, lowered, .. } = self;
        let (program, resources) = (Program::default(), registry.resources);
        Ok(Analysis {
            program,
            graph,
            sizes,
            assumed,
            resources,
            obstacles,
            setup,
            code,
            late,
            values,
            lowered,
        })
    }

    pub fn mark(&self) -> Mark {
        Mark {
            ops: self.lowered.len(),
            obstacles: self.obstacles.len(),
            assigned: self.registry.assigned(),
            symbols: self.sizes.0.len(),
        }
    }

    pub fn go_back(&mut self, mark: &Mark, asker: OpIndex) -> Result<(), Diagnostic> {
        self.redone += self.lowered.len() - mark.ops + 1;
        if self.redone > MAX_PASSES * self.program.ops.len() + MAX_EXTRA_OPS {
            let clause = "too many loops that change their values' shapes are nested here";
            return Err(self.program[asker].error(clause));
        }
        self.lowered.truncate(mark.ops);
        self.obstacles.truncate(mark.obstacles);
        self.assumed.split_off(&Symbol(mark.symbols));
        self.registry.assign_all(&mark.assigned);
        Ok(())
    }

    /// A value as an ordinary op sees it: a reference stands for what its variable holds.
    pub fn read(&mut self, value: ValueIndex) -> Value {
        let Value::Resource(id) = self.values[value.0] else { return self.values[value.0] };
        if !matches!(&self.registry[id].kind, ResourceKind::Variable(own) if own.is_reference) {
            return self.values[value.0];
        }
        let latest = self.registry.latest(id, &mut self.graph);
        if self.registry.is_unset(id) {
            let reader = self.program.ops.get(self.lowered.len());
            let bare = || Diagnostic::new(format!("`{}`: {NO_VALUE}", self.registry[id].name));
            self.obstacles.push(reader.map_or_else(bare, |op| op.error(NO_VALUE)));
        }
        latest.map_or(Value::Unknown, Value::Tensor)
    }

    pub fn op(&mut self, index: usize) -> Result<(), Diagnostic> {
        let op = &self.program.ops[index];
        let (first_node, first_guard) = (self.graph.node_count(), self.graph.guards().len());
        let first_symbol = Symbol(self.sizes.0.len());
        let operands = self.operands(op);
        let outcome = match op.body {
            Some(_) => Ok(Effects::default()),
            None => self.lower(index, &operands),
        };
        let Effects { action, calls, mutated, .. } = match outcome {
            Ok(effects) => {
                self.obstacles.extend(effects.obstacle.map(|why| op.error(why)));
                effects
            }
            Err(failure) => self.give_up(op, &operands, failure)?,
        };
        for &result in &op.results {
            let shape = self.values[result.0].node().map(|node| &self.graph[node].ty.shape);
            for (axis, size) in shape.into_iter().flatten().enumerate() {
                let new = size.as_symbol().filter(|&symbol| symbol >= first_symbol);
                new.into_iter()
                    .for_each(|symbol| _ = self.assumed.entry(symbol).or_insert((result, axis)));
            }
        }
        let (nodes, guards) =
            (first_node..self.graph.node_count(), first_guard..self.graph.guards().len());
        self.lowered.push(Lowered { action, runs: 1.0, calls, mutated, nodes, guards });
        Ok(())
    }

    fn operands(&mut self, op: &SourceOp) -> Vec<Value> {
        let takes_references = declared::takes_references(self.program, op);
        let is_assigned = |position| position == 1 && op.kind.starts_with("tf.Assign");
        let operand = |(position, &value): (usize, &ValueIndex)| {
            if takes_references && !is_assigned(position) {
                self.values[value.0]
            } else {
                self.read(value)
            }
        };
        op.operands.iter().enumerate().map(operand).collect()
    }

    /// Gives the op's results their values, and holds them to their declared types.
    fn lower(&mut self, index: usize, operands: &[Value]) -> Result<Effects, Failure> {
        let (results, effects) = self.apply_or_defer(index, operands)?;
        let declared = &self.program.ops[index].results;
        if results.len() != declared.len() {
            let (given, declared) = (results.len(), declared.len());
            return Err(Failure::Invalid(format!("it has {given} results, not {declared}")));
        }
        for (result, &value) in results.into_iter().zip(declared) {
            declared::require(&mut self.graph, result, &self.program[value].declared)?;
            self.values[value.0] = result;
        }
        Ok(effects)
    }

    pub fn apply(
        &mut self,
        index: usize,
        operands: &[Value],
    ) -> Result<(Vec<Value>, Effects), Failure> {
        let op = &self.program.ops[index];
        let no_rule = || Failure::Unsupported("devplace has no lowering for this op".into());
        let declared: Vec<&Type> =
            op.results.iter().map(|&value| &self.program[value].declared).collect();
        let on_lists = lowering_on_lists(&op.kind, &declared)
            .filter(|_| matches!(operands, [Value::Variant(_), ..]));
        let lowering = on_lists.or_else(|| lowering_of(&op.kind)).ok_or_else(no_rule)?;
        if operands.contains(&Value::Unknown) {
            return Err(Failure::Unsupported("the type of an operand is not known".into()));
        }
        let mut context = Context {
            module: self.module,
            symbols: &self.symbols,
            program: self.program,
            index: OpIndex(self.first_index + index),
            source: op,
            operands,
            captured: &op.captures.iter().map(|&(id, value)| (id, self.values[value.0])).collect(),
            declared: &declared,
            graph: &mut self.graph,
            sizes: &mut self.sizes,
            assumed: &self.assumed,
            late: &mut self.late,
            registry: &mut self.registry,
            effects: &mut Effects::default(),
        };
        let results = lowering.run(&mut context)?;
        Ok((results, std::mem::take(context.effects)))
    }

    /// Notes why an op cannot run, and leaves its results as they are declared.
    fn give_up(
        &mut self,
        op: &SourceOp,
        operands: &[Value],
        failure: Failure,
    ) -> Result<Effects, Diagnostic> {
        let action = match failure {
            Failure::Invalid(why) => {
                let types =
                    operands.iter().filter_map(|value| Some(self.graph[value.node()?].ty.clone()));
                let error = with_operands(op.error(&why), types);
                if op.timing != Timing::Conditionally {
                    return Err(error);
                }
                self.failure.get_or_insert(error);
                Action::Unlowered(why)
            }
            Failure::Elided => {
                let obstacle = op.error("its values were elided when the model was printed");
                self.obstacles.push(obstacle.help("print the model with its constants in full"));
                Action::Elided
            }
            Failure::Unsupported(why) => {
                // An op that lacks only its operands' types is not the one to blame.
                let is_blameless = lowering_of(&op.kind).is_some()
                    && operands.contains(&Value::Unknown)
                    && (!self.obstacles.is_empty() || self.failure.is_some());
                self.obstacles.extend((!is_blameless).then(|| op.error(&why)));
                Action::Unlowered(why)
            }
            Failure::NeedsData(_) => unreachable!("such an op is deferred"),
        };
        for &result in &op.results {
            self.values[result.0] = match self.program[result].declared.element() {
                Type::Resource(_) => {
                    let resource = Resource { name: op.name.clone(), kind: ResourceKind::Opaque };
                    let identity = Identity::Result(result);
                    Value::Resource(self.registry.find_or_add(
                        identity,
                        DeviceName::default(),
                        resource,
                    ))
                }
                _ => self.declared_value(result, None),
            };
        }
        Ok(Effects { action, ..Effects::default() })
    }
}
