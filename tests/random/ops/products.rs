//! Matrix products and convolutions.

use devplace::DType;

use super::elementwise::{cast, tamed};
use super::layout::reshaped;
use super::reductions::softmax;
use crate::array::{Array, positions, with};
use crate::value::{Size, Type, Value, fixed};
use crate::writer::{Writer, form};

pub fn product(w: &mut Writer) -> Option<Value> {
    let x = w.numbers(|x| matches!(x.rank(), 2 | 3))?;
    let (last, is_transposed) = (x.rank() - 1, w.chance(0.3));
    let (summed, free) = if is_transposed { (last, last - 1) } else { (last - 1, last) };
    let shape = with(&with(&x.shape, summed, x.shape[last]), free, Size::Fixed(w.size()));
    let found = w.pick(|y| y.rank() == x.rank() && with(&y.shape, free, shape[free]) == shape);
    let y = match found.filter(|_| w.rng.bool()) {
        Some(y) => w.small(&y, x.dtype)?,
        None => w.exactly(x.dtype, &shape)?,
    };
    let [x, y] = sometimes_bytes(w, [x, y])?;
    multiplied(w, &x, &y, is_transposed)
}

/// Its result is rounded, so nothing may be decided by it.
pub fn attention(w: &mut Writer) -> Option<Value> {
    let x = w.numbers(|x| matches!(x.rank(), 2 | 3))?;
    let x = tamed(w, &x)?;
    let (queries, keys) = (cast(w, &x, DType::F32)?, w.exactly(DType::F32, &x.shape)?);
    let scores = multiplied(w, &queries, &keys, true)?;
    let shares = softmax(w, &scores)?;
    multiplied(w, &shares, &queries, false)
}

fn multiplied(w: &mut Writer, x: &Value, y: &Value, is_transposed: bool) -> Option<Value> {
    let last = x.rank() - 1;
    let (summed, free) = if is_transposed { (last, last - 1) } else { (last - 1, last) };
    let bound = x.bound * y.bound * x.shape[last].most() as f64;
    let ty = Type::new(sum_type(x), with(&x.shape, last, y.shape[free]), bound);
    let form = if x.dtype == DType::I8 || w.in_stablehlo() {
        let batch = "lhs_batching_dimensions = [0], rhs_batching_dimensions = [0], ";
        let numbers = format!(
            "#stablehlo.dot<{}lhs_contracting_dimensions = [{last}], rhs_contracting_dimensions = [{summed}]>",
            batch.repeat(last - 1)
        );
        form("stablehlo.dot_general").with("dot_dimension_numbers", numbers)
    } else if last == 1 {
        form("tf.MatMul").with("transpose_b", is_transposed)
    } else {
        form("tf.BatchMatMulV2").with("adj_y", is_transposed)
    };
    w.op(form, &[x, y], ty, move |x| {
        Array::new(&with(&x[0].shape, last, x[1].shape[free]), |at| {
            let column = with(at, free, at[last]);
            x[0].line(at, last).zip(x[1].line(&column, summed)).map(|(a, b)| a * b).sum()
        })
    })
}

pub fn convolution(w: &mut Writer) -> Option<Value> {
    let (x, [height, width, channels]) = images(w)?;
    let groups = if w.chance(0.3) { channels } else { 1 };
    let features = if groups == 1 { w.size() } else { groups * w.rng.usize(1..3) };
    let (stride, pad) = (w.rng.usize(1..3), w.rng.usize(..2));
    let taps = [height, width].map(|size| w.rng.usize(1..=(size + 2 * pad).min(3)));
    let outputs = |size: usize, taps: usize| (size + 2 * pad - taps) / stride + 1;
    let tail = [outputs(height, taps[0]), outputs(width, taps[1]), features];
    let window = [taps[0], taps[1], channels / groups];
    let filter = w.exactly(x.dtype, &fixed(&[&window[..], &[features]].concat()))?;
    let [x, filter] = sometimes_bytes(w, [x, filter])?;
    let bound = x.bound * filter.bound * window.iter().product::<usize>() as f64;
    let ty = Type::new(sum_type(&x), [&x.shape[..1], &fixed(&tail)].concat(), bound);
    let form = match x.dtype == DType::I8 || w.in_stablehlo() {
        true => form("stablehlo.convolution")
            .with("dimension_numbers", "#stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>")
            .with_sizes("window_strides", [stride; 2])
            .with("padding", format!("dense<{pad}> : tensor<2x2xi64>"))
            .with("feature_group_count", groups)
            .with("batch_group_count", 1),
        false => form("tf.Conv2D")
            .with("strides", format!("[1, {stride}, {stride}, 1]"))
            .with("padding", "\"EXPLICIT\"")
            .with("explicit_paddings", format!("[0, 0, {pad}, {pad}, {pad}, {pad}, 0, 0]")),
    };
    w.op(form, &[&x, &filter], ty, move |x| {
        Array::new(&[&x[0].shape[..1], &tail].concat(), |at| {
            let term = |tap: Vec<usize>| {
                let row = (at[1] * stride + tap[0]).checked_sub(pad).filter(|&i| i < height)?;
                let column = (at[2] * stride + tap[1]).checked_sub(pad).filter(|&i| i < width)?;
                let channel = at[3] / (features / groups) * window[2] + tap[2];
                let weight = x[1].get(&[tap[0], tap[1], tap[2], at[3]]);
                Some(x[0].get(&[at[0], row, column, channel]) * weight)
            };
            positions(&window).filter_map(term).sum()
        })
    })
}

/// A batch of floats, with its height, width and channels.
pub fn images(w: &mut Writer) -> Option<(Value, [usize; 3])> {
    let x = w.numbers(|x| matches!(x.rank(), 3 | 4))?;
    let mut x = if x.is_float() { x } else { w.small(&x, DType::F32)? };
    let mut sizes = x.shaped(x.shape[1..].into()).fixed_shape()?;
    if x.rank() == 3 {
        sizes.insert(w.rng.usize(..3), 1);
        x = reshaped(w, &x, [&x.shape[..1], &fixed(&sizes)].concat())?;
    }
    Some((x, sizes.try_into().ok()?))
}

/// As in a quantised model.
fn sometimes_bytes(w: &mut Writer, [x, y]: [Value; 2]) -> Option<[Value; 2]> {
    match w.chance(w.stablehlo_share / 4.0) {
        true => Some([cast(w, &x, DType::I8)?, cast(w, &y, DType::I8)?]),
        false => Some([x, y]),
    }
}

fn sum_type(x: &Value) -> DType {
    if x.dtype == DType::I8 { DType::I32 } else { x.dtype }
}
