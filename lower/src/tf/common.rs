//! Small steps that many of TensorFlow's ops share.

use devplace_host::{HostError, HostOp};
use devplace_prim::{
    Binary, Dim, NodeId, OutOfRange, PadAxis, Prim, Reduction, SliceAxis, TensorType,
};
use devplace_tensor::{DType, Scalar, Tensor};

use crate::Value;
use crate::context::{Context, Result, Term, invalid};

/// The results of an op that has several tensors.
pub(crate) fn results(nodes: impl IntoIterator<Item = NodeId>) -> Result<Vec<Value>> {
    Ok(nodes.into_iter().map(Value::Tensor).collect())
}

/// The element type of the result at `position`, or `default` where none is declared.
pub(crate) fn declared_dtype(cx: &Context, position: usize, default: DType) -> DType {
    cx.declared.get(position).and_then(|ty| ty.dtype()).unwrap_or(default)
}

/// The `N` integers in an operand, which may be symbolic.
pub(crate) fn integers<const N: usize>(cx: &mut Context, x: NodeId) -> Result<[Dim; N]> {
    let given = cx.contents(x)?.try_into();
    given.or_else(|_| invalid(format!("it needs {N} integer(s), not {}", cx.graph[x].ty)))
}

/// An integer scalar that the op itself computes, as a size.
pub(crate) fn size_from_data(cx: &mut Context, scalar: NodeId, guess: Dim) -> Result<Dim> {
    let (scalar, size) = (cx.convert(scalar, DType::I64)?, cx.data_size(guess));
    let op = HostOp::pure(|operands| {
        let size = operands[0].as_slice::<i64>()[0].max(0) as usize;
        Ok(vec![Tensor::from_vec::<u8>(&[size, 0], vec![])])
    });
    // Only the shape of this empty result matters.
    cx.one_on_host(
        op,
        &[scalar],
        TensorType { dtype: DType::U8, shape: vec![size.clone(), 0.into()] },
    );
    Ok(size)
}

/// What `size` is now, for a lowering that chooses by it and guards its choice. If the data decides
/// the size, the op is lowered again when it runs.
pub(crate) fn present(cx: &mut Context, size: &Dim) -> i64 {
    cx.effects.is_guessed |= cx.late.decide(size);
    size.value(cx.sizes)
}

/// Whether `size` reaches `bound`. The answer is then demanded of every call.
pub(crate) fn reaches(cx: &mut Context, size: &Dim, bound: i64) -> Result<bool> {
    if present(cx, size) < bound {
        return Ok(cx.fix(size)? >= bound);
    }
    cx.graph.require_at_most(&bound.into(), size, "it was compiled for a larger size")?;
    Ok(true)
}

pub(crate) fn require_shape(cx: &mut Context, x: NodeId, shape: &[Dim]) -> Result<()> {
    if cx.rank(x) != shape.len() {
        return invalid(format!("it needs rank {}, not {}", shape.len(), cx.graph[x].ty));
    }
    for (size, wanted) in cx.shape(x).iter().zip(shape) {
        cx.graph.require_equal(size, wanted, "the operands' sizes must agree")?;
    }
    Ok(())
}

/// The sizes of `x` before its last `N` axes, and those of these axes.
pub(crate) fn split_last<const N: usize>(cx: &Context, x: NodeId) -> Result<(Vec<Dim>, [Dim; N])> {
    match cx.shape(x).split_last_chunk() {
        Some((batch, last)) => Ok((batch.into(), last.clone())),
        None => invalid(format!("it needs rank {N} or more, not {}", cx.graph[x].ty)),
    }
}

/// The sizes of the first `count` axes of `x`, and those of the others.
pub(crate) fn split_first(cx: &Context, x: NodeId, count: usize) -> Result<[Vec<Dim>; 2]> {
    match cx.shape(x).split_at_checked(count) {
        Some((first, rest)) => Ok([first.into(), rest.into()]),
        None => invalid(format!("it needs rank {count} or more, not {}", cx.graph[x].ty)),
    }
}

pub(crate) fn vector_of(dtype: DType, length: &Dim) -> TensorType {
    TensorType { dtype, shape: vec![length.clone()] }
}

pub(crate) fn flattened(cx: &mut Context, x: NodeId) -> Result<NodeId> {
    cx.reshape(x, vec![Dim::product(&cx.shape(x))])
}

pub(crate) fn with_new_axis(cx: &mut Context, x: NodeId, axis: usize) -> Result<NodeId> {
    let mut shape = cx.shape(x);
    shape.insert(axis.min(shape.len()), 1.into());
    cx.reshape(x, shape)
}

/// The slice at `index` along `axis`, which exists, without that axis.
pub(crate) fn entry(cx: &mut Context, x: NodeId, axis: usize, index: usize) -> Result<NodeId> {
    let part = cx.slice_axis(x, axis, SliceAxis::range(index, 1))?;
    let mut shape = cx.shape(x);
    shape.remove(axis);
    cx.reshape(part, shape)
}

/// The `N` slices along the last axis of `x`, without that axis.
pub(crate) fn components<const N: usize>(cx: &mut Context, x: NodeId) -> Result<[NodeId; N]> {
    let (batch, [count]) = split_last(cx, x)?;
    cx.graph.require_equal(&count, &N.into(), "the last axis must have the op's size")?;
    let mut parts = [x; N];
    for (index, part) in parts.iter_mut().enumerate() {
        *part = entry(cx, x, batch.len(), index)?;
    }
    Ok(parts)
}

/// Joins tensors of one shape along a new axis.
pub(crate) fn stacked(cx: &mut Context, parts: &[NodeId], axis: usize) -> Result<NodeId> {
    let parts = parts.iter().map(|&part| with_new_axis(cx, part, axis));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    cx.add(Prim::Concat { axis }, &parts)
}

/// Pads one axis, which exists, with a scalar.
pub(crate) fn pad_axis(
    cx: &mut Context,
    [x, value]: [NodeId; 2],
    axis: usize,
    [low, high]: [Dim; 2],
) -> Result<NodeId> {
    let mut axes = vec![PadAxis { low: 0.into(), high: 0.into(), interior: 0 }; cx.rank(x)];
    axes[axis] = PadAxis { low, high, interior: 0 };
    cx.add(Prim::Pad(axes), &[x, value])
}

/// Zeros, or empty strings.
pub(crate) fn zeros(cx: &mut Context, dtype: DType, shape: &[Dim]) -> Result<NodeId> {
    let zero = if dtype == DType::String { b""[..].into() } else { Scalar::Int(0) };
    let zero = cx.graph.constant(Tensor::scalar(dtype, zero));
    cx.broadcast_to(zero, shape)
}

pub(crate) fn ones(cx: &mut Context, dtype: DType, shape: &[Dim]) -> Result<NodeId> {
    let one = cx.scalar(dtype, Scalar::Int(1))?;
    cx.broadcast_to(one, shape)
}

/// Each element's index along `axis`, for a tensor of `rank` whose other axes have size 1.
pub(crate) fn positions(
    cx: &mut Context,
    dtype: DType,
    count: &Dim,
    [axis, rank]: [usize; 2],
) -> Result<NodeId> {
    let mut shape = vec![Dim::from(1); rank];
    shape[axis] = count.clone();
    let counting = cx.graph.iota(dtype, count.clone())?;
    cx.reshape(counting, shape)
}

/// `indices` as i32. One that is not below `size`, or is negative, is a fault.
pub(crate) fn checked(cx: &mut Context, indices: NodeId, size: &Dim) -> Result<NodeId> {
    cx.graph.require_at_most(size, &i32::MAX.into(), "a position must fit i32")?;
    // A broadcast is never stored, so looking up zeros costs only the check.
    let table = zeros(cx, DType::I32, std::slice::from_ref(size))?;
    let zero = cx.take(table, 0, indices, OutOfRange::Fault)?;
    let narrow = cx.convert(indices, DType::I32)?;
    cx.binary(Binary::Add, narrow, zero)
}

/// Fails the call unless every flag is true. Flags that are not known beforehand go to the host.
pub(crate) fn require_all(cx: &mut Context, flags: NodeId, otherwise: String) -> Result<()> {
    let axes: Vec<usize> = (0..cx.rank(flags)).collect();
    let holds = cx.reduce(Reduction::Min, flags, &axes)?;
    if cx.graph.static_value(holds).is_none_or(|known| known.bytes() == [0]) {
        let check = HostOp::pure(move |operands| match operands[0].bytes() {
            [0] => Err(HostError(otherwise.clone())),
            _ => Ok(vec![]),
        });
        cx.on_host(check, &[holds], vec![]);
    }
    Ok(())
}

/// A formula of the op's operands. Halves are computed in f32, and rounded once.
pub(crate) fn elementwise<const N: usize>(
    cx: &mut Context,
    write: impl for<'f> FnOnce([Term<'f>; N]) -> Term<'f>,
) -> Result<NodeId> {
    cx.formula(cx.tensors()?, |terms| write(terms.map(Term::widened)).to(terms[0].dtype()))
}

/// The largest finite number of a type, or its least.
pub(crate) fn finite_limit(dtype: DType, largest: bool) -> Scalar {
    let magnitude = match dtype {
        DType::F16 => 65_504.0,
        DType::BF16 => f32::from_bits(0x7f7f_0000).into(),
        DType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    };
    Scalar::Float(if largest { magnitude } else { -magnitude })
}
