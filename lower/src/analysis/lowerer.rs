//! The walk that applies each op's lowering in turn.

use std::collections::HashMap;

use devplace_devices::DeviceName;
use devplace_diagnostic::Diagnostic;
use devplace_ir::{Module, OpId, Type};
use devplace_prim::{Dim, Graph, Sizes, Symbol, TensorType};
use devplace_tensor::{MAX_RANK, shape_text};

use super::{Action, Analysis, Assumptions, InputShape, Lowered, Quantised, Value, declared};
use crate::context::{Context, Effects, Failure};
use crate::program::symbols;
use crate::resource::{Identity, Registry};
use crate::rules::{Lowering, lowering_of};
use crate::{Port, Program, Resource, ResourceKind, SourceOp, Timing, ValueIndex};

struct Lowerer<'a> {
    module: &'a Module,
    symbols: HashMap<&'a str, OpId>,
    program: &'a Program,
    graph: Graph,
    sizes: Sizes,
    assumed: Assumptions,
    registry: Registry,
    obstacles: Vec<Diagnostic>,
    values: Vec<Value>,
    quantised: HashMap<ValueIndex, Quantised>,
}

pub(super) fn lower(
    module: &Module,
    program: Program,
    shapes: &[InputShape],
    fold: bool,
) -> Result<Analysis, Diagnostic> {
    let mut lowerer = Lowerer {
        module,
        symbols: symbols(module),
        program: &program,
        graph: if fold { Graph::folding() } else { Graph::default() },
        sizes: Sizes::default(),
        assumed: Assumptions::new(),
        registry: Registry::default(),
        obstacles: vec![],
        quantised: HashMap::new(),
        values: vec![Value::Unknown; program.values.len()],
    };
    for (port, shape) in program.inputs.iter().zip(shapes) {
        lowerer.values[port.value.0] = lowerer.input(port, shape.as_deref())?;
    }
    let lowered = program.ops.iter().map(|op| lowerer.op(op)).collect::<Result<_, _>>()?;
    let is_lost = |port: &&Port| lowerer.values[port.value.0].node().is_none();
    if let Some(port) =
        program.outputs.iter().find(is_lost).filter(|_| lowerer.obstacles.is_empty())
    {
        let obstacle =
            Diagnostic::new(format!("output `{}` has no value that a file can hold", port.name()));
        lowerer.obstacles.push(obstacle.at(&program.span));
    }
    let Lowerer { graph, sizes, assumed, registry, obstacles, values, quantised, .. } = lowerer;
    Ok(Analysis {
        program,
        graph,
        sizes,
        assumed,
        resources: registry.resources,
        obstacles,
        values,
        quantised,
        lowered,
    })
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

impl Lowerer<'_> {
    fn input(&mut self, port: &Port, given: Option<&[usize]>) -> Result<Value, Diagnostic> {
        let ty = &self.program[port.value].declared;
        let (name, span) = (port.name(), &self.program.span);
        if let (Some(given), (_, Some(shape))) = (given, declared::parts(ty)) {
            let fits = |(size, declared): (&usize, &Option<u64>)| {
                declared.is_none_or(|n| n == *size as u64)
            };
            if given.len() != shape.len() || !given.iter().zip(&shape).all(fits) {
                let given = shape_text(given);
                let message =
                    format!("input `{name}` has the shape {given}, and the model takes {ty}");
                return Err(Diagnostic::new(message).at(span));
            }
        }
        let value = self.declared_value(port.value, given);
        if value == Value::Unknown {
            let obstacle = Diagnostic::new(format!("devplace cannot take input `{name}` as {ty}"));
            let lacks_only_rank = ty.dtype().is_some() && given.is_none();
            let help = format!("give its shape with --shape {name}=8x128");
            self.obstacles
                .push(if lacks_only_rank { obstacle.help(help) } else { obstacle }.at(span));
        }
        Ok(value)
    }

    /// A value that nothing in the graph computes, as it is declared.
    fn declared_value(&mut self, value: ValueIndex, given: Option<&[usize]>) -> Value {
        let (dtype, shape) = declared::parts(&self.program[value].declared);
        let shape = shape.or(given.map(|given| vec![None; given.len()]));
        let bits = match self.program[value].declared.element() {
            Type::Quantized(quantized) => Some(quantized.storage_bits),
            _ => None,
        };
        let is_sized =
            |shape: &Vec<_>| shape.len() <= MAX_RANK && (dtype.is_some() || bits.is_some());
        let Some(shape) = shape.filter(is_sized) else { return Value::Unknown };
        let mut dim = |(axis, size): (usize, Option<u64>)| {
            size.map_or_else(
                || self.symbol(value, axis, given.map(|given| given[axis])),
                declared::dim,
            )
        };
        let shape = shape.into_iter().enumerate().map(&mut dim).collect();
        let Some(dtype) = dtype else {
            self.quantised.extend(bits.map(|bits| (value, Quantised { bits, shape })));
            return Value::Unknown;
        };
        Value::Tensor(self.graph.input(TensorType { dtype, shape }))
    }

    fn symbol(&mut self, value: ValueIndex, axis: usize, given: Option<usize>) -> Dim {
        let symbol = Symbol(self.sizes.0.len());
        self.sizes.0.push(given.or_else(|| self.guess(value, axis)).unwrap_or(1));
        if given.is_none() {
            self.assumed.insert(symbol, (value, axis));
        }
        symbol.into()
    }

    /// A result's dynamic size is most often that of an operand along the same axis: the batch.
    fn guess(&self, value: ValueIndex, axis: usize) -> Option<usize> {
        let (producer, _) = self.program[value].producer?;
        let shape = |operand: ValueIndex| match self.values[operand.0].node() {
            Some(node) => Some(&self.graph[node].ty.shape),
            None => self.quantised.get(&operand).map(|quantised| &quantised.shape),
        };
        let mut sizes =
            self.program[producer].reads().filter_map(|operand| shape(operand)?.get(axis));
        sizes.find(|size| size.as_static().is_none()).map(|size| size.size(&self.sizes))
    }

    fn op(&mut self, op: &SourceOp) -> Result<Lowered, Diagnostic> {
        let (first_node, first_guard) = (self.graph.node_count(), self.graph.guards().len());
        let operands: Vec<Value> = op.operands.iter().map(|&value| self.operand(value)).collect();
        let outcome = self.apply(op, &operands).map_err(|failure| match failure {
            // A branch may be written for other shapes than these, and then it is not taken.
            Failure::Invalid(why) if op.timing == Timing::Conditionally => {
                Failure::Unsupported(why)
            }
            other => other,
        });
        let (action, mutates, stored) = match outcome {
            Ok(Effects { action, mutates, stored, obstacle }) => {
                self.obstacles.extend(obstacle.map(|why| op.error(why)));
                (action, mutates, stored)
            }
            Err(Failure::Invalid(why)) => {
                let types =
                    operands.iter().filter_map(|value| Some(self.graph[value.node()?].ty.clone()));
                return Err(with_operands(op.error(why), types));
            }
            Err(Failure::Elided) => {
                let obstacle = op.error("its values were elided when the model was printed");
                self.give_up(op, Some(obstacle.help("print the model with its constants in full")));
                (Action::Elided, false, None)
            }
            Err(Failure::Unsupported(why)) => {
                // An op that lacks only its operands' types is not the one to blame.
                let is_blameless = lowering_of(&op.kind).is_some()
                    && operands.contains(&Value::Unknown)
                    && !self.obstacles.is_empty();
                self.give_up(op, (!is_blameless).then(|| op.error(&why)));
                (Action::Unlowered(why), true, None)
            }
        };
        let (nodes, guards) =
            (first_node..self.graph.node_count(), first_guard..self.graph.guards().len());
        Ok(Lowered { action, mutates, nodes, guards, stored })
    }

    /// A value that a loop carries has no op of its own, so it is made when it is first used.
    fn operand(&mut self, value: ValueIndex) -> Value {
        if self.values[value.0] == Value::Unknown && !self.program[value].may_be.is_empty() {
            self.values[value.0] = self.common_value(value).unwrap_or(Value::Unknown);
        }
        self.values[value.0]
    }

    /// A value with what the values that it may be have in common.
    fn common_value(&mut self, value: ValueIndex) -> Option<Value> {
        let mut types = Vec::new();
        for &source in &self.program[value].may_be {
            // One step back reaches the initial value of what a loop carries.
            let initial = self.program[source]
                .may_be
                .first()
                .map_or(Value::Unknown, |first| self.values[first.0]);
            match Some(self.values[source.0])
                .filter(|&own| own != Value::Unknown)
                .unwrap_or(initial)
            {
                Value::Tensor(node) => types.push(self.graph[node].ty.clone()),
                resource @ Value::Resource(_) => return Some(resource),
                Value::Unknown => {}
            }
        }
        let mut common = types.pop()?;
        if types.iter().any(|ty| ty.dtype != common.dtype || ty.shape.len() != common.shape.len()) {
            return None;
        }
        for (axis, size) in common.shape.iter_mut().enumerate() {
            if types.iter().any(|ty| ty.shape[axis] != *size) {
                *size = self.symbol(value, axis, None);
            }
        }
        Some(Value::Tensor(self.graph.input(common)))
    }

    fn apply(&mut self, op: &SourceOp, operands: &[Value]) -> Result<Effects, Failure> {
        let effects =
            Effects { action: Action::Compute, mutates: false, stored: None, obstacle: None };
        if op.body.is_some() {
            return Ok(effects);
        }
        let is_control_flow =
            op.results.iter().any(|&result| !self.program[result].may_be.is_empty());
        let why = if is_control_flow {
            "devplace cannot execute control flow"
        } else {
            "devplace has no lowering for this op"
        };
        let lowering = lowering_of(&op.kind).ok_or_else(|| Failure::Unsupported(why.into()))?;
        if operands.contains(&Value::Unknown) {
            return Err(Failure::Unsupported("the type of an operand is not known".into()));
        }
        let declared: Vec<&Type> =
            op.results.iter().map(|&value| &self.program[value].declared).collect();
        let mut context = Context {
            module: self.module,
            symbols: &self.symbols,
            source: op,
            operands,
            declared: &declared,
            graph: &mut self.graph,
            sizes: &self.sizes,
            assumed: &self.assumed,
            registry: &mut self.registry,
            effects,
        };
        let results = match lowering {
            Lowering::One(lower) => vec![Value::Tensor(lower(&mut context)?)],
            Lowering::Many(lower) => lower(&mut context)?,
        };
        let effects = context.effects;
        if results.len() != declared.len() {
            return Err(Failure::Invalid(format!(
                "it has {} results, not {}",
                results.len(),
                declared.len()
            )));
        }
        for ((result, declared), value) in results.into_iter().zip(declared).zip(&op.results) {
            if let Value::Tensor(node) = result {
                declared::require(&mut self.graph, node, declared)?;
            }
            self.values[value.0] = result;
        }
        Ok(effects)
    }

    /// Leaves an op's results as they are declared, or as control flow hands them on.
    fn give_up(&mut self, op: &SourceOp, obstacle: Option<Diagnostic>) {
        self.obstacles.extend(obstacle);
        for &result in &op.results {
            self.values[result.0] = match self.program[result].declared.element() {
                _ if let Some(common_value) = self.common_value(result) => common_value,
                Type::Resource(_) => {
                    let resource = Resource { name: op.name.clone(), kind: ResourceKind::Opaque };
                    Value::Resource(self.registry.find_or_add(
                        Identity::Result(result),
                        DeviceName::default(),
                        resource,
                    ))
                }
                _ => self.declared_value(result, None),
            };
        }
    }
}
