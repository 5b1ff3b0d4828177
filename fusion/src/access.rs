//! The buffers that a kernel touches.

use crate::{Attention, BufferId, Core, Formula, Kernel, Layout, Step, StepKind};

impl Kernel {
    /// The buffers that it reads, each once, in the order of first use.
    pub fn reads(&self) -> Vec<BufferId> {
        let by_core = self.core.as_ref().map_or(vec![], Core::reads);
        distinct(by_core.into_iter().chain(loaded(&self.formula)))
    }

    /// What it reads, if it does nothing but copy that.
    pub(crate) fn copied(&self) -> Option<(BufferId, &Layout)> {
        match (&self.core, &self.formula.0[..]) {
            (None, [Step { kind: StepKind::Load(buffer, layout), .. }]) => Some((*buffer, layout)),
            _ => None,
        }
    }

    /// Every mention of a buffer, to rename it.
    pub(crate) fn buffers_mut(&mut self) -> impl Iterator<Item = &mut BufferId> {
        let by_core = self.core.as_mut().map_or(vec![], Core::buffers_mut);
        by_core.into_iter().chain(loaded_mut(&mut self.formula)).chain([&mut self.output])
    }
}

impl Core {
    fn reads(&self) -> Vec<BufferId> {
        match self {
            Self::Rows { .. } => vec![],
            Self::Attention(attention) => attention.reads(),
            Self::MatMul { lhs, rhs, .. } => vec![lhs.buffer, rhs.buffer],
            Self::Conv { input, filter, .. } => vec![*input, *filter],
            Self::Pool { input, .. } | Self::Scan { input, .. } => vec![*input],
            Self::Reduce { input, .. } => loaded(input).collect(),
            Self::Take { table, indexing } => vec![*table, indexing.indices],
            Self::Scatter { indexing, updates, .. } => vec![indexing.indices, *updates],
            Self::Argsort { keys, .. } => vec![*keys],
        }
    }

    fn buffers_mut(&mut self) -> Vec<&mut BufferId> {
        match self {
            Self::Rows { .. } => vec![],
            Self::Attention(attention) => {
                let Attention { query, key, value, result, scores, factor, .. } = &mut **attention;
                let matrices = [query, key, value, result].map(|matrices| &mut matrices.buffer);
                let formulas = [scores].into_iter().chain(factor);
                matrices.into_iter().chain(formulas.flat_map(loaded_mut)).collect()
            }
            Self::MatMul { lhs, rhs, .. } => vec![&mut lhs.buffer, &mut rhs.buffer],
            Self::Conv { input, filter, .. } => vec![input, filter],
            Self::Pool { input, .. } | Self::Scan { input, .. } => vec![input],
            Self::Reduce { input, .. } => loaded_mut(input).collect(),
            Self::Take { table, indexing } => vec![table, &mut indexing.indices],
            Self::Scatter { indexing, updates, .. } => vec![&mut indexing.indices, updates],
            Self::Argsort { keys, .. } => vec![keys],
        }
    }
}

impl Attention {
    pub(crate) fn reads(&self) -> Vec<BufferId> {
        let matrices = [&self.query, &self.key, &self.value].map(|matrices| matrices.buffer);
        let formulas = [&self.scores].into_iter().chain(&self.factor);
        distinct(matrices.into_iter().chain(formulas.flat_map(loaded)))
    }
}

fn loaded(formula: &Formula) -> impl Iterator<Item = BufferId> {
    formula.loads().map(|(buffer, _)| buffer)
}

fn loaded_mut(formula: &mut Formula) -> impl Iterator<Item = &mut BufferId> {
    formula.0.iter_mut().filter_map(|step| match &mut step.kind {
        StepKind::Load(buffer, _) => Some(buffer),
        _ => None,
    })
}

fn distinct(buffers: impl Iterator<Item = BufferId>) -> Vec<BufferId> {
    let mut distinct = Vec::new();
    for buffer in buffers {
        if !distinct.contains(&buffer) {
            distinct.push(buffer);
        }
    }
    distinct
}
