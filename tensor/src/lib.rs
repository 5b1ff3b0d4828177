//! Element types, tensors in host memory, and the files that hold them.

mod archive;
mod bytes;
mod dtype;
pub mod json;
pub mod npy;
mod scalar;
mod tensor;

pub use archive::Archive;
pub use bytes::Bytes;
pub use dtype::{DType, Element};
pub use scalar::Scalar;
pub use tensor::Tensor;

/// The most axes that a tensor may have. NumPy has the same limit.
pub const MAX_RANK: usize = 64;

/// The most bytes that one tensor may take in memory.
pub const MAX_BYTES: u64 = 16 << 30;

/// Why a file or a conversion did not give a tensor.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TensorError(String);

/// A shape as users write it: `8x128`, or `scalar`.
pub fn shape_text<T: ToString>(shape: &[T]) -> String {
    match shape {
        [] => "scalar".into(),
        _ => shape.iter().map(T::to_string).collect::<Vec<_>>().join("x"),
    }
}

/// How far apart neighbours on each axis lie in row-major order.
pub fn strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| element_count(&shape[axis + 1..])).collect()
}

/// The product of the sizes, saturating, so that a limit check can follow it.
pub fn element_count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &size| count.saturating_mul(size))
}
