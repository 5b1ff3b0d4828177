//! Ops that round floats to the levels of an integer type, as training for quantisation does,
//! and that turn such levels back into floats.

use devplace_prim::{NodeId, Reduction, Unary};
use devplace_tensor::{DType, Scalar};

use crate::Value;
use crate::context::{Context, Result, Term, invalid, unsupported};
use crate::rules::{Rule, many, one};
use crate::tf::axis_in;
use crate::tf::common::{require_all, results};

pub(crate) const RULES: &[Rule] = &[
    one("tf.FakeQuantWithMinMaxArgs", |cx| {
        let ([x], [low, high]) = (cx.tensors()?, range_attributes(cx)?);
        fake_quantise(cx, [x, low, high])
    }),
    one("tf.FakeQuantWithMinMaxVars", |cx| fake_quantise(cx, cx.tensors()?)),
    one("tf.FakeQuantWithMinMaxVarsPerChannel", |cx| fake_quantise(cx, cx.tensors()?)),
    one("tf.FakeQuantWithMinMaxArgsGradient", |cx| {
        let ([gradient, x], [low, high]) = (cx.tensors()?, range_attributes(cx)?);
        Ok(split_gradient(cx, [gradient, x, low, high])?[0])
    }),
    many("tf.FakeQuantWithMinMaxVarsGradient", gradients),
    many("tf.FakeQuantWithMinMaxVarsPerChannelGradient", gradients),
    one("tf.QuantizeAndDequantizeV2", |cx| {
        round_trip(cx, cx.tensors()?, cx.or("num_bits", 8)?, false)
    }),
    one("tf.QuantizeAndDequantizeV3", |cx| {
        let [x, low, high, bits] = cx.tensors()?;
        let bits = cx.static_int(bits)?;
        round_trip(cx, [x, low, high], bits, true)
    }),
    one("tf.QuantizeAndDequantizeV4", |cx| {
        round_trip(cx, cx.tensors()?, cx.or("num_bits", 8)?, false)
    }),
    many("tf.QuantizeV2", quantise),
    one("tf.Dequantize", dequantise),
];

/// The levels, and the range that they really span, which includes zero.
fn quantise(cx: &mut Context) -> Result<Vec<Value>> {
    let ([x, low, high], dtype) = (cx.tensors()?, cx.result_dtype()?);
    let Some(range) = dtype.range().filter(|_| dtype.size() <= 2) else {
        return unsupported(format!("for {dtype}"));
    };
    let mode @ ("MIN_COMBINED" | "MIN_FIRST" | "SCALED") = cx.or("mode", "MIN_COMBINED")? else {
        return invalid("its `mode` must be MIN_COMBINED, MIN_FIRST or SCALED");
    };
    let is_even = cx.or("round_mode", "HALF_AWAY_FROM_ZERO")? == "HALF_TO_EVEN";
    let narrowed = f64::from(mode == "SCALED" && cx.or("narrow_range", false)?);
    let (least, most) = (*range.start() as f64 + narrowed, *range.end() as f64);
    let margin: f64 = cx.or("ensure_minimum_range", 0.01)?;
    let ascends = cx.formula([low, high], |[low, high]| low.le(high))?;
    require_all(cx, ascends, "its range must ascend".into())?;
    let [low, high] = cx.formulas([low, high], |[low, high]| {
        let margin = low.abs().max(high.abs()).max(1.0) * margin;
        [low.min(0.0), high.max(low.min(0.0) + margin).max(0.0)]
    })?;
    let [scale, low, high] = cx.formulas([low, high], |[low, high]| match mode {
        "SCALED" => {
            let [from_low, from_high] = side_scales([least, most], [low, high]);
            let scale = from_low.min(from_high);
            [scale, least / scale, most / scale]
        }
        _ => [(most - least) / (high - low), low, high],
    })?;
    let ([bottom, top], [scale, _]) =
        (bounds(cx, [x, low, high], true)?, bounds(cx, [x, scale, scale], true)?);
    let levels = cx.formula([x, scale, bottom, top], |[x, scale, low, high]| {
        let clamped = x.min(high).max(low);
        let level = match mode {
            "SCALED" if is_even => (clamped * scale).unary(Unary::Round),
            "SCALED" => (clamped * scale).round_away(),
            "MIN_FIRST" => (x * scale).round_away() - (low * scale).round_away() + least,
            _ => ((clamped - low) * scale + least).round_away(),
        };
        level.max(least).min(most).to(dtype)
    })?;
    results([levels, low, high])
}

/// The scales that take each end of a range to its level, where the two have one sign.
fn side_scales(levels: [f64; 2], ends: [Term; 2]) -> [Term; 2] {
    [0, 1].map(|i| (levels[i] * ends[i]).gt(0.0).select(levels[i] / ends[i], f64::from(f32::MAX)))
}

/// Frozen graphs keep their weights as levels between two bounds.
fn dequantise(cx: &mut Context) -> Result<NodeId> {
    let (operands @ [levels, ..], dtype) = (cx.tensors::<3>()?, cx.result_dtype()?);
    let Some(range) = cx.dtype(levels).range() else {
        return invalid("its levels must be integers");
    };
    let (least, most) = (*range.start() as f64, *range.end() as f64);
    let narrowed = least + f64::from(cx.or("narrow_range", false)?);
    let mode @ ("MIN_COMBINED" | "MIN_FIRST" | "SCALED") = cx.or("mode", "MIN_COMBINED")? else {
        return invalid("its `mode` must be MIN_COMBINED, MIN_FIRST or SCALED");
    };
    let [low, high] = bounds(cx, operands, true)?;
    cx.formula([levels, low, high], |[level, low, high]| {
        let (level, step) = (level.to(DType::F32), (high - low) / (most - least));
        let value = match mode {
            "MIN_COMBINED" => (level - least) * step + low,
            "MIN_FIRST" => {
                (level - least) * step + step.ne(0.0).select((low / step).round_away() * step, low)
            }
            _ if least == 0.0 => level * (high / most),
            _ => level * (low / narrowed).max(high / most),
        };
        value.to(dtype)
    })
}

fn range_attributes(cx: &mut Context) -> Result<[NodeId; 2]> {
    let (low, high) = (cx.or("min", -6.0)?, cx.or("max", 6.0)?);
    if low >= high {
        return invalid("`min` must be less than `max`");
    }
    Ok([cx.scalar(DType::F32, Scalar::Float(low))?, cx.scalar(DType::F32, Scalar::Float(high))?])
}

/// The range, moved so that zero is a level; the distance between levels; and its inverse.
fn nudged(cx: &mut Context, range: [NodeId; 2]) -> Result<[NodeId; 4]> {
    let bits @ 2..=16 = cx.or("num_bits", 8_i64)? else {
        return invalid("`num_bits` must be from 2 to 16");
    };
    let (least, most) = (f64::from(cx.or("narrow_range", false)?), f64::from((1 << bits) - 1));
    cx.formulas(range, |[low, high]| {
        let step = (high - low) / (most - least);
        let zero = (least - low / step).max(least).min(most).round_away();
        [(least - zero) * step, (most - zero) * step, step, (most - least) / (high - low)]
    })
}

/// A range that is still all zeros gives zeros.
pub(crate) fn fake_quantise(cx: &mut Context, [x, low, high]: [NodeId; 3]) -> Result<NodeId> {
    let [bottom, top, step, inverse] = nudged(cx, [low, high])?;
    cx.formula([x, bottom, top, step, inverse], |[x, bottom, top, step, inverse]| {
        let zero = (-bottom * inverse + 0.5).floor();
        let level = ((x.min(top).max(bottom) - bottom) * inverse - zero + 0.5).floor();
        step.ne(0.0).select(level * step, 0.0)
    })
}

/// The gradient where `x` is inside the range, where it is below, and where it is above.
fn split_gradient(cx: &mut Context, [gradient, x, low, high]: [NodeId; 4]) -> Result<[NodeId; 3]> {
    let [bottom, top, ..] = nudged(cx, [low, high])?;
    cx.formulas([gradient, x, bottom, top], |[g, x, bottom, top]| {
        let (is_below, is_above) = (x.lt(bottom), x.gt(top));
        [!(is_below | is_above), is_below, is_above].map(|holds| holds.select(g, 0.0))
    })
}

fn gradients(cx: &mut Context) -> Result<Vec<Value>> {
    let operands = cx.tensors()?;
    let [inside, below, above] = split_gradient(cx, operands)?;
    let axes: Vec<usize> = (0..cx.rank(inside) - cx.rank(operands[2])).collect();
    results([
        inside,
        cx.reduce(Reduction::Sum, below, &axes)?,
        cx.reduce(Reduction::Sum, above, &axes)?,
    ])
}

/// The range of `x`, or the given one, shaped to broadcast over it.
fn bounds(cx: &mut Context, [x, low, high]: [NodeId; 3], is_given: bool) -> Result<[NodeId; 2]> {
    let axis = match cx.or("axis", -1)? {
        -1 => None,
        axis => Some(axis_in(axis, cx.rank(x))?),
    };
    let (shape, others): (_, Vec<_>) =
        (cx.shape(x), (0..cx.rank(x)).filter(|&i| Some(i) != axis).collect());
    Ok(match axis {
        _ if !is_given => [
            cx.reduce_keeping(Reduction::Min, x, &others)?,
            cx.reduce_keeping(Reduction::Max, x, &others)?,
        ],
        Some(axis) => [cx.along(low, axis, &shape)?, cx.along(high, axis, &shape)?],
        None => [cx.reshape(low, vec![])?, cx.reshape(high, vec![])?],
    })
}

/// Levels are symmetric about zero, and as close as lets both ends of the range fit.
fn round_trip(
    cx: &mut Context,
    operands: [NodeId; 3],
    bits: i64,
    is_given_by_default: bool,
) -> Result<NodeId> {
    if !(1..62).contains(&bits) {
        return invalid("it needs from 1 to 61 bits");
    }
    let (least, most) = match (cx.or("signed_input", true)?, (1_i64 << bits) as f64) {
        (true, levels) => {
            (f64::from(cx.or("narrow_range", false)?) - levels / 2.0, levels / 2.0 - 1.0)
        }
        (false, levels) => (0.0, levels - 1.0),
    };
    let round: fn(Term) -> Term = match cx.or("round_mode", "HALF_TO_EVEN")? {
        "HALF_TO_EVEN" => |x| x.unary(Unary::Round),
        "HALF_UP" => |x| (x + 0.5).floor(),
        other => return invalid(format!("`{other}` is no way to round")),
    };
    let is_given = cx.or("range_given", is_given_by_default)?;
    let [low, high] = bounds(cx, operands, is_given)?;
    cx.formula([operands[0], low, high], |[x, low, high]| {
        let [from_low, from_high] = side_scales([least, most], [low, high]);
        let is_low = from_low.lt(from_high);
        let step = is_low.select(low / least, high / most);
        let (low, high) = (is_low.select(low, least * step), is_low.select(most * step, high));
        let x = if is_given { x.min(high).max(low) } else { x };
        round(x * from_low.min(from_high)) * step
    })
}
