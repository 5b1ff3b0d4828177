//! Immutable, row-major tensors in host memory.

use std::fmt;
use std::sync::Arc;

use half::{bf16, f16};

use crate::{Bytes, DType, Element, Scalar, TensorError, element_count, shape_text};

/// Clones share their elements. Equality is bit for bit.
#[derive(Clone, PartialEq, Eq)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<usize>,
    data: Data,
}

#[derive(Clone, PartialEq, Eq)]
enum Data {
    Numbers(Bytes),
    Strings(Arc<[Arc<[u8]>]>),
}

/// Constructors panic unless they get exactly one element for each place in the shape.
impl Tensor {
    pub fn from_vec<T: Element>(shape: &[usize], elements: Vec<T>) -> Self {
        Self::from_bytes(T::DTYPE, shape, elements.into())
    }

    /// Shares `bytes`, which hold the elements in this machine's byte order.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: Bytes) -> Self {
        assert_ne!(dtype, DType::String);
        assert_eq!(bytes.len(), element_count(shape) * dtype.size());
        Self { dtype, shape: shape.into(), data: Data::Numbers(bytes.aligned(dtype.size())) }
    }

    pub fn from_strings<S: Into<Arc<[u8]>>>(
        shape: &[usize],
        strings: impl IntoIterator<Item = S>,
    ) -> Self {
        let strings: Arc<[_]> = strings.into_iter().map(Into::into).collect();
        assert_eq!(strings.len(), element_count(shape));
        Self { dtype: DType::String, shape: shape.into(), data: Data::Strings(strings) }
    }

    /// Casts each scalar to `dtype`.
    pub fn from_scalars(
        dtype: DType,
        shape: &[usize],
        scalars: impl IntoIterator<Item = Scalar>,
    ) -> Self {
        fn pack<T: Element>(all: impl Iterator<Item = Scalar>, one: fn(Scalar) -> T) -> Bytes {
            all.map(one).collect::<Vec<T>>().into()
        }
        fn bits(scalar: Scalar) -> u64 {
            scalar.as_int().unwrap_or_default() as u64
        }
        let scalars = scalars.into_iter().map(|scalar| scalar.cast(dtype));
        let bytes = match dtype {
            DType::Bool | DType::I8 | DType::U8 => pack(scalars, |x| bits(x) as u8),
            DType::I16 | DType::U16 => pack(scalars, |x| bits(x) as u16),
            DType::I32 | DType::U32 => pack(scalars, |x| bits(x) as u32),
            DType::I64 | DType::U64 => pack(scalars, bits),
            DType::F16 => pack(scalars, |x| f16::from_f32(x.to_f32())),
            DType::BF16 => pack(scalars, |x| bf16::from_f32(x.to_f32())),
            DType::F32 => pack(scalars, |x| x.to_f32()),
            DType::F64 => pack(scalars, |x| x.to_f64()),
            DType::String => {
                let text = |x| if let Scalar::Text(text) = x { Some(text) } else { None };
                return Self::from_strings(shape, scalars.filter_map(text));
            }
        };
        Self::from_bytes(dtype, shape, bytes)
    }

    pub fn scalar(dtype: DType, value: Scalar) -> Self {
        Self::from_scalars(dtype, &[], [value])
    }

    /// The same elements under another shape.
    pub fn reshaped(&self, shape: &[usize]) -> Self {
        assert_eq!(element_count(shape), self.len());
        Self { shape: shape.into(), ..self.clone() }
    }

    /// Takes back what [`Bytes::from_owner`] was given, if it has this type and no other tensor
    /// shares it. The tensor is then left empty.
    pub fn take_owner<T: Send + Sync + 'static>(&mut self) -> Option<T> {
        let Data::Numbers(bytes) = &mut self.data else { return None };
        bytes.take_owner().inspect(|_| self.shape = vec![0])
    }
}

impl Tensor {
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn len(&self) -> usize {
        element_count(&self.shape)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements' bytes. Panics for strings.
    pub fn bytes(&self) -> &[u8] {
        match &self.data {
            Data::Numbers(bytes) => bytes,
            Data::Strings(_) => panic!("a string tensor has no flat bytes"),
        }
    }

    /// The elements, seen as any type of their size. Panics for strings.
    pub fn as_slice<T: Element>(&self) -> &[T] {
        assert_eq!(size_of::<T>(), self.dtype.size());
        bytemuck::cast_slice(self.bytes())
    }

    /// The elements of a string tensor. Panics for numbers.
    pub fn strings(&self) -> &[Arc<[u8]>] {
        match &self.data {
            Data::Strings(strings) => strings,
            Data::Numbers(_) => panic!("a tensor of {} holds no strings", self.dtype),
        }
    }

    /// The element at a row-major index.
    pub fn get(&self, index: usize) -> Scalar {
        match self.dtype {
            DType::Bool | DType::U8 => Scalar::Int(self.as_slice::<u8>()[index].into()),
            DType::U16 => Scalar::Int(self.as_slice::<u16>()[index].into()),
            DType::U32 => Scalar::Int(self.as_slice::<u32>()[index].into()),
            DType::U64 => Scalar::Int(self.as_slice::<u64>()[index].into()),
            DType::I8 => Scalar::Int(self.as_slice::<i8>()[index].into()),
            DType::I16 => Scalar::Int(self.as_slice::<i16>()[index].into()),
            DType::I32 => Scalar::Int(self.as_slice::<i32>()[index].into()),
            DType::I64 => Scalar::Int(self.as_slice::<i64>()[index].into()),
            DType::F16 => Scalar::Float(self.as_slice::<f16>()[index].into()),
            DType::BF16 => Scalar::Float(self.as_slice::<bf16>()[index].into()),
            DType::F32 => Scalar::Float(self.as_slice::<f32>()[index].into()),
            DType::F64 => Scalar::Float(self.as_slice::<f64>()[index]),
            DType::String => Scalar::Text(self.strings()[index].clone()),
        }
    }

    pub fn scalars(&self) -> impl ExactSizeIterator<Item = Scalar> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// A tensor of `shape` that holds the elements at the given row-major indices.
    pub fn pick(&self, shape: &[usize], indices: impl Iterator<Item = usize>) -> Self {
        fn copy<T: Element>(from: &Tensor, indices: impl Iterator<Item = usize>) -> Bytes {
            let elements = from.as_slice::<T>();
            indices.map(|index| elements[index]).collect::<Vec<T>>().into()
        }
        let bytes = match self.dtype.size() {
            1 => copy::<u8>(self, indices),
            2 => copy::<u16>(self, indices),
            4 => copy::<u32>(self, indices),
            8 => copy::<u64>(self, indices),
            _ => return Self::from_strings(shape, indices.map(|i| self.strings()[i].clone())),
        };
        Self::from_bytes(self.dtype, shape, bytes)
    }

    /// Each element beside that of `other`, which has the same type, along a new last axis.
    pub fn paired_with(&self, other: &Self) -> Self {
        let pairs = self.scalars().zip(other.scalars()).flat_map(<[Scalar; 2]>::from);
        Self::from_scalars(self.dtype, &[&self.shape[..], &[2]].concat(), pairs)
    }

    /// The tensor in `dtype`. Floats may round; any other change of value is refused.
    pub fn convert(&self, dtype: DType) -> Result<Self, TensorError> {
        if dtype == self.dtype {
            return Ok(self.clone());
        }
        if [dtype, self.dtype].contains(&DType::String) {
            return Err(TensorError(format!("it holds {} elements, not {dtype}", self.dtype)));
        }
        match self.scalars().enumerate().find(|(_, value)| !value.fits(dtype)) {
            None => Ok(Self::from_scalars(dtype, &self.shape, self.scalars())),
            Some((index, value)) => {
                Err(TensorError(format!("element {index} is {value}, which does not fit {dtype}")))
            }
        }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let first: Vec<String> = self.scalars().take(8).map(|x| x.to_string()).collect();
        let more = if self.len() > first.len() { ", ..." } else { "" };
        write!(f, "{} {} [{}{more}]", self.dtype, shape_text(&self.shape), first.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversion_keeps_values_or_refuses() {
        let ints = |values: Vec<i64>| Tensor::from_vec(&[values.len()], values);
        let floats = |values: Vec<f64>| Tensor::from_vec(&[values.len()], values);
        assert_eq!(ints(vec![-5, 7]).convert(DType::I32).unwrap().as_slice::<i32>(), [-5, 7]);
        assert_eq!(floats(vec![0.1]).convert(DType::F32).unwrap().as_slice::<f32>(), [0.1]);
        assert_eq!(floats(vec![3.0]).convert(DType::U8).unwrap().as_slice::<u8>(), [3]);
        assert!(floats(vec![f64::NAN, f64::INFINITY]).convert(DType::F32).is_ok());
        for (tensor, dtype) in [
            (ints(vec![1 << 32]), DType::I32),
            (ints(vec![-1]), DType::U64),
            (ints(vec![2]), DType::Bool),
            (ints(vec![2]), DType::String),
            (floats(vec![0.5]), DType::I32),
            (floats(vec![f64::NAN]), DType::I32),
            (floats(vec![1e300]), DType::F32),
        ] {
            assert!(tensor.convert(dtype).is_err(), "{tensor:?} to {dtype}");
        }
    }
}
