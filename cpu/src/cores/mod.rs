//! The cores that compute any run of their result on request: reduce, pool and take.

mod fold;
mod pool;
mod reduce;
mod take;

use std::ops::Range;

use devplace_fusion::Core;
use devplace_tensor::DType;

use crate::call::Call;
use crate::kernel::Binding;
use fold::with_fold;
use pool::Pool;
use reduce::Reduce;
use take::Take;

pub trait ChunkedCore: Send + Sync {
    /// How many results make one task. It depends on sizes alone.
    fn chunk(&self) -> usize;

    /// A rough guess at the time for all results, on one thread.
    fn nanos(&self) -> usize;

    /// Fills `lanes` with one chunk of the result, in its lane type.
    fn compute(&self, call: &Call, chunk: Range<usize>, lanes: &mut [u8]);
}

/// Also gives the type of the result, which must have elements.
pub fn bind(core: &Core, binding: &Binding) -> (Box<dyn ChunkedCore>, DType) {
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
        &Core::Take {
            table,
            indices,
            ref outer,
            ref length,
            ref inner,
            ref count,
            out_of_range,
            node,
        } => {
            let [outer, length, inner, count] =
                [outer, length, inner, count].map(|d| d.size(sizes));
            let take = Take { table, indices, outer, length, inner, count, out_of_range, node };
            (Box::new(take), binding.memory.dtype(table))
        }
        Core::MatMul { .. } | Core::Conv { .. } => unreachable!("products are cut into blocks"),
    }
}
