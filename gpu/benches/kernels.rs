//! Times typical kernels on the first adapter: `cargo bench -p devplace-gpu`.

use std::time::Duration;

use devplace_gpu::{Gpu, GpuError, adapters};
use devplace_prim::{
    Graph, Prim, Reduction, ScalarOp, Sizes, Subgraph, TensorType, Unary, WindowAxis,
};
use devplace_tensor::{Tensor, element_count};

fn main() -> Result<(), GpuError> {
    let adapter = adapters().into_iter().next().expect("there is no wgpu adapter");
    println!("{} ({:?}, {})", adapter.name(), adapter.kind(), adapter.backend());
    let gpu = adapter.open()?;
    let axis =
        WindowAxis { taps: 3, stride: 1, dilation: 1, pad_low: 1.into(), outputs: 56.into() };
    let conv = |groups| Prim::Conv { window: vec![axis.clone(); 2], groups };
    let sum = |axis| Prim::Reduce { reduction: Reduction::Sum, axes: vec![axis] };
    let map = |op| Prim::Map(ScalarOp::Unary(op));
    let cases: [(&str, Prim, &[&[usize]]); 9] = [
        ("matmul", Prim::MatMul, &[&[1, 1024, 512], &[1, 512, 512]]),
        ("matmul", Prim::MatMul, &[&[1, 1, 2048], &[1, 2048, 2048]]),
        ("convolution", conv(1), &[&[1, 56, 56, 64], &[3, 3, 64, 64]]),
        ("depthwise", conv(128), &[&[1, 56, 56, 128], &[3, 3, 1, 128]]),
        ("sum of rows", sum(1), &[&[4096, 1024]]),
        ("sum of columns", sum(0), &[&[4096, 1024]]),
        ("negation", map(Unary::Neg), &[&[4096, 1024]]),
        ("tanh", map(Unary::Tanh), &[&[4096, 1024]]),
        ("one element", map(Unary::Neg), &[&[1]]),
    ];
    for (name, prim, shapes) in cases {
        println!("{name:16}{:40}{:>10.2?}", format!("{shapes:?}"), best_time(&gpu, prim, shapes)?);
    }
    Ok(())
}

fn best_time(gpu: &Gpu, prim: Prim, shapes: &[&[usize]]) -> Result<Duration, GpuError> {
    let filled = |shape: &&[usize]| Tensor::from_vec(shape, vec![0.5_f32; element_count(shape)]);
    let tensors: Vec<Tensor> = shapes.iter().map(filled).collect();
    let mut graph = Graph::default();
    let inputs: Vec<_> = tensors.iter().map(|tensor| graph.input(TensorType::of(tensor))).collect();
    let outputs = vec![graph.add(prim, &inputs).expect("the shapes suit the primitive")];
    let mut program = gpu.compile(&graph, &Subgraph { inputs, outputs })?;
    let inputs = tensors.iter().map(|tensor| gpu.upload(tensor)).collect::<Result<Vec<_>, _>>()?;
    let mut best = Duration::MAX;
    for _ in 0..6 {
        let (_, times) = program.run_timed(&inputs, &[], &Sizes::default())?;
        best = best.min(times.iter().sum());
    }
    Ok(best)
}
