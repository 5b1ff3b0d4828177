//! Softmax, normalisation and the like in one dispatch. See `wgsl/rows.wgsl`.
//!
//! What is the same all along a row is computed once. The rest is computed again in each pass that
//! needs it, which costs less than storing it.

use devplace_fusion::{Formula, Kernel, StepKind};
use devplace_prim::{Dim, Reduction};
use devplace_tensor::DType;

use super::{Method, share_among_lanes, with_invocations};
use crate::Result;
use crate::launch::Grid;
use crate::scalar::{binary, narrowed};
use crate::shader::{Context, Shader};

const ROWS: &str = include_str!("../wgsl/rows.wgsl");

pub(super) fn rows(
    context: &mut Context,
    kernel: &Kernel,
    rows: &Dim,
    length: &Dim,
) -> Result<Method> {
    let formula = &kernel.formula;
    let same = formula.same_along_rows(rows, length);
    let mut shader = with_invocations(context, ROWS);
    share_among_lanes(&mut shader, DType::F32);
    shader.along_lines(length);

    let mut body = vec!["let element = first;".to_string()];
    let mut combine = Vec::new();
    for (position, step) in formula.0.iter().enumerate().filter(|&(at, _)| same[at]) {
        let StepKind::Total { reduction, operand } = step.kind else {
            body.extend(shader.step(formula, position)?);
            continue;
        };
        let (total, how) = (format!("total{position}"), format!("{position}u"));
        combine.push(format!("if how == {how} {{ return {}; }}", combined(reduction)));
        let neutral = shader.literal(DType::F32, &reduction.identity(DType::F32));
        body.push(format!("var {total} = {neutral};"));
        let adding = format!("{total} = combine({total}, v{operand}, {how});");
        body.extend(pass(&mut shader, formula, &same, operand, adding)?);
        let whole = format!("across_lanes({total}, {how}, invocation, p.lanes, 1u)");
        body.push(format!("let v{position} = {};", narrowed(step.dtype, &whole)));
    }
    let storing = format!("put({}, v{});", shader.element_address(&kernel.store), formula.result());
    body.extend(pass(&mut shader, formula, &same, formula.result(), storing)?);

    combine.push("return a;".into());
    shader.define("alias Shared = f32;");
    shader.function("combine(a: f32, b: f32, how: u32) -> f32", &combine);
    shader.result_writer(kernel);
    shader.function("compute(first: u32, start: u32, end: u32, invocation: u32)", &body);
    Method::new(shader, Grid::Rows { rows: rows.clone(), length: length.clone() })
}

fn combined(reduction: Reduction) -> String {
    binary(reduction.combiner(), DType::F32, "a", "b")
}

/// A loop over an invocation's elements that computes the step `last`, and ends in `statement`.
fn pass(
    shader: &mut Shader,
    formula: &Formula,
    same: &[bool],
    last: usize,
    statement: String,
) -> Result<Vec<String>> {
    let mut needed = vec![false; last + 1];
    needed[last] = true;
    for position in (0..=last).rev() {
        needed[position] &= !same[position];
        if needed[position] {
            formula.0[position].operands().iter().for_each(|&operand| needed[operand] = true);
        }
    }
    let mut lines = vec!["for (var element = start; element < end; element += p.lanes) {".into()];
    for position in (0..=last).filter(|&position| needed[position]) {
        lines.extend(shader.step(formula, position)?);
    }
    lines.extend([statement, "}".into()]);
    Ok(lines)
}
