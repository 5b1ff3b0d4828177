//! Checks and times variants on a typical product of their class.

use std::time::Duration;

use devplace_prim::{Graph, Prim, Sizes, Subgraph, TensorType};
use devplace_tensor::{DType, Scalar, Tensor};

use crate::tuning::Choice;
use crate::variant::{Class, Variant};
use crate::{DeviceTensor, Gpu, Program, Result};

/// The best of so many runs counts.
const ROUNDS: usize = 5;
/// A variant that takes this many times as long as another is timed no further.
const HOPELESS: u32 = 2;

/// An input times weights. The product ends inside a tile.
pub(crate) struct Probe<'a> {
    gpu: &'a Gpu,
    graph: Graph,
    subgraph: Subgraph,
    inputs: [DeviceTensor; 1],
}

struct Trial {
    variant: Variant,
    program: Program,
    best: Duration,
}

impl<'a> Probe<'a> {
    pub fn new(gpu: &'a Gpu, class: Class, dtype: DType, seed: u64) -> Result<Self> {
        let [rows, length, columns] = match class {
            Class::Thin => [1, 768, 1020],
            Class::Small => [381, 256, 380],
            Class::Large => [2045, 512, 2044],
        };
        // Each term is a large integer times -1, 0 or 1. The sums are exact in any order, but not
        // if a matrix unit rounds an `f32` operand, or sums in `f16`.
        let large = if dtype == DType::F16 { 1 << 9 } else { 1 << 14 };
        let mut random = fastrand::Rng::with_seed(seed);
        let mut factor = |is_large| {
            let most = if is_large { large } else { 1 };
            Scalar::Int(random.i32(-most..=most).into())
        };
        let values = (0..rows * length).map(|at| factor(at % length % 2 == 0));
        let lhs = Tensor::from_scalars(dtype, &[1, rows, length], values);
        let values = (0..length * columns).map(|at| factor(at / columns % 2 == 1));
        let rhs = Tensor::from_scalars(dtype, &[1, length, columns], values);

        let mut graph = Graph::default();
        let (input, weights) = (graph.input(TensorType::of(&lhs)), graph.constant(rhs));
        let product =
            graph.add(Prim::MatMul, &[input, weights]).expect("the shapes suit a product");
        let subgraph = Subgraph { inputs: vec![input], outputs: vec![product] };
        Ok(Self { gpu, graph, subgraph, inputs: [gpu.upload(&lhs)?] })
    }

    pub fn fastest(&self, proven: Variant, rivals: &[Variant]) -> Result<Variant> {
        let mut trials = self.trusted(proven, rivals)?;
        for _ in 0..ROUNDS {
            for trial in &mut trials {
                let (_, times) = trial.program.run_timed(&self.inputs, &[], &Sizes::default())?;
                trial.best = trial.best.min(times.iter().sum());
            }
            trials.sort_by_key(|trial| trial.best);
            let limit = trials[0].best * HOPELESS;
            trials.retain(|trial| trial.best <= limit);
        }
        Ok(trials[0].variant)
    }

    /// The proven variant, and the rivals that compile and give its result.
    fn trusted(&self, proven: Variant, rivals: &[Variant]) -> Result<Vec<Trial>> {
        let (proven, expected) = self.trial(proven)?;
        let rivals = rivals.iter().filter_map(|&variant| self.trial(variant).ok());
        let right = rivals.filter(|(_, result)| *result == expected).map(|(trial, _)| trial);
        Ok([proven].into_iter().chain(right).collect())
    }

    /// Each program keeps its result's buffer, so none finds there what another has written.
    fn trial(&self, variant: Variant) -> Result<(Trial, Vec<Tensor>)> {
        let choice = Some(Choice::Always(variant));
        let mut program = self.gpu.compile_with(&self.graph, &self.subgraph, None, choice)?;
        let outputs = program.run(&self.inputs, &Sizes::default())?;
        Ok((Trial { variant, program, best: Duration::MAX }, self.gpu.download(&[&outputs[0]])?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::tests::open;
    use crate::variant::{Feed, Tiling};

    fn trusted(gpu: &Gpu, class: Class, dtype: DType, rivals: &[Variant]) -> Vec<Variant> {
        let probe = Probe::new(gpu, class, dtype, 0).unwrap();
        let trials = probe.trusted(class.plain(&gpu.0.adapter), rivals).unwrap();
        trials[1..].iter().map(|trial| trial.variant).collect()
    }

    #[test]
    fn a_variant_that_is_wrong_or_does_not_compile_is_not_trusted() {
        let right =
            Tiling { feed: Feed::Direct, down: 1, across: 4, block_rows: 1, block_quads: 1 };
        // Its team has more members than rows to read.
        let wrong = Tiling { feed: Feed::Shuffled, block_rows: 2, ..right };
        let invalid = Tiling { block_rows: 0, ..right };
        let (gpu, rivals) = (open(), [wrong, right, invalid].map(Variant::Tiles));
        for dtype in [DType::F32, DType::F16, DType::I32] {
            assert_eq!(trusted(&gpu, Class::Thin, dtype, &rivals), [Variant::Tiles(right)]);
        }
    }

    #[test]
    #[ignore = "needs an adapter with cooperative matrices: scripts/test-cooperative"]
    fn cooperative_variants_are_offered_and_trusted() {
        let gpu = open();
        let mut rivals = Class::Small.variants(&gpu.0.adapter, DType::F16);
        rivals.retain(|variant| variant.is_cooperative());
        assert!(!rivals.is_empty(), "the adapter has no cooperative matrices of f16");
        assert_eq!(trusted(&gpu, Class::Small, DType::F16, &rivals), rivals);
    }
}
