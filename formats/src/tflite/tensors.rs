//! The table `Tensor`: its name, its type, and where its bytes are if it is a constant.

use std::ops::Range;
use std::sync::Arc;

use devplace_ir::{Location, QuantizedType, Signedness, Type};
use devplace_tensor::MAX_RANK;

use super::flatbuffer::{Checked, Table, item};

const SHAPE: usize = 0;
const TYPE: usize = 1;
const BUFFER: usize = 2;
const NAME: usize = 3;
pub(super) const QUANTIZATION: usize = 4;
pub(super) const IS_VARIABLE: usize = 5;
pub(super) const SPARSITY: usize = 6;
const SHAPE_SIGNATURE: usize = 7;
const HAS_RANK: usize = 8;
const VARIANT_TYPES: usize = 9;
pub(super) const EXTERNAL_BUFFER: usize = 10;

// The fields of the table `QuantizationParameters`.
const SCALES: usize = 2;
const ZERO_POINTS: usize = 3;
pub(super) const DETAILS_KIND: usize = 4;
pub(super) const DETAILS: usize = 5;
const AXIS: usize = 6;

type Shape = Vec<Option<u64>>;

pub(super) struct Tensor<'a> {
    pub table: Table<'a>,
    pub name: Arc<str>,
    pub ty: Type,
    /// The type of an element as it is stored, with no quantisation.
    pub storage: Type,
    /// Empty unless it is a constant.
    pub data: Range<usize>,
}

impl<'a> Tensor<'a> {
    pub fn read(table: Table<'a>, buffers: &[Table]) -> Checked<Self> {
        let name: Arc<str> = table.text(NAME)?.into();
        Self::named(name.clone(), table, buffers).map_err(|why| format!("tensor `{name}`: {why}"))
    }

    fn named(name: Arc<str>, table: Table<'a>, buffers: &[Table]) -> Checked<Self> {
        // Buffer 0 is empty by convention, and need not be there.
        let data = match table.scalar(BUFFER, 0u32)? {
            0 if buffers.is_empty() => 0..0,
            index => extent(*item(buffers, index, "buffer")?, [0, 1, 2])?,
        };
        let is_constant = !data.is_empty() || table.has(SPARSITY) || table.has(EXTERNAL_BUFFER);
        let is_static = is_constant || table.flag(IS_VARIABLE)?;
        let shape = match sizes(table, SHAPE_SIGNATURE)? {
            signature if signature.is_empty() || is_static => sizes(table, SHAPE)?,
            signature => signature,
        };
        let storage = match element_type(table.scalar(TYPE, 0i8)?.into())? {
            Type::Variant(_) => {
                let types = table.tables(VARIANT_TYPES)?.into_iter().map(variant_part);
                Type::Variant(types.collect::<Checked<_>>()?)
            }
            storage => storage,
        };
        let element = quantized(table.table(QUANTIZATION)?, &storage, &shape, is_constant)?;
        let ty = tensor_type(shape, is_static || table.flag(HAS_RANK)?, element);
        Ok(Self { table, name, ty, storage, data })
    }

    pub fn location(&self) -> Location {
        Location::Name { name: self.name.clone(), child: Arc::default() }
    }
}

/// Bytes that are either a vector in `table`, or follow the flatbuffer in a file of over 2 GB.
pub(super) fn extent(table: Table, [vector, offset, size]: [usize; 3]) -> Checked<Range<usize>> {
    let number =
        |field| Ok::<_, String>(table.scalar(field, 0u64)?.try_into().unwrap_or(usize::MAX));
    match number(offset)? {
        0 | 1 => table.extent(vector, 1),
        start => table.file.extent(start, number(size)?),
    }
}

/// A case of the enum `TensorType`.
pub(super) fn element_type(code: i64) -> Checked<Type> {
    let unsigned = |bits| Type::Integer { bits, signedness: Signedness::Unsigned };
    Ok(match code {
        0 => Type::Float("f32"),
        1 => Type::Float("f16"),
        2 => Type::signless(32),
        3 => unsigned(8),
        4 => Type::signless(64),
        5 => Type::String,
        6 => Type::signless(1),
        7 => Type::signless(16),
        8 => Type::Complex(Type::Float("f32").into()),
        9 => Type::signless(8),
        10 => Type::Float("f64"),
        11 => Type::Complex(Type::Float("f64").into()),
        12 => unsigned(64),
        13 => Type::Resource(Arc::default()),
        14 => Type::Variant(Arc::default()),
        15 => unsigned(32),
        16 => unsigned(16),
        17 => Type::signless(4),
        18 => Type::Float("bf16"),
        19 => Type::signless(2),
        20 => unsigned(4),
        21 => Type::Float("f8E4M3FN"),
        22 => Type::Float("f8E5M2"),
        _ => return Err(format!("the element type {code} is not known")),
    })
}

fn sizes(table: Table, field: usize) -> Checked<Shape> {
    let sizes = table.scalars::<i32>(field)?;
    if sizes.len() > MAX_RANK {
        return Err(format!("it has more than {MAX_RANK} axes"));
    }
    Ok(sizes.into_iter().map(|size| size.try_into().ok()).collect())
}

/// An empty shape is that of a scalar only if the file says that the rank is known.
fn tensor_type(shape: Shape, has_rank: bool, element: Type) -> Type {
    Type::tensor(Some(shape).filter(|shape| has_rank || !shape.is_empty()), element)
}

fn variant_part(table: Table) -> Checked<Type> {
    let [shape, element, has_rank] = [0, 1, 2];
    let element = element_type(table.scalar(element, 0i8)?.into())?;
    Ok(tensor_type(sizes(table, shape)?, table.flag(has_rank)?, element))
}

/// The element type that `storage` and the table `QuantizationParameters` make together.
fn quantized(table: Table, storage: &Type, shape: &Shape, is_constant: bool) -> Checked<Type> {
    let scales = table.scalars::<f32>(SCALES)?;
    let has_details = table.flag(DETAILS_KIND)?;
    let (bits, signed) = match *storage {
        _ if scales.is_empty() && !has_details => return Ok(storage.clone()),
        Type::Integer { bits: bits @ 2..=32, signedness } => {
            (bits, signedness != Signedness::Unsigned)
        }
        Type::Float(keyword) if keyword.starts_with("f8") => {
            return Err(format!("devplace cannot read scales on {keyword}"));
        }
        // Wider floats ignore scales, and those of a 64-bit bias follow from the other operands.
        _ => return Ok(storage.clone()),
    };
    if has_details {
        let sign = if signed { 'i' } else { 'u' };
        return Ok(Type::Opaque(format!("!quant.any<{sign}{bits}:f32>").into()));
    }
    let zero_points = match table.scalars::<i64>(ZERO_POINTS)?[..] {
        [] => vec![0; scales.len()],
        [shared] => vec![shared; scales.len()],
        ref each if each.len() == scales.len() => each.to_vec(),
        _ => return Err("its scales and zero points differ in number".into()),
    };
    let axis = Some(table.scalar(AXIS, 0u32)?).filter(|_| scales.len() > 1);
    let channels = axis.map(|axis| shape.get(axis as usize));
    if channels
        .is_some_and(|size| size.is_none_or(|size| size.is_some_and(|n| n != scales.len() as u64)))
    {
        return Err(format!("its {} scales do not fit its quantised axis", scales.len()));
    }
    // As LiteRT does, take weights to be symmetric.
    let range = (is_constant && bits == 8).then_some(if signed { (-127, 127) } else { (1, 255) });
    let parameters = scales.into_iter().map(f64::from).zip(zero_points).collect();
    let expressed = Type::Float("f32");
    let ty = QuantizedType { storage_bits: bits, signed, range, expressed, axis, parameters };
    Ok(Type::Quantized(ty.into()))
}
