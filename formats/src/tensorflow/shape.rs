//! Shapes as messages, as parts of types, and as `#tf_type.shape<...>`.

use devplace_ir::{Attribute, Type};
use devplace_tensor::MAX_RANK;

use super::dtype::DataType;
use crate::proto::{Dim, TensorShapeProto};

/// `None` where the rank is unknown; a size is `None` where it is dynamic.
#[derive(Clone, Default)]
pub(crate) struct Shape(pub Option<Vec<Option<u64>>>);

impl Shape {
    pub fn new(shape: &TensorShapeProto) -> Result<Self, String> {
        if shape.dim.len() > MAX_RANK {
            return Err(format!("a shape has {} axes; the limit is {MAX_RANK}", shape.dim.len()));
        }
        let sizes = shape.dim.iter().map(|dim| dim.size.try_into().ok());
        Ok(Self((!shape.unknown_rank).then(|| sizes.collect())))
    }

    /// A missing shape says nothing.
    pub fn optional(shape: Option<&TensorShapeProto>) -> Result<Self, String> {
        shape.map_or(Ok(Self(None)), Self::new)
    }

    pub fn of(ty: &Type) -> Self {
        Self(ty.as_tensor().and_then(|tensor| tensor.shape.clone()))
    }

    pub fn fixed(sizes: &[usize]) -> Self {
        Self(Some(sizes.iter().map(|&size| Some(size as u64)).collect()))
    }

    pub fn from_attribute(attribute: &Attribute) -> Option<Self> {
        let Attribute::Opaque(text) = attribute else { return None };
        let size = |size: &str| match size.trim() {
            "?" => Some(None),
            size => size.parse().ok().map(Some),
        };
        Some(Self(match text.strip_prefix("#tf_type.shape<")?.strip_suffix('>')? {
            "*" => None,
            sizes => Some(sizes.split_terminator('x').map(size).collect::<Option<_>>()?),
        }))
    }

    /// The sizes, if all are known.
    pub fn sizes(&self) -> Option<Vec<usize>> {
        self.0.as_ref()?.iter().map(|&size| size?.try_into().ok()).collect()
    }

    pub fn tensor(self, dtype: DataType) -> Type {
        match self.0 {
            None => dtype.unranked().clone(),
            shape => Type::tensor(shape, dtype.element().clone()),
        }
    }

    pub fn to_attribute(&self) -> Attribute {
        let size = |size: &Option<u64>| size.map_or("?".into(), |size| size.to_string());
        let text = |sizes: &Vec<_>| sizes.iter().map(size).collect::<Vec<_>>().join("x");
        let sizes = self.0.as_ref().map_or("*".into(), text);
        Attribute::Opaque(format!("#tf_type.shape<{sizes}>").into())
    }

    pub fn to_proto(&self) -> TensorShapeProto {
        let dim = |size: &Option<u64>| Dim { size: size.map_or(-1, |size| size as i64) };
        let dim = self.0.iter().flatten().map(dim).collect();
        TensorShapeProto { dim, unknown_rank: self.0.is_none() }
    }
}
