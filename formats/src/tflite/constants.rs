//! The op for a tensor that no op of its subgraph makes.

use std::ops::Range;
use std::sync::Arc;

use devplace_ir::{Attribute, Dictionary, Elements, ElementsData, Op, Type};
use devplace_tensor::{MAX_BYTES, element_count};

use super::Importer;
use super::flatbuffer::{Checked, Scalar, Table, item, share};
use super::functions::Subgraph;
use super::tensors::{
    DETAILS, DETAILS_KIND, EXTERNAL_BUFFER, IS_VARIABLE, QUANTIZATION, SPARSITY, Tensor,
};

/// Elements as the file has them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Stored {
    extent: Range<usize>,
    count: usize,
    layout: Layout,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Layout {
    /// Of so many bits each. The first of those in a byte has its lowest bits.
    Numbers(usize),
    Booleans,
    Strings,
}

impl Layout {
    fn of(ty: &Type) -> Checked<Self> {
        Ok(match ty {
            Type::String => Self::Strings,
            Type::Integer { bits: 1, .. } => Self::Booleans,
            Type::Integer { bits, .. } => Self::Numbers(*bits as usize),
            Type::Float(_) => Self::Numbers(ty.dtype().map_or(8, |dtype| 8 * dtype.size())),
            Type::Complex(part) => Self::Numbers(2 * Self::of(part)?.bits()),
            _ => return Err(format!("a constant cannot hold {ty}")),
        })
    }

    /// For a string, those of its offset.
    fn bits(self) -> usize {
        match self {
            Self::Numbers(bits) => bits,
            Self::Booleans => 8,
            Self::Strings => 32,
        }
    }
}

impl Importer<'_> {
    /// An op with no result yet.
    pub(super) fn constant(&mut self, tensor: &Tensor, subgraph: &Subgraph) -> Checked<Op> {
        let mut op = Op { location: tensor.location(), ..Op::default() };
        let is_quantized = *tensor.ty.element() != tensor.storage;
        if is_quantized {
            op.attributes = self.block_quantization(tensor.table.table(QUANTIZATION)?, subgraph)?;
        }
        if let id @ 1.. = tensor.table.scalar(EXTERNAL_BUFFER, 0)? {
            op.name = "tfl.external_const".into();
            op.properties.insert("external_buffer", self.external_buffer(id)?);
            return Ok(op);
        }
        let is_variable = tensor.table.flag(IS_VARIABLE)?;
        if is_variable {
            op.attributes.insert("tfl.is_variable", Attribute::Unit);
        }
        let mut value = shaped_like(tensor)?;
        if tensor.table.has(SPARSITY) {
            let count = tensor.data.len() * 8 / Layout::of(&tensor.storage)?.bits();
            let ty = Type::tensor(Some(vec![Some(count as u64)]), tensor.storage.clone());
            let data = self.data(tensor, count)?;
            op.properties.insert("compressed_data", Elements { ty, data }.into());
            op.properties.insert("s_param", sparsity(tensor.table.table(SPARSITY)?)?);
        } else if is_variable && tensor.data.is_empty() {
            value.data = zeros(tensor)?;
        } else {
            value.data = self.data(tensor, element_count(&value.shape()))?;
        }
        op.properties.insert("value", value.into());
        if is_quantized {
            op.properties.insert("qtype", Attribute::Type(tensor.ty.clone()));
        }
        let sparse = if tensor.table.has(SPARSITY) { "sparse_" } else { "" };
        op.name = format!("tfl.pseudo_{sparse}{}const", if is_quantized { "q" } else { "" }).into();
        Ok(op)
    }

    fn data(&mut self, tensor: &Tensor, count: usize) -> Checked<ElementsData> {
        let (extent, layout) = (tensor.data.clone(), Layout::of(&tensor.storage)?);
        let needed = count.saturating_mul(layout.bits()).div_ceil(8);
        if extent.is_empty() && count > 0 {
            return Err("it has no value: no op makes it before it is used".into());
        }
        if layout != Layout::Strings && extent.len() != needed {
            return Err(format!("it has {} bytes, but its type needs {needed}", extent.len()));
        }
        if let Layout::Numbers(8..) = layout {
            return Ok(ElementsData::Numbers(share(self.model.bytes, extent)));
        }
        let stored = Stored { extent, count, layout };
        if !self.copies.contains_key(&stored) {
            let bytes = self.model.file.read(stored.extent.clone())?;
            self.copies.insert(stored.clone(), unpack(bytes, layout, count)?);
        }
        Ok(self.copies[&stored].clone())
    }

    /// Scales for blocks of elements are tensors of their own, which a type cannot hold.
    fn block_quantization(&mut self, table: Table, subgraph: &Subgraph) -> Checked<Dictionary> {
        let [scales, zero_points, block_size, list] = [0, 1, 2, 3];
        let list_name = match table.scalar(DETAILS_KIND, 0u8)? {
            2 => "tfl.block_shape",
            3 => "tfl.quantized_dimensions",
            _ => return Ok(Dictionary::default()),
        };
        let details = table.table(DETAILS)?;
        let list: Vec<_> = details.scalars::<i32>(list)?.into_iter().map(i64::from).collect();
        let mut attributes = Dictionary::from_iter([
            ("tfl.block_size", Attribute::integer(details.scalar(block_size, 0i32)?.into(), 32)),
            (list_name, Attribute::integers(&list, 32)),
        ]);
        for (name, field) in [("tfl.scales", scales), ("tfl.zero_points", zero_points)] {
            if let index @ 0.. = details.scalar(field, 0)? {
                let tensor = subgraph.tensor(index)?;
                let mut value = shaped_like(tensor)?;
                if !tensor.data.is_empty() {
                    value.data = self.data(tensor, element_count(&value.shape()))?;
                }
                attributes.insert(name, value.into());
            }
        }
        Ok(attributes)
    }

    /// Says where in another file the bytes are.
    fn external_buffer(&self, id: u32) -> Checked<Attribute> {
        let [group, offset, length, packing] = [1, 2, 3, 4];
        let buffer = self.model.external_buffers.get(&id);
        let buffer = buffer.ok_or_else(|| format!("there is no external buffer {id}"))?;
        let group = item(&self.model.external_groups, buffer.scalar(group, 0u32)?, "group")?;
        let text = format!(
            "#tfl.external_buffer<group_name = {}, offset = {}, length = {}, packing = {}>",
            Attribute::String(group.bytes(0)?.into()),
            buffer.scalar(offset, 0u64)?,
            buffer.scalar(length, 0u64)?,
            Attribute::String(buffer.bytes(packing)?.into()),
        );
        Ok(Attribute::Opaque(text.into()))
    }
}

/// Elements of the tensor's stored type, with no values yet.
fn shaped_like(tensor: &Tensor) -> Checked<Elements> {
    let shape = tensor.ty.as_tensor().and_then(|tensor| tensor.shape.as_ref());
    if shape.is_none_or(|shape| shape.contains(&None)) {
        return Err("it has no value of a known shape, and no op makes it before it is used".into());
    }
    let ty = tensor.ty.with_element(tensor.storage.clone());
    let elements = Elements { ty, data: ElementsData::Elided };
    let bits = element_count(&elements.shape()).saturating_mul(Layout::of(&tensor.storage)?.bits());
    if bits as u64 / 8 > MAX_BYTES {
        return Err(format!("it is larger than {} GiB", MAX_BYTES >> 30));
    }
    Ok(elements)
}

/// What a variable starts as. In a quantised one, zero is stored as the zero point.
fn zeros(tensor: &Tensor) -> Checked<ElementsData> {
    let zero = match tensor.ty.element() {
        Type::Quantized(ty) => ty.parameters[0].1,
        _ => 0,
    };
    Ok(match Layout::of(&tensor.storage)? {
        Layout::Strings => ElementsData::Strings([Arc::default()].into()),
        layout => {
            let bytes = &i128::from(zero).to_le_bytes()[..layout.bits().div_ceil(8)];
            ElementsData::Numbers(bytes.to_vec().into())
        }
    })
}

fn unpack(bytes: &[u8], layout: Layout, count: usize) -> Checked<ElementsData> {
    let numbers: Vec<u8> = match layout {
        Layout::Strings => return strings(bytes, count).map(ElementsData::Strings),
        Layout::Booleans => bytes.iter().map(|&byte| u8::from(byte != 0)).collect(),
        Layout::Numbers(bits) => {
            let starts = (0..count).map(|index| index * bits);
            starts.map(|start| bytes[start / 8] >> (start % 8) & ((1 << bits) - 1)).collect()
        }
    };
    Ok(ElementsData::Numbers(numbers.into()))
}

/// Their count, then where each starts and where the last one ends.
fn strings(bytes: &[u8], count: usize) -> Checked<Arc<[Arc<[u8]>]>> {
    let word = |index: usize| Some(u32::at(bytes, 4 * index).ok()? as usize);
    let string = |index| Some(bytes.get(word(index + 1)?..word(index + 2)?)?.into());
    let is_counted = word(0).unwrap_or(0) == count;
    let strings = is_counted.then(|| (0..count).map(string).collect()).flatten();
    strings.ok_or_else(|| format!("its bytes are not {count} strings"))
}

/// The table `SparsityParameters`, as the dialect prints it.
fn sparsity(table: Table) -> Checked<Attribute> {
    let [traversal_order, block_map, dimensions] = [0, 1, 2];
    let dimensions = table.tables(dimensions)?.into_iter().map(sparse_dimension);
    let text = format!(
        "#tfl.sparsity_parameter<traversal_order = {:?}, block_map = {:?}, dim_metadata = {}>",
        table.scalars::<i32>(traversal_order)?,
        table.scalars::<i32>(block_map)?,
        dimensions.collect::<Checked<Vec<_>>>()?.join(", "),
    );
    Ok(Attribute::Opaque(text.into()))
}

fn sparse_dimension(table: Table) -> Checked<String> {
    let [format, dense_size, segments, indices] = [0, 1, 2, 4];
    // A union takes two fields: its kind, and its table.
    let list = |kind: usize| -> Checked<String> {
        let vector = table.table(kind + 1)?;
        Ok(match table.scalar(kind, 0u8)? {
            2 => format!("{:?}", vector.scalars::<u16>(0)?),
            3 => format!("{:?}", vector.scalars::<u8>(0)?),
            _ => format!("{:?}", vector.scalars::<i32>(0)?),
        })
    };
    Ok(format!(
        "<format = {}, dense_size = {}, segments = {}, indices = {}>",
        if table.flag(format)? { "SPARSE_CSR" } else { "DENSE" },
        table.scalar(dense_size, 0i32)?,
        list(segments)?,
        list(indices)?,
    ))
}
