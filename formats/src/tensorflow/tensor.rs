//! Constant tensors, to and from `TensorProto`. Raw contents are shared, not copied.

use std::sync::Arc;

use bytes::Bytes;
use devplace_diagnostic::Source;
use devplace_ir::{Attribute, Elements, ElementsData, Type};
use devplace_tensor::{MAX_BYTES, element_count, shape_text};

use super::dtype::DataType;
use super::shape::Shape;
use crate::proto::{self, TensorProto};

/// A tensor that lists several values but not all repeats the last. This is how many bytes those
/// repeats may take in one model. A tensor of one value is never expanded.
const MAX_REPEATED_BYTES: usize = 256 << 20;

/// MLIR has no constants of TensorFlow's own types. TensorFlow writes their messages as text, with
/// this prefix, in hexadecimal.
const MANGLED: &str = "tftensor$";
const OPAQUE: (&str, &str) = ("#tf_type<tensor_proto : \"0x", "\">");

#[derive(Default)]
pub(crate) struct TensorReader {
    repeated_bytes: usize,
}

impl TensorReader {
    pub fn read(&mut self, tensor: &TensorProto) -> Result<Attribute, String> {
        let dtype = DataType::new(tensor.dtype)?.base();
        let shape = tensor.tensor_shape.as_ref().map_or(Ok(Shape::fixed(&[])), Shape::new)?;
        let sizes = shape.sizes().ok_or("a constant has a size that is unknown")?;
        let (count, ty) = (element_count(&sizes), shape.tensor(dtype));
        if count.saturating_mul(dtype.size().unwrap_or(1)) as u64 > MAX_BYTES {
            let (shape, limit) = (shape_text(&sizes), MAX_BYTES >> 30);
            return Err(format!("a constant of shape {shape} is over the limit of {limit} GiB"));
        }
        let data = match dtype.size() {
            _ if dtype == DataType::STRING => ElementsData::Strings(self.strings(tensor, count)?),
            Some(size) if has_dense_form(dtype) => {
                numbers(dtype, self.contents(tensor, dtype, size, count)?)
            }
            _ => return Ok(opaque(tensor, ty)),
        };
        Ok(Elements { ty, data }.into())
    }

    fn contents(
        &mut self,
        tensor: &TensorProto,
        dtype: DataType,
        size: usize,
        count: usize,
    ) -> Result<Bytes, String> {
        match tensor.tensor_content.len() {
            0 => Ok(self.fill(listed(tensor, dtype, size), vec![0; size], count)?.into()),
            length if length == count * size => Ok(tensor.tensor_content.clone()),
            length => Err(format!("a constant has {length} bytes, but needs {}", count * size)),
        }
    }

    fn strings(&mut self, tensor: &TensorProto, count: usize) -> Result<Arc<[Arc<[u8]>]>, String> {
        if !tensor.tensor_content.is_empty() {
            let mut content = &tensor.tensor_content[..];
            let strings = string_lengths(&mut content, count).and_then(|all| cut(content, &all));
            return Ok(strings.ok_or("the lengths of a constant's strings do not add up")?);
        }
        let listed = tensor.string_val.iter().map(|string| string[..].into()).collect();
        Ok(self.fill(listed, vec![Arc::default()], count)?.into())
    }

    /// One element or all `count`, from those listed. An element has as many items as `zero`.
    fn fill<T: Clone>(
        &mut self,
        mut items: Vec<T>,
        zero: Vec<T>,
        count: usize,
    ) -> Result<Vec<T>, String> {
        let (width, listed) = (zero.len(), items.len() / zero.len());
        if listed > count || !items.len().is_multiple_of(width) {
            return Err(format!("a constant of {count} elements lists another number of values"));
        }
        if listed <= 1 {
            return Ok(if listed == 0 && count > 0 { zero } else { items });
        }
        let missing = (count - listed) * width;
        self.repeated_bytes = self.repeated_bytes.saturating_add(missing * size_of::<T>());
        if self.repeated_bytes > MAX_REPEATED_BYTES {
            let limit = MAX_REPEATED_BYTES >> 20;
            return Err(format!("constants that repeat their last value take over {limit} MiB"));
        }
        let last = items[items.len() - width..].to_vec();
        items.extend(last.into_iter().cycle().take(missing));
        Ok(items)
    }
}

/// Whether the IR can hold such elements as bytes.
pub(crate) fn has_dense_form(dtype: DataType) -> bool {
    dtype.size().is_some() && !matches!(dtype.element(), Type::Opaque(_))
}

pub(crate) fn numbers(dtype: DataType, bytes: Bytes) -> ElementsData {
    // TensorFlow takes any byte but 0 for true.
    ElementsData::Numbers(match dtype {
        DataType::BOOL => bytes.iter().map(|&byte| byte.min(1)).collect::<Vec<u8>>().into(),
        _ => devplace_tensor::Bytes::from_owner(bytes),
    })
}

/// Takes `count` varints from the front of `bytes`.
pub(crate) fn string_lengths(bytes: &mut &[u8], count: usize) -> Option<Vec<u64>> {
    (0..count).map(|_| prost::encoding::decode_varint(bytes).ok()).collect()
}

/// Cuts all of `bytes` into strings of these lengths.
pub(crate) fn cut(mut bytes: &[u8], lengths: &[u64]) -> Option<Arc<[Arc<[u8]>]>> {
    let mut take = |length: u64| Some(bytes.split_off(..length.try_into().ok()?)?.into());
    let strings = lengths.iter().map(|&length| take(length)).collect::<Option<_>>()?;
    bytes.is_empty().then_some(strings)
}

/// The values in the list that TensorFlow uses for this type, as bytes.
fn listed(tensor: &TensorProto, dtype: DataType, size: usize) -> Vec<u8> {
    fn low<T: Copy, const N: usize>(values: &[T], bytes: fn(T) -> [u8; N], size: usize) -> Vec<u8> {
        values.iter().flat_map(|&value| bytes(value).into_iter().take(size)).collect()
    }
    let is_unsigned = dtype.element().dtype().is_some_and(|dtype| dtype.is_unsigned());
    match (dtype.element(), size) {
        (Type::Float(_), 1) => tensor.float8_val.to_vec(),
        (Type::Float(_), 2) => low(&tensor.half_val, i32::to_le_bytes, size),
        (Type::Float(_), 4) => low(&tensor.float_val, f32::to_le_bytes, size),
        (Type::Float(_), _) => low(&tensor.double_val, f64::to_le_bytes, size),
        (Type::Complex(_), 8) => low(&tensor.scomplex_val, f32::to_le_bytes, size),
        (Type::Complex(_), _) => low(&tensor.dcomplex_val, f64::to_le_bytes, size),
        _ if dtype == DataType::BOOL => tensor.bool_val.iter().map(|&value| value.into()).collect(),
        (_, 4) if is_unsigned => low(&tensor.uint32_val, u32::to_le_bytes, size),
        (_, 8) if is_unsigned => low(&tensor.uint64_val, u64::to_le_bytes, size),
        (_, 8) => low(&tensor.int64_val, i64::to_le_bytes, size),
        _ => low(&tensor.int_val, i32::to_le_bytes, size),
    }
}

/// The inverse of [`listed`], for one element.
fn list_one(tensor: &mut TensorProto, dtype: DataType, bytes: &[u8]) {
    let bits = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let singles = bytes.chunks(4).map(|part| f32::from_bits(bits(part) as u32));
    let doubles = bytes.chunks(8).map(|part| f64::from_bits(bits(part)));
    let is_unsigned = dtype.element().dtype().is_some_and(|dtype| dtype.is_unsigned());
    match (dtype.element(), bytes.len()) {
        (Type::Float(_), 1) => tensor.float8_val = Bytes::copy_from_slice(bytes),
        (Type::Float(_), 2) => tensor.half_val.push(bits(bytes) as i32),
        (Type::Float(_), 4) => tensor.float_val.extend(singles),
        (Type::Float(_), _) => tensor.double_val.extend(doubles),
        (Type::Complex(_), 8) => tensor.scomplex_val.extend(singles),
        (Type::Complex(_), _) => tensor.dcomplex_val.extend(doubles),
        _ if dtype == DataType::BOOL => tensor.bool_val.push(bytes[0] != 0),
        (_, 4) if is_unsigned => tensor.uint32_val.push(bits(bytes) as u32),
        (_, 8) if is_unsigned => tensor.uint64_val.push(bits(bytes)),
        (_, 8) => tensor.int64_val.push(bits(bytes) as i64),
        (_, size) => {
            let unused = if is_unsigned { 0 } else { 32 - 8 * size };
            tensor.int_val.push((bits(bytes) as i32) << unused >> unused);
        }
    }
}

pub(crate) fn opaque(tensor: &TensorProto, ty: Type) -> Attribute {
    let hex = const_hex::encode_upper(format!("{MANGLED}{}", proto::print(tensor)));
    Attribute::Typed(format!("{}{hex}{}", OPAQUE.0, OPAQUE.1).into(), ty)
}

pub(crate) fn from_opaque(text: &str) -> Option<TensorProto> {
    let hex = text.strip_prefix(OPAQUE.0)?.strip_suffix(OPAQUE.1)?;
    let mangled = String::from_utf8(const_hex::decode(hex).ok()?).ok()?;
    proto::parse(&Source::new("a constant", mangled.strip_prefix(MANGLED)?.into())).ok()
}

pub(crate) fn from_elements(elements: &Elements) -> Result<TensorProto, String> {
    struct Shared(devplace_tensor::Bytes);
    impl AsRef<[u8]> for Shared {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    let ty = &elements.ty;
    let dtype = DataType::of(ty).ok_or_else(|| format!("TensorFlow has no type for {ty}"))?;
    let tensor_shape = Some(Shape::of(ty).to_proto());
    let mut tensor = TensorProto { dtype: dtype.number(), tensor_shape, ..TensorProto::default() };
    match &elements.data {
        ElementsData::Elided => return Err("the file leaves out its values".into()),
        _ if element_count(&elements.shape()) == 0 => {}
        ElementsData::Strings(strings) => {
            tensor.string_val = strings.iter().cloned().map(Bytes::from_owner).collect();
        }
        ElementsData::Numbers(bytes) if dtype.size() == Some(bytes.len()) => {
            list_one(&mut tensor, dtype, bytes);
        }
        ElementsData::Numbers(bytes) => {
            tensor.tensor_content = Bytes::from_owner(Shared(bytes.clone()));
        }
    }
    Ok(tensor)
}
