//! Arithmetic on sparse and ragged tensors.

use devplace_host::sparse::{Histogram, Layout};
use devplace_prim::{Binary, Dim, NodeId, OutOfRange, Reduction, SliceAxis, TensorType};
use devplace_tensor::{DType, Tensor};

use super::{sparse_sizes, sparse_types};
use crate::Value;
use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, many, one};
use crate::tf::array::selection::distinct_rows;
use crate::tf::axes_operand;
use crate::tf::common::{
    checked, components, entry, flattened, integers, ones, require_all, require_shape, results,
    with_new_axis, zeros,
};
use crate::tf::hosted::{
    Hosted, TYPICAL_ROW, computed, index_count, one_computed, rank_of, require_integers, size_in,
};
use crate::tf::math::elementwise::DIVIDE;

pub(crate) const RULES: &[Rule] = &[
    one("tf.SparseTensorDenseMatMul", matmul),
    one("tf.SparseTensorDenseAdd", add),
    one("tf.SparseReduceSum", |cx| reduce(cx, Reduction::Sum)),
    one("tf.SparseReduceMax", |cx| reduce(cx, Reduction::Max)),
    one("tf.SparseDenseCwiseAdd", |cx| with_dense(cx, Binary::Add)),
    one("tf.SparseDenseCwiseMul", |cx| with_dense(cx, Binary::Mul)),
    one("tf.SparseDenseCwiseDiv", |cx| with_dense(cx, DIVIDE)),
    one("tf.SparseSoftmax", softmax),
    many("tf.SparseAdd", add_sparse),
    one("tf.EditDistance", edit_distance),
    one("tf.SparseBincount", sparse_histogram),
    one("tf.RaggedBincount", ragged_histogram),
];

fn matmul(cx: &mut Context) -> Result<NodeId> {
    let [indices, values, shape, dense] = cx.tensors()?;
    sparse_sizes(cx, [indices, values, shape])?;
    let (mut sizes, mut indices) = (integers::<2>(cx, shape)?, components::<2>(cx, indices)?);
    if cx.or("adjoint_a", false)? {
        sizes.reverse();
        indices.reverse();
    }
    let dense = if cx.or("adjoint_b", false)? { cx.transpose(dense, vec![1, 0])? } else { dense };
    let ([height, width], [inner, columns]) = (sizes, cx.dims(dense)?);
    cx.graph.require_equal(&width, &inner, "the inner sizes must agree")?;
    let rows = cx.take(dense, 0, indices[1], OutOfRange::Fault)?;
    let factors = with_new_axis(cx, values, 1)?;
    let products = cx.binary(Binary::Mul, rows, factors)?;
    let sums = zeros(cx, cx.dtype(dense), &[height, columns])?;
    cx.scatter(sums, 0, indices[0], products, Some(Reduction::Sum), OutOfRange::Fault)
}

/// Combines each value with the element of `dense` that its indices along `axes` pick.
fn combine_at(
    cx: &mut Context,
    reduction: Reduction,
    [dense, indices, values]: [NodeId; 3],
    axes: &[usize],
) -> Result<NodeId> {
    let shape = cx.shape(dense);
    let count = Dim::product(&shape);
    cx.graph.require_at_most(&count, &i32::MAX.into(), "a position must fit i32")?;
    let mut positions = zeros(cx, DType::I32, &cx.shape(values))?;
    for (&axis, size) in axes.iter().zip(&shape) {
        let index = entry(cx, indices, 1, axis)?;
        let operands = [positions, cx.size_as(size, DType::I32)?, checked(cx, index, size)?];
        positions = cx.formula(operands, |[position, size, index]| position * size + index)?;
    }
    let flat = cx.reshape(dense, vec![count])?;
    let sums = cx.scatter(flat, 0, positions, values, Some(reduction), OutOfRange::Fault)?;
    cx.reshape(sums, shape)
}

fn add(cx: &mut Context) -> Result<NodeId> {
    let [indices, values, shape, dense] = cx.tensors()?;
    sparse_sizes(cx, [indices, values, shape])?;
    let shape = cx.contents(shape)?;
    require_shape(cx, dense, &shape)?;
    combine_at(cx, Reduction::Sum, [dense, indices, values], &Vec::from_iter(0..shape.len()))
}

/// An element that no value goes into is zero.
fn reduce(cx: &mut Context, reduction: Reduction) -> Result<NodeId> {
    let [indices, values, shape, axes] = cx.tensors()?;
    sparse_sizes(cx, [indices, values, shape])?;
    let mut shape = cx.contents(shape)?;
    let summed = axes_operand(cx, axes, shape.len())?;
    let kept: Vec<usize> = (0..shape.len()).filter(|axis| !summed.contains(axis)).collect();
    let sizes: Vec<Dim> = kept.iter().map(|&axis| shape[axis].clone()).collect();
    let identity = cx.scalar(cx.dtype(values), reduction.identity(cx.dtype(values)))?;
    let sums = cx.broadcast_to(identity, &sizes)?;
    let mut sums = combine_at(cx, reduction, [sums, indices, values], &kept)?;
    if reduction != Reduction::Sum {
        let marks =
            [zeros(cx, DType::I32, &sizes)?, indices, ones(cx, DType::I32, &cx.shape(values))?];
        let counts = combine_at(cx, Reduction::Sum, marks, &kept)?;
        sums = cx.formula([sums, counts], |[sum, count]| count.gt(0.0).select(sum, 0.0))?;
    }
    summed.iter().for_each(|&axis| shape[axis] = 1.into());
    if cx.or("keep_dims", false)? { cx.reshape(sums, shape) } else { Ok(sums) }
}

/// The dense operand broadcasts to the sparse one, and is read only where that has values.
fn with_dense(cx: &mut Context, op: Binary) -> Result<NodeId> {
    let [indices, values, shape, dense] = cx.tensors()?;
    let [count, rank] = sparse_sizes(cx, [indices, values, shape])?;
    let Some(first) = rank_of(cx, &rank)?.checked_sub(cx.rank(dense)) else {
        return invalid("its dense operand has more axes than its sparse one");
    };
    let mut positions = zeros(cx, cx.dtype(indices), &[count])?;
    for (axis, size) in (first..).zip(cx.shape(dense)) {
        let (size, whole) = (cx.size_as(&size, cx.dtype(indices))?, entry(cx, shape, 0, axis)?);
        let fits = cx.formula([size, whole], |[size, whole]| size.eq(1.0) | size.eq(whole))?;
        require_all(cx, fits, "its dense operand must broadcast to its sparse one".into())?;
        let operands = [positions, size, entry(cx, indices, 1, axis)?];
        positions = cx.formula(operands, |[position, size, index]| {
            position * size + size.ne(1.0).select(index, 0.0)
        })?;
    }
    let flat = flattened(cx, dense)?;
    let others = cx.take(flat, 0, positions, OutOfRange::Fault)?;
    cx.binary(op, values, others)
}

/// Over the values of each row along the last axis. The result is in row-major order.
fn softmax(cx: &mut Context) -> Result<NodeId> {
    let operands @ [_, given, _] = cx.tensors()?;
    let [count, rank] = sparse_sizes(cx, operands)?;
    let (dtype, types) = (cx.dtype(given), sparse_types(cx.dtype(given), &count, &rank));
    let [indices, values, _] = computed(cx, operands, types, |[indices, values, shape]| {
        Ok(Layout::new(indices, shape)?.sorted(values))
    });
    let leading = cx.slice_axis(indices, 1, SliceAxis::range(0, rank - 1))?;
    let [_, rows, _] = distinct_rows(cx, leading);
    let over_row = |cx: &mut Context, reduction: Reduction, x| {
        let identity = cx.scalar(dtype, reduction.identity(dtype))?;
        let table = cx.broadcast_to(identity, std::slice::from_ref(&count))?;
        let totals = cx.scatter(table, 0, rows, x, Some(reduction), OutOfRange::Drop)?;
        cx.take(totals, 0, rows, OutOfRange::Clamp)
    };
    let peaks = over_row(cx, Reduction::Max, values)?;
    let powers = cx.formula([values, peaks], |[x, peak]| (x - peak).exp())?;
    let sums = over_row(cx, Reduction::Sum, powers)?;
    cx.binary(DIVIDE, powers, sums)
}

/// The number of values in two sparse tensors of one type and rank, and that rank.
fn pair_sizes(cx: &mut Context, all: [NodeId; 6]) -> Result<[Dim; 2]> {
    let [count, rank] = sparse_sizes(cx, [all[0], all[1], all[2]])?;
    let [more, other_rank] = sparse_sizes(cx, [all[3], all[4], all[5]])?;
    cx.require_dtype(all[4], cx.dtype(all[1]))?;
    Ok([count + more, cx.graph.require_equal(&rank, &other_rank, "the ranks must agree")?])
}

fn pair(all: &[Tensor]) -> Hosted<[(Layout, &Tensor); 2]> {
    Ok([(Layout::new(&all[0], &all[2])?, &all[1]), (Layout::new(&all[3], &all[5])?, &all[4])])
}

fn add_sparse(cx: &mut Context) -> Result<Vec<Value>> {
    let operands @ [both @ .., least] = cx.tensors::<7>()?;
    let ([count, rank], []) = (pair_sizes(cx, both)?, cx.dims(least)?);
    if ![both[1], least].iter().all(|&x| cx.dtype(x).is_number()) {
        return invalid("it needs numbers");
    }
    let [indices, values, _] = sparse_types(cx.dtype(both[1]), &cx.data_size(count), &rank);
    let [indices, values] = computed(cx, operands, [indices, values], |all| {
        Layout::add(pair(all)?, all[6].get(0).to_f64())
    });
    results([indices, values, both[2]])
}

fn edit_distance(cx: &mut Context) -> Result<NodeId> {
    let (operands, is_relative) = (cx.tensors()?, cx.or("normalize", true)?);
    let [_, rank] = pair_sizes(cx, operands)?;
    let shape = (1..rank_of(cx, &rank)?).map(|_| cx.data_size(TYPICAL_ROW.into())).collect();
    Ok(one_computed(cx, operands, TensorType { dtype: DType::F32, shape }, move |all| {
        Layout::edit_distances(pair(all)?, is_relative)
    }))
}

/// The type of a histogram with these rows, and whether it only says that a number occurs.
fn histogram(
    cx: &mut Context,
    mut shape: Vec<Dim>,
    [numbers, bins, weights]: [NodeId; 3],
) -> Result<(TensorType, bool)> {
    require_integers(cx, &[numbers, bins])?;
    cx.dims::<0>(bins)?;
    if !cx.dtype(weights).is_number() {
        return invalid("its weights must be numbers");
    }
    shape.push(size_in(cx, bins, 0));
    Ok((TensorType { dtype: cx.dtype(weights), shape }, cx.or("binary_output", false)?))
}

fn sparse_histogram(cx: &mut Context) -> Result<NodeId> {
    let operands @ [indices, numbers, shape, bins, weights] = cx.tensors()?;
    let [_, rank] = sparse_sizes(cx, [indices, numbers, shape])?;
    let rows = match rank_of(cx, &rank)? {
        1 => vec![],
        2 => vec![size_in(cx, shape, 0)],
        rank => return invalid(format!("it needs rank 1 or 2, not {rank}")),
    };
    let (ty, is_binary) = histogram(cx, rows, [numbers, bins, weights])?;
    Ok(one_computed(cx, operands, ty, move |[indices, numbers, shape, bins, weights]| {
        Histogram { numbers, bins, weights, is_binary }.of_sparse(&Layout::new(indices, shape)?)
    }))
}

fn ragged_histogram(cx: &mut Context) -> Result<NodeId> {
    let operands @ [splits, numbers, bins, weights] = cx.tensors()?;
    let rows = (index_count(cx, splits)? - 1).at_least(0);
    let (ty, is_binary) = histogram(cx, vec![rows], [numbers, bins, weights])?;
    Ok(one_computed(cx, operands, ty, move |[splits, numbers, bins, weights]| {
        Histogram { numbers, bins, weights, is_binary }.of_ragged(splits)
    }))
}
