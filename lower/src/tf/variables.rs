//! Resource variables.

use devplace_ir::{Attribute, Type};
use devplace_prim::{Binary, NodeId, Prim, ScalarOp, TensorType};

use super::handle;
use crate::context::{Context, Failure, Result, invalid, static_shape, unsupported};
use crate::rules::{Rule, many, one};
use crate::{ResourceKind, Timing, Value, Variable};

pub(super) const RULES: &[Rule] = &[
    many("tf.VarHandleOp", var_handle),
    many("tf_saved_model.global_tensor", |cx| with_initial(cx, cx.attribute("value"))),
    one("tf.ReadVariableOp", read),
    one("tf.ResourceGather", gather),
    many("tf.AssignVariableOp", |cx| store(cx, cx.tensors_from::<1>(1)?[0])),
    many("tf.AssignAddVariableOp", |cx| update(cx, Binary::Add)),
    many("tf.AssignSubVariableOp", |cx| update(cx, Binary::Sub)),
];

/// A variable that a checkpoint restores names the global that has its value.
fn var_handle(cx: &mut Context) -> Result<Vec<Value>> {
    let global = cx.attribute("_initial_value").and_then(|name| cx.symbols.get(name.as_symbol()?));
    with_initial(cx, global.and_then(|&global| cx.module[global].attribute("value")))
}

fn with_initial(cx: &mut Context, value: Option<&Attribute>) -> Result<Vec<Value>> {
    let allowed = match cx.declared.first().map(|ty| ty.element()) {
        Some(Type::Resource(subtypes)) => subtypes.first(),
        _ => None,
    };
    let has_fixed_shape = allowed.and_then(static_shape).is_some();
    let held = value.and_then(Attribute::as_elements).map(|elements| &elements.ty).or(allowed);
    let declared =
        held.and_then(|ty| Some(TensorType { dtype: ty.dtype()?, shape: static_shape(ty)? }));
    let initial = cx.constant_of(value).ok();
    Ok(vec![handle(
        cx,
        ResourceKind::Variable(Variable {
            declared,
            has_fixed_shape,
            initial,
            ..Variable::default()
        }),
    )?])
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
    const NO_VALUE: &str =
        "its variable is not assigned, and no checkpoint in `variables/` restores it";
    let variable = variable(cx)?;
    if let Some(latest) = variable.assigned.or(variable.at_start) {
        return Ok(latest);
    }
    let ty = variable.declared.clone().ok_or(Failure::Unsupported(NO_VALUE.into()))?;
    cx.effects.obstacle = variable.initial.is_none().then_some(NO_VALUE);
    let at_start = cx.graph.input(ty);
    self::variable(cx)?.at_start = Some(at_start);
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
    if cx.source.timing == Timing::AtLoad {
        cx.effects.obstacle = Some("devplace cannot run an initialiser that assigns a variable");
    }
    // The next call is compiled for the type that this one began with.
    if let Some(at_start) = variable(cx)?.at_start {
        cx.require_dtype(value, cx.dtype(at_start))?;
        let may_change = !variable(cx)?.has_fixed_shape && cx.shape(value) != cx.shape(at_start);
        if may_change || cx.require_same_shape(value, at_start).is_err() {
            return unsupported("where it changes the variable's shape");
        }
    }
    variable(cx)?.assigned = Some(value);
    cx.effects.mutates = true;
    cx.effects.stored = Some(value);
    Ok(vec![])
}
