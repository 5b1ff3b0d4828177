//! Reductions whose body is one sum, product, maximum or minimum.

use devplace_prim::{NodeId, Prim, Reduction};
use devplace_tensor::DType;

use super::shapes::padded;
use super::{padding, window_axis};
use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::{Rule, canonical_name, one};

pub(super) const RULES: &[Rule] =
    &[one("stablehlo.reduce", reduce), one("stablehlo.reduce_window", reduce_window)];

#[derive(Clone, Copy)]
struct Reducer {
    reduction: Reduction,
    x: NodeId,
    /// The initial value, unless it changes nothing.
    initial: Option<NodeId>,
}

impl Reducer {
    fn of(cx: &mut Context) -> Result<Self> {
        let dtype = cx.result_dtype()?;
        let reduction = match (body_op(cx).as_deref(), dtype == DType::Bool) {
            (Some("stablehlo.add"), false) => Reduction::Sum,
            (Some("stablehlo.multiply"), false) => Reduction::Product,
            (Some("stablehlo.maximum"), _) | (Some("stablehlo.or" | "stablehlo.add"), true) => {
                Reduction::Max
            }
            (Some("stablehlo.minimum"), _)
            | (Some("stablehlo.and" | "stablehlo.multiply"), true) => Reduction::Min,
            _ => return unsupported("unless its body is one sum, product, maximum or minimum"),
        };
        let [x, initial] = cx.tensors()?;
        cx.dims::<0>(initial)?;
        if dtype == DType::String {
            return invalid("it is not defined for strings");
        }
        let is_identity = cx
            .graph
            .static_value(initial)
            .is_some_and(|value| value.get(0) == reduction.identity(dtype));
        let initial = (!is_identity).then(|| cx.convert(initial, dtype)).transpose()?;
        Ok(Self { reduction, x: cx.convert(x, dtype)?, initial })
    }

    fn finish(&self, cx: &mut Context, reduced: NodeId) -> Result<NodeId> {
        self.initial
            .map_or(Ok(reduced), |initial| cx.binary(self.reduction.combiner(), reduced, initial))
    }
}

/// The name of the body's op, if the body does no more than apply it to its two arguments.
fn body_op(cx: &Context) -> Option<String> {
    let module = cx.module;
    let body = &module[*module[cx.source.id].regions.first()?.blocks.first()?];
    let (&[a, b], &[op, terminator]) = (&body.arguments[..], &body.ops[..]) else { return None };
    let (op, terminator) = (&module[op], &module[terminator]);
    let applies =
        (op.operands == [a, b] || op.operands == [b, a]) && terminator.operands == op.results;
    applies.then(|| canonical_name(&op.name).into())
}

fn reduce(cx: &mut Context) -> Result<NodeId> {
    let reducer = Reducer::of(cx)?;
    let reduced =
        cx.reduce(reducer.reduction, reducer.x, &cx.required::<Vec<usize>>("dimensions")?)?;
    reducer.finish(cx, reduced)
}

fn reduce_window(cx: &mut Context) -> Result<NodeId> {
    let reducer @ Reducer { reduction, x, initial } = Reducer::of(cx)?;
    let (rank, dtype) = (cx.rank(x), cx.dtype(x));
    let list = |name| cx.per_axis(name, rank, 1_usize);
    let (taps, strides, dilations) =
        (list("window_dimensions")?, list("window_strides")?, list("window_dilations")?);
    let gaps: Vec<usize> =
        list("base_dilations")?.iter().map(|spacing| spacing.saturating_sub(1)).collect();
    // The operand is padded with the initial value, which the window can skip if it is the identity.
    let (edges, none) = (padding(cx, rank)?, vec![[0, 0]; rank]);
    let (filler, stored, skipped) = match initial {
        Some(initial) => (initial, edges, none),
        None => (cx.scalar(dtype, reduction.identity(dtype))?, none, edges),
    };
    let x = padded(cx, [x, filler], &stored, &gaps)?;
    let window = (cx.shape(x).iter().enumerate())
        .map(|(axis, size)| {
            window_axis(size, taps[axis], strides[axis], dilations[axis], skipped[axis])
        })
        .collect();
    let pooled = cx.add(Prim::Pool { reduction, window }, &[x])?;
    reducer.finish(cx, pooled)
}
