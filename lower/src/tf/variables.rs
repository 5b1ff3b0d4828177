//! Resource variables.

use devplace_prim::{Binary, NodeId, Prim, ScalarOp};

use super::handle;
use crate::context::{Context, Failure, Result, invalid, unsupported};
use crate::rules::{Rule, many, one};
use crate::{ResourceKind, Value, Variable};

pub(super) const RULES: &[Rule] = &[
    many("tf.VarHandleOp", |cx| Ok(vec![handle(cx, ResourceKind::Variable(Variable::default()))?])),
    many("tf_saved_model.global_tensor", global_tensor),
    one("tf.ReadVariableOp", read),
    one("tf.ResourceGather", gather),
    many("tf.AssignVariableOp", |cx| store(cx, cx.tensors_from::<1>(1)?[0])),
    many("tf.AssignAddVariableOp", |cx| update(cx, Binary::Add)),
    many("tf.AssignSubVariableOp", |cx| update(cx, Binary::Sub)),
];

fn global_tensor(cx: &mut Context) -> Result<Vec<Value>> {
    let initial = Some(cx.constant()?);
    Ok(vec![handle(cx, ResourceKind::Variable(Variable { initial, ..Variable::default() }))?])
}

/// The variable that the first operand refers to.
fn variable<'a>(cx: &'a mut Context) -> Result<&'a mut Variable> {
    let Some(id) = cx.operands.first().and_then(|operand| operand.resource()) else {
        return invalid("its first operand must be a variable");
    };
    match &mut cx.registry[id].kind {
        ResourceKind::Variable(variable) => Ok(variable),
        ResourceKind::Table { .. } => invalid("its first operand is a table, not a variable"),
        ResourceKind::Opaque => unsupported("on a variable that the model does not make"),
    }
}

fn read(cx: &mut Context) -> Result<NodeId> {
    let Variable { initial, at_start, assigned } = *variable(cx)?;
    if let Some(latest) = assigned.or(at_start) {
        return Ok(latest);
    }
    let Some(initial) = initial else {
        return Err(Failure::Unsupported("it reads a variable that nothing has assigned".into()));
    };

    let at_start = cx.graph.input(cx.graph[initial].ty.clone());
    variable(cx)?.at_start = Some(at_start);
    Ok(at_start)
}

fn gather(cx: &mut Context) -> Result<NodeId> {
    let (table, [indices]) = (read(cx)?, cx.tensors_from(1)?);
    super::slices::take(cx, table, indices, 0)
}

fn update(cx: &mut Context, op: Binary) -> Result<Vec<Value>> {
    let (old, [change]) = (read(cx)?, cx.tensors_from(1)?);
    let new = cx.add(Prim::Map(ScalarOp::Binary(op)), &[old, change])?;
    store(cx, new)
}

fn store(cx: &mut Context, value: NodeId) -> Result<Vec<Value>> {
    // The next call is compiled for the type that this one began with.
    if let Some(at_start) = variable(cx)?.at_start {
        cx.require_dtype(value, cx.dtype(at_start))?;
        if cx.require_same_shape(value, at_start).is_err() {
            return unsupported("where it changes the variable's shape");
        }
    }
    variable(cx)?.assigned = Some(value);
    cx.effects.mutates = true;
    cx.effects.stored = Some(value);
    Ok(vec![])
}
