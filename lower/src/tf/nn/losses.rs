//! Cross-entropy losses. Each gives the loss of every row, and its gradient.

use devplace_prim::{NodeId, Reduction};
use devplace_tensor::DType;

use super::activations::exponentials;
use crate::Value;
use crate::context::{Context, Result, wide_dtype};
use crate::rules::{Rule, many};
use crate::tf::common::{checked, results};

pub(crate) const RULES: &[Rule] = &[
    many("tf.SoftmaxCrossEntropyWithLogits", with_distributions),
    many("tf.SparseSoftmaxCrossEntropyWithLogits", with_labels),
];

/// The negated log-probabilities of each row, and the probabilities. Halves become f32.
fn surprises_and_probabilities(cx: &mut Context, logits: NodeId) -> Result<[NodeId; 2]> {
    cx.dims::<2>(logits)?;
    let logits = cx.convert(logits, wide_dtype(cx.dtype(logits)))?;
    let [shifted, powers, total] = exponentials(cx, logits)?;
    let log_total = cx.formula([total], |[total]| total.log())?;
    cx.formulas([shifted, powers, total, log_total], |[shifted, power, total, log_total]| {
        [log_total - shifted, power / total]
    })
}

fn finish(cx: &mut Context, [losses, gradient]: [NodeId; 2], dtype: DType) -> Result<Vec<Value>> {
    let loss = cx.reduce(Reduction::Sum, losses, &[1])?;
    results([cx.convert(loss, dtype)?, cx.convert(gradient, dtype)?])
}

fn with_distributions(cx: &mut Context) -> Result<Vec<Value>> {
    let operands = cx.broadcast_together(&cx.tensors::<2>()?)?;
    let [surprises, probabilities] = surprises_and_probabilities(cx, operands[0])?;
    let wanted = cx.convert(operands[1], cx.dtype(surprises))?;
    let terms = cx.formulas([surprises, probabilities, wanted], |[surprise, p, wanted]| {
        [wanted * surprise, p - wanted]
    })?;
    finish(cx, terms, cx.dtype(operands[0]))
}

fn with_labels(cx: &mut Context) -> Result<Vec<Value>> {
    let [logits, labels] = cx.tensors()?;
    let (shape, [surprises, probabilities]) =
        (cx.shape(logits), surprises_and_probabilities(cx, logits)?);
    let labels = checked(cx, labels, &shape[1])?;
    let operands =
        [surprises, probabilities, cx.along(labels, 0, &shape)?, cx.iota(DType::I32, 1, &shape)?];
    let terms = cx.formulas(operands, |[surprise, p, label, class]| {
        let is_label = class.eq(label);
        [is_label.select(surprise, 0.0), is_label.select(p - 1.0, p)]
    })?;
    finish(cx, terms, cx.dtype(logits))
}
