//! A run of primitives on one device, and the programs that it is compiled to.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock};

use devplace_cpu::Cpu;
use devplace_gpu::{Gpu, GpuError};
use devplace_prim::{Graph, NodeId, Prim, Sizes, Subgraph, Symbol};
use foldhash::HashSet;

use crate::{Seat, lock};

pub(crate) struct Segment {
    pub seat: Seat,
    /// No back end has strings, so the evaluator moves them.
    pub has_strings: bool,
    pub nodes: Vec<NodeId>,
    pub subgraph: Subgraph,
    /// The symbols that its kernels depend on, where that can be told.
    symbols: Option<BTreeSet<Symbol>>,
    /// The CPU's programs serve any number of calls at once.
    on_cpu: Variants<devplace_cpu::Program>,
    on_gpu: Variants<Result<Shaders, GpuError>>,
    /// The sizes for which the CPU last found the memory, and how many bytes that was.
    pub granted: Mutex<Option<(Sizes, u64)>>,
}

/// A program that fuses more by taking calls to be like the first, and one for those that are not.
/// Each is compiled when it is first needed.
struct Variants<P> {
    like_first: OnceLock<P>,
    general: OnceLock<P>,
}

/// It serves one call at a time, as its device's queue does.
pub(crate) struct Shaders {
    pub program: Mutex<devplace_gpu::Program>,
    pub can_fault: bool,
    /// The positions of the inputs that it can update in place.
    pub updatable: Vec<usize>,
}

impl Segment {
    pub fn new(seat: Seat, has_strings: bool, nodes: Vec<NodeId>) -> Self {
        Self {
            seat,
            has_strings,
            nodes,
            subgraph: Subgraph::default(),
            symbols: None,
            on_cpu: Variants::new(),
            on_gpu: Variants::new(),
            granted: Mutex::default(),
        }
    }

    /// Gives it the outputs that are wanted, and the inputs that those need.
    pub fn connect(&mut self, graph: &Graph, wanted: &HashSet<NodeId>) {
        self.subgraph.outputs.extend(self.nodes.iter().filter(|node| wanted.contains(node)));
        let mut needed: BTreeSet<NodeId> = self.subgraph.outputs.iter().copied().collect();
        for node in self.nodes.iter().rev() {
            if needed.remove(node) {
                needed.extend(&graph[*node].operands);
            }
        }
        self.subgraph.inputs = needed.into_iter().filter(|&node| !graph.is_known(node)).collect();
        self.symbols = symbols(graph, &self.subgraph);
    }

    /// A program plans its memory anew when its sizes change, so it is not shown those of others.
    pub fn own_sizes(&self, all: &Sizes) -> Sizes {
        let Some(symbols) = &self.symbols else { return all.clone() };
        let mut own = vec![0; symbols.last().map_or(0, |last| last.0 + 1)];
        symbols.iter().for_each(|symbol| own[symbol.0] = all.0[symbol.0]);
        Sizes(own)
    }

    pub fn on_cpu(&self, cpu: &Cpu, graph: &Graph, sizes: &Sizes) -> &devplace_cpu::Program {
        let compile = || cpu.compile_like(graph, &self.subgraph, sizes);
        match self.on_cpu.like_first.get_or_init(compile) {
            program if program.serves(sizes) => program,
            _ => self.on_cpu.general.get_or_init(|| cpu.compile(graph, &self.subgraph)),
        }
    }

    /// A device that has failed to compile it may have had no memory just then, so it is asked again.
    pub fn on_gpu(&self, gpu: &Gpu, graph: &Graph, sizes: &Sizes) -> Result<&Shaders, GpuError> {
        let like_first = || gpu.compile_like(graph, &self.subgraph, sizes).map(Shaders::new);
        if let Ok(shaders) = self.on_gpu.like_first.get_or_init(like_first)
            && lock(&shaders.program).serves(sizes)
        {
            return Ok(shaders);
        }
        let compiled = match self.on_gpu.general.get() {
            Some(compiled) => compiled,
            None => match gpu.compile(graph, &self.subgraph).map(Shaders::new) {
                Err(error @ GpuError::Device(_)) => return Err(error),
                compiled => self.on_gpu.general.get_or_init(|| compiled),
            },
        };
        compiled.as_ref().map_err(Clone::clone)
    }
}

impl<P> Variants<P> {
    fn new() -> Self {
        Self { like_first: OnceLock::new(), general: OnceLock::new() }
    }
}

impl Shaders {
    fn new(program: devplace_gpu::Program) -> Self {
        let updatable = program.updatable().collect();
        Self { can_fault: program.can_fault(), updatable, program: program.into() }
    }
}

fn symbols(graph: &Graph, subgraph: &Subgraph) -> Option<BTreeSet<Symbol>> {
    let found = RefCell::new(BTreeSet::new());
    let note = |symbol| {
        found.borrow_mut().insert(symbol);
        false
    };
    for &id in graph.nodes_of(subgraph).iter().chain(&subgraph.inputs) {
        let held = match &graph[id].prim {
            Prim::Sizes(sizes) => &sizes[..],
            prim if *prim == Prim::Input || !prim.reads_call() => &[],
            _ => return None,
        };
        graph[id].ty.shape.iter().chain(held).for_each(|size| _ = size.mentions(&note));
    }
    Some(found.into_inner())
}
