//! Colour spaces and adjustments. The last axis has the three channels.

use devplace_prim::NodeId;

use crate::context::{Context, Result, Term};
use crate::rules::{Rule, one};
use crate::tf::common::{components, require_shape, split_last, stacked};
use crate::tf::math::reductions::mean;

pub(crate) const RULES: &[Rule] = &[
    one("tf.RGBToHSV", |cx| convert(cx, to_hsv)),
    one("tf.HSVToRGB", |cx| convert(cx, to_rgb)),
    one("tf.AdjustHue", |cx| adjust(cx, turn_hue)),
    one("tf.AdjustSaturation", |cx| adjust(cx, scale_saturation)),
    one("tf.AdjustContrastv2", adjust_contrast),
];

type Colour<'f> = [Term<'f>; 3];

fn convert(cx: &mut Context, map: fn(Colour) -> Colour) -> Result<NodeId> {
    let [image] = cx.tensors()?;
    let (channels, dtype) = (components(cx, image)?, cx.dtype(image));
    let mapped =
        cx.formulas(channels, |colour| map(colour.map(Term::widened)).map(|x| x.to(dtype)))?;
    stacked(cx, &mapped, cx.rank(mapped[0]))
}

fn adjust(cx: &mut Context, map: for<'f> fn(Colour<'f>, Term<'f>) -> Colour<'f>) -> Result<NodeId> {
    let [image, amount] = cx.tensors()?;
    require_shape(cx, amount, &[])?;
    let ([red, green, blue], dtype) = (components(cx, image)?, cx.dtype(image));
    let mapped = cx.formulas([red, green, blue, amount], |[red, green, blue, amount]| {
        map([red, green, blue].map(Term::widened), amount).map(|x| x.to(dtype))
    })?;
    stacked(cx, &mapped, cx.rank(red))
}

/// The hue in turns, the greatest channel, and how far the least is below that.
fn hue_value_range([red, green, blue]: Colour) -> Colour {
    let value = red.max(green).max(blue);
    let range = value - red.min(green).min(blue);
    let others = green.eq(value).select((blue - red) / range + 2.0, (red - green) / range + 4.0);
    let hue = range.gt(0.0).select(red.eq(value).select((green - blue) / range, others) / 6.0, 0.0);
    [hue.lt(0.0).select(hue + 1.0, hue), value, range]
}

fn from_hue_value_range([hue, value, range]: Colour) -> Colour {
    let away = |sixths: f64| (hue * 6.0 - sixths).abs();
    let shares = [away(3.0) - 1.0, 2.0 - away(2.0), 2.0 - away(4.0)];
    shares.map(|share| value - range * (1.0 - share.max(0.0).min(1.0)))
}

fn to_hsv(colour: Colour) -> Colour {
    let [hue, value, range] = hue_value_range(colour);
    [hue, value.gt(0.0).select(range / value, 0.0), value]
}

fn to_rgb([hue, saturation, value]: Colour) -> Colour {
    from_hue_value_range([hue, value, saturation * value])
}

fn turn_hue<'f>(colour: Colour<'f>, turns: Term<'f>) -> Colour<'f> {
    let [hue, value, range] = hue_value_range(colour);
    let hue = hue + turns;
    from_hue_value_range([hue - hue.floor(), value, range])
}

fn scale_saturation<'f>(colour: Colour<'f>, factor: Term<'f>) -> Colour<'f> {
    let [hue, saturation, value] = to_hsv(colour);
    to_rgb([hue, (saturation * factor).max(0.0).min(1.0), value])
}

/// Scales each pixel's distance from its channel's mean over the image.
fn adjust_contrast(cx: &mut Context) -> Result<NodeId> {
    let [image, factor] = cx.tensors()?;
    require_shape(cx, factor, &[])?;
    let (batch, [_, _, channels]) = split_last(cx, image)?;
    cx.widened(image, |cx, image| {
        let means = mean(cx, image, &[batch.len(), batch.len() + 1])?;
        let means = cx.reshape(means, [batch, vec![1.into(), 1.into(), channels]].concat())?;
        cx.formula([image, means, factor], |[x, mean, factor]| (x - mean) * factor + mean)
    })
}
