//! Inverses, systems, determinants and factors of square matrices. The host works in f64.

use devplace_host::{Matrix, Triangle};
use devplace_prim::{Dim, NodeId, Reduction, Unary};
use devplace_tensor::DType::I32;

use super::factors::{Factorise, for_each};
use crate::Value;
use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, many, one};
use crate::tf::common::{positions, results, split_last};
use crate::tf::hosted::Hosted;

pub(crate) const RULES: &[Rule] = &[
    one("tf.MatrixInverse", inverse),
    one("tf.MatrixSolve", |cx| solve(cx, cx.tensors()?, by_elimination)),
    one("tf.MatrixTriangularSolve", solve_triangular),
    one("tf.MatrixDeterminant", determinant),
    many("tf.LogMatrixDeterminant", log_determinant),
    one("tf.Cholesky", cholesky),
];

/// The batch sizes and the order of square matrices.
pub(crate) fn square(cx: &mut Context, a: NodeId) -> Result<(Vec<Dim>, Dim)> {
    let (batch, [rows, columns]) = split_last(cx, a)?;
    if !cx.dtype(a).is_float() {
        return invalid(format!("it is not defined for {}", cx.dtype(a)));
    }
    Ok((batch, cx.graph.require_equal(&rows, &columns, "the matrices must be square")?))
}

/// The right side of a system with `a`, which has a row or more.
fn right_side(a: &Matrix, b: &[f64]) -> Matrix {
    Matrix::from_rows(b, [a.height(), b.len() / a.height()])
}

fn by_elimination(a: Matrix, b: &[f64]) -> Hosted<Vec<Vec<f64>>> {
    let b = right_side(&a, b);
    Ok(vec![a.solve(&b)?.to_rows()])
}

/// The batch sizes broadcast.
fn solve(cx: &mut Context, [a, b]: [NodeId; 2], method: Factorise) -> Result<NodeId> {
    let ((a_batch, order), (b_batch, [rows, columns])) = (square(cx, a)?, split_last(cx, b)?);
    cx.graph.require_equal(&rows, &order, "the matrices' sizes must agree")?;
    let (batch, dtype) = (Context::broadcast_shape(&[a_batch, b_batch]), cx.dtype(b));
    let mut a = cx.broadcast_to(a, &[batch.clone(), vec![order; 2]].concat())?;
    if cx.or("adjoint", false)? {
        a = cx.transpose(a, (0..batch.len()).chain([batch.len() + 1, batch.len()]).collect())?;
    }
    let b = cx.broadcast_to(b, &[batch, vec![rows.clone(), columns.clone()]].concat())?;
    let x = for_each(cx, a, Some(b), &[&[&rows, &columns]], method)?;
    cx.convert(x[0], dtype)
}

fn inverse(cx: &mut Context) -> Result<NodeId> {
    let [a] = cx.tensors()?;
    let ((_, order), dtype) = (square(cx, a)?, cx.dtype(a));
    let places = [positions(cx, I32, &order, [0, 2])?, positions(cx, I32, &order, [1, 2])?];
    let identity = cx.formula(places, |[row, column]| row.eq(column).to(dtype))?;
    solve(cx, [a, identity], by_elimination)
}

fn solve_triangular(cx: &mut Context) -> Result<NodeId> {
    let method: Factorise = match cx.or("lower", true)? != cx.or("adjoint", false)? {
        true => |a, b| Ok(vec![a.substitute(Triangle::Lower, right_side(&a, b)).to_rows()]),
        false => |a, b| Ok(vec![a.substitute(Triangle::Upper, right_side(&a, b)).to_rows()]),
    };
    solve(cx, cx.tensors()?, method)
}

/// The factors of each determinant, and the axis that they lie along.
fn determinant_factors(cx: &mut Context, a: NodeId) -> Result<(NodeId, [usize; 1])> {
    let (batch, order) = square(cx, a)?;
    let factors = for_each(cx, a, None, &[&[&order]], |a, _| Ok(vec![a.determinant_factors()]))?;
    Ok((factors[0], [batch.len()]))
}

fn determinant(cx: &mut Context) -> Result<NodeId> {
    let [a] = cx.tensors()?;
    let (factors, axis) = determinant_factors(cx, a)?;
    let product = cx.reduce(Reduction::Product, factors, &axis)?;
    cx.convert(product, cx.dtype(a))
}

/// The sign, and the logarithm of the magnitude.
fn log_determinant(cx: &mut Context) -> Result<Vec<Value>> {
    let [a] = cx.tensors()?;
    let (factors, axis) = determinant_factors(cx, a)?;
    let [signs, logs] = cx.formulas([factors], |[x]| [x.unary(Unary::Sign), x.abs().log()])?;
    let (sign, log) =
        (cx.reduce(Reduction::Product, signs, &axis)?, cx.reduce(Reduction::Sum, logs, &axis)?);
    results([cx.convert(sign, cx.dtype(a))?, cx.convert(log, cx.dtype(a))?])
}

fn cholesky(cx: &mut Context) -> Result<NodeId> {
    let [a] = cx.tensors()?;
    let (_, order) = square(cx, a)?;
    let lower =
        for_each(cx, a, None, &[&[&order, &order]], |a, _| Ok(vec![a.cholesky().to_rows()]))?;
    cx.convert(lower[0], cx.dtype(a))
}
