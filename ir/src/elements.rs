//! Constant tensors. Their bytes are shared with the tensors made from them, never copied.

use std::sync::Arc;

use devplace_tensor::{Bytes, DType, Tensor, element_count};

use crate::Type;

/// `dense<...>` or `dense_resource<...>`.
#[derive(Clone, Debug, PartialEq)]
pub struct Elements {
    /// A tensor type with a static shape.
    pub ty: Type,
    pub data: ElementsData,
}

/// Either every element, or one that stands for all (a splat).
#[derive(Clone, Debug, PartialEq)]
pub enum ElementsData {
    /// Little-endian, each element in whole bytes; a boolean is one byte, 0 or 1.
    Numbers(Bytes),
    Strings(Arc<[Arc<[u8]>]>),
    /// The printer left the values out.
    Elided,
}

impl Elements {
    pub fn shape(&self) -> Vec<usize> {
        let sizes = self.ty.as_tensor().and_then(|tensor| tensor.shape.as_ref());
        sizes.into_iter().flatten().map(|size| size.unwrap_or(0) as usize).collect()
    }

    /// The values, with a splat as a scalar. `None` if they are elided or have no [`DType`].
    pub fn to_tensor(&self) -> Option<Tensor> {
        let dtype = self.ty.dtype()?;
        let shape = self.shape();
        let stored = |count: usize| if count == element_count(&shape) { &shape[..] } else { &[] };
        match &self.data {
            ElementsData::Numbers(bytes) if dtype != DType::String => {
                Some(Tensor::from_bytes(dtype, stored(bytes.len() / dtype.size()), bytes.clone()))
            }
            ElementsData::Strings(strings) if dtype == DType::String => {
                Some(Tensor::from_strings(stored(strings.len()), strings.iter().cloned()))
            }
            _ => None,
        }
    }

    pub(crate) fn to_ints(&self) -> Option<Vec<i64>> {
        // Lists of integers describe axes; a splat must not blow up into a huge one.
        const LONGEST: usize = 4096;
        let tensor = self.to_tensor()?;
        let count = Some(element_count(&self.shape())).filter(|&count| count <= LONGEST)?;
        (0..count).map(|index| tensor.get(index % tensor.len()).as_int()?.try_into().ok()).collect()
    }
}
