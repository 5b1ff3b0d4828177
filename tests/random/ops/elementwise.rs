//! Ops on one element at a time.

use devplace::DType;

use crate::array::Array;
use crate::value::{Type, Value, exact_up_to};
use crate::writer::{Writer, form};

/// Its names in TensorFlow and StableHLO, its meaning, and what it makes of its operands' bounds.
#[derive(Clone, Copy)]
pub struct Binary(pub &'static str, pub &'static str, pub Function, pub Function);

type Function = fn(f64, f64) -> f64;

pub const ADD: Binary = Binary("AddV2", "add", |x, y| x + y, |x, y| x + y);
pub const SUBTRACT: Binary = Binary("Sub", "subtract", |x, y| x - y, |x, y| x + y);
pub const MULTIPLY: Binary = Binary("Mul", "multiply", |x, y| x * y, |x, y| x * y);
pub const MAXIMUM: Binary = Binary("Maximum", "maximum", f64::max, f64::max);
pub const MINIMUM: Binary = Binary("Minimum", "minimum", f64::min, f64::max);

pub fn unary(w: &mut Writer) -> Option<Value> {
    type Unary = (&'static str, &'static str, fn(f64) -> f64);
    let all: [Unary; 4] = [
        ("tf.Neg", "stablehlo.negate", |x| -x),
        ("tf.Abs", "stablehlo.abs", f64::abs),
        ("tf.Identity", "stablehlo.optimization_barrier", |x| x),
        ("tf.Relu", "tf.Relu", |x| x.max(0.0)),
    ];
    let (x, (tf, stablehlo, function)) = (w.numbers(|_| true)?, w.one_of(&all));
    let kind = if w.in_stablehlo() { stablehlo } else { tf };
    w.op(form(kind), &[&x], x.ty.clone(), move |x| x[0].map(function))
}

pub fn arithmetic(w: &mut Writer) -> Option<Value> {
    let x = w.numbers(|_| true)?;
    let (y, op) = (partner(w, &x)?, w.one_of(&[ADD, ADD, SUBTRACT, MULTIPLY, MAXIMUM, MINIMUM]));
    binary(w, op, &x, &y)
}

pub fn selection(w: &mut Writer) -> Option<Value> {
    let x = w.numbers(|_| true)?;
    let (limit, other) = (partner(w, &x)?, partner(w, &x)?);
    let is_less = less(w, &x, &limit)?;
    w.scope.push(is_less.clone());
    let is_plain = other.shape == x.shape && w.in_stablehlo();
    let kind = if is_plain { "stablehlo.select" } else { "tf.SelectV2" };
    w.op(form(kind), &[&is_less, &x, &other], x.within(x.bound.max(other.bound)), |x| {
        Array::new(&x[1].shape, |at| x[if x[0].get(at) == 1.0 { 1 } else { 2 }].get(at))
    })
}

pub fn conversion(w: &mut Writer) -> Option<Value> {
    let (x, dtype) = (w.pick(|_| true)?, w.dtype());
    cast(w, &x, dtype)
}

pub fn cast(w: &mut Writer, x: &Value, dtype: DType) -> Option<Value> {
    if x.dtype == dtype {
        return Some(x.clone());
    }
    let x = if x.bound > exact_up_to(dtype) { tamed(w, x)? } else { x.clone() };
    let kind = if w.in_stablehlo() { "stablehlo.convert" } else { "tf.Cast" };
    w.op(form(kind), &[&x], Type { dtype, ..x.ty.clone() }, |x| x[0].clone())
}

/// Elements from -6 to 6 that still depend on those of `x`.
pub fn tamed(w: &mut Writer, x: &Value) -> Option<Value> {
    if x.bound <= 6.0 {
        return Some(x.clone());
    }
    if !w.in_stablehlo() {
        return modulo(w, x, 7);
    }
    let seven = w.scalar(x.dtype, 7.0)?;
    w.op(form("chlo.broadcast_remainder"), &[x, &seven], x.within(6.0), |x| x[0].map(|x| x % 7.0))
}

pub fn modulo(w: &mut Writer, x: &Value, count: usize) -> Option<Value> {
    let count = count as f64;
    let divisor = w.scalar(x.dtype, count)?;
    let meaning = move |x: &[Array]| x[0].map(|x| x.rem_euclid(count));
    w.op(form("tf.FloorMod"), &[x, &divisor], x.within(count - 1.0), meaning)
}

/// `y` must broadcast to `x`.
pub fn binary(w: &mut Writer, op: Binary, x: &Value, y: &Value) -> Option<Value> {
    let Binary(tf, stablehlo, function, bound) = op;
    let (kind, y) = match w.in_stablehlo() {
        true if x.shape == y.shape || x.is_fixed() => {
            (format!("stablehlo.{stablehlo}"), spread(w, y, x)?)
        }
        true => (format!("chlo.broadcast_{stablehlo}"), y.clone()),
        false => (format!("tf.{tf}"), y.clone()),
    };
    let is_swapped = tf != SUBTRACT.0 && w.rng.bool();
    let (operands, whole) = if is_swapped { ([&y, x], 1) } else { ([x, &y], 0) };
    w.op(form(kind), &operands, x.within(bound(x.bound, y.bound)), move |x| {
        Array::new(&x[whole].shape, |at| function(x[0].get(at), x[1].get(at)))
    })
}

pub fn less(w: &mut Writer, x: &Value, y: &Value) -> Option<Value> {
    let form = match x.shape == y.shape && w.in_stablehlo() {
        true => form("stablehlo.compare")
            .with("comparison_direction", "#stablehlo<comparison_direction LT>"),
        false => form("tf.Less"),
    };
    w.op(form, &[x, y], Type::new(DType::Bool, x.shape.clone(), 1.0), |x| {
        Array::new(&x[0].shape, |at| (x[0].get(at) < x[1].get(at)).into())
    })
}

/// Numbers of the type of `x` that broadcast to it.
fn partner(w: &mut Writer, x: &Value) -> Option<Value> {
    if w.chance(0.25) {
        let trailing = &x.shape[w.rng.usize(..=x.rank())..];
        let sizes = trailing.iter().map(|size| size.fixed().unwrap_or(1));
        return w.weights(x.dtype, &sizes.collect::<Vec<_>>());
    }
    let y = w.pick(|y| y.id != x.id && y.broadcasts_to(&x.shape)).unwrap_or_else(|| x.clone());
    w.small(&y, x.dtype)
}

fn spread(w: &mut Writer, x: &Value, like: &Value) -> Option<Value> {
    let Some(shape) = like.fixed_shape().filter(|_| x.shape != like.shape) else {
        return Some(x.clone());
    };
    let form = form("stablehlo.broadcast_in_dim")
        .with_sizes("broadcast_dimensions", like.rank() - x.rank()..like.rank());
    w.op(form, &[x], x.shaped(like.shape.clone()), move |x| Array::new(&shape, |at| x[0].get(at)))
}
