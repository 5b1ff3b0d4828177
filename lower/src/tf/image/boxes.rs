//! The choice among overlapping boxes that ends a detector.

use devplace_host::HostOp;
use devplace_host::suppression::Dialect::{self, TensorFlow};
use devplace_host::suppression::Limits;
use devplace_prim::{NodeId, TensorType};
use devplace_tensor::DType::{F32, I32};
use devplace_tensor::{Scalar, Tensor};

use crate::Value;
use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, many, one};
use crate::tf::common::{integers, pad_axis, require_shape, results, vector_of, zeros};

pub(crate) const RULES: &[Rule] = &[
    one("tf.NonMaxSuppression", |cx| Ok(suppress(cx, TensorFlow)?[0])),
    one("tf.NonMaxSuppressionV2", |cx| Ok(suppress(cx, TensorFlow)?[0])),
    one("tf.NonMaxSuppressionV3", |cx| Ok(suppress(cx, TensorFlow)?[0])),
    many("tf.NonMaxSuppressionV4", |cx| {
        suppress(cx, TensorFlow).and_then(|[indices, _, count]| results([indices, count]))
    }),
    many("tf.NonMaxSuppressionV5", |cx| results(suppress(cx, TensorFlow)?)),
    many("tf.CombinedNonMaxSuppression", suppress_by_class),
];

/// The scalars of [`Limits::new`]. Each version of the op has one more of them as an operand.
fn limits(cx: &mut Context, count: NodeId, given: &[NodeId]) -> Result<Vec<NodeId>> {
    let mut scalars = vec![cx.convert(count, I32)?];
    let defaults = [cx.or("iou_threshold", 0.5)?, f32::MIN.into(), 0.0];
    for (position, default) in defaults.into_iter().enumerate() {
        scalars.push(match given.get(position) {
            Some(&operand) => cx.convert(operand, F32)?,
            None => cx.scalar(F32, Scalar::Float(default))?,
        });
    }
    scalars.into_iter().map(|scalar| cx.reshape(scalar, vec![])).collect()
}

/// The indices of the boxes that are kept, their scores, and their number.
pub(crate) fn suppress(cx: &mut Context, dialect: Dialect) -> Result<[NodeId; 3]> {
    let [boxes, scores, most, ref thresholds @ ..] = cx.variadic()?[..] else {
        return invalid("it needs boxes, scores and a count");
    };
    let ([count], dtype) = (cx.dims(scores)?, cx.dtype(scores));
    require_shape(cx, boxes, &[count.clone(), 4.into()])?;
    let operands =
        [vec![cx.convert(boxes, F32)?, cx.convert(scores, F32)?], limits(cx, most, thresholds)?];
    let op = HostOp::pure(move |all| {
        let (boxes, scores) =
            (all[0].as_slice::<f32>().as_chunks::<4>().0, all[1].as_slice::<f32>());
        let limits = Limits::new(dialect, [&all[2], &all[3], &all[4], &all[5]])?;
        let chosen = limits.choose(|index| boxes[index], scores.iter().copied());
        let (indices, scores): (Vec<_>, _) =
            chosen.iter().map(|one| (one.index as i32, one.score)).unzip();
        Ok(vec![
            Tensor::from_vec(&[chosen.len()], indices),
            Tensor::from_vec(&[chosen.len()], scores),
        ])
    });
    let kept = cx.data_size(count);
    let mut found =
        cx.on_host(op, &operands.concat(), vec![vector_of(I32, &kept), vector_of(F32, &kept)]);
    if dialect == Dialect::Lite || cx.or("pad_to_max_output_size", false)? {
        let [most] = integers(cx, most)?;
        for list in &mut found {
            let zero = zeros(cx, cx.dtype(*list), &[])?;
            *list = pad_axis(cx, [*list, zero], 0, [0.into(), &most - &kept])?;
        }
    }
    Ok([found[0], cx.convert(found[1], dtype)?, cx.size_as(&kept, I32)?])
}

fn suppress_by_class(cx: &mut Context) -> Result<Vec<Value>> {
    let [boxes, scores, each, total, overlap, score] = cx.tensors()?;
    let ([images, count, classes], [_, _, variants, _]) = (cx.dims(scores)?, cx.dims(boxes)?);
    require_shape(cx, boxes, &[images.clone(), count, variants.clone(), 4.into()])?;
    let misfit = (&variants - 1) * (variants - &classes);
    cx.graph.require_equal(&misfit, &0.into(), "there must be one box, or one for each class")?;
    [boxes, scores].into_iter().try_for_each(|x| cx.require_dtype(x, F32))?;
    let [mut width] = integers(cx, total)?;
    if cx.or("pad_per_class", false)? {
        width = width.at_most(classes * &integers::<1>(cx, each)?[0]);
    }
    cx.graph.require_at_most(&1.into(), &width, "it must keep a box")?;
    let operands =
        [vec![boxes, scores, cx.size_as(&width, I32)?], limits(cx, each, &[overlap, score])?];
    let op = HostOp::pure(|all| {
        let limits = Limits::new(TensorFlow, [&all[3], &all[4], &all[5], &all[6]])?;
        Ok(limits.choose_by_class(&all[0], &all[1], all[2].as_slice::<i32>()[0] as usize))
    });
    let grid = TensorType { dtype: F32, shape: vec![images.clone(), width] };
    let corners = TensorType { dtype: F32, shape: [&grid.shape[..], &[4.into()]].concat() };
    let mut found = cx.on_host(
        op,
        &operands.concat(),
        vec![corners, grid.clone(), grid, vector_of(I32, &images)],
    );
    if cx.or("clip_boxes", true)? {
        found[0] = cx.clamp(found[0], 0.0, 1.0)?;
    }
    results(found)
}
