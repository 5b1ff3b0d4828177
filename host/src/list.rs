//! TensorFlow's tensor list, which also serves as its optional.

use std::sync::Arc;

use devplace_tensor::{DType, Scalar, Tensor, element_count, shape_text};

use crate::tensors::allowed_count;
use crate::{Datum, Result};

/// Far above the steps of any recurrent network.
const MAX_LENGTH: usize = 1 << 26;

/// Cheap to clone. A change copies the list only if it is shared, and never its tensors.
#[derive(Clone, Default)]
pub struct List {
    /// An element that has not been set reads as zeros, or as an empty list.
    elements: Arc<Vec<Option<Datum>>>,
    /// What is known of the elements' shape. A negative size is unknown.
    shape: Option<Vec<i64>>,
    /// Whether an element may be set past its end.
    grows: bool,
}

impl FromIterator<Datum> for List {
    fn from_iter<I: IntoIterator<Item = Datum>>(elements: I) -> Self {
        Self { elements: Arc::new(elements.into_iter().map(Some).collect()), ..Self::default() }
    }
}

impl List {
    pub fn of(elements: Vec<Tensor>) -> Self {
        elements.into_iter().map(Datum::Tensor).collect()
    }

    /// The parts of a tensor along its first axis.
    pub fn unstack(tensor: &Tensor) -> Self {
        let (count, shape) = (tensor.shape()[0], &tensor.shape()[1..]);
        let each = element_count(shape);
        let list =
            Self::of((0..count).map(|i| tensor.pick(shape, i * each..(i + 1) * each)).collect());
        Self { shape: Some(shape.iter().map(|&size| size as i64).collect()), ..list }
    }

    /// Adds what an `element_shape` operand says, which is nothing if it is a scalar.
    pub fn with_shape(mut self, stated: &Tensor) -> Self {
        if stated.shape().len() == 1 {
            let stated = stated.scalars().map(|size| size.as_int().unwrap_or(-1) as i64);
            self.shape = Some(match self.shape.filter(|own| own.len() == stated.len()) {
                Some(own) => own.into_iter().zip(stated).map(|(a, b)| a.max(b)).collect(),
                None => stated.collect(),
            });
        }
        self
    }

    pub fn growing_if(self, grows: bool) -> Self {
        Self { grows, ..self }
    }

    pub fn len(&self) -> usize {
        self.elements.len()
    }

    pub fn is_empty(&self) -> bool {
        self.elements.is_empty()
    }

    pub fn resize(&mut self, length: i64) -> Result<()> {
        let length = usize::try_from(length)
            .ok()
            .filter(|&valid| valid <= MAX_LENGTH)
            .ok_or_else(|| error!("a list has from 0 to {MAX_LENGTH} elements, not {length}"))?;
        Arc::make_mut(&mut self.elements).resize(length, None);
        Ok(())
    }

    pub fn set(&mut self, index: i64, element: Datum) -> Result<()> {
        if self.grows { self.set_growing(index, element) } else { self.set_within(index, element) }
    }

    fn set_within(&mut self, index: i64, element: Datum) -> Result<()> {
        let index = self.position(index)?;
        if let (Some(shape), Datum::Tensor(tensor)) = (&self.shape, &element) {
            let agree = |(&known, &size): (&i64, &usize)| known < 0 || known == size as i64;
            if shape.len() != tensor.shape().len() || !shape.iter().zip(tensor.shape()).all(agree) {
                let given = shape_text(tensor.shape());
                return refuse!("the list's elements are {shape:?}, not {given}");
            }
        }
        Arc::make_mut(&mut self.elements)[index] = Some(element);
        Ok(())
    }

    /// Sets an element, and makes the list long enough for it first.
    pub fn set_growing(&mut self, index: i64, element: Datum) -> Result<()> {
        self.resize(index.saturating_add(1).max(self.len() as i64))?;
        self.set_within(index, element)
    }

    pub fn get(&self, index: i64, dtype: DType) -> Result<Tensor> {
        match &self.elements[self.position(index)?] {
            Some(element) => element.clone().tensor(),
            None => zeros(dtype, &self.element_shape()?),
        }
    }

    pub fn get_list(&self, index: i64) -> Result<Self> {
        self.elements[self.position(index)?].clone().map_or(Ok(Self::default()), Datum::list)
    }

    /// Its elements, which must be tensors. Those that have not been set are left out.
    pub fn tensors(&self) -> Result<Vec<Tensor>> {
        self.elements.iter().flatten().cloned().map(Datum::tensor).collect()
    }

    pub(crate) fn bytes(&self) -> u64 {
        let held: u64 = self.elements.iter().flatten().map(Datum::bytes).sum();
        held + size_of_val(&self.elements[..]) as u64
    }

    /// The elements at `indices`, along a new first axis.
    pub fn stack(&self, indices: impl Iterator<Item = i64>, dtype: DType) -> Result<Tensor> {
        let parts = indices.map(|index| self.get(index, dtype)).collect::<Result<Vec<_>>>()?;
        let each = parts.first().map_or_else(|| self.element_shape(), |x| Ok(x.shape().into()))?;
        joined(dtype, &[&[parts.len()], &each[..]].concat(), &parts, 0)
    }

    /// All elements along their own first axis, and the length of each.
    pub fn concatenate(&self, dtype: DType) -> Result<[Tensor; 2]> {
        let parts = (0..self.len() as i64).map(|index| self.get(index, dtype));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let lengths = parts.iter().map(|part| Some(*part.shape().first()? as i64));
        let lengths = lengths.collect::<Option<Vec<i64>>>();
        let lengths = lengths.ok_or_else(|| error!("scalars cannot be concatenated"))?;
        let mut shape = match (parts.first(), &self.shape) {
            (Some(first), _) => first.shape().to_vec(),
            (None, Some(known)) => known.iter().map(|&size| size.max(0) as usize).collect(),
            (None, None) => vec![0],
        };
        shape.iter_mut().take(1).for_each(|size| *size = lengths.iter().sum::<i64>() as usize);
        Ok([joined(dtype, &shape, &parts, 1)?, Tensor::from_vec(&[lengths.len()], lengths)])
    }

    pub fn set_to_zero(&mut self) -> Result<()> {
        for element in Arc::make_mut(&mut self.elements).iter_mut().flatten() {
            match element {
                Datum::Tensor(tensor) => *tensor = zeros(tensor.dtype(), tensor.shape())?,
                Datum::List(list) => list.set_to_zero()?,
            }
        }
        Ok(())
    }

    /// The sums of their elements, which are floats or lists. An empty list adds nothing.
    pub fn plus(mut self, other: Self) -> Result<Self> {
        if self.is_empty() || other.is_empty() {
            return Ok(if self.is_empty() { other } else { self });
        }
        if self.len() != other.len() {
            return refuse!("it adds lists of {} and of {} elements", self.len(), other.len());
        }
        for (own, other) in Arc::make_mut(&mut self.elements).iter_mut().zip(other.elements.iter())
        {
            *own = match (own.take(), other.clone()) {
                (Some(Datum::List(a)), Some(b)) => Some(Datum::List(a.plus(b.list()?)?)),
                (Some(Datum::Tensor(a)), Some(b)) => Some(Datum::Tensor(sum(&a, &b.tensor()?)?)),
                (own, other) => own.or(other),
            };
        }
        Ok(self)
    }

    fn position(&self, index: i64) -> Result<usize> {
        usize::try_from(index)
            .ok()
            .filter(|&index| index < self.len())
            .ok_or_else(|| error!("index {index} is outside a list of {} elements", self.len()))
    }

    fn element_shape(&self) -> Result<Vec<usize>> {
        let sizes = |shape: &Vec<i64>| shape.iter().map(|&size| size.try_into().ok()).collect();
        let of_another =
            || Some(self.elements.iter().flatten().next()?.clone().tensor().ok()?.shape().to_vec());
        self.shape.as_ref().and_then(sizes).or_else(of_another).ok_or_else(|| {
            error!("no element of the list is set, and their shape is not known in full")
        })
    }
}

fn sum(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    if a.shape() != b.shape() || !a.dtype().is_float() || !b.dtype().is_float() {
        return refuse!("it adds lists whose elements have unlike shapes, or are not floats");
    }
    let sum = |(x, y): (Scalar, Scalar)| Scalar::Float(x.to_f64() + y.to_f64()).cast(a.dtype());
    Ok(Tensor::from_scalars(a.dtype(), a.shape(), a.scalars().zip(b.scalars()).map(sum)))
}

fn zeros(dtype: DType, shape: &[usize]) -> Result<Tensor> {
    allowed_count(dtype, shape)?;
    let zero = if dtype == DType::String { b""[..].into() } else { Scalar::Int(0).cast(dtype) };
    Ok(Tensor::scalar(dtype, zero).pick(shape, std::iter::repeat_n(0, element_count(shape))))
}

/// The parts one after another. From `first_axis` on, each must have the last sizes of `shape`.
fn joined(dtype: DType, shape: &[usize], parts: &[Tensor], first_axis: usize) -> Result<Tensor> {
    if let Some(odd) = parts.iter().find(|part| part.shape()[first_axis..] != shape[1..]) {
        let (first, odd) = (shape_text(parts[0].shape()), shape_text(odd.shape()));
        return refuse!("the list has elements of {first} and of {odd}");
    }
    allowed_count(dtype, shape)?;
    Ok(match dtype {
        DType::String => {
            Tensor::from_strings(shape, parts.iter().flat_map(Tensor::strings).cloned())
        }
        _ => {
            let bytes = parts.iter().map(Tensor::bytes).collect::<Vec<_>>().concat();
            Tensor::from_bytes(dtype, shape, bytes.into())
        }
    })
}
