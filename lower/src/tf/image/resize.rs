//! Resizing, one axis at a time. Positions are worked out in f32, as TensorFlow does.

use devplace_prim::{Binary, Dim, NodeId, OutOfRange, Reduction, Unary};
use devplace_tensor::DType::{F32, I32};
use devplace_tensor::Scalar;

use super::between;
use crate::context::{Context, Result, Term, invalid};
use crate::rules::{Rule, one};
use crate::tf::common::{integers, positions, with_new_axis, zeros};

pub(crate) const RULES: &[Rule] = &[
    one("tf.ResizeNearestNeighbor", |cx| resize(cx, nearest)),
    one("tf.ResizeBilinear", |cx| resize(cx, linear)),
    one("tf.ResizeBicubic", |cx| resize(cx, |cx, x, axis| axis.cubic(cx)?.gather(cx, x, axis))),
    one("tf.ResizeArea", |cx| resize(cx, |cx, x, axis| axis.area(cx)?.gather(cx, x, axis))),
    one("tf.ResizeNearestNeighborGrad", nearest_gradient),
    one("tf.ResizeBilinearGrad", |cx| weighted_gradient(cx, Axis::linear)),
    one("tf.ResizeBicubicGrad", |cx| weighted_gradient(cx, Axis::cubic)),
];

#[derive(Clone, Copy, PartialEq)]
enum Alignment {
    /// The first pixels of both sizes coincide.
    Start,
    /// So do the last ones.
    Corners,
    /// The outer edges of both sizes coincide.
    Edges,
}

/// An axis that goes `from` one size `to` another.
struct Axis {
    number: usize,
    from: Dim,
    to: Dim,
    alignment: Alignment,
}

/// For each output, the pixels that it reads and their weights, both as `[outputs, taps]`.
struct Taps {
    places: NodeId,
    weights: NodeId,
}

/// The width's axis, then the height's.
fn axes(cx: &mut Context, from: [Dim; 2], to: [Dim; 2]) -> Result<[Axis; 2]> {
    let alignment = match (cx.or("align_corners", false)?, cx.or("half_pixel_centers", false)?) {
        (false, false) => Alignment::Start,
        (true, false) => Alignment::Corners,
        (false, true) => Alignment::Edges,
        (true, true) => return invalid("it cannot align corners and have half-pixel centres"),
    };
    for size in from.iter().chain(&to) {
        cx.graph.require_at_most(&1.into(), size, "an image must have a pixel")?;
    }
    Ok([1, 0].map(|i| Axis { number: i + 1, from: from[i].clone(), to: to[i].clone(), alignment }))
}

fn extent(cx: &Context, image: NodeId) -> Result<[Dim; 2]> {
    let [_, height, width, _] = cx.dims(image)?;
    Ok([height, width])
}

impl Axis {
    /// Input pixels for each output pixel. A known ratio is a constant: GPUs divide inexactly.
    fn scale(&self, cx: &mut Context) -> Result<NodeId> {
        let (from, to) = match self.alignment {
            Alignment::Corners => {
                let gaps = (&self.to - 1).at_least(1);
                (&self.from - (&self.to - 1).at_most(1), gaps)
            }
            _ => (self.from.clone(), self.to.clone()),
        };
        let (from, to) = match (to.exact_div(&from), from.exact_div(&to)) {
            (Some(times), _) => (1.into(), times),
            (_, Some(times)) => (times, 1.into()),
            _ => (from, to),
        };
        if let (Some(from), Some(to)) = (from.as_static(), to.as_static()) {
            return cx.scalar(F32, Scalar::Float((from as f32 / to as f32).into()));
        }
        let sizes = [cx.size_as(&from, F32)?, cx.size_as(&to, F32)?];
        cx.formula(sizes, |[from, to]| from / to)
    }

    /// Where each output lies in the input, as a column. With `Edges`, `shift` is taken off.
    fn sources(&self, cx: &mut Context, shift: f64) -> Result<NodeId> {
        let operands = [positions(cx, F32, &self.to, [0, 2])?, self.scale(cx)?];
        cx.formula(operands, |[output, scale]| match self.alignment {
            Alignment::Edges => (output + 0.5) * scale - shift,
            _ => output * scale,
        })
    }

    /// One pixel for each output, from a formula of where it lies. Reading it clamps it.
    fn pixels(&self, cx: &mut Context, shift: f64, pick: fn(Term) -> Term) -> Result<NodeId> {
        let sources = self.sources(cx, shift)?;
        let places = cx.formula([sources], |[source]| pick(source).to(I32))?;
        cx.reshape(places, vec![self.to.clone()])
    }

    fn nearest(&self, cx: &mut Context) -> Result<NodeId> {
        self.pixels(
            cx,
            0.0,
            if self.alignment == Alignment::Corners { |x| x.round_away() } else { |x| x.floor() },
        )
    }

    fn linear(&self, cx: &mut Context) -> Result<Taps> {
        let operands = [self.sources(cx, 0.5)?, positions(cx, F32, &2.into(), [1, 2])?];
        let [places, weights] = cx.formulas(operands, |[source, tap]| {
            let place = source.floor() + tap;
            [place.to(I32), 1.0 - (source - place).abs()]
        })?;
        Ok(Taps { places, weights })
    }

    /// TensorFlow has the kernel in a table of 1024 steps. With `Edges`, the kernel is Keys's, and
    /// what lies outside the image has no weight.
    fn cubic(&self, cx: &mut Context) -> Result<Taps> {
        let is_keys = self.alignment == Alignment::Edges;
        let operands = [
            self.sources(cx, 0.5)?,
            positions(cx, F32, &4.into(), [1, 2])?,
            cx.size_as(&self.from, F32)?,
        ];
        let [places, mut weights] = cx.formulas(operands, |[source, tap, size]| {
            let place = source.floor() + tap - 1.0;
            let fraction = ((source - source.floor()) * 1024.0).unary(Unary::Round) / 1024.0;
            let weight = cubic((fraction + 1.0 - tap).abs(), if is_keys { -0.5 } else { -0.75 });
            let is_inside = place.ge(0.0) & place.lt(size);
            [place.to(I32), if is_keys { is_inside.select(weight, 0.0) } else { weight }]
        })?;
        if is_keys {
            weights = normalised(cx, weights)?;
        }
        Ok(Taps { places, weights })
    }

    /// Each pixel weighs as much of the output's span as it covers.
    fn area(&self, cx: &mut Context) -> Result<Taps> {
        let gaps = (&self.to - i64::from(self.alignment == Alignment::Corners)).at_least(1);
        let most = self.from.floor_div(gaps) + 2;
        let operands = [
            positions(cx, F32, &self.to, [0, 2])?,
            positions(cx, F32, &most, [1, 2])?,
            self.scale(cx)?,
        ];
        let [places, weights] = cx.formulas(operands, |[output, tap, scale]| {
            let (start, end) = (output * scale, (output + 1.0) * scale);
            let place = start.floor() + tap;
            [place.to(I32), (end.min(place + 1.0) - start.max(place)).max(0.0) / scale]
        })?;
        Ok(Taps { places, weights })
    }

    /// Adds `shares` of a gradient to the pixels that they came from.
    fn spread(&self, cx: &mut Context, shares: NodeId, places: NodeId) -> Result<NodeId> {
        let mut shape = cx.shape(shares);
        shape.splice(self.number..self.number + cx.rank(places), [self.from.clone()]);
        let (sums, places) =
            (zeros(cx, cx.dtype(shares), &shape)?, cx.clamped(places, &(&self.from - 1), I32)?);
        cx.scatter(sums, self.number, places, shares, Some(Reduction::Sum), OutOfRange::Drop)
    }

    /// A value for each output, or for each of its taps, shaped to broadcast over an image.
    fn over_image(&self, cx: &mut Context, values: NodeId, own: Vec<Dim>) -> Result<NodeId> {
        cx.reshape(values, [own, vec![1.into(); 3 - self.number]].concat())
    }
}

/// The cubic convolution kernel whose slope at distance 1 is `a`.
pub(super) fn cubic(distance: Term, a: f64) -> Term {
    let near = distance.polynomial(&[1.0, 0.0, -(a + 3.0), a + 2.0]);
    let far = distance.polynomial(&[-4.0 * a, 8.0 * a, -5.0 * a, a]);
    distance.lt(1.0).select(near, distance.lt(2.0).select(far, 0.0))
}

/// Each row of weights over its sum, unless that is as good as 0.
pub(super) fn normalised(cx: &mut Context, weights: NodeId) -> Result<NodeId> {
    let sums = cx.reduce_keeping(Reduction::Sum, weights, &[1])?;
    cx.formula([weights, sums], |[weight, sum]| {
        sum.abs().ge(1000.0 * f64::from(f32::MIN_POSITIVE)).select(weight / sum, 0.0)
    })
}

impl Taps {
    fn weighted(&self, cx: &mut Context, x: NodeId, axis: &Axis) -> Result<NodeId> {
        let weights = axis.over_image(cx, self.weights, cx.shape(self.weights))?;
        let x = cx.convert(x, F32)?;
        cx.binary(Binary::Mul, x, weights)
    }

    fn gather(&self, cx: &mut Context, image: NodeId, axis: &Axis) -> Result<NodeId> {
        let read = cx.take(image, axis.number, self.places, OutOfRange::Clamp)?;
        let terms = self.weighted(cx, read, axis)?;
        cx.reduce(Reduction::Sum, terms, &[axis.number + 1])
    }
}

fn resize(
    cx: &mut Context,
    along: fn(&mut Context, NodeId, &Axis) -> Result<NodeId>,
) -> Result<NodeId> {
    let [image, size] = cx.tensors()?;
    let (from, to) = (extent(cx, image)?, integers(cx, size)?);
    axes(cx, from, to)?.iter().try_fold(image, |image, axis| along(cx, image, axis))
}

fn nearest(cx: &mut Context, image: NodeId, axis: &Axis) -> Result<NodeId> {
    let places = axis.nearest(cx)?;
    cx.take(image, axis.number, places, OutOfRange::Clamp)
}

fn linear(cx: &mut Context, image: NodeId, axis: &Axis) -> Result<NodeId> {
    let mut read = |pick| {
        let places = axis.pixels(cx, 0.5, pick)?;
        cx.take(image, axis.number, places, OutOfRange::Clamp)
    };
    let (before, after) = (read(|x| x.floor())?, read(|x| x.unary(Unary::Ceil))?);
    let sources = axis.sources(cx, 0.5)?;
    let shares = cx.formula([sources], |[source]| source - source.floor())?;
    let shares = axis.over_image(cx, shares, vec![axis.to.clone()])?;
    cx.formula([before, after, shares], |terms| between(terms.map(|term| term.to(F32))))
}

fn nearest_gradient(cx: &mut Context) -> Result<NodeId> {
    let [gradient, size] = cx.tensors()?;
    let (from, to) = (integers(cx, size)?, extent(cx, gradient)?);
    axes(cx, from, to)?.iter().try_fold(gradient, |gradient, axis| {
        let places = axis.nearest(cx)?;
        axis.spread(cx, gradient, places)
    })
}

fn weighted_gradient(
    cx: &mut Context,
    taps: fn(&Axis, &mut Context) -> Result<Taps>,
) -> Result<NodeId> {
    let [mut gradient, image] = cx.tensors()?;
    let (from, to) = (extent(cx, image)?, extent(cx, gradient)?);
    for axis in &axes(cx, from, to)? {
        let (taps, each) = (taps(axis, cx)?, with_new_axis(cx, gradient, axis.number + 1)?);
        let shares = taps.weighted(cx, each, axis)?;
        gradient = axis.spread(cx, shares, taps.places)?;
    }
    cx.convert(gradient, cx.dtype(image))
}
