//! Ops that cannot be lowered until the data says how: a shape, a bound or an axis.
//!
//! Such an op is lowered on trial, with stand-ins for that data, to learn its cost and the ranks of
//! its results. When it runs it is lowered again, alone, with the data as constants.

use std::collections::BTreeSet;

use devplace_diagnostic::Diagnostic;
use devplace_ir::Module;
use devplace_prim::{Dim, NodeId, Symbol, TensorType};
use devplace_tensor::{DType, Scalar, Tensor, element_count};

use super::lowerer::Lowerer;
use super::{Action, Analysis, Lifetime, Value};
use crate::context::{Effects, Failure, Result, unsupported};
use crate::program::Flow;
use crate::{OpIndex, Port, Program, SourceOp, Timing, ValueIndex, ValueInfo};

/// The most elements of an operand that decides how an op is lowered.
const MAX_DECISIVE: usize = 256;

/// An operand of a deferred op, when it runs.
#[derive(Clone, PartialEq)]
pub enum Given {
    /// Its elements decide how the op is lowered.
    Contents(Tensor),
    Shape(Vec<usize>),
}

/// An op's lowering, with stand-ins for the operands whose data it asked for.
struct Trial {
    outcome: Result<(Vec<Value>, Effects)>,
    /// The positions of those operands.
    decisive: BTreeSet<usize>,
    /// Whether any stand-in is a plain guess, and not a symbol.
    is_guessed: bool,
}

/// A stand-in's element, by its position.
type Guess = fn(usize) -> usize;

impl Lowerer<'_> {
    /// Lowers an op, on trial if the data decides how.
    pub(super) fn apply_or_defer(
        &mut self,
        index: usize,
        operands: &[Value],
    ) -> Result<(Vec<Value>, Effects)> {
        let first_symbol = self.sizes.0.len();
        // Ones suit sizes and strides, and counting suits axes.
        let mut trial = self.trial(index, operands, |_| 1)?;
        if matches!(trial.outcome, Err(Failure::Invalid(_))) && !trial.decisive.is_empty() {
            trial = self.trial(index, operands, |position| position)?;
        }
        let Trial { outcome, decisive, is_guessed } = trial;
        let (results, mut effects) = match outcome {
            Ok((results, effects)) if decisive.is_empty() && !effects.is_guessed => {
                return Ok((results, effects));
            }
            Ok((results, effects)) => (Some(results), effects),
            Err(Failure::Invalid(_)) if !decisive.is_empty() => (None, Effects::default()),
            Err(failure) => return Err(failure),
        };
        let Some(operands) = operands.iter().map(|value| value.node()).collect::<Option<Vec<_>>>()
        else {
            return unsupported("on a resource or a list, where the data decides a size");
        };
        let is_guessed = is_guessed || effects.is_guessed;
        let is_sure = |size: &Dim| !is_guessed && !size.mentions(&|Symbol(n)| n >= first_symbol);
        let results = self.deferred_results(index, results, is_sure)?;
        let is_decisive = |(position, &node): (usize, &NodeId)| {
            let is_small = self.graph[node]
                .ty
                .static_shape()
                .is_some_and(|s| element_count(&s) <= MAX_DECISIVE);
            (node, decisive.contains(&position) || (is_small && self.graph.is_known(node)))
        };
        let operands = operands.iter().enumerate().map(is_decisive).collect();
        effects.action = Action::Deferred { operands, results: results.clone() };
        Ok((results.into_iter().map(Value::Tensor).collect(), effects))
    }

    fn trial(&mut self, index: usize, operands: &[Value], guess: Guess) -> Result<Trial> {
        let (mut operands, mut decisive, mut is_guessed) =
            (operands.to_vec(), BTreeSet::new(), false);
        loop {
            let first_node = self.graph.node_count();
            let sources = match self.apply(index, &operands) {
                Err(Failure::NeedsData(node)) => self.sources(node, first_node),
                outcome => return Ok(Trial { outcome, decisive, is_guessed }),
            };
            let nodes =
                operands.iter().enumerate().filter_map(|(at, value)| Some((at, value.node()?)));
            let found: Vec<_> = nodes.filter(|(_, node)| sources.contains(node)).collect();
            if found.is_empty() {
                return unsupported("where its own work decides a size or an axis");
            }
            for (position, node) in found {
                // Symbols come first, where the lowering may be able to follow them.
                let ty = self.graph[node].ty.clone();
                let is_symbolic =
                    decisive.insert(position) && matches!(ty.dtype, DType::I32 | DType::I64);
                is_guessed |= !is_symbolic || ty.static_shape().is_none();
                operands[position] = Value::Tensor(self.stand_in(&ty, is_symbolic, guess)?);
            }
        }
    }

    /// The nodes from before `first_node` that `node` is computed from, and that are not constant.
    fn sources(&self, node: NodeId, first_node: usize) -> BTreeSet<NodeId> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![node]);
        while let Some(node) = pending.pop() {
            if seen.insert(node) && node.index() >= first_node {
                pending.extend(&self.graph[node].operands);
            }
        }
        seen.retain(|&node| node.index() < first_node && self.graph.static_value(node).is_none());
        seen
    }

    fn stand_in(&mut self, ty: &TensorType, is_symbolic: bool, guess: Guess) -> Result<NodeId> {
        let (dtype, shape) = (ty.dtype, self.sizes.shape(&ty.shape));
        if element_count(&shape) > MAX_DECISIVE || dtype == DType::String {
            return unsupported(format!(
                "where strings or over {MAX_DECISIVE} numbers decide a size or an axis"
            ));
        }
        let guesses = (0..element_count(&shape)).map(guess);
        Ok(if is_symbolic {
            let unknowns =
                guesses.map(|guess| self.late.add(&mut self.sizes, guess, Lifetime::Round));
            self.graph.sizes(dtype, &shape, unknowns.collect())
        } else {
            let numbers = guesses.map(|guess| Scalar::Int(guess as i128).cast(dtype));
            self.graph.constant(Tensor::from_scalars(dtype, &shape, numbers))
        })
    }

    /// Nodes with the ranks that the trial gave or else that are declared, and the sizes that are sure.
    fn deferred_results(
        &mut self,
        index: usize,
        trial: Option<Vec<Value>>,
        is_sure: impl Fn(&Dim) -> bool,
    ) -> Result<Vec<NodeId>> {
        let (op, mut results) = (&self.program.ops[index], Vec::new());
        for (position, &result) in op.results.iter().enumerate() {
            let tried = trial.as_ref().and_then(|trial| trial.get(position)?.node());
            let tried = tried.map(|node| self.graph[node].ty.shape.clone());
            let (dtype, declared) = super::declared::parts(&self.program[result].declared);
            let declared = declared.or_else(|| Some(vec![None; tried.as_ref()?.len()]));
            let (Some(dtype), Some(declared)) = (dtype, declared) else {
                return unsupported("where the data decides the rank of its result");
            };
            let size = |(axis, declared): (usize, Option<u64>)| match (
                declared,
                tried.as_ref().and_then(|shape| shape.get(axis)),
            ) {
                (Some(size), _) => super::declared::dim(size),
                (None, Some(size)) if is_sure(size) => size.clone(),
                (None, tried) => {
                    let guess = tried.map_or(1, |size| size.size(&self.sizes).max(1));
                    self.late.add(&mut self.sizes, guess, op.timing.lifetime())
                }
            };
            let shape = declared.into_iter().enumerate().map(size).collect();
            results.push(self.graph.input(TensorType { dtype, shape }));
        }
        Ok(results)
    }
}

impl Analysis {
    /// A deferred op as a program of its own, whose inputs are the operands of which only a shape
    /// is given. It is deferred again if, with these contents, it needs those of other operands.
    pub fn specialise(
        &self,
        module: &Module,
        index: OpIndex,
        given: &[Given],
    ) -> std::result::Result<Self, Diagnostic> {
        let op = &self.program[index];
        let info = |&value: &ValueIndex| ValueInfo {
            declared: self.program[value].declared.clone(),
            producer: None,
        };
        let values: Vec<ValueInfo> = op.operands.iter().chain(&op.results).map(info).collect();
        let [operands, results] = [0..given.len(), given.len()..values.len()]
            .map(|values| values.map(ValueIndex).collect::<Vec<_>>());
        let port = |&value: &ValueIndex| Port { value, names: vec![op.name.clone()] };
        let is_input = |value: &&ValueIndex| matches!(given[value.0], Given::Shape(_));
        let program = Program {
            inputs: operands.iter().filter(is_input).map(port).collect(),
            outputs: results.iter().map(port).collect(),
            ops: vec![SourceOp {
                operands,
                results,
                captures: vec![],
                timing: Timing::EachCall,
                ..op.clone()
            }],
            flow: vec![Flow::Ops(0..1)],
            values,
            precision: self.program.precision,
            ..Program::default()
        };
        let Action::Deferred { operands, .. } = &self[index].action else {
            unreachable!("only a deferred op is specialised")
        };
        let mut lowerer = Lowerer::new(module, &program, true);
        lowerer.first_index = index.0;
        for ((given, &(node, _)), value) in given.iter().zip(operands).zip(&mut lowerer.values) {
            *value = Value::Tensor(match given {
                Given::Contents(tensor) => lowerer.graph.constant(tensor.clone()),
                Given::Shape(shape) => lowerer.graph.input(TensorType {
                    dtype: self.graph[node].ty.dtype,
                    shape: shape.iter().map(|&size| size.into()).collect(),
                }),
            });
        }
        let mut alone = lowerer.finish()?;
        alone.obstacles.pop().map_or(Ok(Self { program, ..alone }), Err)
    }
}
