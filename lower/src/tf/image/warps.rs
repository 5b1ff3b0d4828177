//! Ops that read an image at positions that the data decides.

use devplace_prim::{Dim, NodeId, OutOfRange, Unary};
use devplace_tensor::DType::{F32, I32};
use devplace_tensor::Scalar;

use super::between;
use crate::context::{Context, Result, Term, invalid};
use crate::rules::{Rule, one};
use crate::tf::common::{checked, components, integers, positions, require_shape, with_new_axis};

pub(crate) const RULES: &[Rule] = &[
    one("tf.CropAndResize", crop_and_resize),
    one("tf.ImageProjectiveTransformV2", |cx| {
        let ([images, transforms, size], fill) = (cx.tensors()?, cx.scalar(F32, Scalar::Int(0))?);
        project(cx, [images, transforms, size, fill])
    }),
    one("tf.ImageProjectiveTransformV3", |cx| project(cx, cx.tensors()?)),
];

/// Images to read. Coordinates are floats that broadcast to `[count, rows, columns]`.
struct Canvas {
    /// `[pixels, channels]`.
    pixels: NodeId,
    /// The height and the width, as f32.
    size: [NodeId; 2],
    /// The image that each result reads.
    numbers: NodeId,
    /// The value outside the images.
    fill: NodeId,
}

impl Canvas {
    fn new(cx: &mut Context, [images, numbers, fill]: [NodeId; 3]) -> Result<Self> {
        let ([batch, height, width, channels], [count]) = (cx.dims(images)?, cx.dims(numbers)?);
        let pixels = batch * &height * &width;
        cx.graph.require_at_most(&pixels, &i32::MAX.into(), "a position must fit i32")?;
        Ok(Self {
            pixels: cx.reshape(images, vec![pixels, channels])?,
            size: [cx.size_as(&height, F32)?, cx.size_as(&width, F32)?],
            numbers: for_each_result(cx, numbers, &count)?,
            fill,
        })
    }

    /// The pixels at whole coordinates, which `pick` makes of `y` and `x`, as f32.
    fn read(
        &self,
        cx: &mut Context,
        [y, x]: [NodeId; 2],
        pick: [fn(Term) -> Term; 2],
    ) -> Result<NodeId> {
        let operands = [self.numbers, y, x, self.size[0], self.size[1]];
        let places = cx.formula(operands, |[number, y, x, height, width]| {
            let (y, x) = (pick[0](y), pick[1](x));
            let place = (number * height.to(I32) + y.to(I32)) * width.to(I32) + x.to(I32);
            (is_within(y, height) & is_within(x, width)).select(place, -1.0)
        })?;
        let pixels = cx.take(self.pixels, 0, places, OutOfRange::Clamp)?;
        let operands = [with_new_axis(cx, places, 3)?, pixels, self.fill];
        cx.formula(operands, |[place, pixel, fill]| place.ge(0.0).select(pixel.to(F32), fill))
    }

    /// `after` gives the second of the two pixels along an axis.
    fn interpolate(
        &self,
        cx: &mut Context,
        at: [NodeId; 2],
        after: fn(Term) -> Term,
    ) -> Result<NodeId> {
        let before: fn(Term) -> Term = |x| x.floor();
        let mut shares = at;
        for share in &mut shares {
            let fraction = cx.formula([*share], |[x]| x - x.floor())?;
            *share = with_new_axis(cx, fraction, 3)?;
        }
        let mut row = |pick| {
            let ends = [self.read(cx, at, [pick, before])?, self.read(cx, at, [pick, after])?];
            cx.formula([ends[0], ends[1], shares[1]], between)
        };
        let (top, bottom) = (row(before)?, row(after)?);
        cx.formula([top, bottom, shares[0]], between)
    }
}

fn is_within<'f>(position: Term<'f>, size: Term<'f>) -> Term<'f> {
    position.ge(0.0) & position.le(size - 1.0)
}

fn for_each_result(cx: &mut Context, values: NodeId, count: &Dim) -> Result<NodeId> {
    cx.reshape(values, vec![count.clone(), 1.into(), 1.into()])
}

/// The `N` columns of a matrix with a row for each result.
fn columns<const N: usize>(cx: &mut Context, matrix: NodeId) -> Result<[NodeId; N]> {
    let [count, width] = cx.dims(matrix)?;
    let spread = cx.reshape(matrix, vec![count, 1.into(), 1.into(), width])?;
    components(cx, spread)
}

fn crop_and_resize(cx: &mut Context) -> Result<NodeId> {
    let [images, boxes, numbers, size] = cx.tensors()?;
    let (size, [top, left, bottom, right]) = (integers::<2>(cx, size)?, columns(cx, boxes)?);
    require_shape(cx, numbers, &cx.shape(boxes)[..1])?;
    let numbers = checked(cx, numbers, &cx.size_along(images, 0)?)?;
    let fill = cx.scalar(F32, Scalar::Float(cx.or("extrapolation_value", 0.0)?))?;
    let canvas = Canvas::new(cx, [images, numbers, fill])?;
    let mut along = |i: usize, start, end| {
        cx.graph.require_at_most(&1.into(), &size[i], "a crop must have a pixel")?;
        let (steps, gaps) =
            (positions(cx, F32, &size[i], [i + 1, 3])?, cx.size_as(&(&size[i] - 1), F32)?);
        cx.formula([steps, gaps, start, end, canvas.size[i]], |[step, gaps, start, end, size]| {
            let last = size - 1.0;
            let spaced = start * last + step * ((end - start) * last / gaps);
            gaps.gt(0.0).select(spaced, 0.5 * (start + end) * last)
        })
    };
    let [y, x] = [along(0, top, bottom)?, along(1, left, right)?];
    let crops = match cx.or("method", "bilinear")? {
        "bilinear" => canvas.interpolate(cx, [y, x], |x| x.unary(Unary::Ceil))?,
        "nearest" => canvas.read(cx, [y, x], [|x| x.round_away(); 2])?,
        other => return invalid(format!("`{other}` is no method")),
    };
    let is_inside = cx
        .formula([y, x, canvas.size[0], canvas.size[1]], |[y, x, height, width]| {
            is_within(y, height) & is_within(x, width)
        })?;
    let is_inside = with_new_axis(cx, is_inside, 3)?;
    cx.select(is_inside, crops, fill)
}

/// Brings a position back into an axis of a size.
type Border = for<'f> fn([Term<'f>; 2]) -> Term<'f>;

fn clamped([x, size]: [Term; 2]) -> Term {
    x.max(0.0).min(size - 1.0)
}

fn reflected([x, size]: [Term; 2]) -> Term {
    let (period, turn) = (2.0 * size, x % (2.0 * size));
    let before = turn.lt(-size).select(turn + period, -turn - 1.0);
    let after = turn.ge(size).select(period - turn - 1.0, turn);
    clamped([x.lt(0.0).select(before, after), size])
}

/// TensorFlow counts turns in gaps between pixels, but moves by the number of pixels.
fn wrapped([x, size]: [Term; 2]) -> Term {
    let turns = (x.abs() / (size - 1.0).max(1.0)).floor();
    let after = x.gt(size - 1.0).select(x - size * turns, x);
    clamped([x.lt(0.0).select(x + size * (turns + 1.0), after), size])
}

/// Each transform maps a position in the result to one in the image. A single one serves all.
fn project(cx: &mut Context, [images, transforms, size, fill]: [NodeId; 4]) -> Result<NodeId> {
    let dtype = cx.dtype(images);
    let border: Border = match cx.or("fill_mode", "CONSTANT")? {
        "CONSTANT" => |[x, _]| x,
        "NEAREST" => clamped,
        "REFLECT" => reflected,
        "WRAP" => wrapped,
        other => return invalid(format!("`{other}` is no fill mode")),
    };
    let ([height, width], [a, b, c, d, e, f, g, h]) =
        (integers(cx, size)?, columns(cx, transforms)?);
    let (numbers, fill) =
        (cx.graph.iota(I32, cx.size_along(images, 0)?)?, cx.convert(fill, dtype)?);
    let fill = cx.convert(fill, F32)?;
    let canvas = Canvas::new(cx, [images, numbers, fill])?;
    let (rows, columns) =
        (positions(cx, F32, &height, [1, 3])?, positions(cx, F32, &width, [2, 3])?);
    let mut mapped = |[p, q, r]: [NodeId; 3], size| {
        cx.formula([rows, columns, p, q, r, g, h, size], |[y, x, p, q, r, g, h, size]| {
            let depth = g * x + h * y + 1.0;
            // Far enough outside to read only the fill.
            depth.ne(0.0).select(border([(p * x + q * y + r) / depth, size]), -2.0)
        })
    };
    let at = [mapped([d, e, f], canvas.size[0])?, mapped([a, b, c], canvas.size[1])?];
    let warped = match cx.required("interpolation")? {
        "BILINEAR" => canvas.interpolate(cx, at, |x| x.floor() + 1.0)?,
        "NEAREST" => canvas.read(cx, at, [|x| x.round_away(); 2])?,
        other => return invalid(format!("`{other}` is no kind of interpolation")),
    };
    cx.convert(warped, dtype)
}
