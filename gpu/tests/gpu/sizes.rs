//! Sizes that small random graphs miss: across workgroups, past a driver's loop limit, and over an
//! axis's count of workgroups. Values are small integers, so every order of summing is exact.

use devplace_conformance::{Call, Case};
use devplace_gpu::Gpu;
use devplace_prim::{
    Binary, Dim, NodeId, OutOfRange, Prim, Reduction, ScalarOp, Sizes, Symbol, Unary, WindowAxis,
};
use devplace_tensor::{DType, Scalar, Tensor, element_count};
use fastrand::Rng;

use crate::{MASKED, Model, apply, check};

pub fn symbols<const N: usize>() -> [Dim; N] {
    std::array::from_fn(|index| Symbol(index).into())
}

/// Compares with the evaluator at each set of sizes.
pub fn check_at<const N: usize>(gpu: &Gpu, model: Model, output: NodeId, sizes: &[[usize; N]]) {
    let mut random = Rng::with_seed(0);
    let call = |sizes: &[usize; N]| {
        let sizes = Sizes(sizes.to_vec());
        let inputs = model.inputs.iter().map(|&input| {
            let ty = &model.graph[input].ty;
            let shape = sizes.shape(&ty.shape);
            let values = (0..element_count(&shape)).map(|_| Scalar::Int(random.i128(-4..=4)));
            Tensor::from_scalars(ty.dtype, &shape, values)
        });
        Call { inputs: inputs.collect(), sizes }
    };
    let calls = sizes.iter().map(call).collect();
    check_calls(gpu, model, output, calls);
}

/// For a model whose sizes are all known.
pub fn check_with(gpu: &Gpu, model: Model, output: NodeId, inputs: Vec<Tensor>) {
    check_calls(gpu, model, output, vec![Call { inputs, sizes: Sizes::default() }]);
}

fn check_calls(gpu: &Gpu, model: Model, output: NodeId, calls: Vec<Call>) {
    let subgraph = model.subgraph(output);
    check(gpu, &Case { name: "sizes".into(), graph: model.graph, subgraph, calls, ulps: 0.0 });
}

/// Adds a bias along the last axis, to give a kernel an epilogue.
pub fn biased(model: &mut Model, x: NodeId) -> NodeId {
    let ty = model.graph[x].ty.clone();
    let last = ty.shape.len() - 1;
    let bias = model.input(ty.dtype, &ty.shape[last..]);
    let bias = model.add(Prim::Broadcast { shape: ty.shape, axes: vec![last] }, &[bias]);
    model.add(Prim::Map(ScalarOp::Binary(Binary::Add)), &[x, bias])
}

pub fn window(size: &Dim, [taps, stride, dilation]: [usize; 3], padding: i64) -> WindowAxis {
    let reach = Dim::from((taps - 1) * dilation);
    let outputs = (size + 2 * padding - reach).ceil_div(stride as i64).at_least(0);
    WindowAxis { taps, stride, dilation, pad_low: padding.into(), outputs }
}

#[test]
fn reductions_of_every_proportion() {
    let sizes =
        [[1, 300_001, 1], [3, 70_000, 3], [1, 9000, 40], [300, 33, 1], [5, 100, 67], [3, 0, 2]];
    for dtype in [DType::F32, DType::I16] {
        let mut model = Model::default();
        let input = model.input(dtype, &symbols::<3>());
        let negated = model.add(Prim::Map(ScalarOp::Unary(Unary::Neg)), &[input]);
        let reduced =
            model.add(Prim::Reduce { reduction: Reduction::Sum, axes: vec![1] }, &[negated]);
        let output = biased(&mut model, reduced);
        check_at(&MASKED, model, output, &sizes);
    }
}

#[test]
fn a_window_wider_than_a_loop_may_run() {
    let mut model = Model::default();
    let input = model.input(DType::I32, &[100_002]);
    let window = vec![window(&100_002.into(), [100_000, 1, 1], 1)];
    let output = model.add(Prim::Pool { reduction: Reduction::Sum, window }, &[input]);
    check_at(&MASKED, model, output, &[[]]);
}

#[test]
fn more_workgroups_than_an_axis_holds() {
    let count = 65_535 * 256 + 1;
    let input = Tensor::from_vec(&[count], (0..count as i32).collect());
    let negated = apply(Prim::Map(ScalarOp::Unary(Unary::Neg)), std::slice::from_ref(&input));
    assert!(negated.unwrap().as_slice::<i32>().iter().copied().eq((0..count as i32).map(|x| -x)));
    let sum = apply(Prim::Reduce { reduction: Reduction::Sum, axes: vec![0] }, &[input]).unwrap();
    assert_eq!(sum.as_slice::<i32>(), [(count * (count - 1) / 2) as i32]);
}

#[test]
fn many_axes() {
    let mut model = Model::default();
    let input = model.input(DType::U8, &[2, 3, 2, 2, 3, 2, 2, 2, 3]);
    let reversed = model.add(Prim::Transpose((0..9).rev().collect()), &[input]);
    let output = biased(&mut model, reversed);
    check_at(&MASKED, model, output, &[[]]);
}

#[test]
fn more_operands_than_a_shader_may_bind() {
    let mut model = Model::default();
    let inputs = [(); 20].map(|()| model.input(DType::I32, &[7]));
    let add = |sum, input| model.add(Prim::Map(ScalarOp::Binary(Binary::Add)), &[sum, input]);
    let output = inputs.into_iter().reduce(add).unwrap();
    check_at(&MASKED, model, output, &[[]]);
}

#[test]
fn wide_integers_move_without_the_feature() {
    let mut model = Model::default();
    let [table, indices] = [(); 2].map(|()| model.input(DType::I64, &[3, 2]));
    let counted = model.graph.iota(DType::I64, 6.into()).unwrap();
    let counted = model.add(Prim::Reshape(vec![3.into(), 2.into()]), &[counted]);
    let joined = model.add(Prim::Concat { axis: 1 }, &[table, counted]);
    let take = Prim::Take { axis: 1, out_of_range: OutOfRange::Clamp };
    let output = model.add(take, &[joined, indices]);
    check_at(&MASKED, model, output, &[[]]);
}

#[test]
fn scatters_in_several_batches() {
    for combine in [None, Some(Reduction::Sum)] {
        let (mut model, [outer, length, inner, count]) = (Model::default(), symbols());
        let table = model.input(DType::F32, &[&outer, &length, &inner]);
        let indices = model.input(DType::I64, &[&count]);
        let updates = model.input(DType::F32, &[&outer, &count, &inner]);
        let scatter = Prim::Scatter { axis: 1, combine, out_of_range: OutOfRange::Drop };
        let output = model.add(scatter, &[table, indices, updates]);
        check_at(&MASKED, model, output, &[[1, 4, 1, 70_000], [3, 9, 300, 20], [2, 3, 2, 0]]);
    }
}

#[test]
fn sorts_and_scans_in_many_rounds() {
    let scan = Prim::Scan { reduction: Reduction::Sum, axis: 1 };
    for (prim, dtype) in [(Prim::Argsort, DType::I64), (scan, DType::F32)] {
        let mut model = Model::default();
        let input = model.input(dtype, &symbols::<3>());
        let output = model.add(prim, &[input]);
        let sizes = [[1, 70_000, 1], [1, 1, 70_000], [2, 257, 33], [3, 16, 16], [2, 17, 2]];
        check_at(&MASKED, model, output, &sizes);
    }
}
