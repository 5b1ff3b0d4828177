//! Finds the fastest variant for each class of product, once for an adapter and its driver.
//!
//! Only a program with heavy products pays for that. No variant is trusted until it has given the
//! plain one's result on this device.

use std::cell::Cell;
use std::collections::hash_map::Entry;

use devplace_fusion::Schedule;
use devplace_prim::{Dim, Sizes, Symbol};
use devplace_tensor::DType;

use crate::device::lock;
use crate::kernels::{PRODUCT_TEMPLATES, product_sizes};
use crate::probe::Probe;
use crate::variant::{Class, Variant};
use crate::{AdapterKind, Gpu, Result};

/// The multiplications in one call that make tuning worth its time.
const HEAVY: usize = 1 << 28;
/// Reading an element of the right operand takes about as long as this many multiplications.
const LEAST_ROWS: usize = 16;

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

    pub fn variant(self, gpu: &Gpu, class: Class, dtype: DType) -> Result<Variant> {
        let adapter = &gpu.0.adapter;
        // Types that shaders hold alike are tuned as one.
        let dtype = match dtype {
            DType::F16 if adapter.has_f16() => dtype,
            _ if dtype.is_float() => DType::F32,
            _ => DType::I32,
        };
        match (self, class, adapter.kind()) {
            (Self::Always(variant), ..) if variant.serves(dtype) => Ok(variant),
            (Self::Plain | Self::Always(_), ..) => Ok(class.plain(adapter)),
            // A small product fills it already, and a large one would take it seconds.
            (Self::Tuned, Class::Large, AdapterKind::Software) => gpu.tuned(Class::Small, dtype),
            (Self::Tuned, ..) => gpu.tuned(class, dtype),
        }
    }
}

impl Gpu {
    fn tuned(&self, class: Class, dtype: DType) -> Result<Variant> {
        // Held throughout, so that two threads do not spoil each other's timings.
        let mut tuned = lock(&self.0.tuned);
        Ok(match tuned.entry((class, dtype)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => *unknown.insert(self.recall_or_tune(class, dtype)?),
        })
    }

    fn recall_or_tune(&self, class: Class, dtype: DType) -> Result<Variant> {
        let adapter = &self.0.adapter;
        let (cache, variants) = (adapter.cache.as_ref(), class.variants(adapter, dtype));
        let key = (adapter.identity(), class, dtype, &variants, PRODUCT_TEMPLATES);
        let text = |variant: &Variant| format!("{variant:?}\n");
        let stored = cache.and_then(|cache| cache.read(&key));
        if let Some(&known) = variants.iter().find(|variant| Some(text(variant)) == stored) {
            return Ok(known);
        }
        // Cooperative matrices are experimental. If they bring the driver down, the next process
        // finds the best of the others stored, and leaves them alone.
        let mut best = variants[0];
        let heats = variants[1..].chunk_by(|a, b| a.is_cooperative() == b.is_cooperative());
        for (seed, rivals) in (0..).zip(heats) {
            // With new values, since the buffers of the last heat still hold its right answer.
            best = Probe::new(self, class, dtype, seed)?.fastest(best, rivals)?;
            // Without the file, the next process tunes again.
            drop(cache.map(|cache| cache.write(&key, &text(&best))));
        }
        Ok(best)
    }
}

#[cfg(test)]
mod tests {
    use devplace_prim::{Graph, Prim, Subgraph, TensorType};

    use super::*;
    use crate::device::tests::open;
    use crate::variant::{Feed, Tiling};

    #[test]
    fn a_tuned_variant_that_does_not_compile_gives_way_to_the_plain_one() {
        let mut graph = Graph::default();
        let input = graph.input(TensorType { dtype: DType::F32, shape: vec![8.into(); 3] });
        let product = graph.add(Prim::MatMul, &[input, input]).unwrap();
        let subgraph = Subgraph { inputs: vec![input], outputs: vec![product] };
        let invalid =
            Tiling { feed: Feed::Direct, down: 1, across: 4, block_rows: 0, block_quads: 1 };
        let (gpu, invalid) = (open(), Variant::Tiles(invalid));
        lock(&gpu.0.tuned).insert((Class::Small, DType::F32), invalid);
        let compiles = |choice| gpu.compile_with(&graph, &subgraph, None, Some(choice)).is_ok();
        assert!(compiles(Choice::Tuned) && !compiles(Choice::Always(invalid)));
    }
}
