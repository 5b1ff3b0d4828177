//! Ops that read or replace the parts that the data names.

use devplace::DType;

use super::elementwise::{modulo, tamed};
use super::hosted::through_list;
use super::layout::reshaped;
use super::reductions::region;
use crate::array::{Array, positions, with};
use crate::value::{Size, Value, fixed, listed};
use crate::writer::{Form, Writer, form};

pub fn gather(w: &mut Writer) -> Option<Value> {
    let x = w.pick(|x| x.rank() > 0)?;
    let (axis, length) = w.fixed_axis(&x)?;
    let count = w.pick(|x| x.rank() == 1).map_or(Size::Fixed(2), |x| x.shape[0]);
    let shape = x.fixed_shape().filter(|_| w.in_stablehlo());
    let indices = indices(w, &[count], shape.is_none().then_some(length))?;
    let Some(shape) = shape else { return gathered(w, &x, &indices, axis) };
    let others = listed((0..x.rank()).filter(|&other| other != axis));
    let numbers = format!(
        "#stablehlo.gather<offset_dims = [{others}], collapsed_slice_dims = [{axis}], start_index_map = [{axis}], index_vector_dim = 1>"
    );
    let form = form("stablehlo.gather").with("dimension_numbers", numbers);
    take(w, form.with_sizes("slice_sizes", with(&shape, axis, 1)), &[&x, &indices], axis)
}

/// An index out of range fails the call.
pub fn gathered(w: &mut Writer, x: &Value, indices: &Value, axis: usize) -> Option<Value> {
    let along = w.scalar(DType::I32, axis as f64)?;
    take(w, form("tf.GatherV2"), &[x, indices, &along], axis)
}

fn take(w: &mut Writer, form: Form, operands: &[&Value], axis: usize) -> Option<Value> {
    let ty = operands[0].shaped(with(&operands[0].shape, axis, operands[1].shape[0]));
    w.op(form, operands, ty, move |x| {
        Array::new(&with(&x[0].shape, axis, x[1].shape[0]), |at| {
            let index = (x[1].elements[at[axis]] as usize).min(x[0].shape[axis] - 1);
            x[0].get(&with(at, axis, index))
        })
    })
}

pub fn window(w: &mut Writer) -> Option<Value> {
    let x = w.pick(|x| x.rank() > 0 && x.is_fixed())?;
    let ((axis, length), mut shape) = (w.fixed_axis(&x)?, x.fixed_shape()?);
    shape[axis] = w.rng.usize(1..=length);
    let ty = x.shaped(fixed(&shape));
    let (form, places) = match w.in_stablehlo() {
        true => {
            let form = form("stablehlo.dynamic_slice").with_sizes("slice_sizes", shape.clone());
            (form, starts(w, x.rank(), axis)?)
        }
        false => {
            let counts = (0..x.rank()).map(|a| if a == axis { length - shape[a] + 1 } else { 1 });
            let (any, counts) = (indices(w, &fixed(&[x.rank()]), None)?, w.integers(counts)?);
            let starts = w.op(form("tf.FloorMod"), &[&any, &counts], counts.ty.clone(), |x| {
                Array::new(&x[0].shape, |at| x[0].get(at).rem_euclid(x[1].get(at)))
            })?;
            (form("tf.Slice"), vec![starts, w.integers(shape.clone())?])
        }
    };
    let operands: Vec<&Value> = [&x].into_iter().chain(&places).collect();
    w.op(form, &operands, ty, move |x| {
        let start = start(&x[1..], axis).min(length - shape[axis]);
        Array::new(&shape, |at| x[0].get(&with(at, axis, start + at[axis])))
    })
}

pub fn any_update(w: &mut Writer) -> Option<Value> {
    let x = w.numbers(|x| x.rank() > 0)?;
    update(w, &x)
}

/// The numbers `x`, with a part of them changed.
pub fn update(w: &mut Writer, x: &Value) -> Option<Value> {
    match w.rng.usize(..8) {
        0 => through_list(w, x),
        1..5 if w.in_stablehlo() => update_window(w, x),
        _ => scatter(w, x),
    }
}

fn update_window(w: &mut Writer, x: &Value) -> Option<Value> {
    let (axis, length) = w.fixed_axis(x)?;
    let count = if w.rng.bool() { 1 } else { w.rng.usize(1..=length) };
    let part = w.exactly(x.dtype, &with(&x.shape, axis, Size::Fixed(count)))?;
    let starts = starts(w, x.rank(), axis)?;
    let operands: Vec<&Value> = [x, &part].into_iter().chain(&starts).collect();
    let ty = x.within(x.bound.max(part.bound));
    w.op(form("stablehlo.dynamic_update_slice"), &operands, ty, move |x| {
        let (start, mut updated) = (start(&x[2..], axis).min(length - count), x[0].clone());
        for at in positions(&x[1].shape) {
            updated.set(&with(&at, axis, start + at[axis]), x[1].get(&at));
        }
        updated
    })
}

fn scatter(w: &mut Writer, x: &Value) -> Option<Value> {
    let (length, count) = (x.shape.first()?.fixed()?, w.rng.usize(1..4));
    let (adds, is_stablehlo) = (w.chance(0.3), w.in_stablehlo());
    let rows = indices(w, &fixed(&[count]), (!is_stablehlo).then_some(length))?;
    let rows = reshaped(w, &rows, fixed(&[count, 1]))?;
    let updates = w.exactly(x.dtype, &with(&x.shape, 0, Size::Fixed(count)))?;
    let numbers = format!(
        "#stablehlo.scatter<update_window_dims = [{}], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>",
        listed(1..x.rank())
    );
    let form = match is_stablehlo {
        true => form("stablehlo.scatter")
            .with("scatter_dimension_numbers", numbers)
            .around(region(adds.then_some("add"), x)),
        false => form(if adds { "tf.TensorScatterAdd" } else { "tf.TensorScatterUpdate" }),
    };
    let bound =
        if adds { x.bound + updates.bound * count as f64 } else { x.bound.max(updates.bound) };
    let ty = x.within(bound);
    w.op(form, &[x, &rows, &updates], ty, move |x| scattered(x, adds))
}

/// Of a table, its rows to change, and their updates. A row that the table lacks is left out.
pub fn scattered(x: &[Array], adds: bool) -> Array {
    let mut table = x[0].clone();
    for at in positions(&x[2].shape) {
        let row = x[1].elements[at[0]];
        if (0.0..table.shape[0] as f64).contains(&row) {
            let to = with(&at, 0, row as usize);
            table.set(&to, x[2].get(&at) + if adds { table.get(&to) } else { 0.0 });
        }
    }
    table
}

/// With no `length`, some are out of range.
pub fn indices(w: &mut Writer, shape: &[Size], length: Option<usize>) -> Option<Value> {
    let any = w.exactly(DType::I32, shape)?;
    match length {
        Some(length) => modulo(w, &any, length),
        None => tamed(w, &any),
    }
}

fn starts(w: &mut Writer, rank: usize, axis: usize) -> Option<Vec<Value>> {
    Some(with(&vec![w.scalar(DType::I32, 0.0)?; rank], axis, indices(w, &[], None)?))
}

/// From a scalar for each axis, or from a vector.
fn start(starts: &[Array], axis: usize) -> usize {
    starts.iter().flat_map(|start| &start.elements).nth(axis).map_or(0, |&start| start as usize)
}
