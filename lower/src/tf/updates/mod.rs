//! Ops that read or change parts of variables. Each works on resources and on references.

pub(crate) mod indexed;
pub(crate) mod optimisers;

use devplace_prim::NodeId;

use crate::Value;
use crate::context::{Context, Result, invalid};

/// The forms for references return the first one, and the others nothing.
pub(super) fn reference(cx: &Context) -> Vec<Value> {
    cx.operands.iter().copied().take(cx.declared.len().min(1)).collect()
}

/// The value of each operand, of which the first ones are `variables`.
fn all_values(cx: &mut Context, variables: usize) -> Result<Vec<NodeId>> {
    let operands = cx.operands;
    let value = |(position, operand): (usize, &Value)| match operand.node() {
        Some(tensor) if position >= variables => Ok(tensor),
        _ => cx.read_variable(position),
    };
    operands.iter().enumerate().map(value).collect()
}

fn exactly<const N: usize>(values: Vec<NodeId>) -> Result<[NodeId; N]> {
    let given = values.len();
    values.try_into().or_else(|_| invalid(format!("it takes {N} operands, not {given}")))
}

fn values<const N: usize>(cx: &mut Context, variables: usize) -> Result<[NodeId; N]> {
    exactly(all_values(cx, variables)?)
}
