//! Finds the fastest variant for each class of product, once for an adapter and its driver.
//!
//! Only a program with heavy products pays for that. No variant is trusted until it has given the
//! plain one's result on this device.

use std::cell::Cell;
use std::time::Duration;

use devplace_fusion::Schedule;
use devplace_prim::{Dim, Graph, Prim, Sizes, Subgraph, Symbol, TensorType};
use devplace_tensor::{Tensor, element_count};

use crate::device::lock;
use crate::kernels::{PRODUCT_TEMPLATES, product_sizes};
use crate::variant::{Class, Variant};
use crate::{AdapterKind, DeviceTensor, Gpu, Program, Result};

/// The multiplications in one call that make tuning worth its time.
const HEAVY: usize = 1 << 28;
/// Reading an element of the right operand takes about as long as this many multiplications.
const LEAST_ROWS: usize = 16;
/// The best of so many runs counts.
const ROUNDS: usize = 5;
/// A variant that takes this many times as long as another is timed no further.
const HOPELESS: u32 = 2;

/// Sizes that guide the choice of variants: those of an example call, if there is one.
pub(crate) struct Typical(pub Option<Sizes>);

impl Typical {
    /// What each unknown size is taken to be.
    const UNKNOWN: usize = 16;

    pub fn size(&self, dim: &Dim) -> usize {
        if let Some(example) = &self.0 {
            return dim.size(example);
        }
        let symbols = Cell::new(0);
        dim.mentions(&|Symbol(number)| {
            symbols.update(|count| count.max(number + 1));
            false
        });
        dim.size(&Sizes(vec![Self::UNKNOWN; symbols.get()]))
    }
}

/// How the products of a program get their variants.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Choice {
    Plain,
    Tuned,
    Always(Variant),
}

impl Choice {
    pub fn suiting(schedule: &Schedule, typical: &Typical) -> Self {
        let products = schedule.kernels.iter().filter_map(|kernel| product_sizes(kernel, typical));
        let work = products.map(|[batches, rows, columns, length]| {
            [batches, columns, length].into_iter().fold(rows.max(LEAST_ROWS), usize::saturating_mul)
        });
        if work.fold(0, usize::saturating_add) >= HEAVY { Self::Tuned } else { Self::Plain }
    }

    pub fn variant(self, gpu: &Gpu, class: Class) -> Result<Variant> {
        match (self, class, gpu.0.adapter.kind()) {
            (Self::Plain, ..) => Ok(class.plain(&gpu.0.adapter)),
            (Self::Always(variant), ..) => Ok(variant),
            // A small product fills it already, and a large one would take it seconds.
            (Self::Tuned, Class::Large, AdapterKind::Software) => gpu.tuned(Class::Small),
            (Self::Tuned, ..) => gpu.tuned(class),
        }
    }
}

impl Gpu {
    fn tuned(&self, class: Class) -> Result<Variant> {
        // Held throughout, so that two threads do not spoil each other's timings.
        let mut tuned = lock(&self.0.tuned);
        if let Some(&variant) = tuned.get(&class) {
            return Ok(variant);
        }
        let adapter = &self.0.adapter;
        let (cache, variants) = (adapter.cache.as_ref(), class.variants(adapter));
        let key = (adapter.identity(), class, &variants, PRODUCT_TEMPLATES);
        let stored = cache.and_then(|cache| cache.read(&key));
        let known = variants.iter().find(|variant| Some(format!("{variant:?}\n")) == stored);
        let variant =
            known.map_or_else(|| Probe::new(self, class)?.fastest(&variants), |&x| Ok(x))?;
        if let (Some(cache), None) = (cache, known) {
            // Without the file, the next process tunes again.
            drop(cache.write(&key, &format!("{variant:?}\n")));
        }
        tuned.insert(class, variant);
        Ok(variant)
    }
}

/// A typical product of a class. It ends inside a tile, and holds small integers, whose sums are
/// exact in any order.
struct Probe<'a> {
    gpu: &'a Gpu,
    graph: Graph,
    subgraph: Subgraph,
    inputs: Vec<DeviceTensor>,
}

struct Trial {
    variant: Variant,
    program: Program,
    best: Duration,
}

impl<'a> Probe<'a> {
    fn new(gpu: &'a Gpu, class: Class) -> Result<Self> {
        let [rows, length, columns] = match class {
            Class::Thin => [1, 768, 1020],
            Class::Small => [381, 256, 380],
            Class::Large => [2045, 512, 2044],
        };
        let mut random = fastrand::Rng::with_seed(0);
        let tensors = [[1, rows, length], [1, length, columns]].map(|shape| {
            let values = (0..element_count(&shape)).map(|_| f32::from(random.i8(-8..=8)));
            Tensor::from_vec(&shape, values.collect())
        });
        let mut graph = Graph::default();
        let inputs = tensors.each_ref().map(|tensor| graph.input(TensorType::of(tensor)));
        let product = graph.add(Prim::MatMul, &inputs).expect("the shapes suit a product");
        let subgraph = Subgraph { inputs: inputs.into(), outputs: vec![product] };
        let inputs = tensors.iter().map(|tensor| gpu.upload(tensor)).collect::<Result<_>>()?;
        Ok(Self { gpu, graph, subgraph, inputs })
    }

    /// The first of `variants` is the plain one.
    fn fastest(&self, variants: &[Variant]) -> Result<Variant> {
        let mut trials = self.trusted(variants)?;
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

    /// Those that compile, and give the result of the first.
    fn trusted(&self, variants: &[Variant]) -> Result<Vec<Trial>> {
        let (plain, expected) = self.trial(variants[0])?;
        let others = variants[1..].iter().filter_map(|&variant| self.trial(variant).ok());
        let right = others.filter(|(_, result)| *result == expected).map(|(trial, _)| trial);
        Ok([plain].into_iter().chain(right).collect())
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

    #[test]
    fn a_variant_that_is_wrong_or_does_not_compile_is_not_trusted() {
        let gpu = open();
        let right =
            Tiling { feed: Feed::Direct, down: 1, across: 4, block_rows: 1, block_quads: 1 };
        // Its team has more members than rows to read.
        let wrong = Tiling { feed: Feed::Shuffled, block_rows: 2, ..right };
        let invalid = Tiling { block_rows: 0, ..right };
        let tiled = [wrong, right, invalid].map(Variant::Tiles);
        let variants = [&[Variant::Fold], &tiled[..]].concat();
        let trials = Probe::new(&gpu, Class::Thin).unwrap().trusted(&variants).unwrap();
        let trusted: Vec<_> = trials.iter().map(|trial| trial.variant).collect();
        assert_eq!(trusted, [Variant::Fold, Variant::Tiles(right)]);
    }
}
