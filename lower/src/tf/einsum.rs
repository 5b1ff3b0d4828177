//! Einstein summation of one or two operands, as sums, a contraction and a transposition.

use devplace_prim::{NodeId, Reduction};

use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::{Rule, one};

pub(super) const RULES: &[Rule] = &[one("tf.Einsum", einsum)];

/// A letter, or an axis under the ellipsis, counted from its end.
#[derive(Clone, Copy, PartialEq)]
enum Label {
    Letter(char),
    Broadcast(usize),
}

struct Term {
    node: NodeId,
    labels: Vec<Label>,
}

fn einsum(cx: &mut Context) -> Result<NodeId> {
    let equation = cx.required::<&str>("equation")?.replace(' ', "");
    let (operands, Some((inputs, output))) = (cx.variadic()?, equation.split_once("->")) else {
        return invalid("its equation has no `->`");
    };
    if inputs.split(',').count() != operands.len() || operands.len() > 2 {
        return invalid("its equation must have one or two terms, one for each operand");
    }
    let terms = inputs.split(',').zip(operands).map(|(text, node)| Term::of(cx, text, node));
    let mut terms = terms.collect::<Result<Vec<_>>>()?;
    let hidden = |term: &Term| {
        term.labels.iter().filter(|label| matches!(label, Label::Broadcast(_))).count()
    };
    let output = labels(output, terms.iter().map(hidden).max().unwrap_or(0));
    for own in 0..terms.len() {
        let others = terms.iter().enumerate().filter(|&(other, _)| other != own);
        let wanted: Vec<Label> =
            others.flat_map(|(_, term)| &term.labels).chain(&output).copied().collect();
        terms[own].sum_all_but(cx, &wanted)?;
    }
    let last = terms.remove(terms.len() - 1);
    let product = match terms.pop() {
        Some(first) => first.times(cx, last, &output)?,
        None => last,
    };
    match output.iter().map(|&label| product.axis(label)).collect() {
        Some(order) => cx.transpose(product.node, order),
        None => invalid("its result has a label that no operand has"),
    }
}

/// The labels of a term whose ellipsis, if it has one, stands for `hidden` axes.
fn labels(text: &str, hidden: usize) -> Vec<Label> {
    let (before, after, hidden) =
        text.split_once("...").map_or((text, "", 0), |(before, after)| (before, after, hidden));
    let middle = (0..hidden).rev().map(Label::Broadcast);
    before
        .chars()
        .map(Label::Letter)
        .chain(middle)
        .chain(after.chars().map(Label::Letter))
        .collect()
}

impl Term {
    fn of(cx: &Context, text: &str, node: NodeId) -> Result<Self> {
        let term = Self {
            node,
            labels: labels(text, cx.rank(node).saturating_sub(labels(text, 0).len())),
        };
        if term.labels.len() != cx.rank(node) {
            return invalid(format!("`{text}` does not suit an operand of rank {}", cx.rank(node)));
        }
        if term.labels.iter().enumerate().any(|(axis, &label)| term.axis(label) != Some(axis)) {
            return unsupported("with a label twice in one operand");
        }
        Ok(term)
    }

    fn axis(&self, label: Label) -> Option<usize> {
        self.labels.iter().position(|&own| own == label)
    }

    fn axes(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|&label| self.axis(label)).collect()
    }

    fn sum_all_but(&mut self, cx: &mut Context, wanted: &[Label]) -> Result<()> {
        let (kept, summed): (Vec<Label>, Vec<Label>) =
            self.labels.iter().partition(|label| wanted.contains(label));
        *self =
            Self { node: cx.reduce(Reduction::Sum, self.node, &self.axes(&summed))?, labels: kept };
        Ok(())
    }

    /// Only the axes under the ellipsis broadcast.
    fn broadcast_with(&self, cx: &mut Context, other: &Self) -> Result<NodeId> {
        let mut shape = cx.shape(self.node);
        for (size, &label) in shape.iter_mut().zip(&self.labels) {
            if let (Label::Broadcast(_), Some(axis)) = (label, other.axis(label)) {
                *size = size.broadcast(&cx.shape(other.node)[axis]);
            }
        }
        cx.broadcast_to(self.node, &shape)
    }

    fn times(self, cx: &mut Context, other: Self, output: &[Label]) -> Result<Self> {
        let (shared, rows): (Vec<Label>, Vec<Label>) =
            self.labels.iter().partition(|label| other.labels.contains(label));
        let (batch, summed): (Vec<Label>, Vec<Label>) =
            shared.iter().partition(|label| output.contains(label));
        let columns: Vec<Label> =
            other.labels.iter().copied().filter(|label| !shared.contains(label)).collect();
        let nodes = [self.broadcast_with(cx, &other)?, other.broadcast_with(cx, &self)?];
        let node = cx.contract(
            nodes,
            [&self.axes(&batch), &other.axes(&batch)],
            [&self.axes(&summed), &other.axes(&summed)],
        )?;
        Ok(Self { node, labels: [batch, rows, columns].concat() })
    }
}
