//! Applying weights and a bias, whichever of the input and the weights are quantised.

use devplace_prim::{Binary, Dim, NodeId, Prim, Reduction, Unary};
use devplace_tensor::{DType, element_count};

use super::activation::{activate, activate_steps};
use super::{optional, required};
use crate::context::{Context, Result, invalid, unsupported};
use crate::quantised::{Grid, Steps, exact_sums, quantised};
use crate::tf::common::{split_last, with_new_axis};

/// A total that is larger, times an input's offset, would be rounded before it cancels.
const MAX_TOTAL: f64 = 65_536.0;

/// Multiplies an input by weights, both floats. The features become the last axis.
pub(super) type Product<'a> = &'a dyn Fn(&mut Context, [NodeId; 2]) -> Result<NodeId>;

#[derive(Clone, Copy)]
pub(super) struct Weights {
    /// Floats, or `i8` until a product needs floats. If the weights are quantised, these count steps.
    pub values: NodeId,
    quantisation: Option<Quantisation>,
}

#[derive(Clone, Copy)]
struct Quantisation {
    /// A scalar, or one for each feature.
    scale: NodeId,
    /// The magnitudes of the weights that meet in one sum come to no more.
    bound: f64,
    /// Their sum for each feature, for a matrix whose sums are all small.
    totals: Option<NodeId>,
}

/// How a float input is quantised to meet quantised weights.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    /// So many of its last axes share a scale.
    pub axes: usize,
    pub is_symmetric: bool,
}

impl Weights {
    /// The operand at `position`, of which a block of the shape `terms` meets in each sum.
    pub fn of(
        cx: &mut Context,
        position: usize,
        feature_axis: usize,
        terms: &[usize],
    ) -> Result<Self> {
        let stored = required(cx, position)?;
        let (Some(grid), Some(ty)) =
            (cx.operand_grid(position)?, quantised(cx.operand_type(position)))
        else {
            return match cx.dtype(stored) {
                dtype if dtype.is_float() => Ok(Self { values: stored, quantisation: None }),
                dtype => unsupported(format!("for weights of {dtype} with no scale")),
            };
        };
        if ty.axis.is_some_and(|axis| axis as usize != feature_axis) {
            return unsupported("unless its weights' scales vary by feature");
        }
        let is_symmetric = ty.parameters.iter().all(|&(_, zero)| zero == 0);
        let values = match is_symmetric && cx.dtype(stored) == DType::I8 {
            true => stored,
            false => grid.steps(cx, stored)?,
        };
        let terms = element_count(terms);
        let bound = match &cx.graph[values].prim {
            Prim::Constant(rows) if feature_axis == 0 && rows.dtype() == DType::I8 => {
                largest_row(rows.as_slice(), terms, |weight| weight.abs())
            }
            _ => (grid.range[1] - grid.range[0]) * terms as f64,
        };
        let scale = cx.reshape(grid.scale, cx.shape(grid.scale).into_iter().take(1).collect())?;
        Ok(Self { values, quantisation: Some(Quantisation { scale, bound, totals: None }) })
    }

    /// An operand that has a row for each feature, made ready for [`by_matrix`].
    pub fn matrix(cx: &mut Context, position: usize) -> Result<Self> {
        let [_, terms] = cx.dims(required(cx, position)?)?;
        let terms = cx.fix_size(&terms)?;
        let mut rows = Self::of(cx, position, 0, &[terms])?;
        let columns = cx.transpose(rows.values, vec![1, 0])?;
        let mut matrix = with_new_axis(cx, columns, 0)?;
        if let Some(Quantisation { scale, bound, totals }) = &mut rows.quantisation {
            let largest = match &cx.graph[rows.values].prim {
                Prim::Constant(bytes) if bytes.dtype() == DType::I8 => {
                    largest_row(bytes.as_slice(), terms, |weight| weight)
                }
                _ => *bound,
            };
            if largest <= MAX_TOTAL {
                let floats = cx.convert(rows.values, cx.dtype(*scale))?;
                *totals = Some(cx.reduce(Reduction::Sum, floats, &[1])?);
            }
            // An LSTM applies it in each step, and should convert it once.
            matrix = cx.convert(matrix, cx.dtype(*scale))?;
        }
        Ok(Self { values: matrix, ..rows })
    }

    /// The product with floats.
    pub fn apply(self, cx: &mut Context, x: NodeId, fit: Fit, product: Product) -> Result<NodeId> {
        let Some(Quantisation { scale, bound, totals }) = self.quantisation else {
            let weights = cx.convert(self.values, cx.dtype(x))?;
            return product(cx, [x, weights]);
        };
        let axes = Vec::from_iter(cx.rank(x).saturating_sub(fit.axes)..cx.rank(x));
        let (x, least) = Steps::fitted(cx, x, &axes, fit.is_symmetric)?;
        let weights = cx.convert(self.values, cx.dtype(scale))?;
        let product = |cx: &mut Context, x| product(cx, [x, weights]);
        let sums = match totals {
            Some(totals) => {
                let (centred, offset) = x.centred(cx, least)?;
                let sums = exact_sums(cx, centred, bound, &product)?;
                cx.formula([sums, offset, totals], |[sum, offset, total]| sum + offset * total)?
            }
            None => exact_sums(cx, x, bound, &product)?,
        };
        cx.formula([sums, x.scale, scale], |[sum, own, weights]| sum * own * weights)
    }

    /// The op's result: the product with `x`, which has the elements of the operand `input`, plus
    /// the operand `bias`, activated. If `x` is floats, its last `fitted` axes share a scale.
    pub fn layer(
        self,
        cx: &mut Context,
        x: NodeId,
        [input, bias]: [usize; 2],
        fitted: usize,
        product: Product,
    ) -> Result<NodeId> {
        let Some(grid) = cx.operand_grid(input)? else {
            let y = self.apply(cx, x, Fit { axes: fitted, is_symmetric: false }, product)?;
            let y = with_bias(cx, y, bias)?;
            return activate(cx, y);
        };
        let Some(Quantisation { scale, bound, .. }) = self.quantisation else {
            return invalid("its input is quantised, so its weights must be");
        };
        let Some((result, result_scale)) = result_grid(cx)?.filter(|_| cx.rank(grid.scale) == 0)
        else {
            return unsupported("unless its input and its result have one scale each");
        };
        let (x, weights) = (Steps::of(cx, grid, x)?, cx.convert(self.values, cx.dtype(scale))?);
        let sums = exact_sums(cx, x, bound, &|cx, x| product(cx, [x, weights]))?;
        let sums = with_bias(cx, sums, bias)?;
        let factor = cx.formula([x.scale, scale], |[own, weights]| own * weights / result_scale)?;
        let steps =
            cx.formula([sums, factor], |[sum, factor]| (sum * factor).unary(Unary::Round))?;
        let steps = activate_steps(cx, steps, result_scale)?;
        result.store(cx, steps)
    }
}

/// The largest magnitude of a row's sum of `term`.
fn largest_row(weights: &[i8], length: usize, term: impl Fn(i64) -> i64) -> f64 {
    let sum = |row: &[i8]| row.iter().map(|&weight| term(weight.into())).sum::<i64>().abs();
    weights.chunks(length.max(1)).map(sum).max().unwrap_or(0) as f64
}

/// The grid of the op's result and its scale, if it has just one.
pub(super) fn result_grid(cx: &mut Context) -> Result<Option<(Grid, f64)>> {
    let &[ty] = cx.declared else { return Ok(None) };
    let Some(&[(scale, _)]) = quantised(ty).map(|own| &own.parameters[..]) else { return Ok(None) };
    Ok(Grid::of(cx, ty, 0)?.map(|grid| (grid, scale)))
}

/// Multiplies the last axis of `x` by a [`Weights::matrix`].
pub(super) fn by_matrix(cx: &mut Context, [x, matrix]: [NodeId; 2]) -> Result<NodeId> {
    let ((outer, [terms]), [_, _, features]) = (split_last(cx, x)?, cx.dims(matrix)?);
    let rows = cx.reshape(x, vec![1.into(), Dim::product(&outer), terms])?;
    let product = cx.add(Prim::MatMul, &[rows, matrix])?;
    cx.reshape(product, [outer, vec![features]].concat())
}

/// A quantised bias counts the steps of the sums.
pub(super) fn with_bias(cx: &mut Context, sums: NodeId, position: usize) -> Result<NodeId> {
    let Some(mut bias) = optional(cx, position) else { return Ok(sums) };
    // Converted here, a 64-bit bias does not ask its device for 64-bit integers.
    if cx.dtype(bias) == DType::I64
        && let Some(Ok(floats)) = cx.graph.static_value(bias).map(|ints| ints.convert(DType::F32))
    {
        bias = cx.graph.constant(floats);
    }
    let bias = cx.convert(bias, cx.dtype(sums))?;
    cx.binary(Binary::Add, sums, bias)
}
