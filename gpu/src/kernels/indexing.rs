//! Gathering and scattering. Indices are read as two words, so `i64` needs no feature, and never
//! address anything outside the table.

use devplace_fusion::{BufferId, Indexing, Kernel};
use devplace_prim::{OutOfRange, Reduction};

use super::{Method, core_dtype, map};
use crate::Result;
use crate::faults::Site;
use crate::launch::{Grid, Stages};
use crate::scalar::{binary, is_wide, narrowed};
use crate::shader::{Context, Shader};

const TAKE: &str = include_str!("../wgsl/take.wgsl");
const SCATTER: &str = include_str!("../wgsl/scatter.wgsl");

/// A shader that lacks only `compute`.
fn indexed<'a>(context: &'a mut Context, indexing: &Indexing) -> Shader<'a> {
    let Indexing { indices, length, inner, count, out_of_range, node, .. } = indexing;
    let signed = context.dtypes[indices.0].is_signed();
    let mut shader = map(context);
    shader.include(TAKE);
    shader.define(format!("const SIGNED = {signed};"));
    shader.define(format!("const DROPS = {};", *out_of_range == OutOfRange::Drop));
    shader.named("choices", length.clone());
    shader.named("inner", inner.clone());
    shader.named("count", count.clone());
    let words = shader.extended(*indices, "position");
    shader.returning("index_words(position: u32) -> vec2<u32>", &words);
    let site = Site::Index { node: *node, length: length.clone(), signed };
    let raise =
        (*out_of_range == OutOfRange::Fault).then(|| shader.raise(site, "position", "words"));
    shader.function("refuse(position: u32, words: vec2<u32>)", raise.as_slice());
    shader
}

pub(super) fn take(
    context: &mut Context,
    kernel: &Kernel,
    table: BufferId,
    indexing: &Indexing,
) -> Result<Method> {
    let mut shader = indexed(context, indexing);
    let core = shader.type_of(core_dtype(kernel));
    shader.finish(&format!("finish(element: u32, core: {core})"), kernel)?;
    let value = shader.load(table, "table_address(element)");
    shader.function("compute(element: u32)", &[format!("finish(element, {value});")]);
    Method::new(shader, Grid::Map)
}

pub(super) fn scatter(
    context: &mut Context,
    indexing: &Indexing,
    updates: BufferId,
    combine: Option<Reduction>,
) -> Result<Method> {
    let (dtype, columns) = (context.dtypes[updates.0], &indexing.outer * &indexing.inner);
    let mut shader = indexed(context, indexing);
    shader.include(SCATTER);
    shader.define(format!("alias Value = {};", shader.type_of(dtype)));
    shader.named("columns", columns.clone());
    shader.writer("put", dtype);
    let value = shader.load(updates, "address");
    shader.returning("update(address: u32) -> Value", &value);
    let words = match is_wide(dtype) {
        true => "vec2(output[2u * address], output[2u * address + 1u])",
        false => "output[address]",
    };
    let current = shader.decoded(dtype, words);
    shader.returning("current(address: u32) -> Value", &current);
    let combined = match combine {
        Some(reduction) => {
            shader.ensure_computes(dtype)?;
            narrowed(dtype, &binary(reduction.combiner(), dtype, "a", "b"))
        }
        None => "b".into(),
    };
    shader.returning("combine(a: Value, b: Value) -> Value", &combined);
    Method::staged(shader, Stages::Updates { columns, count: indexing.count.clone() })
}
