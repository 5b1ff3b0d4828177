//! Lays a transposed, sliced or 8-bit weight out once, so that no call has to.

use bytemuck::{Pod, cast_slice};
use devplace_prim::{Graph, NodeId, Prim, ScalarOp};
use devplace_tensor::{Bytes, DType, Tensor};

use crate::Layout;

/// The value of a node that converts a constant from `i8` to `f32`.
pub(super) fn widened(graph: &Graph, id: NodeId) -> Option<Tensor> {
    (graph.folds() && graph[id].prim == Prim::Map(ScalarOp::Convert(DType::F32))).then_some(())?;
    let Prim::Constant(bytes) = &graph[graph[id].operands[0]].prim else { return None };
    let floats = || bytes.as_slice::<i8>().iter().map(|&byte| f32::from(byte)).collect();
    (bytes.dtype() == DType::I8).then(|| Tensor::from_vec(bytes.shape(), floats()))
}

/// The elements in the layout's order, if it is static and repeats none.
pub(super) fn rearranged(tensor: &Tensor, layout: &Layout, count: usize) -> Option<Tensor> {
    let axes = layout.axes.iter().map(|axis| axis.size.as_static().zip(axis.stride.as_static()));
    let (axes, offset) = (axes.collect::<Option<Vec<_>>>()?, layout.offset.as_static()?);
    let gather = match tensor.dtype().size() {
        _ if count > tensor.len() => return None,
        1 => gather::<u8>,
        2 => gather::<u16>,
        4 => gather::<u32>,
        _ => gather::<u64>,
    };
    Some(Tensor::from_bytes(tensor.dtype(), &[count], gather(tensor.bytes(), offset, &axes, count)))
}

fn gather<T: Pod + Send + Sync>(
    from: &[u8],
    offset: i64,
    axes: &[(i64, i64)],
    count: usize,
) -> Bytes {
    let mut elements = Vec::<T>::with_capacity(count);
    if count > 0 {
        extend(&mut elements, cast_slice(from), offset, axes);
    }
    elements.into()
}

fn extend<T: Copy>(to: &mut Vec<T>, from: &[T], start: i64, axes: &[(i64, i64)]) {
    match *axes {
        [] => to.push(from[start as usize]),
        [(size, stride)] => to.extend((0..size).map(|i| from[(start + i * stride) as usize])),
        [(size, stride), ..] => {
            (0..size).for_each(|i| extend(to, from, start + i * stride, &axes[1..]))
        }
    }
}
