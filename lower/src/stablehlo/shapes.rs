//! Constants, and ops that move elements to places known in advance.

use devplace_prim::{Dim, NodeId, PadAxis, Prim, SliceAxis};

use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, one};

pub(super) const RULES: &[Rule] = &[
    one("stablehlo.constant", |cx| cx.constant()),
    one("stablehlo.iota", |cx| {
        cx.iota(cx.result_dtype()?, cx.required("iota_dimension")?, &cx.result_shape()?)
    }),
    one("stablehlo.reshape", |cx| cx.reshape(cx.tensors::<1>()?[0], cx.result_shape()?)),
    one("stablehlo.transpose", |cx| {
        cx.transpose(cx.tensors::<1>()?[0], cx.required("permutation")?)
    }),
    one("stablehlo.concatenate", |cx| {
        cx.add(Prim::Concat { axis: cx.required("dimension")? }, &cx.variadic()?)
    }),
    one("stablehlo.broadcast_in_dim", broadcast_in_dim),
    one("stablehlo.slice", slice),
    one("stablehlo.reverse", reverse),
    one("stablehlo.pad", pad),
];

fn broadcast_in_dim(cx: &mut Context) -> Result<NodeId> {
    let broadcast =
        Prim::Broadcast { shape: cx.result_shape()?, axes: cx.required("broadcast_dimensions")? };
    cx.add(broadcast, &cx.tensors::<1>()?)
}

fn slice(cx: &mut Context) -> Result<NodeId> {
    let [x] = cx.tensors()?;
    let list = |name, default: i64| cx.per_axis(name, cx.rank(x), default);
    let (starts, limits, steps) =
        (list("start_indices", 0)?, list("limit_indices", 0)?, list("strides", 1)?);
    if steps.iter().any(|&step| step < 1) {
        return invalid("its strides must be positive");
    }
    let axes = starts.into_iter().zip(limits).zip(steps).map(|((start, limit), step)| SliceAxis {
        start: start.into(),
        step,
        count: (Dim::from(limit) - start).ceil_div(step),
    });
    cx.add(Prim::Slice(axes.collect()), &[x])
}

pub(super) fn reversed(cx: &mut Context, x: NodeId, axes: &[usize]) -> Result<NodeId> {
    axes.iter().try_fold(x, |x, &axis| match cx.shape(x).get(axis) {
        Some(size) => {
            cx.slice_axis(x, axis, SliceAxis { start: size - 1, step: -1, count: size.clone() })
        }
        None => invalid(format!("its operand has no axis {axis}")),
    })
}

fn reverse(cx: &mut Context) -> Result<NodeId> {
    reversed(cx, cx.tensors::<1>()?[0], &cx.required::<Vec<usize>>("dimensions")?)
}

fn pad(cx: &mut Context) -> Result<NodeId> {
    let [x, value] = cx.tensors()?;
    let edge = |name| cx.per_axis(name, cx.rank(x), 0_i64);
    let edges: Vec<[i64; 2]> = edge("edge_padding_low")?
        .into_iter()
        .zip(edge("edge_padding_high")?)
        .map(Into::into)
        .collect();
    padded(cx, [x, value], &edges, &cx.per_axis("interior_padding", cx.rank(x), 0_usize)?)
}

/// Negative padding at an edge removes elements.
pub(super) fn padded(
    cx: &mut Context,
    [x, value]: [NodeId; 2],
    edges: &[[i64; 2]],
    interior: &[usize],
) -> Result<NodeId> {
    if edges.iter().all(|edge| *edge == [0, 0]) && interior.iter().all(|&gap| gap == 0) {
        return Ok(x);
    }
    let added = edges.iter().zip(interior).map(|(&[low, high], &interior)| PadAxis {
        low: low.max(0).into(),
        high: high.max(0).into(),
        interior,
    });
    let grown = cx.add(Prim::Pad(added.collect()), &[x, value])?;
    let kept = cx.shape(grown).into_iter().zip(edges).map(|(size, &[low, high])| {
        SliceAxis::range(low.min(0).saturating_neg(), size + low.min(0) + high.min(0))
    });
    cx.add(Prim::Slice(kept.collect()), &[grown])
}
