//! Each value is defined before it is used, and within the same function.

use devplace_diagnostic::Diagnostic;
use foldhash::HashMap;
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};

use super::Checked;
use crate::{BlockId, Module, Op, Region, ValueId, dialect};

pub(super) fn check(module: &Module) -> Checked {
    let visible = vec![None; module.value_count()];
    Walk { module, visible, isolation: 0 }.op(&module[module.root()])
}

struct Walk<'a> {
    module: &'a Module,
    /// For each value that is defined here, the `isolation` at its definition.
    visible: Vec<Option<u32>>,
    /// How many isolated ops are around this place.
    isolation: u32,
}

impl Walk<'_> {
    fn op(&mut self, op: &Op) -> Checked {
        for (index, operand) in op.operands.iter().enumerate() {
            let fault = match self.visible[operand.index()] {
                Some(isolation) if isolation == self.isolation => continue,
                Some(_) => "is defined outside the function or module that uses it",
                None => "is not defined on every path to it",
            };
            return Err(op.error(format!("has an operand, number {index}, that {fault}")));
        }
        let isolated = u32::from(dialect::is_isolated(&op.name));
        self.isolation += isolated;
        op.regions.iter().try_for_each(|region| self.region(op, region))?;
        self.isolation -= isolated;
        Ok(())
    }

    fn region(&mut self, owner: &Op, region: &Region) -> Checked {
        match region.blocks[..] {
            [] => {}
            [block] if is_graph(owner) => self.in_any_order(region, [block])?,
            [block] => self.block(block)?,
            _ => self.branching(owner, region)?,
        }
        region.blocks.iter().for_each(|&block| self.show_block(block, false));
        Ok(())
    }

    fn block(&mut self, block: BlockId) -> Checked {
        let module = self.module;
        self.show(&module[block].arguments, true);
        for &op in &module[block].ops {
            self.op(&module[op])?;
            self.show(&module[op].results, true);
        }
        Ok(())
    }

    /// Checks `blocks` as if all of the region's values were defined already.
    fn in_any_order(
        &mut self,
        region: &Region,
        blocks: impl IntoIterator<Item = BlockId>,
    ) -> Checked {
        region.blocks.iter().for_each(|&block| self.show_block(block, true));
        blocks.into_iter().try_for_each(|block| self.block(block))
    }

    /// Walks down the tree of dominators; the blocks that no path reaches come last.
    fn branching(&mut self, owner: &Op, region: &Region) -> Checked {
        let tree = dominators::simple_fast(&self.branches(owner, region)?, NodeIndex::new(0));
        let mut children = vec![Vec::new(); region.blocks.len()];
        let mut unreachable = Vec::new();
        for (index, &block) in region.blocks.iter().enumerate().skip(1) {
            match tree.immediate_dominator(NodeIndex::new(index)) {
                Some(parent) => children[parent.index()].push(index),
                None => unreachable.push(block),
            }
        }
        self.block(region.blocks[0])?;
        let mut path = vec![0];
        while let Some(&index) = path.last() {
            if let Some(child) = children[index].pop() {
                self.block(region.blocks[child])?;
                path.push(child);
            } else {
                self.show_block(region.blocks[index], false);
                path.pop();
            }
        }
        self.in_any_order(region, unreachable)
    }

    fn branches(&self, owner: &Op, region: &Region) -> Result<DiGraph<(), ()>, Diagnostic> {
        let mut graph = DiGraph::new();
        let nodes: HashMap<_, _> =
            region.blocks.iter().map(|&block| (block, graph.add_node(()))).collect();
        for block in &region.blocks {
            let last = self.module[*block].ops.last();
            for successor in last.iter().flat_map(|&&op| &self.module[op].successors) {
                let target = nodes.get(successor);
                let target = target.ok_or_else(|| owner.error("has a branch out of its region"))?;
                graph.add_edge(nodes[block], *target, ());
            }
        }
        Ok(graph)
    }

    fn show(&mut self, values: &[ValueId], visible: bool) {
        for value in values {
            self.visible[value.index()] = visible.then_some(self.isolation);
        }
    }

    fn show_block(&mut self, block: BlockId, visible: bool) {
        let module = self.module;
        self.show(&module[block].arguments, visible);
        module[block].ops.iter().for_each(|&op| self.show(&module[op].results, visible));
    }
}

/// Whether the op's regions are graphs, in which order means nothing. As in MLIR, those of a
/// dialect that is not known may be.
fn is_graph(op: &Op) -> bool {
    &*op.name == "builtin.module" || !dialect::is_known(op.dialect())
}
