//! Reads and writes of variables: TensorFlow's through handles, and globals by name.

use super::elementwise::tamed;
use super::indexing::{indices, scattered, update};
use crate::array::{Array, with};
use crate::value::{Size, Value, fixed};
use crate::writer::{Memory, Writer, form};

/// What a variable holds stays within this, since each sum in place is tamed at once.
pub const BOUND: f64 = 60.0;

pub fn any_read(w: &mut Writer) -> Option<Value> {
    let variable = w.rng.choice(&w.variables)?.clone();
    Some(read(w, &variable))
}

pub fn read(w: &mut Writer, variable: &Value) -> Value {
    let (form, operands) = match variable.is_handle() {
        true => (form("tf.ReadVariableOp"), vec![variable.clone()]),
        false => (form("ml_program.global_load").with("global", symbol(variable)), vec![]),
    };
    let (id, ty) = (variable.id, variable.within(variable.bound));
    w.statement(form, &operands, vec![ty], move |memory, _| vec![memory[&id].clone()]).remove(0)
}

/// It gives what was written, or what a sum in place came to.
pub fn write(w: &mut Writer) -> Option<Value> {
    let variable = w.rng.choice(&w.variables)?.clone();
    let new = match w.rng.usize(..4) {
        0 if variable.is_handle() => return scatter(w, &variable),
        1 if variable.is_handle() => add(w, &variable)?,
        2 => w.exactly(variable.dtype, &variable.shape)?,
        _ => {
            let old = read(w, &variable);
            w.scope.push(old.clone());
            update(w, &old)?
        }
    };
    let new = if new.bound > BOUND { tamed(w, &new)? } else { new };
    let (form, operands) = match variable.is_handle() {
        true => (form("tf.AssignVariableOp"), vec![variable.clone(), new.clone()]),
        false => {
            (form("ml_program.global_store").with("global", symbol(&variable)), vec![new.clone()])
        }
    };
    w.statement(form, &operands, vec![], storing(&variable, |x| x[x.len() - 1].clone()));
    Some(new)
}

fn add(w: &mut Writer, variable: &Value) -> Option<Value> {
    let addend = w.exactly(variable.dtype, &variable.shape)?;
    let operands = [variable.clone(), tamed(w, &addend)?];
    let sum = |x: &[Array]| Array::new(&x[0].shape, |at| x[0].get(at) + x[1].get(at));
    w.statement(form("tf.AssignAddVariableOp"), &operands, vec![], storing(variable, sum));
    let mut sum = read(w, variable);
    sum.ty.bound += operands[1].bound;
    Some(sum)
}

fn scatter(w: &mut Writer, variable: &Value) -> Option<Value> {
    let (length, count) = (variable.shape.first()?.fixed()?, w.rng.usize(1..4));
    let rows = indices(w, &fixed(&[count]), Some(length))?;
    let updates = w.exactly(variable.dtype, &with(&variable.shape, 0, Size::Fixed(count)))?;
    let operands = [variable.clone(), rows, tamed(w, &updates)?];
    let meaning = storing(variable, |x| scattered(x, false));
    w.statement(form("tf.ResourceScatterUpdate"), &operands, vec![], meaning);
    Some(operands[2].clone())
}

fn storing(
    &Value { id, .. }: &Value,
    new: fn(&[Array]) -> Array,
) -> impl Fn(&mut Memory, &[Array]) -> Vec<Array> + use<> {
    move |memory, operands| {
        memory.insert(id, new(operands));
        vec![]
    }
}

pub fn symbol(variable: &Value) -> String {
    format!("@variable{}", variable.id)
}
