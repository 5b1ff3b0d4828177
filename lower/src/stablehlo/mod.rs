//! The ops of StableHLO and CHLO, as their specifications define them.
//!
//! Most rules are written for real numbers. [`lower`] extends them to narrow, quantised and complex
//! ones.

mod body;
mod checks;
mod chlo;
mod collectives;
mod complex;
mod custom_calls;
mod elementwise;
mod gather;
mod lapack;
mod linear;
mod matrices;
mod narrow;
mod normalisation;
mod quantised;
mod ragged;
mod random;
mod reductions;
mod scatter;
mod shapes;
mod slices;
mod sort;
mod sources;
mod tuples;
mod values;
mod windows;

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::Value;
use crate::context::{Context, Result};
use crate::rules::{Lowering, Rule, canonical_name, many};
pub(crate) use linear::{Convolution, dot_along};
pub(crate) use narrow::carrier;

/// What a rule does with elements, which decides how it extends to other types.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Each result element follows from the operands' elements at its position.
    Elementwise,
    /// It only moves them.
    Moves,
    /// It computes with many of them.
    Computes,
    /// It sees to their types itself.
    Any,
}

const GROUPS: &[(Kind, &[Rule])] = &[
    (Kind::Elementwise, chlo::RULES),
    (Kind::Elementwise, complex::PARTS),
    (Kind::Elementwise, elementwise::RULES),
    (Kind::Moves, gather::RULES),
    (Kind::Moves, shapes::RULES),
    (Kind::Computes, linear::RULES),
    (Kind::Computes, matrices::RULES),
    (Kind::Computes, normalisation::RULES),
    (Kind::Computes, ragged::RULES),
    (Kind::Computes, random::RULES),
    (Kind::Computes, reductions::RULES),
    (Kind::Computes, scatter::RULES),
    (Kind::Computes, sort::RULES),
    (Kind::Computes, windows::RULES),
    (Kind::Any, checks::RULES),
    (Kind::Any, collectives::RULES),
    (Kind::Any, custom_calls::RULES),
    (Kind::Any, quantised::RULES),
    (Kind::Any, sources::RULES),
    (Kind::Any, tuples::RULES),
];

static RULES: LazyLock<HashMap<&str, (Kind, Lowering)>> = LazyLock::new(|| {
    let of_group = |&(kind, rules): &(Kind, &'static [Rule])| {
        rules.iter().map(move |&(name, lowering)| (name, (kind, lowering)))
    };
    GROUPS.iter().flat_map(of_group).collect()
});

pub(crate) fn rules() -> impl Iterator<Item = Rule> {
    GROUPS.iter().flat_map(|(_, rules)| *rules).map(|(name, _)| many(name, lower))
}

/// The op must be one of [`rules`].
fn lower(cx: &mut Context) -> Result<Vec<Value>> {
    if narrow::is_involved(cx) { narrow::lower(cx) } else { lower_in_whole_bytes(cx) }
}

fn lower_in_whole_bytes(cx: &mut Context) -> Result<Vec<Value>> {
    match RULES[&*canonical_name(&cx.source.kind)] {
        (Kind::Any, lowering) => lowering.run(cx),
        (kind, _) if quantised::is_involved(cx) => quantised::lower(cx, kind),
        _ => lower_unquantised(cx),
    }
}

fn lower_unquantised(cx: &mut Context) -> Result<Vec<Value>> {
    let name = canonical_name(&cx.source.kind);
    let (kind, lowering) = RULES[&*name];
    match cx.operands.iter().any(|operand| matches!(operand, Value::Complex(_))) {
        true => complex::lower(cx, &name, kind, lowering),
        false => lowering.run(cx),
    }
}
