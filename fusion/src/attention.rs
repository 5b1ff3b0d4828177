//! Merges a product, a softmax and a second product into one kernel that stores no scores.

use devplace_prim::{Binary, Dim, Reduction, Unary};
use devplace_tensor::DType;

use crate::assumed::Assuming;
use crate::wiring::{Replacements, Wiring};
use crate::{
    Attention, Buffer, BufferId, Contents, Core, Formula, Kernel, Layout, Matrices, Schedule, Step,
    StepKind,
};

/// The most `depth` and `width` of attention. A head has to fit a workgroup's memory.
pub const MAX_HEAD: usize = 256;
pub const MAX_KEYS: usize = 1 << 14;

struct Found {
    attention: Attention,
    /// The positions of the first product, the softmax and the second product.
    kernels: [usize; 3],
    /// Whether the second product gives the result's transposition, as JAX's does.
    is_swapped: bool,
}

pub(crate) fn merge(schedule: &mut Schedule, max_reads: usize, assuming: &mut Assuming) {
    let (wiring, mut replacements) = (Wiring::of(schedule), Replacements::new());
    for softmax in 0..schedule.kernels.len() {
        let Some(found) = recognise(schedule, &wiring, softmax) else { continue };
        let Attention { depth, width, keys, .. } = &found.attention;
        let limits = [(depth, MAX_HEAD), (width, MAX_HEAD), (keys, MAX_KEYS)];
        if found.attention.reads().len() <= max_reads
            // A product may lie between two softmaxes, or take both its operands from them.
            && !found.kernels.iter().any(|position| replacements.contains_key(position))
            && limits.into_iter().all(|(size, most)| assuming.is_at_most(size, most))
        {
            replacements.extend(found.kernels.map(|position| (position, vec![])));
            replacements.extend([found.into_kernels(schedule, &wiring)]);
        }
    }
    schedule.replace(replacements);
}

fn recognise(schedule: &Schedule, wiring: &Wiring, middle: usize) -> Option<Found> {
    let weights = &schedule.kernels[middle];
    let Some(Core::Rows { length: keys, .. }) = &weights.core else { return None };
    let (scores, factor) = softmax_of(&weights.formula)?;
    let second = wiring.only_reader(weights.output)?;
    let Some(Core::MatMul { batch, m, k, n, lhs, rhs }) = &schedule.kernels[second].core else {
        return None;
    };
    let is_swapped = rhs.buffer == weights.output;
    let (read, value, queries, width) = match is_swapped {
        true => (rhs.transposed(), lhs.transposed(), n, m),
        false => (lhs.clone(), rhs.clone(), m, n),
    };
    let shape = [batch.clone(), queries.clone(), keys.clone()];
    let in_order = Layout::contiguous(weights.elements.clone()).matrices(weights.output, &shape)?;

    let (first, query, key, depth) = scores.loads().find_map(|(buffer, _)| {
        let first = wiring.writer(buffer).filter(|_| wiring.only_reader(buffer).is_some())?;
        let Some(Core::MatMul { batch, m, k, n, lhs, rhs }) = &schedule.kernels[first].core else {
            return None;
        };
        shape.iter().eq([batch, m, n]).then_some((first, lhs, rhs, k))
    })?;
    let product = &schedule.kernels[first];
    let is_product = |buffer: BufferId| buffer == product.output;
    let is_activation = |matrices: &Matrices| {
        let Buffer { dtype, contents, .. } = &schedule.buffers[matrices.buffer.0];
        *dtype == DType::F32 && !matches!(contents, Contents::Constant(_))
    };
    let mut after = schedule.kernels[second].formula.loads().map(|(buffer, _)| buffer);
    let fits = k == keys
        && read == in_order
        && value.buffer != weights.output
        && !after.any(|buffer| buffer == weights.output)
        && [key, &value].into_iter().all(is_activation)
        && scores.loads().all(|(buffer, layout)| !is_product(buffer) || layout.is_identity())
        && !factor.iter().flat_map(Formula::loads).any(|(buffer, _)| is_product(buffer));
    fits.then_some(())?;

    let mut whole = product.formula.clone();
    let stored = whole.result();
    let last = whole.append(&scores, |step| {
        matches!(step, &StepKind::Load(buffer, _) if is_product(buffer)).then_some(stored)
    });
    let [batch, queries, keys] = shape;
    let attention = Attention {
        batch,
        queries,
        keys,
        depth: depth.clone(),
        width: width.clone(),
        query: query.clone(),
        key: key.clone(),
        result: value.clone(),
        value,
        scores: whole.up_to(last),
        factor,
    };
    Some(Found { attention, kernels: [first, middle, second], is_swapped })
}

/// The `x` and the `factor`, if there is one, for which a formula is `softmax(x) * factor`.
fn softmax_of(formula: &Formula) -> Option<(Formula, Option<Formula>)> {
    let without_totals = |step: usize| {
        let part = formula.up_to(step);
        part.0.iter().all(|step| !matches!(step.kind, StepKind::Total { .. })).then_some(part)
    };
    let scaled = || {
        let (Binary::Mul, a, b) = formula.binary(formula.result())? else { return None };
        let split = |(x, y)| Some((softmax_operand(formula, x)?, Some(without_totals(y)?)));
        [(a, b), (b, a)].into_iter().find_map(split)
    };
    let (x, factor) =
        softmax_operand(formula, formula.result()).map(|x| (x, None)).or_else(scaled)?;
    Some((without_totals(x)?, factor))
}

/// The `x` for which a step is `e / sum(e)`, where `e` is `exp(x - max(x))`.
fn softmax_operand(formula: &Formula, step: usize) -> Option<usize> {
    let is_total = |step: usize, reduction, operand| {
        formula.0[step].kind == StepKind::Total { reduction, operand }
    };
    let (Binary::Div(_), e, sum) = formula.binary(step)? else { return None };
    let (Unary::Exp, shifted) = formula.unary(e)? else { return None };
    let (Binary::Sub, x, mut most) = formula.binary(shifted)? else { return None };
    // StableHLO's reductions take in their initial value.
    while let Some((Binary::Max, a, b)) = formula.binary(most) {
        let is_least = |step| formula.literal(step) == Some(f64::NEG_INFINITY);
        most = [(a, b), (b, a)].into_iter().find(|&(least, _)| is_least(least))?.1;
    }
    let is_softmax = is_total(sum, Reduction::Sum, e) && is_total(most, Reduction::Max, x);
    (is_softmax && formula.0[step].dtype == DType::F32).then_some(x)
}

impl Found {
    /// The kernels, and the position of the one that they replace.
    fn into_kernels(self, schedule: &mut Schedule, wiring: &Wiring) -> (usize, Vec<Kernel>) {
        let [.., second] = self.kernels;
        let product = &schedule.kernels[second];
        let in_order = Layout::contiguous(product.elements.clone());
        let as_stored = |output| self.storing(&in_order, output, schedule).expect("it is in order");
        if product.formula.0.len() > 1 {
            // No formula follows attention, so this one becomes a kernel.
            let between = BufferId(schedule.buffers.len());
            let (attention, mut rest) =
                (as_stored(between), Kernel { core: None, ..product.clone() });
            for step in rest.formula.0.iter_mut().filter(|step| step.kind == StepKind::Core) {
                step.kind = StepKind::Load(between, in_order.clone());
            }
            let elements = rest.elements.clone();
            schedule.buffers.push(Buffer {
                dtype: DType::F32,
                elements,
                contents: Contents::Computed,
            });
            return (second, vec![attention, rest]);
        }
        // The heads are nearly always transposed next, which the stores can do.
        let transposing = wiring.only_reader(product.output).and_then(|position| {
            let copy = &schedule.kernels[position];
            let (_, layout) = copy.copied()?;
            let is_whole = copy.store.is_identity() && copy.elements == product.elements;
            let store =
                layout.inverse().filter(|_| is_whole && wiring.writer(copy.output).is_some())?;
            Some((position, vec![self.storing(&store, copy.output, schedule)?]))
        });
        transposing.unwrap_or_else(|| (second, vec![as_stored(product.output)]))
    }

    /// The kernel that puts each element of the second product at its address in `store`.
    fn storing(&self, store: &Layout, output: BufferId, schedule: &Schedule) -> Option<Kernel> {
        let Attention { batch, queries, width, .. } = &self.attention;
        let matrices = |shape: [&Dim; 3]| store.matrices(output, &shape.map(Dim::clone));
        let result = match self.is_swapped {
            true => matrices([batch, width, queries])?.transposed(),
            false => matrices([batch, queries, width])?,
        };
        let [.., second] = self.kernels;
        let nodes = self.kernels.iter().flat_map(|&at| &schedule.kernels[at].nodes);
        Some(Kernel {
            core: Some(Core::Attention(Attention { result, ..self.attention.clone() }.into())),
            formula: Formula(vec![Step { kind: StepKind::Core, dtype: DType::F32 }]),
            output,
            nodes: nodes.copied().collect(),
            unfused: None,
            ..schedule.kernels[second].clone()
        })
    }
}
