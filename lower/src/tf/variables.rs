//! Variables: TensorFlow's resources and references, TFLite's, and the globals of `ml_program`.

use devplace_ir::{Attribute, Type};
use devplace_prim::{Binary, NodeId, Prim, ScalarOp, TensorType};
use devplace_tensor::{DType, Tensor};

use super::handle;
use super::updates::reference;
use crate::analysis::{is_reference, storage};
use crate::context::{Context, Failure, Result, invalid, static_shape, unsupported};
use crate::resource::NO_VALUE;
use crate::rules::{Rule, many, one};
use crate::{ResourceId, ResourceKind, Value, Variable};

pub(super) const RULES: &[Rule] = &[
    many("tf.VarHandleOp", restored),
    many("tf.VariableV2", restored),
    many("tf_saved_model.global_tensor", |cx| with_initial(cx, cx.attribute("value"))),
    many("ml_program.global", |cx| with_initial(cx, cx.attribute("value"))),
    one("ml_program.global_load", |cx| cx.read_variable(0)),
    one("ml_program.global_load_const", |cx| cx.read_variable(0)),
    many("ml_program.global_store", |cx| assign(cx, None)),
    many("tfl.var_handle", restored),
    one("tfl.read_variable", |cx| cx.read_variable(0)),
    many("tfl.assign_variable", |cx| assign(cx, None)),
    many("tfl.call_once", |_| Ok(vec![])),
    many("tf.DisableCopyOnRead", |_| Ok(vec![])),
    many("tf.IfrtLoadVariable", load_for_ifrt),
    one("tf.ReadVariableOp", |cx| cx.read_variable(0)),
    one("tf.VariableShape", shape),
    one("tf.VarIsInitializedOp", is_initialised),
    one("tf.IsVariableInitialized", is_initialised),
    many("tf.AssignVariableOp", |cx| assign(cx, None)),
    many("tf.AssignAddVariableOp", |cx| assign(cx, Some(Binary::Add))),
    many("tf.AssignSubVariableOp", |cx| assign(cx, Some(Binary::Sub))),
    many("tf.Assign", |cx| assign(cx, None)),
    many("tf.AssignAdd", |cx| assign(cx, Some(Binary::Add))),
    many("tf.AssignSub", |cx| assign(cx, Some(Binary::Sub))),
];

/// A variable that a checkpoint restores names the global that has its value.
fn restored(cx: &mut Context) -> Result<Vec<Value>> {
    let global = cx.attribute("_initial_value").and_then(|name| cx.symbols.get(name.as_symbol()?));
    with_initial(cx, global.and_then(|&global| cx.module[global].attribute("value")))
}

fn with_initial(cx: &mut Context, value: Option<&Attribute>) -> Result<Vec<Value>> {
    let own = cx.declared.first().copied();
    let is_reference = own.is_some_and(is_reference);
    let allowed = match own.map(Type::element) {
        Some(Type::Resource(subtypes)) => subtypes.first(),
        _ => own.filter(|_| is_reference),
    };
    let has_fixed_shape = allowed.and_then(static_shape).is_some();
    let held = value.and_then(Attribute::as_elements).map(|elements| &elements.ty).or(allowed);
    let declared =
        held.and_then(|ty| Some(TensorType { dtype: storage(ty)?, shape: static_shape(ty)? }));
    let initial = cx.constant_of(value).ok();
    let variable =
        Variable { declared, has_fixed_shape, is_reference, initial, ..Variable::default() };
    Ok(vec![handle(cx, ResourceKind::Variable(variable))?])
}

impl Context<'_> {
    /// The variable that an operand refers to.
    fn variable(&mut self, position: usize) -> Result<(ResourceId, &mut Variable)> {
        let Some(id) = self.operands.get(position).and_then(|operand| operand.resource()) else {
            return invalid(format!("its operand {position} must be a variable"));
        };
        match &mut self.registry[id].kind {
            ResourceKind::Variable(variable) => Ok((id, variable)),
            ResourceKind::Opaque => unsupported("on a variable that the model does not make"),
            _ => invalid(format!("its operand {position} is a resource that is no variable")),
        }
    }

    pub fn read_variable(&mut self, position: usize) -> Result<NodeId> {
        let (id, _) = self.variable(position)?;
        let latest = self.registry.latest(id, self.graph);
        self.effects.obstacle =
            self.effects.obstacle.or(self.registry.is_unset(id).then_some(NO_VALUE));
        latest.ok_or(Failure::Unsupported(NO_VALUE.into()))
    }

    pub fn write_variable(&mut self, position: usize, value: NodeId) -> Result<()> {
        let (_, variable) = self.variable(position)?;
        // The next call is compiled for the type that this one began with.
        if let (Some(at_start), has_fixed_shape) = (variable.at_start, variable.has_fixed_shape) {
            self.require_dtype(value, self.dtype(at_start))?;
            let may_change = !has_fixed_shape && self.shape(value) != self.shape(at_start);
            if may_change || self.require_same_shape(value, at_start).is_err() {
                return unsupported("where it changes the variable's shape");
            }
        }
        self.variable(position)?.1.assigned = Some(value);
        self.effects.mutated.get_or_insert_default().push(value);
        Ok(())
    }
}

fn shape(cx: &mut Context) -> Result<NodeId> {
    let (value, dtype) = (cx.read_variable(0)?, cx.result_dtype()?);
    Ok(cx.graph.sizes(dtype, &[cx.rank(value)], cx.shape(value)))
}

/// The key that stands for the variable in an `IfrtCall`, and its value, which that call gets.
fn load_for_ifrt(cx: &mut Context) -> Result<Vec<Value>> {
    let key = cx.graph.constant(Tensor::scalar(DType::String, cx.source.name.as_bytes().into()));
    Ok(vec![Value::Tensor(key), Value::Tensor(cx.read_variable(0)?)])
}

fn is_initialised(cx: &mut Context) -> Result<NodeId> {
    let (_, variable) = cx.variable(0)?;
    match variable.initial.or(variable.assigned) {
        Some(_) => cx.scalar(DType::Bool, true.into()),
        None => unsupported("on a variable that only an earlier call can have assigned"),
    }
}

fn assign(cx: &mut Context, combine: Option<Binary>) -> Result<Vec<Value>> {
    let [mut value] = cx.tensors_from(1)?;
    if let Some(op) = combine {
        let old = cx.read_variable(0)?;
        value = cx.add(Prim::Map(ScalarOp::Binary(op)), &[old, value])?;
    }
    cx.write_variable(0, value)?;
    Ok(reference(cx))
}
