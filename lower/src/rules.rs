//! The table of every op that has a lowering.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use devplace_prim::NodeId;

use crate::context::{Context, Result};
use crate::{Value, datasets, quantised, stablehlo, tf, tfl};

#[derive(Clone, Copy)]
pub(crate) enum Lowering {
    One(fn(&mut Context) -> Result<NodeId>),
    Many(fn(&mut Context) -> Result<Vec<Value>>),
}

impl Lowering {
    pub fn run(self, cx: &mut Context) -> Result<Vec<Value>> {
        match self {
            Self::One(lower) => Ok(vec![Value::Tensor(lower(cx)?)]),
            Self::Many(lower) => lower(cx),
        }
    }
}

pub(crate) type Rule = (&'static str, Lowering);

/// An op whose result is one tensor.
pub(crate) const fn one(name: &'static str, lower: fn(&mut Context) -> Result<NodeId>) -> Rule {
    (name, Lowering::One(lower))
}

/// An op with any other results.
pub(crate) const fn many(
    name: &'static str,
    lower: fn(&mut Context) -> Result<Vec<Value>>,
) -> Rule {
    (name, Lowering::Many(lower))
}

/// The ops that stand outside the dialects of the frameworks.
const OTHERS: &[Rule] = &[
    one("arith.constant", |cx| cx.constant()),
    many("devplace.from_pairs", |cx| {
        Ok(vec![Value::Complex(tf::common::components(cx, cx.tensors::<1>()?[0])?)])
    }),
    many("tensor.cast", |cx| hand_on(cx, 1)),
    many("tf_executor.Enter", |cx| hand_on(cx, 1)),
    many("tf_executor.Exit", |cx| hand_on(cx, 1)),
    many("tf_executor.LoopCond", |cx| hand_on(cx, 1)),
    many("tf_executor.Merge", |cx| hand_on(cx, 1)),
    many("tf_executor.NextIteration.Sink", |cx| hand_on(cx, 0)),
    many("tf_executor.Switch", |cx| hand_on(cx, 2)),
    many("tf_executor._SwitchN", |cx| hand_on(cx, usize::MAX)),
];

/// The program's flow says when the executor's ops run, so their first `count` results are simply
/// their operand.
fn hand_on(cx: &mut Context, count: usize) -> Result<Vec<Value>> {
    let operand = |result| cx.operands.first().filter(|_| result < count).copied();
    Ok((0..cx.declared.len()).map(|result| operand(result).unwrap_or(Value::Unknown)).collect())
}

static RULES: LazyLock<HashMap<&str, Lowering>> = LazyLock::new(|| rules().collect());

fn rules() -> impl Iterator<Item = Rule> {
    let tables = tf::RULES.iter().chain(tfl::RULES).chain(quantised::RULES).chain([&OTHERS]);
    tables.copied().flatten().copied().chain(datasets::rules()).chain(stablehlo::rules())
}

/// MHLO's ops mean what their StableHLO namesakes do.
pub(crate) fn canonical_name(kind: &str) -> Cow<'_, str> {
    kind.strip_prefix("mhlo.")
        .map_or_else(|| kind.into(), |name| format!("stablehlo.{name}").into())
}

pub(crate) fn lowering_of(kind: &str) -> Option<Lowering> {
    RULES.get(&*canonical_name(kind)).copied()
}

/// Lowers this op as the TensorFlow op `kind`, whose attributes it has, on other operands.
pub(crate) fn as_tf(cx: &mut Context, kind: &str, operands: &[Value]) -> Result<Vec<Value>> {
    let cx = &mut cx.child(cx.source, operands, cx.declared);
    lowering_of(kind).expect("the TensorFlow op has a lowering").run(cx)
}

/// The names of the ops that devplace can execute, in no order.
pub fn supported_ops() -> impl Iterator<Item = &'static str> {
    RULES
        .keys()
        .copied()
        .filter(|name| !name.starts_with("tf_data.") && !name.starts_with("devplace."))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_op_has_two_rules() {
        let mut seen = std::collections::HashSet::new();
        super::rules().for_each(|(name, _)| assert!(seen.insert(name), "{name}"));
    }
}
