//! Holds inferred types against the ones that the model declares.

use devplace_ir::Type;
use devplace_prim::{Dim, Graph, NodeId, ShapeError};
use devplace_tensor::DType;

/// The element type and the sizes of a declared type. A bare `f32` is a scalar.
pub(super) fn parts(declared: &Type) -> (Option<DType>, Option<Vec<Option<u64>>>) {
    (declared.dtype(), declared.as_tensor().map_or(Some(vec![]), |tensor| tensor.shape.clone()))
}

pub(super) fn dim(size: u64) -> Dim {
    usize::try_from(size).unwrap_or(usize::MAX).into()
}

pub(super) fn require(graph: &mut Graph, node: NodeId, declared: &Type) -> Result<(), ShapeError> {
    let inferred = graph[node].ty.clone();
    let mismatch =
        || ShapeError::new(format!("its result is {inferred}, but is declared as {declared}"));
    let (dtype, shape) = parts(declared);
    if dtype != Some(inferred.dtype)
        || shape.as_ref().is_some_and(|shape| shape.len() != inferred.shape.len())
    {
        return Err(mismatch());
    }
    for (size, declared) in inferred.shape.iter().zip(shape.unwrap_or_default()) {
        if let Some(declared) = declared {
            let demand = "its result must have the declared size";
            graph.require_equal(size, &dim(declared), demand).map_err(|_| mismatch())?;
        }
    }
    Ok(())
}
