//! Ops whose sizes the data decides. The host picks places, and primitives move the elements.

use devplace_host::{HostOp, places};
use devplace_prim::{Comparison, Dim, NodeId, OutOfRange, TensorType};
use devplace_tensor::DType;

use crate::Value;
use crate::context::{Context, Result, invalid};
use crate::rules::{Rule, many, one};
use crate::tf::axis_in;
use crate::tf::common::{declared_dtype, require_shape, results, split_first, vector_of};
use crate::tf::hosted::computed;

pub(crate) const RULES: &[Rule] = &[
    one("tf.Where", |cx| coordinates_of_true(cx, cx.tensors::<1>()?[0])),
    many("tf.Unique", unique_elements),
    many("tf.UniqueV2", unique_slices),
    many("tf.UniqueWithCounts", unique_elements),
    many("tf.UniqueWithCountsV2", unique_slices),
    many("tf.ListDiff", difference),
    many("tf.DynamicPartition", partition),
];

pub(crate) fn coordinates_of_true(cx: &mut Context, x: NodeId) -> Result<NodeId> {
    cx.size_along(x, 0)?;
    let is_true = if cx.dtype(x) == DType::Bool { x } else { cx.compare(Comparison::Ne, x, 0.0)? };
    let shape = vec![cx.data_size(Dim::product(&cx.shape(x))), cx.rank(x).into()];
    let op = HostOp::pure(|operands| Ok(vec![places::of_true(&operands[0])]));
    Ok(cx.one_on_host(op, &[is_true], TensorType { dtype: DType::I64, shape }))
}

fn unique_elements(cx: &mut Context) -> Result<Vec<Value>> {
    let [x] = cx.tensors()?;
    cx.dims::<1>(x)?;
    unique(cx, x, 0)
}

fn unique_slices(cx: &mut Context) -> Result<Vec<Value>> {
    let [x, axis] = cx.tensors()?;
    match cx.static_contents(axis)?[..] {
        [] if cx.rank(x) == 1 => unique(cx, x, 0),
        [axis] => unique(cx, x, axis_in(axis, cx.rank(x))?),
        _ => invalid("it needs one axis, or none for a vector"),
    }
}

/// The distinct slices along `axis` in order of appearance, the number of each slice among those,
/// and for the ops that give it, how often each occurs.
fn unique(cx: &mut Context, x: NodeId, axis: usize) -> Result<Vec<Value>> {
    let order = [axis].into_iter().chain((0..cx.rank(x)).filter(|&other| other != axis));
    let rows = cx.transpose(x, order.collect())?;
    let mut found = distinct_rows(cx, rows);
    found[0] = cx.take(x, axis, found[0], OutOfRange::Clamp)?;
    for numbers in &mut found[1..] {
        *numbers = cx.convert(*numbers, declared_dtype(cx, 1, DType::I32))?;
    }
    results(found.into_iter().take(cx.declared.len()))
}

/// Where each distinct row first is, the number of each row among those, and how often each occurs.
pub(crate) fn distinct_rows(cx: &mut Context, rows: NodeId) -> [NodeId; 3] {
    let count = cx.shape(rows)[0].clone();
    let distinct = cx.data_size(count.clone());
    let types = [&distinct, &count, &distinct].map(|length| vector_of(DType::I64, length));
    computed(cx, [rows], types, |[rows]| Ok(places::of_distinct_rows(rows)))
}

fn difference(cx: &mut Context) -> Result<Vec<Value>> {
    let [x, removed] = cx.tensors()?;
    let ([count], [_]) = (cx.dims(x)?, cx.dims(removed)?);
    cx.require_dtype(removed, cx.dtype(x))?;
    let op = HostOp::pure(|operands| Ok(vec![places::not_among(&operands[0], &operands[1])]));
    let ty = vector_of(DType::I64, &cx.data_size(count));
    let kept = cx.one_on_host(op, &[x, removed], ty);
    let values = cx.take(x, 0, kept, OutOfRange::Clamp)?;
    results([values, cx.convert(kept, declared_dtype(cx, 1, DType::I32))?])
}

fn partition(cx: &mut Context) -> Result<Vec<Value>> {
    let ([data, numbers], parts) = (cx.tensors()?, cx.declared.len());
    cx.require_dtype(numbers, DType::I32)?;
    let [outer, row] = split_first(cx, data, cx.rank(numbers))?;
    require_shape(cx, numbers, &outer)?;
    let count = Dim::product(&outer);
    let rows = cx.reshape(data, [vec![count.clone()], row].concat())?;
    let types = (0..parts).map(|_| vector_of(DType::I64, &cx.data_size(count.floor_div(parts))));
    let types = types.collect();
    let op = HostOp::pure(move |operands| places::of_each_part(&operands[0], parts));
    let places = cx.on_host(op, &[numbers], types).into_iter();
    places.map(|places| cx.take(rows, 0, places, OutOfRange::Clamp).map(Value::Tensor)).collect()
}
