//! Describes the big op of a kernel, with its operands in the buffers that it needs.

use devplace_prim::{Dim, NodeId, OutOfRange, Prim, Reduction, Sizes};

use super::{Builder, Draft};
use crate::groups::are_adjacent;
use crate::{Core, Formula, Indexing, Matrices};

impl Builder<'_> {
    pub(super) fn core(&mut self, id: NodeId) -> Core {
        let node = &self.graph[id];
        let (first, last) = (node.operands[0], node.operands[node.operands.len() - 1]);
        let (shape, last_shape) = (&self.graph[first].ty.shape, &self.graph[last].ty.shape);
        match &node.prim {
            Prim::MatMul => Core::MatMul {
                batch: node.ty.shape[0].clone(),
                m: shape[1].clone(),
                k: last_shape[1].clone(),
                n: last_shape[2].clone(),
                lhs: self.matrices(first),
                rhs: self.matrices(last),
            },
            Prim::Conv { window, groups } => Core::Conv {
                input: self.contiguous(first),
                filter: self.contiguous(last),
                batch: shape[0].clone(),
                space: shape[1..=window.len()].into(),
                window: window.clone(),
                groups: *groups,
                depth: last_shape[window.len()].size(&Sizes::default()),
                features: last_shape[window.len() + 1].size(&Sizes::default()),
                zero_point: self.zero_points.get(&id).copied(),
            },
            Prim::Pool { reduction, window } => Core::Pool {
                reduction: *reduction,
                input: self.contiguous(first),
                shape: shape.clone(),
                window: window.clone(),
            },
            &Prim::Take { axis, out_of_range } => Core::Take {
                table: self.contiguous(first),
                indexing: self.indexing(id, axis, out_of_range),
            },
            &Prim::Scatter { axis, combine, out_of_range } => Core::Scatter {
                indexing: self.indexing(id, axis, out_of_range),
                updates: self.contiguous(last),
                combine,
            },
            Prim::Argsort => Core::Argsort {
                keys: self.contiguous(first),
                length: shape[shape.len() - 1].clone(),
            },
            &Prim::Scan { reduction, axis } => Core::Scan {
                reduction,
                input: self.contiguous(first),
                length: shape[axis].clone(),
                inner: Dim::product(&shape[axis + 1..]),
            },
            Prim::Reduce { reduction, axes } => self.reduce(*reduction, first, axes),
            other => unreachable!("{other:?} is no core"),
        }
    }

    fn indexing(&mut self, node: NodeId, axis: usize, out_of_range: OutOfRange) -> Indexing {
        let [table, indices] = [0, 1].map(|position| self.graph[node].operands[position]);
        let shape = &self.graph[table].ty.shape;
        Indexing {
            indices: self.contiguous(indices),
            outer: Dim::product(&shape[..axis]),
            length: shape[axis].clone(),
            inner: Dim::product(&shape[axis + 1..]),
            count: self.graph[indices].ty.elements(),
            out_of_range,
            node: self.origins[node.index()],
        }
    }

    fn matrices(&mut self, id: NodeId) -> Matrices {
        let shape = &self.graph[id].ty.shape;
        self.arrange(id, |view| view.layout.matrices(view.buffer?, shape))
    }

    fn reduce(&mut self, reduction: Reduction, operand: NodeId, axes: &[usize]) -> Core {
        let ty = &self.graph[operand].ty;
        let length = Dim::product(axes.iter().map(|&axis| &ty.shape[axis]));
        let kept: Vec<usize> = (0..ty.shape.len()).filter(|axis| !axes.contains(axis)).collect();
        // Axes that lie apart are brought together in the place of the last one.
        let (before, after) = kept.split_at(kept.partition_point(|axis| Some(axis) < axes.last()));
        let size_of = |axes: &[usize]| Dim::product(axes.iter().map(|&axis| &ty.shape[axis]));
        let mut draft = Draft::default();
        if are_adjacent(axes) {
            self.operand(operand, &mut draft);
        } else {
            let order = [before, axes, after].concat();
            let shape: Vec<Dim> = order.iter().map(|&axis| ty.shape[axis].clone()).collect();
            draft.push(self.view(&Prim::Transpose(order), operand, &shape).step(ty.dtype));
        }
        let input = Formula(draft.steps);
        Core::Reduce { reduction, input, outer: size_of(before), length, inner: size_of(after) }
    }
}
