//! The types of values.

use std::sync::Arc;

use devplace_tensor::DType;

use crate::Attribute;

/// Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Integer {
        bits: u32,
        signedness: Signedness,
    },
    Index,
    /// By its keyword: `f32`, `bf16`, `f8E4M3FN`.
    Float(&'static str),
    Complex(Arc<Type>),
    Tensor(Arc<TensorType>),
    Tuple(Arc<[Type]>),
    Function(Arc<FunctionType>),
    None,
    /// `!tf_type.string`.
    String,
    /// `!tf_type.resource`, with the types of what it holds.
    Resource(Arc<[Type]>),
    /// `!tf_type.variant`, with the types of what it holds.
    Variant(Arc<[Type]>),
    /// `!tf_executor.control`.
    Control,
    /// `!quant.uniform`.
    Quantized(Arc<QuantizedType>),
    /// Any other type, as it is printed.
    Opaque(Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signedness {
    Signless,
    Signed,
    Unsigned,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TensorType {
    /// `None` where the rank is unknown; a size is `None` where it is dynamic.
    pub shape: Option<Vec<Option<u64>>>,
    pub element: Type,
    pub encoding: Option<Attribute>,
}

/// With this, two `Arc`s of one tensor type are equal without a look inside.
impl Eq for TensorType {}

#[derive(Clone, Debug, PartialEq)]
pub struct FunctionType {
    pub inputs: Vec<Type>,
    pub results: Vec<Type>,
}

/// Integers that stand for `(stored - zero_point) * scale`.
#[derive(Clone, Debug)]
pub struct QuantizedType {
    pub storage_bits: u32,
    pub signed: bool,
    /// The least and the greatest stored value, if not those of the storage type.
    pub range: Option<(i64, i64)>,
    pub expressed: Type,
    /// The dimension along which the parameters vary. Without one there is a single pair.
    pub axis: Option<u32>,
    /// Each scale with its zero point.
    pub parameters: Vec<(f64, i64)>,
}

/// Scales are compared by their bits, so that a type with a NaN among them equals itself.
impl PartialEq for QuantizedType {
    fn eq(&self, other: &Self) -> bool {
        let storage = |ty: &Self| (ty.storage_bits, ty.signed, ty.range, ty.axis);
        let bits = |&(scale, zero_point): &(f64, i64)| (scale.to_bits(), zero_point);
        storage(self) == storage(other)
            && self.expressed == other.expressed
            && self.parameters.iter().map(bits).eq(other.parameters.iter().map(bits))
    }
}

impl Type {
    pub const fn signless(bits: u32) -> Self {
        Self::Integer { bits, signedness: Signedness::Signless }
    }

    pub fn tensor(shape: Option<Vec<Option<u64>>>, element: Self) -> Self {
        Self::Tensor(Arc::new(TensorType { shape, element, encoding: None }))
    }

    pub fn scalar_tensor(element: Self) -> Self {
        Self::tensor(Some(Vec::new()), element)
    }

    /// A tensor of this shape with other elements; for any other type, `element` itself.
    pub fn with_element(&self, element: Self) -> Self {
        match self {
            Self::Tensor(tensor) => Self::Tensor(Arc::new(TensorType {
                shape: tensor.shape.clone(),
                element,
                encoding: tensor.encoding.clone(),
            })),
            _ => element,
        }
    }

    pub fn as_function(&self) -> Option<&FunctionType> {
        match self {
            Self::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn as_tensor(&self) -> Option<&TensorType> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// A tensor's element type; any other type itself.
    pub fn element(&self) -> &Type {
        self.as_tensor().map_or(self, |tensor| &tensor.element)
    }

    /// The element type, if devplace can compute with it.
    pub fn dtype(&self) -> Option<DType> {
        Some(match *self.element() {
            Self::Integer { bits, signedness } => match (bits, signedness) {
                (1, _) => DType::Bool,
                (8, Signedness::Unsigned) => DType::U8,
                (16, Signedness::Unsigned) => DType::U16,
                (32, Signedness::Unsigned) => DType::U32,
                (64, Signedness::Unsigned) => DType::U64,
                (8, _) => DType::I8,
                (16, _) => DType::I16,
                (32, _) => DType::I32,
                (64, _) => DType::I64,
                _ => return None,
            },
            Self::Index => DType::I64,
            Self::Float("f16") => DType::F16,
            Self::Float("bf16") => DType::BF16,
            Self::Float("f32") => DType::F32,
            Self::Float("f64") => DType::F64,
            Self::String => DType::String,
            _ => return None,
        })
    }
}
