//! Runs primitives on the CPU, with vector kernels chosen at run time, on a pool of threads.
//!
//! The order of every sum follows from sizes alone, so threads never change a result.

mod attention;
mod call;
mod cores;
mod formula;
mod isa;
mod kernel;
mod lane;
mod loan;
mod memory;
mod product;
mod program;
mod rectangle;
mod shared;
mod storage;
mod strided;
#[cfg(target_arch = "x86_64")]
mod transpose;
mod window;
mod winograd;

use std::num::NonZeroUsize;
use std::sync::Arc;

use devplace_fusion::Abilities;
use devplace_prim::{Graph, Sizes, Subgraph};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use isa::Isa;
pub use program::Program;

/// This machine's processor. Clones share one pool of threads.
#[derive(Clone, Debug)]
pub struct Cpu {
    pool: Arc<ThreadPool>,
    isa: Isa,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot start {threads} CPU threads: {cause}; ask for fewer")]
pub struct ThreadsError {
    threads: NonZeroUsize,
    cause: ThreadPoolBuildError,
}

impl Cpu {
    /// Without `threads`, it has one for each core that the process may use.
    pub fn new(threads: Option<NonZeroUsize>) -> Result<Self, ThreadsError> {
        let cores = || std::thread::available_parallelism().ok();
        let threads = threads.or_else(cores).unwrap_or(NonZeroUsize::MIN);
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads.get())
            .thread_name(|index| format!("devplace-cpu-{index}"))
            .build()
            .map_err(|cause| ThreadsError { threads, cause })?;
        Ok(Self { pool: pool.into(), isa: Isa::available().next().unwrap_or(Isa::Portable) })
    }

    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    pub fn instruction_set(&self) -> &'static str {
        self.isa.name()
    }

    /// The same threads with each instruction set that this machine has, the best first.
    pub fn variants(&self) -> impl Iterator<Item = Self> {
        Isa::available().map(|isa| Self { isa, ..self.clone() })
    }

    /// The subgraph must hold no strings.
    pub fn compile(&self, graph: &Graph, subgraph: &Subgraph) -> Program {
        self.program(graph, subgraph, None)
    }

    /// Fuses more, by assuming that calls are like one of these sizes. See [`Program::serves`].
    pub fn compile_like(&self, graph: &Graph, subgraph: &Subgraph, example: &Sizes) -> Program {
        self.program(graph, subgraph, Some(example))
    }

    /// Whether it has kernels for products of `i8`. Without them, those are computed as floats.
    pub fn multiplies_bytes(&self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return product::Vnni::of(self.isa).is_some();
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    fn program(&self, graph: &Graph, subgraph: &Subgraph, example: Option<&Sizes>) -> Program {
        let abilities = Abilities { max_reads: usize::MAX, byte_products: self.multiplies_bytes() };
        Program::new(self.clone(), devplace_fusion::schedule(graph, subgraph, abilities, example))
    }
}
