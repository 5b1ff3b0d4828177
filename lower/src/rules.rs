//! The table of every op that has a lowering.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use devplace_prim::NodeId;

use crate::context::{Context, Result};
use crate::{Value, stablehlo, tf};

#[derive(Clone, Copy)]
pub(crate) enum Lowering {
    One(fn(&mut Context) -> Result<NodeId>),
    Many(fn(&mut Context) -> Result<Vec<Value>>),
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

/// The dialects of which only the constants are lowered.
const CONSTANTS: &[Rule] =
    &[one("arith.constant", |cx| cx.constant()), one("tfl.pseudo_const", |cx| cx.constant())];

static RULES: LazyLock<HashMap<&str, Lowering>> = LazyLock::new(|| {
    tf::RULES
        .iter()
        .chain(stablehlo::RULES)
        .chain([&CONSTANTS])
        .flat_map(|rules| rules.iter().copied())
        .collect()
});

/// MHLO's ops mean what their StableHLO namesakes do.
pub(crate) fn canonical_name(kind: &str) -> Cow<'_, str> {
    kind.strip_prefix("mhlo.")
        .map_or_else(|| kind.into(), |name| format!("stablehlo.{name}").into())
}

pub(crate) fn lowering_of(kind: &str) -> Option<Lowering> {
    RULES.get(&*canonical_name(kind)).copied()
}

/// The names of the ops that devplace can execute, in no order.
pub fn supported_ops() -> impl Iterator<Item = &'static str> {
    RULES.keys().copied()
}
