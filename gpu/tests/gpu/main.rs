//! Real shaders on the machine's first adapter. One binary, so that wgpu is linked once.

mod accuracy;
mod conformance;
mod cooperative;
mod products;
mod rows;
mod sizes;
mod state;

use std::sync::LazyLock;

use devplace_conformance::Case;
use devplace_gpu::{Adapter, Gpu, GpuError, Program, adapters};
use devplace_prim::{Dim, Fault, Graph, NodeId, Prim, Sizes, Subgraph, TensorType};
use devplace_tensor::{DType, Tensor};

static ADAPTER: LazyLock<Adapter> = LazyLock::new(|| {
    adapters().into_iter().next().expect(
        "these tests need a wgpu adapter: without a GPU, install Mesa's software driver \
         (`apt-get install mesa-vulkan-drivers`)",
    )
});
static FULL: LazyLock<Gpu> = LazyLock::new(|| ADAPTER.open().unwrap());
static MASKED: LazyLock<Gpu> = LazyLock::new(|| ADAPTER.masked().open().unwrap());

fn run(
    gpu: &Gpu,
    program: &mut Program,
    inputs: &[Tensor],
    sizes: &Sizes,
) -> Result<Vec<Tensor>, GpuError> {
    let inputs = inputs.iter().map(|input| gpu.upload(input)).collect::<Result<Vec<_>, _>>()?;
    let outputs = program.run(&inputs, sizes)?;
    gpu.download(&outputs.iter().collect::<Vec<_>>())
}

/// Compares the device with the evaluator.
fn check(gpu: &Gpu, case: &Case) {
    let compiled = gpu.compile(&case.graph, &case.subgraph);
    let mut program = compiled.unwrap_or_else(|error| panic!("{}: {error}", case.name));
    case.check(|inputs, sizes| faulting(case, run(gpu, &mut program, inputs, sizes)));
}

/// As [`check`], with the first call as the example wherever that serves. Gives the kinds of the
/// kernels that it makes.
fn check_like(gpu: &Gpu, case: &Case) -> Vec<&'static str> {
    let compiled = gpu.compile_like(&case.graph, &case.subgraph, &case.calls[0].sizes);
    let mut like = compiled.unwrap_or_else(|error| panic!("{}: {error}", case.name));
    case.check(|inputs, sizes| {
        let result = match like.serves(sizes) {
            true => run(gpu, &mut like, inputs, sizes),
            false => {
                run(gpu, &mut gpu.compile(&case.graph, &case.subgraph).unwrap(), inputs, sizes)
            }
        };
        faulting(case, result)
    });
    like.kernels().iter().map(|kernel| kernel.kind()).collect()
}

/// Panics at any error but a fault.
fn faulting<T>(case: &Case, result: Result<T, GpuError>) -> Result<T, Fault> {
    result.map_err(|error| match error {
        GpuError::Fault(fault) => fault,
        error => panic!("{}: {error}", case.name),
    })
}

/// A graph being written.
#[derive(Default)]
struct Model {
    graph: Graph,
    inputs: Vec<NodeId>,
}

impl Model {
    fn input(&mut self, dtype: DType, shape: &[impl Into<Dim> + Clone]) -> NodeId {
        let shape = shape.iter().cloned().map(Into::into).collect();
        let input = self.graph.input(TensorType { dtype, shape });
        self.inputs.push(input);
        input
    }

    fn add(&mut self, prim: Prim, operands: &[NodeId]) -> NodeId {
        self.graph.add(prim, operands).unwrap()
    }

    fn subgraph(&self, output: NodeId) -> Subgraph {
        Subgraph { inputs: self.inputs.clone(), outputs: vec![output] }
    }

    fn compile(&self, gpu: &Gpu, output: NodeId) -> Result<Program, GpuError> {
        gpu.compile(&self.graph, &self.subgraph(output))
    }
}

/// One primitive, on the device with the lowest limits.
fn apply(prim: Prim, operands: &[Tensor]) -> Result<Tensor, GpuError> {
    let mut model = Model::default();
    let inputs: Vec<_> = operands.iter().map(|x| model.input(x.dtype(), x.shape())).collect();
    let output = model.add(prim, &inputs);
    let mut program = model.compile(&MASKED, output)?;
    Ok(run(&MASKED, &mut program, operands, &Sizes::default())?.remove(0))
}
