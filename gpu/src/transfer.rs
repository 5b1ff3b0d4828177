//! Tensors on the device. An element takes one 32-bit word, or two if it has 64 bits: narrower
//! floats are held as `f32`, and narrower integers are extended. See `halves` for the exception.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Weak};

use bytemuck::cast_slice;
use devplace_tensor::{Bytes, DType, Element, Tensor, element_count, shape_text};
use half::{bf16, f16};

use crate::device::{STORAGE, Shared, device_error, lock};
use crate::pool::Lease;
use crate::{Gpu, Result};

/// Elements that are widened and staged at a time.
const CHUNK: usize = 2 << 20;

/// Stays valid for as long as it is held, and never changes unless it is given to a run as spare.
/// Clones share their memory.
#[derive(Clone)]
pub struct DeviceTensor {
    dtype: DType,
    shape: Vec<usize>,
    /// A program writes to it again only once it holds the last reference.
    pub(crate) buffer: Arc<Lease>,
    /// Its elements, if they have come back already.
    pub(crate) fetched: Option<Tensor>,
    /// Counts the tensors that have its memory, if it is a kernel's result.
    pub(crate) clones: Option<Arc<()>>,
    owner: Weak<Shared>,
}

impl DeviceTensor {
    pub(crate) fn new(gpu: &Gpu, dtype: DType, shape: &[usize], buffer: Arc<Lease>) -> Self {
        let owner = Arc::downgrade(&gpu.0);
        Self { dtype, shape: shape.into(), buffer, fetched: None, clones: None, owner }
    }

    /// Whether nothing else would see a change to its elements.
    pub fn is_unshared(&self) -> bool {
        self.clones.as_ref().is_some_and(|clones| Arc::strong_count(clones) == 1)
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The bytes that hold its elements.
    pub(crate) fn part(&self) -> (&wgpu::Buffer, usize) {
        (&self.buffer, device_bytes(self.dtype, element_count(&self.shape)))
    }

    /// `words` are those of its part.
    pub(crate) fn on_host(&self, words: Vec<u32>) -> Tensor {
        Tensor::from_bytes(self.dtype, &self.shape, narrow(self.dtype, words))
    }

    pub(crate) fn ensure_on(&self, gpu: &Gpu) -> Result<()> {
        match self.owner.as_ptr() == Arc::as_ptr(&gpu.0) {
            true => Ok(()),
            false => Err(device_error(format!("the tensor {self:?} is on another device"))),
        }
    }
}

impl fmt::Debug for DeviceTensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", shape_text(&self.shape), self.dtype)
    }
}

/// A constant on the device, for as long as a program holds it.
pub(crate) struct Weight {
    pub buffer: Arc<Lease>,
    /// Keeps other elements from taking the address by which it is found.
    _source: Tensor,
}

/// By the type, address and count of the elements on the host, and whether two share a word.
pub(crate) type Weights = HashMap<(DType, usize, usize, bool), Weak<Weight>>;

pub(crate) fn device_bytes(dtype: DType, elements: usize) -> usize {
    elements.saturating_mul(dtype.size().max(4))
}

pub(crate) fn ensure_held(dtype: DType) -> Result<()> {
    match dtype {
        DType::F64 | DType::String => Err(device_error(format!("it cannot hold {dtype} elements"))),
        _ => Ok(()),
    }
}

impl Gpu {
    pub fn upload(&self, tensor: &Tensor) -> Result<DeviceTensor> {
        self.upload_to(tensor, |bytes| self.lease(bytes, STORAGE))
    }

    fn upload_to(
        &self,
        tensor: &Tensor,
        allocate: impl Fn(usize) -> Lease,
    ) -> Result<DeviceTensor> {
        let (dtype, elements) = (tensor.dtype(), tensor.len());
        ensure_held(dtype)?;
        let bytes = self.fitting(device_bytes(dtype, elements))?;
        self.checked(|| {
            let buffer = allocate(bytes);
            for first in (0..elements).step_by(CHUNK) {
                let words = widen(tensor, first..elements.min(first + CHUNK));
                self.write(&buffer, device_bytes(dtype, first), cast_slice(&words))?;
            }
            Ok(DeviceTensor::new(self, dtype, tensor.shape(), buffer.into()))
        })
    }

    /// Waits once, for all that was submitted before.
    pub fn download(&self, tensors: &[&DeviceTensor]) -> Result<Vec<Tensor>> {
        tensors.iter().try_for_each(|tensor| tensor.ensure_on(self))?;
        let missing = tensors.iter().filter(|tensor| tensor.fetched.is_none());
        let parts: Vec<_> = missing.map(|tensor| tensor.part()).collect();
        let read = || match parts.is_empty() {
            true => Ok(vec![]),
            false => self.submit_and_read(self.encoder(), &parts),
        };
        let mut words = self.checked(read)?.into_iter();
        let on_host =
            |x: &&DeviceTensor| x.fetched.clone().or_else(|| Some(x.on_host(words.next()?)));
        Ok(tensors.iter().filter_map(on_host).collect())
    }

    /// Uploads a constant, unless a program holds the very same elements already. `as_halves`
    /// leaves `f16` elements as they are.
    pub(crate) fn weight(&self, tensor: &Tensor, as_halves: bool) -> Result<Arc<Weight>> {
        let key = (tensor.dtype(), tensor.bytes().as_ptr().addr(), tensor.len(), as_halves);
        let mut weights = lock(&self.0.weights);
        if let Some(weight) = weights.get(&key).and_then(Weak::upgrade) {
            return Ok(weight);
        }
        if weights.len() == weights.capacity() {
            weights.retain(|_, weight| weight.strong_count() > 0);
        }
        let packed = as_halves.then(|| {
            let words: Vec<u32> = bytemuck::pod_collect_to_vec(tensor.bytes());
            Tensor::from_vec(&[words.len()], words)
        });
        let uploaded = self.upload_to(packed.as_ref().unwrap_or(tensor), |bytes| {
            self.buffer(bytes, STORAGE).into()
        })?;
        let weight = Arc::new(Weight { buffer: uploaded.buffer, _source: tensor.clone() });
        weights.insert(key, Arc::downgrade(&weight));
        Ok(weight)
    }
}

/// The device's words for a range of a tensor's elements.
pub(crate) fn widen(tensor: &Tensor, range: Range<usize>) -> Cow<'_, [u32]> {
    fn each<T: Element>(bytes: &[u8], word: impl Fn(T) -> u32) -> Cow<'_, [u32]> {
        cast_slice(bytes).iter().map(|&element| word(element)).collect()
    }
    let size = tensor.dtype().size();
    let bytes = &tensor.bytes()[range.start * size..range.end * size];
    match tensor.dtype() {
        DType::Bool | DType::U8 => each(bytes, |x: u8| x.into()),
        DType::U16 => each(bytes, |x: u16| x.into()),
        DType::I8 => each(bytes, |x: i8| x as u32),
        DType::I16 => each(bytes, |x: i16| x as u32),
        DType::F16 => each(bytes, |x: f16| x.to_f32().to_bits()),
        DType::BF16 => each(bytes, |x: bf16| x.to_f32().to_bits()),
        _ => cast_slice(bytes).into(),
    }
}

fn narrow(dtype: DType, words: Vec<u32>) -> Bytes {
    fn each<T: Element>(words: Vec<u32>, element: impl Fn(u32) -> T) -> Bytes {
        words.into_iter().map(element).collect::<Vec<T>>().into()
    }
    match dtype {
        DType::Bool | DType::U8 | DType::I8 => each(words, |word| word as u8),
        DType::U16 | DType::I16 => each(words, |word| word as u16),
        DType::F16 => each(words, |word| f16::from_f32(f32::from_bits(word))),
        DType::BF16 => each(words, |word| bf16::from_f32(f32::from_bits(word))),
        _ => words.into(),
    }
}
