//! Builds a graph beside values for its inputs, and checks it on every kind of CPU.

use std::num::NonZeroUsize;

use devplace_conformance::{Call, Case};
use devplace_cpu::Cpu;
use devplace_prim::{
    Binary, Fault, Graph, NodeId, Prim, ScalarOp, Sizes, Subgraph, TensorType, WindowAxis,
};
use devplace_tensor::{DType, Scalar, Tensor};

pub struct Sketch {
    pub graph: Graph,
    dtype: DType,
    inputs: Vec<NodeId>,
    values: Vec<Tensor>,
    random: fastrand::Rng,
}

impl Sketch {
    pub fn new(dtype: DType) -> Self {
        let random = fastrand::Rng::with_seed(1);
        Self { graph: Graph::default(), dtype, inputs: vec![], values: vec![], random }
    }

    /// Small whole numbers, whose sums are exact in any order.
    fn numbers(&mut self, shape: &[usize]) -> Tensor {
        let numbers = (0..shape.iter().product()).map(|_| Scalar::Int(self.random.i128(-9..10)));
        Tensor::from_scalars(self.dtype, shape, numbers)
    }

    pub fn given(&mut self, value: Tensor) -> NodeId {
        let input = self.graph.input(TensorType::of(&value));
        self.inputs.push(input);
        self.values.push(value);
        input
    }

    pub fn input(&mut self, shape: &[usize]) -> NodeId {
        let value = self.numbers(shape);
        self.given(value)
    }

    pub fn constant(&mut self, shape: &[usize]) -> NodeId {
        let value = self.numbers(shape);
        self.graph.constant(value)
    }

    pub fn add(&mut self, prim: Prim, operands: &[NodeId]) -> NodeId {
        self.graph.add(prim, operands).unwrap()
    }

    pub fn binary(&mut self, op: Binary, x: NodeId, y: NodeId) -> NodeId {
        self.add(Prim::Map(ScalarOp::Binary(op)), &[x, y])
    }

    /// `x`, spread along `axes` to the shape of `like`.
    pub fn broadcast(&mut self, x: NodeId, axes: &[usize], like: NodeId) -> NodeId {
        let shape = self.graph[like].ty.shape.clone();
        self.add(Prim::Broadcast { shape, axes: axes.into() }, &[x])
    }

    pub fn literal(&mut self, value: f64, like: NodeId) -> NodeId {
        let scalar = self.graph.constant(Tensor::scalar(self.dtype, Scalar::Float(value)));
        self.broadcast(scalar, &[], like)
    }

    fn subgraph(&self, output: NodeId) -> Subgraph {
        Subgraph { inputs: self.inputs.clone(), outputs: vec![output] }
    }

    pub fn kinds(&self, cpu: &Cpu, output: NodeId) -> Vec<&'static str> {
        let program = cpu.compile(&self.graph, &self.subgraph(output));
        program.kernels().iter().map(|kernel| kernel.kind()).collect()
    }

    /// The result on each instruction set. Panics if threads or a second call change it.
    pub fn run(&self, output: NodeId) -> Vec<(&'static str, Result<Tensor, Fault>)> {
        let run_on = |cpu: &Cpu| {
            let program = cpu.compile(&self.graph, &self.subgraph(output));
            let call = || program.run(&self.values, &Sizes::default()).map(|all| all[0].clone());
            let first = call();
            assert_eq!(first, call(), "a second call on {}", cpu.instruction_set());
            first
        };
        let [one, three] = [1, 3].map(|threads| Cpu::new(NonZeroUsize::new(threads)).unwrap());
        let results = one.variants().zip(three.variants()).map(|(one, three)| {
            let result = run_on(&one);
            assert_eq!(result, run_on(&three), "threads on {}", one.instruction_set());
            (one.instruction_set(), result)
        });
        results.collect()
    }

    /// Panics unless every CPU gives just the evaluator's result.
    pub fn check(self, name: &str, output: NodeId) {
        let results = self.run(output);
        let (_, first) = &results[0];
        let values = |result: &Result<Tensor, Fault>| -> Result<Vec<_>, _> {
            let unless_nan = |x: Scalar| (!x.to_f64().is_nan()).then_some(x);
            result.clone().map(|tensor| tensor.scalars().map(unless_nan).collect())
        };
        for (instruction_set, result) in &results {
            assert!(values(result) == values(first), "{name} differs on {instruction_set}");
        }
        let subgraph = self.subgraph(output);
        let calls = vec![Call { inputs: self.values, sizes: Sizes::default() }];
        let case = Case { name: name.into(), graph: self.graph, subgraph, calls, ulps: 0.0 };
        case.check(|_, _| first.clone().map(|tensor| vec![tensor]));
    }
}

/// An axis of `size` with the same padding, which may be negative, at both ends.
pub fn window(size: usize, [taps, stride, dilation]: [usize; 3], pad: i64) -> WindowAxis {
    let room = size as i64 + 2 * pad - ((taps - 1) * dilation) as i64;
    let outputs = (room as usize).div_ceil(stride).into();
    WindowAxis { taps, stride, dilation, pad_low: pad.into(), outputs }
}
