//! Factorisations of real matrices, on the host and in f64.
//!
//! The sign of an eigenvector or of a pair of singular vectors is free, and may not be TensorFlow's.

use devplace_host::{HostOp, Matrix};
use devplace_prim::{Dim, NodeId, TensorType};
use devplace_tensor::DType::{F64, I32, I64};
use devplace_tensor::{Tensor, element_count};

use super::linear_algebra::square;
use crate::Value;
use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, many};
use crate::tf::common::{declared_dtype, results, split_last, zeros};
use crate::tf::hosted::Hosted;

pub(crate) const RULES: &[Rule] = &[
    many("tf.Lu", lu),
    many("tf.Qr", qr),
    many("tf.SelfAdjointEigV2", |cx| {
        let factors = eigen(cx, cx.tensors::<1>()?[0])?;
        with_vectors_if(cx, "compute_v", factors)
    }),
    many("tf.Svd", |cx| {
        let factors = svd(cx, cx.tensors::<1>()?[0], cx.or("full_matrices", false)?)?;
        with_vectors_if(cx, "compute_uv", factors)
    }),
];

/// The elements of each result for one matrix, and for the vector that may go with it.
pub(crate) type Factorise = fn(Matrix, &[f64]) -> Hosted<Vec<Vec<f64>>>;

/// The height and the width of matrices of floats, and the lesser of the two.
pub(crate) fn sides(cx: &Context, a: NodeId) -> Result<[Dim; 3]> {
    if !cx.dtype(a).is_float() {
        return invalid(format!("it is not defined for {}", cx.dtype(a)));
    }
    let (_, [height, width]) = split_last(cx, a)?;
    Ok([height.clone(), width.clone(), height.at_most(width)])
}

/// Works on each matrix of `a`, with a row of `beside`. Each result has the batch sizes of `a` and
/// then one of `shapes`, and is `f64`.
pub(crate) fn for_each(
    cx: &mut Context,
    a: NodeId,
    beside: Option<NodeId>,
    shapes: &[&[&Dim]],
    work: Factorise,
) -> Result<Vec<NodeId>> {
    let (batch, [_, _]) = split_last(cx, a)?;
    let beside = beside.map_or_else(|| zeros(cx, F64, &[0.into()]), Ok)?;
    let (mut operands, mut types) = (vec![cx.convert(a, F64)?, cx.convert(beside, F64)?], vec![]);
    for shape in shapes {
        let shape: Vec<Dim> = batch.iter().chain(shape.iter().copied()).cloned().collect();
        operands.push(cx.graph.sizes(I64, &[shape.len()], shape.clone()));
        types.push(TensorType { dtype: F64, shape });
    }
    Ok(cx.on_host(HostOp::pure(move |given| factorise_all(given, work)), &operands, types))
}

/// The operands are the matrices, their vectors, and the shape of each result.
fn factorise_all(operands: &[Tensor], work: Factorise) -> Hosted<Vec<Tensor>> {
    let (a, beside) = (operands[0].as_slice::<f64>(), operands[1].as_slice::<f64>());
    let (batch, &sides) = operands[0].shape().split_last_chunk().expect("it has matrices");
    let shape =
        |sizes: &Tensor| sizes.as_slice::<i64>().iter().map(|&size| size as usize).collect();
    let shapes: Vec<Vec<usize>> = operands[2..].iter().map(shape).collect();
    let is_empty = shapes.iter().all(|shape| element_count(shape) == 0);
    let (count, mut all) = (element_count(batch), vec![Vec::new(); shapes.len()]);
    for index in (0..count).take_while(|_| !is_empty) {
        let [a, beside] =
            [a, beside].map(|all| &all[all.len() / count * index..][..all.len() / count]);
        let factors = work(Matrix::from_rows(a, sides), beside)?;
        all.iter_mut().zip(factors).for_each(|(all, own)| all.extend(own));
    }
    Ok(shapes.iter().zip(all).map(|(shape, elements)| Tensor::from_vec(shape, elements)).collect())
}

/// The factors in the element type of the first operand.
fn narrowed(cx: &mut Context, factors: Vec<NodeId>) -> Result<Vec<Value>> {
    let dtype = cx.dtype(cx.tensors::<1>()?[0]);
    factors.into_iter().map(|factor| cx.convert(factor, dtype).map(Value::Tensor)).collect()
}

/// Vectors that are not asked for have no value that is defined.
fn with_vectors_if(
    cx: &mut Context,
    attribute: &str,
    mut factors: Vec<NodeId>,
) -> Result<Vec<Value>> {
    if !cx.or(attribute, true)? {
        factors[1..].fill(zeros(cx, F64, &[0.into()])?);
    }
    narrowed(cx, factors)
}

/// The values and the vectors, from the lower triangle.
pub(crate) fn eigen(cx: &mut Context, a: NodeId) -> Result<Vec<NodeId>> {
    let (_, order) = square(cx, a)?;
    for_each(cx, a, None, &[&[&order], &[&order, &order]], |a, _| {
        let (values, vectors) = a.eigen();
        Ok(vec![values, vectors.to_rows()])
    })
}

/// The singular values, U and V.
pub(crate) fn svd(cx: &mut Context, a: NodeId, is_full: bool) -> Result<Vec<NodeId>> {
    fn parts((values, [u, v]): (Vec<f64>, [Matrix; 2])) -> Hosted<Vec<Vec<f64>>> {
        Ok(vec![values, u.to_rows(), v.to_rows()])
    }
    let [m, n, k] = &sides(cx, a)?;
    match is_full {
        true => for_each(cx, a, None, &[&[k], &[m, m], &[n, n]], |a, _| parts(a.svd(true))),
        false => for_each(cx, a, None, &[&[k], &[m, k], &[n, k]], |a, _| parts(a.svd(false))),
    }
}

fn qr(cx: &mut Context) -> Result<Vec<Value>> {
    fn parts(inner: usize, a: Matrix) -> Hosted<Vec<Vec<f64>>> {
        let (both, scales) = a.householder();
        Ok(vec![both.reflections(&scales, inner).to_rows(), both.upper_triangle(inner).to_rows()])
    }
    let [a] = cx.tensors()?;
    let [m, n, k] = &sides(cx, a)?;
    let factors = match cx.or("full_matrices", false)? {
        true => for_each(cx, a, None, &[&[m, m], &[m, n]], |a, _| parts(a.height(), a))?,
        false => for_each(cx, a, None, &[&[m, k], &[k, n]], |a, _| parts(a.order(), a))?,
    };
    narrowed(cx, factors)
}

/// Both factors in one matrix, and the order of the rows.
fn lu(cx: &mut Context) -> Result<Vec<Value>> {
    let [a] = cx.tensors()?;
    let (_, order) = square(cx, a)?;
    let factors = for_each(cx, a, None, &[&[&order, &order], &[&order]], |a, _| {
        let (both, rows) = a.regular_lu()?;
        Ok(vec![both.to_rows(), rows.into_iter().map(|row| row as f64).collect()])
    })?;
    results([
        cx.convert(factors[0], cx.dtype(a))?,
        cx.convert(factors[1], declared_dtype(cx, 1, I32))?,
    ])
}
