//! Gathering. Indices are read as two words, so `i64` needs no feature, and are always clamped.

use devplace_fusion::{Core, Kernel};
use devplace_prim::OutOfRange;

use super::{Method, core_dtype, map};
use crate::Result;
use crate::faults::Site;
use crate::launch::Grid;
use crate::scalar::is_wide;
use crate::shader::{Context, Source};

const TAKE: &str = include_str!("../wgsl/take.wgsl");

pub(super) fn take(context: &mut Context, kernel: &Kernel) -> Result<Method> {
    let Some(Core::Take { table, indices, length, inner, count, out_of_range, node, .. }) =
        &kernel.core
    else {
        unreachable!("the core is a gather")
    };
    let index_dtype = context.dtypes[indices.0];
    let signed = index_dtype.is_signed();
    let mut shader = map(context);
    shader.include(TAKE);
    shader.define(format!("const SIGNED = {signed};"));
    shader.named("choices", length.clone());
    shader.named("inner", inner.clone());
    shader.named("count", count.clone());

    let index = shader.words(Source::Buffer(*indices), index_dtype, "position");
    let words = match is_wide(index_dtype) {
        true => index,
        false => format!("vec2({index}, select(0u, ~0u, SIGNED && {index} >= SIGN))"),
    };
    shader.returning("index_words(position: u32) -> vec2<u32>", &words);
    let site = Site::Index { node: *node, length: length.clone(), signed };
    let raise =
        (*out_of_range == OutOfRange::Fault).then(|| shader.raise(site, "position", "words"));
    shader.function("refuse(position: u32, words: vec2<u32>)", raise.as_slice());

    let core = shader.type_of(core_dtype(kernel));
    shader.finish(&format!("finish(element: u32, core: {core})"), kernel)?;
    let value = shader.load(*table, "table_address(element)");
    shader.function("compute(element: u32)", &[format!("finish(element, {value});")]);
    Method::new(shader, Grid::Map)
}
