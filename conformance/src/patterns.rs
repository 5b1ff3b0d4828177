//! The layers of real models, spelt in several ways, with the kernels that fusion makes of them.
//!
//! Their results stay well away from zero, so that a relative tolerance suits them.

use devplace_prim::{
    Binary, Comparison, Dim, OutOfRange, Prim, Reduction, ScalarOp, Symbol, Unary, WindowAxis,
};
use devplace_tensor::{DType, Tensor};

use crate::Case;
use crate::layer::Layer;

/// Each case, with the kinds of its kernels when its first call is the example.
pub fn pattern_cases() -> Vec<(Case, Vec<&'static str>)> {
    let mut cases = vec![nchw_block(), padded_pool(), rotation(), two_softmaxes()];
    cases.extend([updates(false), updates(true)]);
    for dtype in [DType::F32, DType::F16, DType::BF16] {
        cases.extend([softmax(dtype), layer_norm(dtype, 48), layer_norm(dtype, 1500)]);
    }
    let spellings = [Spelling::Plain, Spelling::KeysFirst, Spelling::ValuesFirst, Spelling::Gated];
    for spelling in spellings {
        cases.extend([[8, 8], [20, 35], [64, 64]].map(|head| attention(spelling, head)));
    }
    cases
}

/// Two updates of one table, of which the second can be in place unless the first is read later.
fn updates(is_read_later: bool) -> (Case, Vec<&'static str>) {
    let mut layer = Layer::new(DType::F32);
    let (table, row) = (layer.input(&[3.into(), symbol(0)], 1.0), layer.input(&[symbol(0)], 1.0));
    let update = |layer: &mut Layer, table, index: i32| {
        let index = layer.graph.constant(Tensor::from_vec(&[], vec![index]));
        let (combine, out_of_range) = (Some(Reduction::Sum), OutOfRange::Drop);
        layer.add(Prim::Scatter { axis: 0, combine, out_of_range }, &[table, index, row])
    };
    let first = update(&mut layer, table, 2);
    let mut result = update(&mut layer, first, 0);
    let mut kinds = vec!["copy", "scatter", "scatter"];
    if is_read_later {
        result = layer.binary(Binary::Add, result, first);
        kinds = vec!["copy", "scatter", "copy", "scatter", "elementwise"];
    }
    (layer.case(format!("updates, read later: {is_read_later}"), result), kinds)
}

fn softmax(dtype: DType) -> (Case, Vec<&'static str>) {
    let mut layer = Layer::new(dtype);
    let x = layer.input(&[symbol(0), 3.into(), symbol(1)], -2.0);
    let result = layer.softmax(x);
    (layer.case(format!("softmax of {dtype}"), result), vec!["rows"])
}

fn layer_norm(dtype: DType, width: usize) -> (Case, Vec<&'static str>) {
    let mut layer = Layer::new(dtype);
    let shape = [symbol(0), 5.into(), width.into()];
    let (x, residual) = (layer.input(&shape, -1.0), layer.input(&shape, -1.0));
    let x = layer.binary(Binary::Add, x, residual);
    let mean = layer.mean(x);
    let centred = layer.along_rows(Binary::Sub, x, mean);
    let squares = layer.binary(Binary::Mul, centred, centred);
    let (variance, epsilon) = (layer.mean(squares), layer.input(&shape[..2], 0.5));
    let variance = layer.binary(Binary::Add, variance, epsilon);
    let scale = layer.add(Prim::Map(ScalarOp::Unary(Unary::Rsqrt)), &[variance]);
    let normal = layer.along_rows(Binary::Mul, centred, scale);
    let offset = layer.input(&shape[2..], 8.0);
    let offset = layer.broadcast(offset, &[2], &shape);
    let result = layer.binary(Binary::Add, normal, offset);
    (layer.case(format!("layer normalisation of {width} {dtype}"), result), vec!["rows"])
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Spelling {
    Plain,
    /// The scores are transposed after their product, as by Keras's `einsum`.
    KeysFirst,
    /// The second product gives the result's transposition, as in JAX.
    ValuesFirst,
    /// The weights are multiplied by a mask, and the result by a number.
    Gated,
}

fn attention(spelling: Spelling, [depth, width]: [usize; 2]) -> (Case, Vec<&'static str>) {
    const HEADS: usize = 3;
    const QUERIES: usize = 13;
    let mut layer = Layer::new(DType::F32);
    let mut heads = |length: Dim, size: usize, least| {
        let x = layer.input(&[symbol(0), length.clone(), HEADS.into(), size.into()], least);
        let x = layer.add(Prim::Transpose(vec![0, 2, 1, 3]), &[x]);
        layer.add(Prim::Reshape(vec![symbol(0) * HEADS, length, size.into()]), &[x])
    };
    let query = heads(QUERIES.into(), depth, -1.0);
    let (key, value) = (heads(symbol(1), depth, -1.0), heads(symbol(1), width, 1.0));
    let shape = [symbol(0), HEADS.into(), QUERIES.into(), symbol(1)];
    let scores = if spelling == Spelling::KeysFirst {
        let query = layer.transposed(query);
        let product = layer.add(Prim::MatMul, &[key, query]);
        let product = layer.reshape(product, &[0, 1, 3, 2].map(|axis| shape[axis].clone()));
        layer.add(Prim::Transpose(vec![0, 1, 3, 2]), &[product])
    } else {
        let key = layer.transposed(key);
        let product = layer.add(Prim::MatMul, &[query, key]);
        layer.reshape(product, &shape)
    };
    let scores = layer.with_literal(Binary::Mul, scores, 0.25);

    // Where there is one key, this leaves some rows with none.
    let shape = [symbol(0).broadcast(&symbol(2)), HEADS.into(), QUERIES.into(), symbol(1)];
    let scores = layer.broadcast(scores, &[0, 1, 2, 3], &shape);
    let mask = layer.input(&[symbol(2), QUERIES.into(), symbol(1)], 0.0);
    let (mask, least) = (layer.broadcast(mask, &[0, 2, 3], &shape), layer.literal(0.5, &shape));
    let is_seen = layer.add(Prim::Map(ScalarOp::Compare(Comparison::Gt)), &[mask, least]);
    let hidden = layer.literal(f64::NEG_INFINITY, &shape);
    let scores = layer.add(Prim::Map(ScalarOp::Select), &[is_seen, scores, hidden]);
    let mut weights = layer.softmax(scores);
    if spelling == Spelling::Gated {
        weights = layer.binary(Binary::Mul, weights, mask);
    }

    let weights = layer.reshape(weights, &[symbol(0) * HEADS, QUERIES.into(), symbol(1)]);
    let mut result = if spelling == Spelling::ValuesFirst {
        let operands = [value, weights].map(|operand| layer.transposed(operand));
        let product = layer.add(Prim::MatMul, &operands);
        let product =
            layer.reshape(product, &[symbol(0), HEADS.into(), width.into(), QUERIES.into()]);
        layer.add(Prim::Transpose(vec![0, 3, 1, 2]), &[product])
    } else {
        layer.add(Prim::MatMul, &[weights, value])
    };
    let mut kinds = vec!["attention"];
    if spelling == Spelling::Gated {
        result = layer.with_literal(Binary::Mul, result, 3.0);
        kinds.push("elementwise");
    } else if spelling != Spelling::ValuesFirst {
        result = layer.reshape(result, &[symbol(0), HEADS.into(), QUERIES.into(), width.into()]);
        result = layer.add(Prim::Transpose(vec![0, 2, 1, 3]), &[result]);
    }
    (layer.case(format!("{spelling:?} attention of {depth} and {width}"), result), kinds)
}

/// Two padded convolutions with a residual and a mean, whose channels come first.
fn nchw_block() -> (Case, Vec<&'static str>) {
    let mut layer = Layer::new(DType::F32);
    let x = layer.input(&[symbol(0), 5.into(), 6.into(), 7.into()], 0.0);
    let mut convolve = |x| {
        let padded = layer.padded(x, [0, 0, 1, 1]);
        let padded = layer.add(Prim::Transpose(vec![0, 2, 3, 1]), &[padded]);
        let filter = layer.input(&[3, 3, 5, 5].map(Dim::from), 0.0);
        let conv = Prim::Conv { window: vec![window(3, 1, 6), window(3, 1, 7)], groups: 1 };
        let y = layer.add(conv, &[padded, filter]);
        let y = layer.add(Prim::Transpose(vec![0, 3, 1, 2]), &[y]);
        let (bias, shape) = (layer.input(&[5.into()], 0.0), layer.graph[y].ty.shape.clone());
        let bias = layer.broadcast(bias, &[1], &shape);
        layer.binary(Binary::Add, y, bias)
    };
    let first = convolve(x);
    let second = convolve(first);
    let sum = layer.binary(Binary::Add, first, second);
    let total = layer.add(Prim::Reduce { reduction: Reduction::Sum, axes: vec![2, 3] }, &[sum]);
    (layer.case("NCHW".into(), total), vec!["copy", "convolution", "convolution", "reduction"])
}

/// The first row of windows holds nothing but padding.
fn padded_pool() -> (Case, Vec<&'static str>) {
    let mut layer = Layer::new(DType::F32);
    let x = layer.input(&[symbol(0), 6.into(), symbol(1) + 2, 4.into()], -1.5);
    let x = layer.with_literal(Binary::Max, x, 0.0);
    let padded = layer.padded(x, [0, 3, 1, 0]);
    let along = WindowAxis { outputs: symbol(1) + 2, ..window(3, 1, 0) };
    let window = vec![WindowAxis::unit(&symbol(0)), window(3, 2, 5), along, window(1, 1, 4)];
    let result = layer.add(Prim::Pool { reduction: Reduction::Max, window }, &[padded]);
    (layer.case("padded pool".into(), result), vec!["elementwise", "pooling"])
}

/// Rotary position embeddings join two halves that are each a formula.
fn rotation() -> (Case, Vec<&'static str>) {
    let mut layer = Layer::new(DType::F32);
    let [x, y] = [(); 2].map(|()| layer.input(&[symbol(0), symbol(1), 8.into()], 1.0));
    let halves = [Binary::Sub, Binary::Add].map(|op| layer.binary(op, x, y));
    let result = layer.add(Prim::Concat { axis: 2 }, &halves);
    (layer.case("rotation".into(), result), vec!["elementwise", "elementwise"])
}

/// Either could be attention, and only one may be.
fn two_softmaxes() -> (Case, Vec<&'static str>) {
    let mut layer = Layer::new(DType::F32);
    let [left, right] = [5, 6].map(|rows: usize| {
        let operands =
            [[rows, 4], [4, 7]].map(|[m, n]| layer.input(&[symbol(0), m.into(), n.into()], -1.0));
        let scores = layer.add(Prim::MatMul, &operands);
        layer.softmax(scores)
    });
    let right = layer.transposed(right);
    let result = layer.add(Prim::MatMul, &[left, right]);
    (layer.case("two softmaxes".into(), result), vec!["matmul", "rows", "attention"])
}

fn symbol(number: usize) -> Dim {
    Symbol(number).into()
}

fn window(taps: usize, stride: usize, outputs: usize) -> WindowAxis {
    WindowAxis { taps, stride, dilation: 1, pad_low: 0.into(), outputs: outputs.into() }
}
