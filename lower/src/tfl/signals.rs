//! Spectra, and the choice among a detector's boxes.

use devplace_host::suppression::Dialect;
use devplace_prim::SliceAxis;

use super::as_tf;
use crate::Value;
use crate::context::{Context, Result};
use crate::rules::{Rule, many};
use crate::tf::common::{integers, pad_axis, results, split_last, zeros};
use crate::tf::image::boxes::suppress;

pub(super) const RULES: &[Rule] = &[
    many("tfl.rfft2d", spectrum),
    many("tfl.real", |cx| as_tf(cx, "tf.Real", cx.operands)),
    many("tfl.imag", |cx| as_tf(cx, "tf.Imag", cx.operands)),
    many("tfl.complex_abs", |cx| as_tf(cx, "tf.ComplexAbs", cx.operands)),
    many("tfl.non_max_suppression_v4", |cx| {
        suppress(cx, Dialect::Lite).and_then(|[indices, _, count]| results([indices, count]))
    }),
    many("tfl.non_max_suppression_v5", |cx| results(suppress(cx, Dialect::Lite)?)),
];

/// Unlike TensorFlow's op, it pads a signal that is shorter than the transform.
fn spectrum(cx: &mut Context) -> Result<Vec<Value>> {
    let [mut x, lengths] = cx.tensors()?;
    let ((batch, sizes), zero) = (split_last::<2>(cx, x)?, zeros(cx, cx.dtype(x), &[])?);
    for ((axis, size), length) in (batch.len()..).zip(sizes).zip(integers::<2>(cx, lengths)?) {
        let kept = size.at_most(&length);
        x = cx.slice_axis(x, axis, SliceAxis::range(0, &kept))?;
        x = pad_axis(cx, [x, zero], axis, [0.into(), length - kept])?;
    }
    as_tf(cx, "tf.RFFT2D", &[x, lengths].map(Value::Tensor))
}
