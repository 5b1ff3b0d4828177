//! Softmax and attention at the limits of their sizes, and on numbers that are not finite.

use devplace_conformance::{Call, Case};
use devplace_fusion::{MAX_HEAD, MAX_KEYS, MAX_ROW};
use devplace_prim::{Binary, ByZero, NodeId, Prim, Reduction, ScalarOp, Sizes, Unary};
use devplace_tensor::{DType, Tensor, element_count};
use fastrand::Rng;

use crate::sizes::symbols;
use crate::{FULL, MASKED, Model, check_like};

fn binary(model: &mut Model, op: Binary, operands: [NodeId; 2]) -> NodeId {
    model.add(Prim::Map(ScalarOp::Binary(op)), &operands)
}

/// Along the last of three axes.
fn softmax(model: &mut Model, x: NodeId) -> NodeId {
    let shape = model.graph[x].ty.shape.clone();
    let with_total = |model: &mut Model, op, x, reduction| {
        let total = model.add(Prim::Reduce { reduction, axes: vec![2] }, &[x]);
        let total = model.add(Prim::Broadcast { shape: shape.clone(), axes: vec![0, 1] }, &[total]);
        binary(model, op, [x, total])
    };
    let shifted = with_total(model, Binary::Sub, x, Reduction::Max);
    let powers = model.add(Prim::Map(ScalarOp::Unary(Unary::Exp)), &[shifted]);
    with_total(model, Binary::Div(ByZero::AllOnes), powers, Reduction::Sum)
}

/// Its inputs are the query, the key, a bias of the scores and the value. Its sizes are the batch,
/// the queries, the keys, the depth and the width.
fn attention() -> (Model, NodeId) {
    let (mut model, [batch, queries, keys, depth, width]) = (Model::default(), symbols());
    let shapes = [[&queries, &depth], [&depth, &keys], [&queries, &keys], [&keys, &width]];
    let [query, key, bias, value] = shapes.map(|[m, n]| model.input(DType::F32, &[&batch, m, n]));
    let products = model.add(Prim::MatMul, &[query, key]);
    let scores = binary(&mut model, Binary::Add, [products, bias]);
    let weights = softmax(&mut model, scores);
    let output = model.add(Prim::MatMul, &[weights, value]);
    (model, output)
}

/// Small positive numbers, whose products and their sums are exact.
fn call(model: &Model, sizes: &[usize]) -> Call {
    let (sizes, mut random) = (Sizes(sizes.into()), Rng::with_seed(0));
    let inputs = model.inputs.iter().map(|&input| {
        let shape = sizes.shape(&model.graph[input].ty.shape);
        let values = (0..element_count(&shape)).map(|_| f32::from(random.u8(1..8)) / 8.0);
        Tensor::from_vec(&shape, values.collect())
    });
    Call { inputs: inputs.collect(), sizes }
}

fn check_kernel(kind: &str, (model, output): (Model, NodeId), calls: Vec<Call>, ulps: f64) {
    let subgraph = model.subgraph(output);
    let case = Case { name: kind.into(), graph: model.graph, subgraph, calls, ulps };
    [&FULL, &MASKED].iter().for_each(|gpu| assert_eq!(check_like(gpu, &case), [kind]));
}

#[test]
fn rows_of_any_length() {
    let mut model = Model::default();
    let input = model.input(DType::F32, &symbols::<3>());
    let output = softmax(&mut model, input);
    let sizes = [[2, 3, 70], [1, 2, MAX_ROW], [300, 2, 1], [1, 1, MAX_ROW + 1], [2, 2, 0]];
    let calls = sizes.iter().map(|sizes| call(&model, sizes)).collect();
    check_kernel("rows", (model, output), calls, 64.0);
}

#[test]
fn attention_of_any_sizes() {
    let (model, output) = attention();
    let sizes = [
        [2, 37, 45, 7, 9],
        [1, 17, MAX_KEYS, MAX_HEAD, 5],
        [1, 5, 3, 2, MAX_HEAD],
        [2, 2, 0, 3, 3],
    ];
    let calls = sizes.iter().map(|sizes| call(&model, sizes)).collect();
    check_kernel("attention", (model, output), calls, 256.0);
}

#[test]
fn few_queries_share_out_their_keys() {
    let (model, output) = attention();
    let sizes = [[2, 1, 300, 4, 37], [2, 4, 33, 3, 2], [1, 7, 260, 5, 9], [3, 16, 70, 2, 3]];
    let calls = sizes.iter().map(|sizes| call(&model, sizes)).collect();
    check_kernel("attention", (model, output), calls, 256.0);
}

#[test]
fn attention_treats_infinities_and_nans_as_its_separate_ops_do() {
    const KEYS: usize = 70;
    let (model, output) = attention();
    let mut call = call(&model, &[1, 6, KEYS, 3, 2]);
    let mut bias = [[0_f32; KEYS]; 6];
    bias[0].fill(f32::NEG_INFINITY);
    bias[1][..KEYS - 1].fill(f32::NEG_INFINITY);
    bias[2][3] = f32::NAN;
    bias[3][40] = f32::INFINITY;
    bias[4].fill(f32::MIN);
    bias[5][9] = f32::NEG_INFINITY;
    call.inputs[2] = Tensor::from_vec(&[1, 6, KEYS], bias.concat());
    let mut values = call.inputs[3].as_slice::<f32>().to_vec();
    values[2 * 9] = f32::NAN;
    call.inputs[3] = Tensor::from_vec(&[1, KEYS, 2], values);
    check_kernel("attention", (model, output), vec![call], 16.0);
}
