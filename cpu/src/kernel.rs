//! A kernel bound to sizes. All but products cut their output into chunks, which threads fill.

use std::ops::Range;
use std::sync::Arc;

use devplace_fusion::{BufferId, Core, Kernel};
use devplace_prim::Sizes;
use devplace_tensor::DType;

use crate::attention::Attention;
use crate::call::Call;
use crate::cores::{self, ChunkedCore, Indexing, Scatter};
use crate::formula::{Interpreter, TILE};
use crate::isa::Isa;
use crate::lane::lane_type;
use crate::memory::Memory;
#[cfg(target_arch = "x86_64")]
use crate::product::ByteProduct;
use crate::product::{Product, Weights};
use crate::storage::Scratch;
use crate::strided::{Strided, pieces};
use crate::winograd::Winograd;

/// Elements in one task of a kernel without a core.
const CHUNK: usize = 16 * TILE;

/// A transposition writes this many rows at a time, so that it reads whole cache lines.
const TRANSPOSED_ROWS: usize = 32;

/// All that binding a kernel depends on.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub isa: Isa,
    pub threads: usize,
    pub sizes: &'a Sizes,
    pub memory: &'a Memory,
    pub weights: Option<&'a Arc<Weights>>,
}

pub struct BoundKernel {
    pub output: BufferId,
    /// A rough guess at its time on one thread.
    pub nanos: usize,
    body: Body,
}

enum Body {
    Product(Box<Product>),
    /// With the product that takes over where a sum is not finite.
    Winograd(Box<(Winograd, Product)>),
    #[cfg(target_arch = "x86_64")]
    Bytes(Box<ByteProduct>),
    Attention(Box<Attention>),
    Scatter(Scatter),
    Chunked(Chunked),
}

struct Chunked {
    elements: usize,
    /// With the type of its result.
    core: Option<(Box<dyn ChunkedCore>, DType)>,
    formula: Interpreter,
    /// Its addresses ascend, so chunks own disjoint stretches of the output.
    store: Strided,
}

impl BoundKernel {
    /// The kernel must have elements.
    pub fn new(kernel: &Kernel, binding: &Binding) -> Self {
        let body = Body::new(kernel, binding);
        Self { output: kernel.output, nanos: body.nanos(), body }
    }

    pub fn run(&self, call: &Call, output: &mut [u8]) {
        match &self.body {
            Body::Product(product) => product.run(call, output),
            Body::Winograd(both) => {
                if !both.0.run(call, output) {
                    both.1.run(call, output)
                }
            }
            #[cfg(target_arch = "x86_64")]
            Body::Bytes(product) => product.run(call, output),
            Body::Attention(attention) => attention.run(call, output),
            Body::Scatter(scatter) => scatter.run(call, output),
            Body::Chunked(kernel) => {
                let start = kernel.store.address(0) * kernel.formula.result_size();
                kernel.divide(call, 0..kernel.elements, &mut output[start..]);
            }
        }
    }
}

impl Body {
    fn new(kernel: &Kernel, binding: &Binding) -> Self {
        let formula = &kernel.formula;
        match &kernel.core {
            #[cfg(target_arch = "x86_64")]
            Some(core @ Core::Conv { zero_point: Some(zero_point), .. }) => {
                Self::Bytes(ByteProduct::new(core, *zero_point, formula, binding).into())
            }
            Some(core @ (Core::MatMul { .. } | Core::Conv { .. })) => {
                let Some(winograd) = Winograd::new(core, formula, binding) else {
                    return Self::Product(Product::new(core, formula, binding).into());
                };
                let direct = Product::new(core, formula, &Binding { weights: None, ..*binding });
                Self::Winograd((winograd, direct).into())
            }
            Some(Core::Attention(core)) => Self::Attention(Attention::new(core, binding).into()),
            &Some(Core::Scatter { ref indexing, updates, combine }) => {
                let indexing = Indexing::new(indexing, binding.sizes);
                Self::Scatter(Scatter { indexing, updates, combine })
            }
            _ => Self::Chunked(Chunked::new(kernel, binding)),
        }
    }

    fn nanos(&self) -> usize {
        match self {
            Self::Product(product) => product.nanos(),
            Self::Winograd(both) => both.0.nanos(),
            #[cfg(target_arch = "x86_64")]
            Self::Bytes(product) => product.nanos(),
            Self::Attention(attention) => attention.nanos(),
            Self::Scatter(scatter) => scatter.indexing.nanos(),
            Self::Chunked(Chunked { elements, core, formula, .. }) => {
                formula.nanos(*elements) + core.as_ref().map_or(0, |(core, _)| core.nanos())
            }
        }
    }
}

impl Chunked {
    fn new(kernel: &Kernel, binding: &Binding) -> Self {
        let (sizes, elements) = (binding.sizes, kernel.elements.size(binding.sizes));
        let (core, formula) = match &kernel.core {
            Some(Core::Rows { rows, length }) => {
                (None, Interpreter::over_rows(&kernel.formula, rows, length, sizes))
            }
            core => (
                core.as_ref().map(|core| cores::bind(core, elements, binding)),
                Interpreter::new(&kernel.formula, sizes),
            ),
        };
        Self { elements, core, formula, store: Strided::new(&kernel.store, sizes) }
    }

    fn chunk(&self) -> usize {
        let row = self.formula.plain_gather().and_then(|(_, layout)| layout.transposed_row());
        match (&self.core, row) {
            (Some((core, _)), _) => core.chunk(),
            (None, Some(row)) => CHUNK.next_multiple_of(TRANSPOSED_ROWS * row),
            (None, None) => CHUNK.next_multiple_of(self.formula.tile()),
        }
    }

    /// `output` starts at the address of the range's first element.
    fn divide(&self, call: &Call, range: Range<usize>, output: &mut [u8]) {
        let chunk = self.chunk();
        if range.len() <= chunk {
            return self.fill(call, range, output);
        }
        let middle = range.start + range.len().div_ceil(chunk) / 2 * chunk;
        let distance = self.store.address(middle) - self.store.address(range.start);
        let (first, second) = output.split_at_mut(distance * self.formula.result_size());
        call.join(
            || self.divide(call, range.start..middle, first),
            || self.divide(call, middle..range.end, second),
        );
    }

    fn fill(&self, call: &Call, range: Range<usize>, output: &mut [u8]) {
        let size = self.formula.result_size();
        match &self.core {
            Some((core, _)) if self.formula.is_identity() => {
                core.compute(call, range.clone(), &mut output[..range.len() * size]);
            }
            Some((core, dtype)) => {
                let mut lanes = Scratch::new(range.len() * lane_type(*dtype).size());
                core.compute(call, range.clone(), &mut lanes);
                self.formula.start(call).write(range, &lanes, output);
            }
            None if self.store.contiguous_from().is_some() => match self.formula.plain_gather() {
                Some((id, layout)) => layout.gather(call.isa, range, size, call.read(id), output),
                None => self.formula.start(call).write(range, &[], output),
            },
            None => {
                let (mut formula, base) =
                    (self.formula.start(call), self.store.address(range.start));
                for tile in pieces(range, TILE) {
                    self.store.scatter(tile.clone(), size, formula.tile(tile), output, base);
                }
            }
        }
    }
}
