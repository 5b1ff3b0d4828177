//! Reductions over the rows that share a segment id, and counts of values in bins.

use devplace_host::{HostOp, places};
use devplace_prim::Reduction::{self, Max, Min, Product, Sum};
use devplace_prim::{Dim, NodeId, OutOfRange};
use devplace_tensor::DType;

use crate::Value;
use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, many, one};
use crate::tf::array::selection::distinct_rows;
use crate::tf::common::{
    checked, components, finite_limit, flattened, integers, ones, reaches, require_all,
    require_shape, results, split_first, vector_of, zeros,
};

pub(crate) const RULES: &[Rule] = &[
    one("tf.UnsortedSegmentSum", |cx| unsorted(cx, Sum)),
    one("tf.UnsortedSegmentProd", |cx| unsorted(cx, Product)),
    one("tf.UnsortedSegmentMax", |cx| unsorted(cx, Max)),
    one("tf.UnsortedSegmentMin", |cx| unsorted(cx, Min)),
    one("tf.SegmentSum", |cx| sorted(cx, Summary::Plain(Sum))),
    one("tf.SegmentProd", |cx| sorted(cx, Summary::Plain(Product))),
    one("tf.SegmentMax", |cx| sorted(cx, Summary::Plain(Max))),
    one("tf.SegmentMin", |cx| sorted(cx, Summary::Plain(Min))),
    one("tf.SegmentMean", |cx| sorted(cx, Summary::Mean)),
    one("tf.SparseSegmentSum", |cx| sparse(cx, Summary::Plain(Sum))),
    one("tf.SparseSegmentMean", |cx| sparse(cx, Summary::Mean)),
    one("tf.SparseSegmentSqrtN", |cx| sparse(cx, Summary::OverRoot)),
    one("tf.SparseSegmentSumWithNumSegments", |cx| sparse(cx, Summary::Plain(Sum))),
    one("tf.SparseSegmentMeanWithNumSegments", |cx| sparse(cx, Summary::Mean)),
    one("tf.SparseSegmentSqrtNWithNumSegments", |cx| sparse(cx, Summary::OverRoot)),
    one("tf.SparseSegmentSumGrad", |cx| sparse_gradient(cx, Summary::Plain(Sum))),
    one("tf.SparseSegmentMeanGrad", |cx| sparse_gradient(cx, Summary::Mean)),
    one("tf.SparseSegmentSqrtNGrad", |cx| sparse_gradient(cx, Summary::OverRoot)),
    many("tf.SparseSegmentSumGradV2", |cx| compact_gradient(cx, Summary::Plain(Sum))),
    many("tf.SparseSegmentMeanGradV2", |cx| compact_gradient(cx, Summary::Mean)),
    many("tf.SparseSegmentSqrtNGradV2", |cx| compact_gradient(cx, Summary::OverRoot)),
    one("tf.Bincount", bincount),
    one("tf.DenseBincount", dense_bincount),
    one("tf.HistogramFixedWidth", histogram),
];

#[derive(Clone, Copy)]
enum Summary {
    Plain(Reduction),
    Mean,
    /// The sum over the square root of the number of rows.
    OverRoot,
}

impl Summary {
    /// Each segment's result from its total and its length. An empty one has 0, or 1 as a product.
    fn finish(self, cx: &mut Context, totals: NodeId, lengths: NodeId) -> Result<NodeId> {
        let lengths = cx.along(lengths, 0, &cx.shape(totals))?;
        cx.formula([totals, lengths], |[total, length]| {
            let divisor = length.max(1.0).to(total.dtype());
            match self {
                Self::Plain(Product) => length.gt(0.0).select(total, 1.0),
                Self::Plain(_) => length.gt(0.0).select(total, 0.0),
                Self::Mean => total / divisor,
                Self::OverRoot => total / divisor.sqrt(),
            }
        })
    }
}

/// Reduces the rows of `data` into `count` segments, which start from the scalar `initial`.
/// A row whose id is out of range is left out.
fn reduce_rows(
    cx: &mut Context,
    reduction: Reduction,
    [data, ids, initial]: [NodeId; 3],
    count: &Dim,
) -> Result<NodeId> {
    let [_, row] = split_first(cx, data, cx.rank(ids))?;
    let table = cx.broadcast_to(initial, &[vec![count.clone()], row].concat())?;
    cx.scatter(table, 0, ids, data, Some(reduction), OutOfRange::Drop)
}

fn sum_rows(cx: &mut Context, [data, ids]: [NodeId; 2], count: &Dim) -> Result<NodeId> {
    let zero = zeros(cx, cx.dtype(data), &[])?;
    reduce_rows(cx, Sum, [data, ids, zero], count)
}

/// A negative id leaves its row out. An empty segment's extreme is finite.
fn unsorted(cx: &mut Context, reduction: Reduction) -> Result<NodeId> {
    let [data, ids, count] = cx.tensors()?;
    let ([count], dtype) = (integers(cx, count)?, cx.dtype(data));
    let raised = cx.formula([ids], |[id]| id.max(0.0))?;
    let raised = checked(cx, raised, &count)?;
    let ids = cx.formula([ids, raised], |[id, raised]| id.ge(0.0).select(raised, -1.0))?;
    let initial = match reduction {
        Sum | Product => reduction.identity(dtype),
        Max | Min => finite_limit(dtype, reduction == Min),
    };
    let initial = cx.scalar(dtype, initial)?;
    reduce_rows(cx, reduction, [data, ids, initial], &count)
}

/// The host checks the order of the ids, and finds how many segments there are.
fn summarise(
    cx: &mut Context,
    summary: Summary,
    [data, ids]: [NodeId; 2],
    count: Option<NodeId>,
) -> Result<NodeId> {
    let [rows] = cx.dims(ids)?;
    let mut operands = vec![cx.convert(ids, DType::I64)?];
    if let Some(count) = count {
        let count = cx.reshape(count, vec![])?;
        operands.push(cx.convert(count, DType::I64)?);
    }
    let known = count.and_then(|count| cx.graph.contents(count)?.pop());
    let count = known.unwrap_or_else(|| cx.data_size(rows));
    let op = HostOp::pure(|given| Ok(vec![places::segment_lengths(&given[0], given.get(1))?]));
    let lengths = cx.one_on_host(op, &operands, vector_of(DType::I64, &count));
    let reduction = if let Summary::Plain(reduction) = summary { reduction } else { Sum };
    cx.widened(data, |cx, data| {
        let identity = cx.scalar(cx.dtype(data), reduction.identity(cx.dtype(data)))?;
        let totals = reduce_rows(cx, reduction, [data, ids, identity], &count)?;
        summary.finish(cx, totals, lengths)
    })
}

fn sorted(cx: &mut Context, summary: Summary) -> Result<NodeId> {
    summarise(cx, summary, cx.tensors()?, None)
}

/// The rows are looked up in a table first.
fn sparse(cx: &mut Context, summary: Summary) -> Result<NodeId> {
    let ([table, indices, ids], count) = match cx.variadic()?[..] {
        [table, indices, ids, count] => ([table, indices, ids], Some(count)),
        _ => (cx.tensors()?, None),
    };
    let rows = cx.take(table, 0, indices, OutOfRange::Fault)?;
    summarise(cx, summary, [rows, ids], count)
}

/// The gradient of each row that was looked up, its index, and how many rows the table has.
fn shares(cx: &mut Context, summary: Summary) -> Result<([NodeId; 2], Dim)> {
    let [gradient, indices, ids, rows] = cx.tensors()?;
    let ([rows], segments) = (integers(cx, rows)?, cx.size_along(gradient, 0)?);
    let each = ones(cx, DType::I32, &cx.shape(ids))?;
    let lengths = sum_rows(cx, [each, ids], &segments)?;
    let shares = summary.finish(cx, gradient, lengths)?;
    Ok(([cx.take(shares, 0, ids, OutOfRange::Fault)?, checked(cx, indices, &rows)?], rows))
}

fn sparse_gradient(cx: &mut Context, summary: Summary) -> Result<NodeId> {
    let (shares, rows) = shares(cx, summary)?;
    sum_rows(cx, shares, &rows)
}

/// The gradient of only those rows that were looked up, and their indices in ascending order.
fn compact_gradient(cx: &mut Context, summary: Summary) -> Result<Vec<Value>> {
    let ([shares, indices], _) = shares(cx, summary)?;
    let ([_], order) = (cx.dims(indices)?, cx.argsort(indices, 0, false)?);
    let [shares, indices] = [shares, indices].map(|x| cx.take(x, 0, order, OutOfRange::Clamp));
    let (shares, indices) = (shares?, indices?);
    let [firsts, numbers, _] = distinct_rows(cx, indices);
    let sums = sum_rows(cx, [shares, numbers], &cx.size_along(firsts, 0)?)?;
    let used = cx.take(indices, 0, firsts, OutOfRange::Clamp)?;
    results([sums, cx.convert(used, cx.dtype(cx.tensors::<4>()?[1]))?])
}

/// Sums the weights of each row of `values` into `bins`. A value beyond them is left out, and a
/// negative one is an error. With no weights, it counts.
fn count_in_rows(cx: &mut Context, [values, weights]: [NodeId; 2], bins: &Dim) -> Result<NodeId> {
    let ([rows, length], given) = (cx.dims(values)?, Dim::product(&cx.shape(weights)));
    let shape = [rows.clone(), length];
    let weights = match given == Dim::product(&shape) || reaches(cx, &given, 1)? {
        true => cx.reshape(weights, shape.to_vec())?,
        false => ones(cx, cx.dtype(weights), &shape)?,
    };
    let (beyond, total) = (cx.size_as(bins, cx.dtype(values))?, &rows * bins);
    cx.graph.require_at_most(&total, &i32::MAX.into(), "a position must fit i32")?;
    let lowered = cx.formula([values, beyond], |[value, beyond]| value.min(beyond))?;
    let operands = [
        cx.iota(DType::I32, 0, &shape)?,
        checked(cx, lowered, &(bins + 1))?,
        cx.size_as(bins, DType::I32)?,
    ];
    let ids =
        cx.formula(operands, |[row, bin, bins]| bin.lt(bins).select(row * bins + bin, -1.0))?;
    sum_rows(cx, [weights, ids], &total)
}

fn as_one_row(cx: &mut Context, x: NodeId) -> Result<NodeId> {
    cx.reshape(x, vec![1.into(), Dim::product(&cx.shape(x))])
}

fn bincount(cx: &mut Context) -> Result<NodeId> {
    let [values, bins, weights] = cx.tensors()?;
    let (values, [bins]) = (as_one_row(cx, values)?, integers(cx, bins)?);
    count_in_rows(cx, [values, weights], &bins)
}

fn dense_bincount(cx: &mut Context) -> Result<NodeId> {
    let [values, bins, mut weights] = cx.tensors()?;
    let ([bins], is_binary) = (integers(cx, bins)?, cx.or("binary_output", false)?);
    let (rows, shape) = match &cx.shape(values)[..] {
        [] | [_] => (as_one_row(cx, values)?, vec![bins.clone()]),
        [count, _] => (values, vec![count.clone(), bins.clone()]),
        _ => return invalid("it counts in a vector or a matrix"),
    };
    if is_binary {
        weights = ones(cx, cx.dtype(weights), &cx.shape(rows))?;
    }
    let mut counts = count_in_rows(cx, [rows, weights], &bins)?;
    if is_binary {
        counts = cx.formula([counts], |[count]| count.min(1.0))?;
    }
    cx.reshape(counts, shape)
}

/// Values outside the range count in the bin at that end.
fn histogram(cx: &mut Context) -> Result<NodeId> {
    let [values, range, bins] = cx.tensors()?;
    require_shape(cx, range, &[2.into()])?;
    let ([low, high], [bins]) = (components(cx, range)?, integers(cx, bins)?);
    cx.graph.require_at_most(&1.into(), &bins, "it needs a bin")?;
    let is_sound = cx.formula([values, low, high], |[x, low, high]| x.eq(x) & low.lt(high))?;
    require_all(cx, is_sound, "it needs numbers, and a range that ascends".into())?;
    let operands = [flattened(cx, values)?, low, high, cx.size_as(&bins, DType::F64)?];
    let ids = cx.formula(operands, |[x, low, high, bins]| {
        let width = high.to(DType::F64) / bins - low.to(DType::F64) / bins;
        // Floats are subtracted in their own type, as in TensorFlow. Integers would wrap.
        let [x, low] = [x, low].map(|x| if x.dtype().is_float() { x } else { x.to(DType::F64) });
        ((x.max(low) - low).to(DType::F64) / width).min(bins - 1.0).to(DType::I32)
    })?;
    let each = ones(cx, cx.result_dtype()?, &cx.shape(ids))?;
    sum_rows(cx, [each, ids], &bins)
}
