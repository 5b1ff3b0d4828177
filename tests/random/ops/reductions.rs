//! Ops that fold elements along an axis or in a window.

use devplace::DType;

use super::elementwise::{ADD, Binary, MAXIMUM, MINIMUM, SUBTRACT, binary, tamed};
use super::products::images;
use crate::array::{Array, positions, with, without};
use crate::value::{Size, Type, Value, listed};
use crate::writer::{Writer, form};

pub fn reduction(w: &mut Writer) -> Option<Value> {
    let x = w.numbers(|x| x.rank() > 0)?;
    let axis = if w.rng.bool() { x.rank() - 1 } else { w.axis(&x)? };
    // The largest of no elements is no small number.
    let all = [("tf.Sum", ADD), ("tf.Max", MAXIMUM), ("tf.Min", MINIMUM)];
    let (kind, op) = if x.shape[axis].fixed().is_some() { w.one_of(&all) } else { all[0] };
    let keeps = w.rng.bool();
    let reduced = reduced(w, (kind, op), &x, axis, keeps)?;
    if keeps && w.rng.bool() { binary(w, SUBTRACT, &x, &reduced) } else { Some(reduced) }
}

/// An `i32` scalar that depends on every element.
pub fn total(w: &mut Writer, x: &Value) -> Option<Value> {
    let mut x = w.small(x, DType::I32)?;
    while x.rank() > 0 {
        x = reduced(w, ("tf.Sum", ADD), &x, 0, false)?;
    }
    Some(x)
}

fn reduced(
    w: &mut Writer,
    op: (&str, Binary),
    x: &Value,
    axis: usize,
    keeps: bool,
) -> Option<Value> {
    let (kind, Binary(_, combiner, function, ..)) = op;
    let (start, bound) = match combiner {
        "add" => (0.0, x.bound * x.shape[axis].most() as f64),
        "maximum" => (-x.bound, x.bound),
        _ => (x.bound, x.bound),
    };
    let shape = if keeps { with(&x.shape, axis, Size::Fixed(1)) } else { without(&x.shape, axis) };
    let (form, second) = match !keeps && w.in_stablehlo() {
        true => {
            let form = form("stablehlo.reduce").with_sizes("dimensions", [axis]);
            (form.around(region(Some(combiner), x)), w.scalar(x.dtype, start)?)
        }
        false => (form(kind).with("keep_dims", keeps), w.integers([axis])?),
    };
    w.op(form, &[x, &second], Type::new(x.dtype, shape, bound), move |x| {
        let shape = &x[0].shape;
        let kept =
            Array::new(&with(shape, axis, 1), |at| x[0].line(at, axis).fold(start, function));
        if keeps { kept } else { kept.reshaped(&without(shape, axis)) }
    })
}

/// It combines two elements of `x`, or else gives the second.
pub fn region(combiner: Option<&str>, x: &Value) -> String {
    let ty = x.shaped(vec![]);
    let (ops, result) = match combiner {
        Some(combiner) => (format!("%c = stablehlo.{combiner} %a, %b : {ty}"), "%c"),
        None => (String::new(), "%b"),
    };
    format!("{{ ^bb0(%a: {ty}, %b: {ty}): {ops} stablehlo.return {result} : {ty} }}")
}

pub fn running_sum(w: &mut Writer) -> Option<Value> {
    let x = w.numbers(|x| x.rank() > 0)?;
    let axis = w.axis(&x)?;
    let ty = x.within(x.bound * x.shape[axis].most() as f64);
    let along = w.scalar(DType::I32, axis as f64)?;
    w.op(form("tf.Cumsum"), &[&x, &along], ty, move |x| {
        Array::new(&x[0].shape, |at| x[0].line(at, axis).take(at[axis] + 1).sum())
    })
}

pub fn place_of_largest(w: &mut Writer) -> Option<Value> {
    let x = w.numbers(|x| x.rank() > 0)?;
    let (axis, length) = w.fixed_axis(&x)?;
    let along = w.scalar(DType::I32, axis as f64)?;
    let ty = Type::new(DType::I64, without(&x.shape, axis), length as f64);
    w.op(form("tf.ArgMax"), &[&x, &along], ty, move |x| {
        let places = Array::new(&with(&x[0].shape, axis, 1), |at| {
            let largest = x[0].line(at, axis).fold(f64::MIN, f64::max);
            x[0].line(at, axis).take_while(|&element| element < largest).count() as f64
        });
        places.reshaped(&without(&x[0].shape, axis))
    })
}

pub fn pool(w: &mut Writer) -> Option<Value> {
    let (x, [height, width, _]) = images(w)?;
    let taps = [1, w.rng.usize(1..=height.min(3)), w.rng.usize(1..=width.min(3)), 1];
    let strides = [1, w.rng.usize(1..3), w.rng.usize(1..3), 1];
    let outputs = move |axis: usize, size: usize| (size - taps[axis]) / strides[axis] + 1;
    let space = [outputs(1, height), outputs(2, width)];
    let ty = x.shaped(vec![x.shape[0], Size::Fixed(space[0]), Size::Fixed(space[1]), x.shape[3]]);
    let (form, operands) = match w.in_stablehlo() {
        true => {
            let form = form("stablehlo.reduce_window").with_sizes("window_dimensions", taps);
            let form = form.with_sizes("window_strides", strides);
            let least = w.scalar(x.dtype, -x.bound)?;
            (form.around(region(Some("maximum"), &x)), vec![x, least])
        }
        false => {
            let form = form("tf.MaxPool").with("ksize", format!("[{}]", listed(taps)));
            let form = form.with("strides", format!("[{}]", listed(strides)));
            (form.with("padding", "\"VALID\""), vec![x])
        }
    };
    w.op(form, &operands, ty, move |x| {
        Array::new(&[x[0].shape[0], space[0], space[1], x[0].shape[3]], |at| {
            let read = |tap: Vec<usize>| {
                x[0].get(&[0, 1, 2, 3].map(|axis| at[axis] * strides[axis] + tap[axis]))
            };
            positions(&taps).map(read).fold(f64::MIN, f64::max)
        })
    })
}

/// Its result is rounded, so nothing may be decided by it.
pub fn softmax(w: &mut Writer, x: &Value) -> Option<Value> {
    let axis = x.rank().checked_sub(1)?;
    let x = w.small(x, DType::F32)?;
    let x = if x.bound > 100.0 { tamed(w, &x)? } else { x };
    w.op(form("tf.Softmax"), &[&x], x.within(1.0), move |x| {
        let powers = x[0].map(f64::exp);
        let sums = Array::new(&with(&powers.shape, axis, 1), |at| powers.line(at, axis).sum());
        Array::new(&powers.shape, |at| powers.get(at) / sums.get(at))
    })
}
