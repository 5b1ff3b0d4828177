//! TensorFlow's ops, with the results and the errors of its CPU kernels.

pub(crate) mod array;
mod audio;
pub(crate) mod common;
mod hosted;
pub(crate) mod image;
pub(crate) mod lists;
pub(crate) mod math;
pub(crate) mod nn;
pub(crate) mod random;
mod sparse;
pub(crate) mod tables;
mod text;
mod updates;
mod variables;
mod xla;

use devplace_prim::{Dim, NodeId};

use crate::context::{Context, Result, invalid};
use crate::resource::Identity;
use crate::rules::Rule;
use crate::{Resource, ResourceKind, Value};

pub(crate) const RULES: &[&[Rule]] = &[
    array::blocks::RULES,
    array::creation::RULES,
    array::diagonals::RULES,
    array::gathers::RULES,
    array::joins::RULES,
    array::padding::RULES,
    array::scatters::RULES,
    array::selection::RULES,
    array::shapes::RULES,
    array::slices::RULES,
    array::sorting::RULES,
    audio::RULES,
    image::boxes::RULES,
    image::colour::RULES,
    image::files::RULES,
    image::filters::RULES,
    image::resize::RULES,
    image::warps::RULES,
    lists::RULES,
    math::complex::RULES,
    math::conversion::RULES,
    math::einsum::RULES,
    math::elementwise::RULES,
    math::factors::RULES,
    math::fourier::RULES,
    math::linear_algebra::RULES,
    math::matmul::RULES,
    math::reductions::RULES,
    math::segments::RULES,
    math::special::RULES,
    nn::activations::RULES,
    nn::convolution::RULES,
    nn::decoding::RULES,
    nn::fake_quantisation::RULES,
    nn::fused::RULES,
    nn::losses::RULES,
    nn::normalisation::RULES,
    nn::pooling::RULES,
    nn::recurrent::RULES,
    random::RULES,
    sparse::crosses::RULES,
    sparse::examples::RULES,
    sparse::layout::RULES,
    sparse::numeric::RULES,
    sparse::ragged::RULES,
    tables::RULES,
    tables::access::RULES,
    text::conversions::RULES,
    text::elementwise::RULES,
    text::messages::RULES,
    text::tokens::RULES,
    updates::indexed::RULES,
    updates::optimisers::RULES,
    variables::RULES,
    xla::RULES,
];

/// TensorFlow gives this name to a resource that is to have none.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// An axis among `rank`, where a negative one counts from the end.
pub(crate) fn axis_in(axis: i64, rank: usize) -> Result<usize> {
    let from_start = if axis < 0 { axis + rank as i64 } else { axis };
    match usize::try_from(from_start) {
        Ok(axis) if axis < rank => Ok(axis),
        _ => invalid(format!("axis {axis} is out of range for rank {rank}")),
    }
}

/// The axis that the operand `axis` holds.
fn axis_operand(cx: &mut Context, axis: NodeId, rank: usize) -> Result<usize> {
    axis_in(cx.static_int(axis)?, rank)
}

/// The axes that the operand `axes` holds.
fn axes_operand(cx: &mut Context, axes: NodeId, rank: usize) -> Result<Vec<usize>> {
    cx.static_contents(axes)?.into_iter().map(|axis| axis_in(axis, rank)).collect()
}

/// The integers in `list`, which has `each` of them for every axis of `x`.
fn for_each_axis(cx: &Context, list: NodeId, x: NodeId, each: usize) -> Result<Vec<Dim>> {
    let (list, needed) = (cx.contents(list)?, each * cx.rank(x));
    if list.len() == needed {
        Ok(list)
    } else {
        invalid(format!("it needs {needed} integers, not {}", list.len()))
    }
}

/// The handle of the resource that this op names.
fn handle(cx: &mut Context, kind: ResourceKind) -> Result<Value> {
    let (name, identity) = match cx.or("shared_name", "")? {
        // Each call of the function around it makes a new one.
        ANONYMOUS if let [handle, ..] = cx.source.results[..] => {
            (cx.source.name.clone(), Identity::Result(handle))
        }
        "" => (cx.source.name.clone(), Identity::Private(cx.source.id)),
        name => {
            let container = cx.or("container", "")?.into();
            let is_table = matches!(kind, ResourceKind::Table { .. });
            (name.into(), Identity::Shared { container, name: name.into(), is_table })
        }
    };
    let device = cx.source.request.as_ref().and_then(|request| request.device.clone().ok());
    Ok(Value::Resource(cx.registry.find_or_add(
        identity,
        device.unwrap_or_default(),
        Resource { name, kind },
    )))
}
