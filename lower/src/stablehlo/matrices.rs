//! Triangular systems and Cholesky's factorisation, by halving until the blocks are single numbers.
//! Nearly all the work is then matrix products. Matrices here are `[batch, rows, columns]`.

use std::ops::Range;

use devplace_prim::{Binary, Dim, Prim, SliceAxis, Unary};

use super::complex::quotient;
use super::values::{bilinear, conjugate, each, operands, pairwise, real_part};
use crate::Value;
use crate::context::{Context, Result, invalid, unsupported};
use crate::rules::{Rule, many};

pub(super) const RULES: &[Rule] =
    &[many("stablehlo.triangular_solve", triangular_solve), many("stablehlo.cholesky", cholesky)];

/// Each row takes kernels of its own.
const MAX_ORDER: usize = 4096;

fn batched(cx: &mut Context, value: Value) -> Result<Value> {
    each(cx, value, |cx, x| match &cx.shape(x)[..] {
        [batch @ .., rows, columns] if cx.dtype(x).is_float() => {
            cx.reshape(x, vec![Dim::product(batch), rows.clone(), columns.clone()])
        }
        _ => invalid(format!("it needs matrices of floats, not {}", cx.graph[x].ty)),
    })
}

fn shaped_like(cx: &mut Context, value: Value, like: Value) -> Result<Vec<Value>> {
    let shape = cx.shape(real_part(like)?);
    Ok(vec![each(cx, value, |cx, x| cx.reshape(x, shape.clone()))?])
}

/// The number of rows of square matrices.
fn order(cx: &mut Context, a: Value) -> Result<usize> {
    let [_, rows, columns] = cx.dims(real_part(a)?)?;
    let size = cx.graph.require_equal(&rows, &columns, "the matrices must be square")?;
    match cx.fix_size(&size)? {
        order @ ..=MAX_ORDER => Ok(order),
        _ => unsupported(format!("for matrices of over {MAX_ORDER} rows")),
    }
}

fn transposed_if(cx: &mut Context, wanted: bool, a: Value) -> Result<Value> {
    if wanted { each(cx, a, |cx, x| cx.transpose(x, vec![0, 2, 1])) } else { Ok(a) }
}

fn adjoint(cx: &mut Context, a: Value) -> Result<Value> {
    let transposed = transposed_if(cx, true, a)?;
    conjugate(cx, transposed)
}

fn part(cx: &mut Context, a: Value, axis: usize, range: &Range<usize>) -> Result<Value> {
    each(cx, a, |cx, x| cx.slice_axis(x, axis, SliceAxis::range(range.start, range.len())))
}

fn block(cx: &mut Context, a: Value, rows: &Range<usize>, columns: &Range<usize>) -> Result<Value> {
    let rows = part(cx, a, 1, rows)?;
    part(cx, rows, 2, columns)
}

fn joined(cx: &mut Context, axis: usize, blocks: [Value; 2]) -> Result<Value> {
    pairwise(cx, blocks, |cx, blocks| cx.add(Prim::Concat { axis }, &blocks))
}

fn less_product(cx: &mut Context, a: Value, factors: [Value; 2]) -> Result<Value> {
    let product = bilinear(cx, factors, |cx, factors| cx.add(Prim::MatMul, &factors))?;
    pairwise(cx, [a, product], |cx, [x, y]| cx.binary(Binary::Sub, x, y))
}

/// Solves `a x = b`, from the lower triangle of `a`.
fn solve(cx: &mut Context, a: Value, b: Value, order: usize, is_unit: bool) -> Result<Value> {
    if order == 0 || (order == 1 && is_unit) {
        return Ok(b);
    } else if order == 1 {
        let shape = cx.shape(real_part(b)?);
        let divisor = each(cx, a, |cx, x| cx.broadcast_to(x, &shape))?;
        return quotient(cx, [b, divisor]);
    }
    let (top, bottom) = (0..order / 2, order / 2..order);
    let (corner, known) = (block(cx, a, &top, &top)?, part(cx, b, 1, &top)?);
    let upper = solve(cx, corner, known, top.len(), is_unit)?;
    let (coupling, known) = (block(cx, a, &bottom, &top)?, part(cx, b, 1, &bottom)?);
    let (corner, known) =
        (block(cx, a, &bottom, &bottom)?, less_product(cx, known, [coupling, upper])?);
    let lower = solve(cx, corner, known, bottom.len(), is_unit)?;
    joined(cx, 1, [upper, lower])
}

fn triangular_solve(cx: &mut Context) -> Result<Vec<Value>> {
    let [mut a, b] = operands(cx)?;
    let is_transposed = match cx.required("transpose_a")? {
        "NO_TRANSPOSE" => false,
        "TRANSPOSE" => true,
        "ADJOINT" => {
            a = conjugate(cx, a)?;
            true
        }
        other => return invalid(format!("`{other}` is no transposition")),
    };
    let (is_left, is_lower) = (cx.required("left_side")?, cx.required("lower")?);
    let is_unit = cx.required("unit_diagonal")?;
    Triangle { is_left, is_lower, is_transposed, is_unit }.solve(cx, [a, b])
}

/// How the matrix of a triangular system is read.
pub(super) struct Triangle {
    pub is_left: bool,
    pub is_lower: bool,
    pub is_transposed: bool,
    pub is_unit: bool,
}

impl Triangle {
    /// Every variant is a transposition or a reversal of the lower, left-sided one.
    pub fn solve(self, cx: &mut Context, [a, given]: [Value; 2]) -> Result<Vec<Value>> {
        let (a, b, is_right) = (batched(cx, a)?, batched(cx, given)?, !self.is_left);
        let is_lower = self.is_lower == (self.is_transposed == is_right);
        let (a, b) = (
            transposed_if(cx, self.is_transposed != is_right, a)?,
            transposed_if(cx, is_right, b)?,
        );
        let reversed = |cx: &mut Context, value, axes: &[usize]| {
            each(cx, value, |cx, x| cx.reverse(x, if is_lower { &[] } else { axes }))
        };
        let (a, b, order) = (reversed(cx, a, &[1, 2])?, reversed(cx, b, &[1])?, order(cx, a)?);
        let rows = cx.size_along(real_part(b)?, 1)?;
        cx.graph.require_equal(&rows, &order.into(), "the matrices' sizes must agree")?;
        let x = solve(cx, a, b, order, self.is_unit)?;
        let x = reversed(cx, x, &[1])?;
        let x = transposed_if(cx, is_right, x)?;
        shaped_like(cx, x, given)
    }
}

/// The lower factor, from the lower triangle. It has NaNs unless `a` is positive definite.
fn factor(cx: &mut Context, a: Value, order: usize) -> Result<Value> {
    let zeros = |cx: &mut Context, like| each(cx, like, |cx, x| cx.formula([x], |[x]| x.like(0.0)));
    if order <= 1 {
        let root = cx.unary(Unary::Sqrt, real_part(a)?)?;
        return Ok(match zeros(cx, a)? {
            Value::Complex([_, zero]) => Value::Complex([root, zero]),
            _ => Value::Tensor(root),
        });
    }
    let (top, bottom) = (0..order / 2, order / 2..order);
    let (corner, coupling) = (block(cx, a, &top, &top)?, block(cx, a, &bottom, &top)?);
    let (first, coupling) = (factor(cx, corner, top.len())?, adjoint(cx, coupling)?);
    let beside = solve(cx, first, coupling, top.len(), false)?;
    let (below, corner) = (adjoint(cx, beside)?, block(cx, a, &bottom, &bottom)?);
    let rest = less_product(cx, corner, [below, beside])?;
    let (last, empty) = (factor(cx, rest, bottom.len())?, zeros(cx, beside)?);
    let rows = [joined(cx, 2, [first, empty])?, joined(cx, 2, [below, last])?];
    joined(cx, 1, rows)
}

fn cholesky(cx: &mut Context) -> Result<Vec<Value>> {
    triangular_factor(cx, operands::<1>(cx)?[0], !cx.or("lower", false)?)
}

pub(super) fn triangular_factor(
    cx: &mut Context,
    given: Value,
    is_upper: bool,
) -> Result<Vec<Value>> {
    let a = batched(cx, given)?;
    let (a, order) = (transposed_if(cx, is_upper, a)?, order(cx, a)?);
    let lower = factor(cx, a, order)?;
    let result = transposed_if(cx, is_upper, lower)?;
    shaped_like(cx, result, given)
}
