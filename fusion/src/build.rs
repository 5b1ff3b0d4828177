//! Writes the kernels for the groups of a subgraph.

mod constants;
mod cores;

use std::collections::HashMap;
use std::mem;

use devplace_prim::{Dim, Graph, NodeId, PadAxis, Prim, TensorType};
use devplace_tensor::{DType, Tensor};

use crate::groups::{Grouping, group, is_core, literal};
use crate::layout::row_major_strides;
use crate::rewrite::Rewritten;
use crate::{
    Buffer, BufferId, Contents, Core, Formula, Kernel, Layout, Output, Schedule, Step, StepKind,
    Unfused,
};

pub(crate) fn kernels(rewritten: &Rewritten, max_reads: usize) -> Schedule {
    let Rewritten { graph, subgraph, origins, zero_points } = rewritten;
    let nodes = graph.nodes_of(subgraph);
    let mut builder = Builder {
        graph,
        origins,
        zero_points,
        grouping: group(graph, &nodes, &subgraph.outputs, max_reads),
        expanded: Vec::new(),
        views: HashMap::new(),
        copies: HashMap::new(),
        constants: HashMap::new(),
        schedule: Schedule::default(),
    };
    for (position, &input) in subgraph.inputs.iter().enumerate() {
        let buffer = builder.buffer(&graph[input].ty, Contents::Input(position));
        builder.views.insert(input, builder.whole(buffer));
    }
    for id in nodes {
        if !builder.grouping.inlined.contains(&id) {
            let view = builder.compute(id);
            builder.views.insert(id, view);
        }
    }
    for &id in &subgraph.outputs {
        let output = Output { buffer: builder.contiguous(id), shape: graph[id].ty.shape.clone() };
        builder.schedule.outputs.push(output);
    }
    builder.schedule
}

/// Where a node's elements can be read.
#[derive(Clone, PartialEq, Eq, Hash)]
struct View {
    /// With none, each element is its own address.
    buffer: Option<BufferId>,
    layout: Layout,
}

/// A formula being written, and the core that it has met.
#[derive(Default)]
struct Draft {
    steps: Vec<Step>,
    positions: HashMap<NodeId, usize>,
    core: Option<Core>,
}

struct Builder<'a> {
    graph: &'a Graph,
    /// By node: the one that faults and profiles name.
    origins: &'a [NodeId],
    zero_points: &'a HashMap<NodeId, i8>,
    grouping: Grouping,
    /// The nodes of the kernel that is being written.
    expanded: Vec<NodeId>,
    views: HashMap<NodeId, View>,
    /// Row-major copies of views, for the readers that need one.
    copies: HashMap<(View, DType, Dim), BufferId>,
    /// By address and length, so that tied weights are packed and uploaded once.
    constants: HashMap<(usize, usize, DType), BufferId>,
    schedule: Schedule,
}

impl Builder<'_> {
    fn compute(&mut self, id: NodeId) -> View {
        let node = &self.graph[id];
        let buffer = match &node.prim {
            Prim::Input => unreachable!("the subgraph lists its inputs"),
            Prim::Iota => {
                return View { buffer: None, layout: Layout::contiguous(node.ty.elements()) };
            }
            prim if prim.is_view() => return self.view(prim, node.operands[0], &node.ty.shape),
            Prim::Constant(tensor) => self.constant(&node.ty, tensor),
            _ if let Some(floats) = constants::widened(self.graph, id) => {
                self.buffer(&node.ty, Contents::Constant(floats))
            }
            Prim::Sizes(dims) => self.buffer(&node.ty, Contents::Sizes(dims.clone())),
            &Prim::Concat { axis } => self.concatenate(id, axis),
            Prim::Pad(axes) => self.pad(id, axes),
            Prim::Scatter { .. } => self.scatter(id),
            // A GPU takes several dispatches over these, so they share their kernel with nothing.
            Prim::Argsort | Prim::Scan { .. } => {
                let (core, result) =
                    (self.core(id), Step { kind: StepKind::Core, dtype: node.ty.dtype });
                self.kernel(id, Some(core), Formula(vec![result]))
            }
            _ => {
                let mut draft = Draft::default();
                self.expand(id, &mut draft);
                let buffer = self.kernel(id, draft.core, Formula(draft.steps));
                let kernel = self.schedule.kernels.last_mut().expect("one was just added");
                kernel.nodes = mem::take(&mut self.expanded);
                kernel.nodes.sort();
                kernel.nodes.dedup();
                buffer
            }
        };
        self.whole(buffer)
    }

    fn view(&mut self, prim: &Prim, operand: NodeId, shape: &[Dim]) -> View {
        let from = &self.graph[operand].ty.shape;
        self.arrange(operand, |view| {
            Some(View { buffer: view.buffer, layout: view.layout.through(prim, from, shape)? })
        })
    }

    /// Applies `how` to a node's view or, where it cannot be, to a row-major copy.
    fn arrange<T>(&mut self, id: NodeId, how: impl Fn(&View) -> Option<T>) -> T {
        how(&self.views[&id]).unwrap_or_else(|| {
            let copy = self.contiguous(id);
            how(&self.whole(copy)).expect("a row-major buffer can be read in any arrangement")
        })
    }

    /// A buffer that holds exactly a node's elements, in row-major order.
    fn contiguous(&mut self, id: NodeId) -> BufferId {
        let ty = &self.graph[id].ty;
        if let View { buffer: Some(buffer), layout } = &self.views[&id]
            && layout.is_identity()
            && self.schedule.buffers[buffer.0].elements == ty.elements()
        {
            return *buffer;
        }
        let key = (self.views[&id].clone(), ty.dtype, ty.elements());
        if let Some(&copy) = self.copies.get(&key) {
            return copy;
        }
        let copy = match self.rearranged_constant(id) {
            Some(tensor) => self.buffer(ty, Contents::Constant(tensor)),
            None => self.kernel(id, None, Formula(vec![self.read(id)])),
        };
        self.copies.insert(key, copy);
        copy
    }

    fn rearranged_constant(&self, id: NodeId) -> Option<Tensor> {
        let View { buffer, layout } = &self.views[&id];
        let Contents::Constant(tensor) = &self.schedule.buffers[buffer.as_ref()?.0].contents else {
            return None;
        };
        let count = usize::try_from(self.graph[id].ty.elements().as_static()?).ok()?;
        self.graph.folds().then(|| constants::rearranged(tensor, layout, count))?
    }

    /// The position of the step that has an operand's value.
    fn operand(&mut self, id: NodeId, draft: &mut Draft) -> usize {
        if let Some(&position) = draft.positions.get(&id) {
            return position;
        }
        let position = match self.grouping.inlined.contains(&id) {
            true => self.expand(id, draft),
            false => draft.push(self.read(id)),
        };
        draft.positions.insert(id, position);
        position
    }

    /// Adds the steps that compute a node, and gives the position of its value.
    fn expand(&mut self, id: NodeId, draft: &mut Draft) -> usize {
        let node = &self.graph[id];
        self.expanded.push(self.origins[id.index()]);
        let kind = if is_core(node) {
            draft.core = Some(self.core(id));
            StepKind::Core
        } else {
            let operands: Vec<usize> =
                node.operands.iter().map(|&x| self.operand(x, draft)).collect();
            let Prim::Map(op) = node.prim else { return operands[0] };
            StepKind::Apply { op, operands, node: self.origins[id.index()] }
        };
        draft.push(Step { kind, dtype: node.ty.dtype })
    }

    /// The step that reads a node which is not inlined.
    fn read(&self, id: NodeId) -> Step {
        let dtype = self.graph[id].ty.dtype;
        match literal(self.graph, id) {
            Some(value) => Step { kind: StepKind::Literal(value), dtype },
            None => self.views[&id].clone().step(dtype),
        }
    }

    fn concatenate(&mut self, id: NodeId, axis: usize) -> BufferId {
        let node = &self.graph[id];
        let output = self.buffer(&node.ty, Contents::Computed);
        let strides = row_major_strides(&node.ty.shape);
        let mut offset = Dim::from(0);
        for &part in &node.operands {
            let shape = &self.graph[part].ty.shape;
            self.copy(id, part, output, Layout::new(offset.clone(), shape, &strides));
            offset = offset + &shape[axis] * &strides[axis];
        }
        output
    }

    fn pad(&mut self, id: NodeId, axes: &[PadAxis]) -> BufferId {
        let node = &self.graph[id];
        let [x, value] = node.operands[..] else { unreachable!("a pad has two operands") };
        let everywhere = Prim::Broadcast { shape: node.ty.shape.clone(), axes: vec![] };
        let fill = self.view(&everywhere, value, &node.ty.shape).step(node.ty.dtype);
        let output = self.kernel(id, None, Formula(vec![fill]));
        let mut strides = row_major_strides(&node.ty.shape);
        let mut offset = Dim::from(0);
        for (stride, axis) in strides.iter_mut().zip(axes) {
            offset = offset + &axis.low * &*stride;
            *stride = &*stride * (Dim::from(axis.interior) + 1);
        }
        self.copy(id, x, output, Layout::new(offset, &self.graph[x].ty.shape, &strides));
        output
    }

    fn scatter(&mut self, id: NodeId) -> BufferId {
        let (node, core) = (&self.graph[id], self.core(id));
        let output = self.buffer(&node.ty, Contents::Computed);
        self.copy(id, node.operands[0], output, Layout::contiguous(node.ty.elements()));
        let copy = self.schedule.kernels.last().expect("one was just added");
        let formula = Formula(vec![Step { kind: StepKind::Core, dtype: node.ty.dtype }]);
        self.schedule.kernels.push(Kernel { core: Some(core), formula, ..copy.clone() });
        output
    }

    fn copy(&mut self, id: NodeId, source: NodeId, output: BufferId, store: Layout) {
        let elements = self.graph[source].ty.elements();
        let formula = Formula(vec![self.read(source)]);
        self.schedule.kernels.push(Kernel {
            elements,
            core: None,
            formula,
            output,
            store,
            nodes: vec![self.origins[id.index()]],
            unfused: None,
        });
    }

    /// Adds a kernel that fills a new buffer.
    fn kernel(&mut self, id: NodeId, core: Option<Core>, formula: Formula) -> BufferId {
        let ty = &self.graph[id].ty;
        let is_copy = self.graph[id].prim.is_view();
        let unfused =
            self.grouping.unfused.get(&id).copied().or(is_copy.then_some(Unfused::Strided));
        let output = self.buffer(ty, Contents::Computed);
        let store = Layout::contiguous(ty.elements());
        self.schedule.kernels.push(Kernel {
            elements: ty.elements(),
            core,
            formula,
            output,
            store,
            nodes: vec![self.origins[id.index()]],
            unfused,
        });
        output
    }

    fn constant(&mut self, ty: &TensorType, tensor: &Tensor) -> BufferId {
        let key = (tensor.bytes().as_ptr().addr(), tensor.len(), ty.dtype);
        let known = self.constants.get(&key).copied();
        let buffer = known.unwrap_or_else(|| self.buffer(ty, Contents::Constant(tensor.clone())));
        *self.constants.entry(key).or_insert(buffer)
    }

    fn buffer(&mut self, ty: &TensorType, contents: Contents) -> BufferId {
        self.schedule.buffers.push(Buffer { dtype: ty.dtype, elements: ty.elements(), contents });
        BufferId(self.schedule.buffers.len() - 1)
    }

    fn whole(&self, buffer: BufferId) -> View {
        let elements = self.schedule.buffers[buffer.0].elements.clone();
        View { buffer: Some(buffer), layout: Layout::contiguous(elements) }
    }
}

impl View {
    fn step(self, dtype: DType) -> Step {
        let kind = match self.buffer {
            Some(buffer) => StepKind::Load(buffer, self.layout),
            None => StepKind::Address(self.layout),
        };
        Step { kind, dtype }
    }
}

impl Draft {
    fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }
}
