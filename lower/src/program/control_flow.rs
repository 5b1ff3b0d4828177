//! Opens branches and loops, so that their ops have sizes and devices.
//!
//! The bodies are listed once, before the op that runs them, which reads their results. A loop's
//! body is seen with the types of its first round.

use devplace_ir::{Block, Op, OpId, Type};

use super::flatten::{Flattener, Frame, Result, pass};
use super::functions::Functions;
use super::scope::Scope;
use super::{SourceOp, Timing, ValueIndex};

/// Which of an op's operands its bodies get, and where their results go.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    /// All but the first, which chooses a body.
    Branch,
    /// All of them; the last body's results go round again.
    Loop,
    /// All but the last, which chooses a core.
    OnCore,
}

/// The bodies are the op's regions, or the functions that these attributes name.
fn flow_of(kind: &str) -> Option<(Flow, &'static [&'static str])> {
    Some(match kind {
        "tf.If" | "tf.StatelessIf" => (Flow::Branch, &["then_branch", "else_branch"]),
        "tf.Case" | "tf.StatelessCase" => (Flow::Branch, &["branches"]),
        "tf.RemoteCall" => (Flow::Branch, &["f"]),
        "tf.While" | "tf.StatelessWhile" => (Flow::Loop, &["cond", "body"]),
        "tf.TPUPartitionedCall" => (Flow::OnCore, &["f"]),
        "tf.IfRegion" | "tf.CaseRegion" | "tfl.if" | "stablehlo.if" | "stablehlo.case"
        | "mhlo.if" | "mhlo.case" => (Flow::Branch, &[]),
        "tf.WhileRegion" | "tfl.while" | "stablehlo.while" | "mhlo.while" => (Flow::Loop, &[]),
        _ => return None,
    })
}

impl Functions<'_> {
    /// The functions that a control-flow op runs, beside its regions. `None` for any other op.
    pub(super) fn bodies(&self, op: &Op) -> Option<Vec<OpId>> {
        let references = flow_of(&op.name)?.1.iter().filter_map(|name| op.attribute(name));
        let references =
            references.flat_map(|one| one.as_array().unwrap_or(std::slice::from_ref(one)));
        Some(references.filter_map(|reference| self.function(reference)).collect())
    }
}

impl<'a> Flattener<'a> {
    /// Lists a control-flow op and its bodies, and gives its results. `None` for any other op.
    pub(super) fn control_flow(
        &mut self,
        id: OpId,
        operands: &[ValueIndex],
        scope: &Scope,
        frame: &mut Frame,
    ) -> Result<Option<Vec<ValueIndex>>> {
        let op = &self.module[id];
        let Some((flow, _)) = flow_of(&op.name) else { return Ok(None) };
        let functions = self.functions.bodies(op).unwrap_or_default();
        let regions: Vec<&Block> =
            op.regions.iter().filter_map(|region| self.module.only_block(region)).collect();
        if !functions.iter().all(|function| self.can_open(function))
            || op.regions.iter().any(|region| region.blocks.len() > 1)
        {
            return Ok(None);
        }
        let passed = match flow {
            Flow::Branch => operands.get(1..).unwrap_or_default().to_vec(),
            Flow::OnCore => operands[..operands.len().saturating_sub(1)].to_vec(),
            Flow::Loop => self.carried(operands, regions.last().copied()),
        };
        let inner = Scope { timing: Timing::Conditionally, ..self.scope_inside(op, scope) };
        let mut returned = Vec::new();
        for function in functions {
            returned.push(self.call(op, function, &passed, &inner)?);
        }
        for block in regions {
            returned.push(self.region(op, block, &passed, &inner, frame)?);
        }
        let listed =
            SourceOp { operands: operands.into(), captures: returned.concat(), ..scope.op(id, op) };
        let results = self.list(listed);
        if flow == Flow::Loop {
            returned = returned.pop().into_iter().chain([operands.into()]).collect();
        }
        for (position, result) in results.iter().enumerate() {
            self.program.values[result.0].may_be =
                returned.iter().filter_map(|values| values.get(position).copied()).collect();
        }
        Ok(Some(results))
    }

    fn region(
        &mut self,
        op: &Op,
        block: &Block,
        passed: &[ValueIndex],
        scope: &Scope,
        frame: &mut Frame,
    ) -> Result<Vec<ValueIndex>> {
        pass(op, block, passed, frame)?;
        self.block(block, scope, frame)
    }

    /// A loop's operands as its bodies see them: of the same types, but with contents that change.
    fn carried(&mut self, operands: &[ValueIndex], body: Option<&'a Block>) -> Vec<ValueIndex> {
        let returned = body.and_then(|body| Some(&self.module[*body.ops.last()?].operands));
        let mut carried = operands.to_vec();
        for (position, value) in carried.iter_mut().enumerate() {
            let is_invariant = body.zip(returned).is_some_and(|(body, returned)| {
                body.arguments.get(position) == returned.get(position)
            });
            let (declared, producer) =
                (self.program[*value].declared.clone(), self.program[*value].producer);
            if !is_invariant && !matches!(declared.element(), Type::Resource(_)) {
                let initial = std::mem::replace(value, self.value(&declared, producer));
                self.program.values[value.0].may_be.push(initial);
            }
        }
        carried
    }

    /// Whether an op lies between a `Switch` and the `Merge` or `Exit` that ends its branch.
    pub(super) fn follows_switch(&self, op: &SourceOp) -> bool {
        let mut producers = op
            .operands
            .iter()
            .filter_map(|&value| Some(&self.program[self.program[value].producer?.0]));
        producers.any(|producer| match producer.kind.strip_prefix("tf_executor.") {
            Some("Switch" | "_SwitchN") => true,
            Some("Merge" | "Exit") => false,
            _ => producer.timing == Timing::Conditionally,
        })
    }

    /// The ops of TensorFlow 1's frames hand their operands on as they are.
    pub(super) fn forward_types(&mut self, op: &SourceOp) {
        let (results, operands) = match op.kind.strip_prefix("tf_executor.") {
            Some("Enter" | "Exit" | "LoopCond" | "Switch" | "_SwitchN") => (op.results.len(), 1),
            Some("Merge") => (1, op.operands.len()),
            _ => return,
        };
        for result in op.results.iter().take(results) {
            self.program.values[result.0].may_be =
                op.operands.iter().take(operands).copied().collect();
        }
    }
}
