//! Products of `i8`, written as lowering writes them. A CPU with VNNI must use its own kernels.

use devplace_cpu::Cpu;
use devplace_prim::{Binary, NodeId, PadAxis, Prim, ScalarOp, Unary};
use devplace_tensor::{DType, Scalar, Tensor};

use crate::sketch::{Sketch, window};

const ZERO_POINT: f64 = -37.0;

struct Layer {
    sketch: Sketch,
    random: fastrand::Rng,
}

impl Layer {
    fn new() -> Self {
        Self { sketch: Sketch::new(DType::F32), random: fastrand::Rng::with_seed(3) }
    }

    fn bytes(&mut self, dtype: DType, shape: &[usize]) -> Tensor {
        let bytes = (0..shape.iter().product()).map(|_| Scalar::Int(self.random.i8(..).into()));
        Tensor::from_scalars(dtype, shape, bytes)
    }

    fn input(&mut self, shape: &[usize]) -> NodeId {
        let value = self.bytes(DType::I8, shape);
        self.sketch.given(value)
    }

    fn weights(&mut self, shape: &[usize]) -> NodeId {
        let value = self.bytes(DType::I8, shape);
        let stored = self.sketch.graph.constant(value);
        self.map(ScalarOp::Convert(DType::F32), stored)
    }

    fn map(&mut self, op: ScalarOp, x: NodeId) -> NodeId {
        self.sketch.add(Prim::Map(op), &[x])
    }

    fn with(&mut self, op: Binary, x: NodeId, literal: f64) -> NodeId {
        let scalar = Tensor::scalar(self.sketch.graph[x].ty.dtype, Scalar::Float(literal));
        let scalar = self.sketch.graph.constant(scalar);
        let literal = self.sketch.broadcast(scalar, &[], x);
        self.sketch.binary(op, x, literal)
    }

    fn counts(&mut self, stored: NodeId) -> NodeId {
        let floats = self.map(ScalarOp::Convert(DType::F32), stored);
        self.with(Binary::Sub, floats, ZERO_POINT)
    }

    fn quantised(&mut self, sums: NodeId) -> NodeId {
        let shape = self.sketch.graph[sums].ty.static_shape().unwrap();
        let bias = self.sketch.constant(&shape[shape.len() - 1..]);
        let bias = self.sketch.broadcast(bias, &[shape.len() - 1], sums);
        let sums = self.sketch.binary(Binary::Add, sums, bias);
        let steps = self.with(Binary::Mul, sums, 1.0 / 512.0);
        let steps = self.map(ScalarOp::Unary(Unary::Round), steps);
        self.stored(steps)
    }

    fn stored(&mut self, steps: NodeId) -> NodeId {
        let steps = self.with(Binary::Max, steps, -128.0);
        let steps = self.with(Binary::Min, steps, 127.0);
        self.map(ScalarOp::Convert(DType::I8), steps)
    }

    /// Checks the values, and that so many kernels multiply bytes on each CPU that can.
    fn check(self, name: &str, result: NodeId, products: usize) {
        for cpu in Cpu::new(None).unwrap().variants() {
            let kinds = self.sketch.kinds(&cpu, result);
            let found = kinds.iter().filter(|&&kind| kind == "int8 product").count();
            let expected = if cpu.multiplies_bytes() { products } else { 0 };
            assert_eq!(found, expected, "{name} on {}: {kinds:?}", cpu.instruction_set());
        }
        self.sketch.check(name, result);
    }
}

#[test]
fn every_height_depth_and_width_of_tile() {
    let widths = [1, 7, 8, 9, 16, 17, 33, 48, 64, 65, 300];
    for (m, (n, k)) in (1..=13).flat_map(|m| widths.into_iter().zip(m..).map(move |x| (m, x))) {
        let mut layer = Layer::new();
        let (x, weights) = (layer.input(&[1, m, k]), layer.weights(&[1, k, n]));
        let x = layer.counts(x);
        let sums = layer.sketch.add(Prim::MatMul, &[x, weights]);
        let result = if k % 2 == 0 { layer.quantised(sums) } else { sums };
        layer.check(&format!("{m}×{k}×{n}"), result, 1);
    }
}

#[test]
fn convolutions_pad_with_the_zero_point() {
    // Channels, groups and features; then taps, stride and dilation; then the padding.
    for (case @ [channels, groups, features], slide, pad, products) in [
        ([3, 1, 32], [3, 2, 1], 1, 1),
        ([1, 1, 5], [2, 1, 2], 2, 1),
        ([40, 1, 70], [3, 1, 1], 1, 1),
        ([18, 3, 51], [3, 1, 2], 3, 1),
        ([6, 1, 9], [1, 2, 1], -1, 1),
        ([64, 64, 64], [3, 1, 1], 1, 1),
        ([77, 77, 77], [5, 2, 1], 2, 1),
        ([4, 4, 8], [3, 1, 1], 1, 0),
    ] {
        let mut layer = Layer::new();
        let x = layer.input(&[2, 9, 11, channels]);
        let filter = layer.weights(&[slide[0], slide[0], channels / groups, features]);
        let (x, window) = (layer.counts(x), [9, 11].map(|size| window(size, slide, pad)).into());
        let sums = layer.sketch.add(Prim::Conv { window, groups }, &[x, filter]);
        let result = layer.quantised(sums);
        layer.check(&format!("{case:?} {slide:?}"), result, products);
    }
}

#[test]
fn layers_follow_each_other_through_padding() {
    for filler in [ZERO_POINT, 0.0] {
        let mut layer = Layer::new();
        let mut x = layer.input(&[1, 6, 6, 20]);
        for _ in 0..2 {
            let filler =
                layer.sketch.graph.constant(Tensor::scalar(DType::I8, Scalar::Float(filler)));
            let pad = |width: i64| PadAxis { low: width.into(), high: width.into(), interior: 0 };
            let padded = layer.sketch.add(Prim::Pad([0, 1, 1, 0].map(pad).into()), &[x, filler]);
            let operands = [layer.counts(padded), layer.weights(&[3, 3, 20, 20])];
            let window = vec![window(8, [3, 1, 1], 0); 2];
            let sums = layer.sketch.add(Prim::Conv { window, groups: 1 }, &operands);
            x = layer.quantised(sums);
        }
        layer.check(&format!("padded with {filler}"), x, 2);
    }
}

#[test]
fn a_quantised_residual_is_added() {
    for (m, n, is_quantised) in [(13, 70, true), (300, 21, true), (7, 300, false)] {
        let mut layer = Layer::new();
        let (x, weights) = (layer.input(&[1, m, 9]), layer.weights(&[1, 9, n]));
        let x = layer.counts(x);
        let sums = layer.sketch.add(Prim::MatMul, &[x, weights]);
        let terms = [(layer.input(&[1, m, n]), -1_234_567), (layer.quantised(sums), 765_432)];
        let [other, own] = terms.map(|(stored, factor)| {
            let counts = layer.counts(stored);
            let counts = layer.map(ScalarOp::Convert(DType::I32), counts);
            layer.with(Binary::Mul, counts, factor.into())
        });
        let sum = layer.sketch.binary(Binary::Add, other, own);
        let sum = layer.with(Binary::Add, sum, 524_288.0);
        let sum = layer.with(Binary::ShiftRight, sum, 20.0);
        let mut result = layer.map(ScalarOp::Convert(DType::F32), sum);
        if is_quantised {
            result = layer.stored(result);
        }
        layer.check(&format!("{m}×{n}"), result, 1);
    }
}

#[test]
fn a_sum_past_the_reach_of_floats_is_one_product_again() {
    const TERMS: usize = 4000;
    let mut layer = Layer::new();
    let x = (0..3 * TERMS).map(|_| layer.random.i8(100..)).collect::<Vec<_>>();
    let weights = (0..TERMS * 5).map(|_| f32::from(layer.random.i8(100..))).collect::<Vec<_>>();
    let x = layer.sketch.given(Tensor::from_vec(&[1, 3, TERMS], x));
    let weights = layer.sketch.graph.constant(Tensor::from_vec(&[1, TERMS, 5], weights));
    let counts = layer.counts(x);
    let high = layer.with(Binary::Mul, counts, 1.0 / 16.0);
    let high = layer.map(ScalarOp::Unary(Unary::Floor), high);
    let part = layer.with(Binary::Mul, high, 16.0);
    let low = layer.sketch.binary(Binary::Sub, counts, part);
    let [high, low] = [high, low].map(|digit| layer.sketch.add(Prim::MatMul, &[digit, weights]));
    let high = layer.with(Binary::Mul, high, 16.0);
    let sums = layer.sketch.binary(Binary::Add, high, low);
    layer.check("two digits", sums, 1);
}

#[test]
fn other_weights_stay_floats() {
    for odd in [0.5, 128.0, f32::NAN] {
        let mut layer = Layer::new();
        let x = layer.input(&[1, 2, 2]);
        let weights = layer.sketch.graph.constant(Tensor::from_vec(&[1, 2, 1], vec![1.0, odd]));
        let x = layer.counts(x);
        let sums = layer.sketch.add(Prim::MatMul, &[x, weights]);
        layer.check(&format!("a weight of {odd}"), sums, 0);
    }
}
