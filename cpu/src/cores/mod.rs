//! The cores that compute any run of their result on request: all but products, attention and rows.
//! A scatter is here too, though it only changes a result.

pub mod fold;
mod indexing;
mod pool;
mod reduce;
mod scan;
mod scatter;
mod sort;

use std::ops::Range;

use devplace_fusion::Core;
use devplace_tensor::DType;

use crate::call::Call;
use crate::kernel::Binding;
use fold::with_fold;
pub use indexing::Indexing;
use indexing::Take;
use pool::Pool;
use reduce::Reduce;
use scan::Scan;
pub use scatter::Scatter;
use sort::Argsort;

/// The elements in one task of a core that does little for each.
const CHUNK: usize = 4096;

pub trait ChunkedCore: Send + Sync {
    /// How many results make one task. It depends on sizes alone.
    fn chunk(&self) -> usize;

    /// A rough guess at the time for all results, on one thread.
    fn nanos(&self) -> usize;

    /// Fills `lanes` with one chunk of the result, in its lane type.
    fn compute(&self, call: &Call, chunk: Range<usize>, lanes: &mut [u8]);
}

/// Also gives the type of the result, which must have elements.
pub fn bind(core: &Core, elements: usize, binding: &Binding) -> (Box<dyn ChunkedCore>, DType) {
    let sizes = binding.sizes;
    match core {
        Core::Reduce { reduction, input, outer, length, inner } => {
            let shape = [outer, length, inner].map(|dim| dim.size(sizes));
            with_fold!(*reduction, input.dtype(), |fold| {
                (Box::new(Reduce::new(fold, input, shape, sizes)), input.dtype())
            })
        }
        Core::Pool { reduction, input, shape, window } => {
            let dtype = binding.memory.dtype(*input);
            with_fold!(*reduction, dtype, |fold| {
                (Box::new(Pool::new(fold, *input, &sizes.shape(shape), window, sizes)), dtype)
            })
        }
        &Core::Take { table, ref indexing } => {
            let indexing = Indexing::new(indexing, sizes);
            (Box::new(Take { table, indexing }), binding.memory.dtype(table))
        }
        &Core::Argsort { keys, ref length } => {
            (Box::new(Argsort { keys, elements, length: length.size(sizes) }), DType::I32)
        }
        &Core::Scan { reduction, input, ref length, ref inner } => {
            let dtype = binding.memory.dtype(input);
            let (length, inner) = (length.size(sizes), inner.size(sizes));
            with_fold!(reduction, dtype, |fold| {
                (Box::new(Scan { fold, input, elements, length, inner }), dtype)
            })
        }
        _ => unreachable!("{core:?} is not computed in chunks"),
    }
}
