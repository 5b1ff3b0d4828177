//! Attributes as TensorFlow's values.

use bytes::Bytes;
use devplace_ir::{Attribute, Type};

use super::{Exporter, Result};
use crate::proto::{AttrEntry, AttrValue, ListValue, NameAttrList};
use crate::tensorflow::dtype::DataType;
use crate::tensorflow::names::NESTED;
use crate::tensorflow::shape::Shape;
use crate::tensorflow::tensor;

impl<'a> Exporter<'a> {
    /// `f.T` goes inside the function attribute `f`. Other names with a dot are MLIR's own.
    pub(super) fn entries(
        &mut self,
        attributes: impl Iterator<Item = (&'a str, &'a Attribute)>,
    ) -> Result<Vec<AttrEntry>> {
        let (nested, plain): (Vec<_>, Vec<_>) =
            attributes.partition(|(name, _)| name.contains(NESTED));
        let mut entries = Vec::with_capacity(plain.len());
        for (name, attribute) in plain {
            let mut value =
                self.value(attribute).map_err(|problem| format!("`{name}`: {problem}"))?;
            if let Some(function) = &mut value.func {
                let inner = |&(key, value): &(&'a str, _)| {
                    Some((key.strip_prefix(name)?.strip_prefix(NESTED)?, value))
                };
                let own: Vec<_> = nested.iter().filter_map(inner).collect();
                function.attr.extend(self.entries(own.into_iter())?);
            }
            entries.push(AttrEntry::new(name, value));
        }
        Ok(entries)
    }

    pub(super) fn value(&mut self, attribute: &'a Attribute) -> Result<AttrValue> {
        let mut value = AttrValue::default();
        let unknown = || format!("a GraphDef cannot hold {attribute}");
        match attribute {
            Attribute::Unit => {}
            Attribute::Bool(truth) => value.b = Some(*truth),
            Attribute::Integer(number, _) => value.i = Some(*number as i64),
            Attribute::Float(number, _) => value.f = Some(*number as f32),
            Attribute::String(bytes) => value.s = Some(Bytes::from_owner(bytes.clone())),
            Attribute::Type(Type::None) => value.r#type = Some(0),
            Attribute::Type(ty) => {
                value.r#type = Some(DataType::of(ty).ok_or_else(unknown)?.number())
            }
            Attribute::Elements(elements) => {
                value.tensor = Some(tensor::from_elements(elements)?.into())
            }
            Attribute::Typed(text, _) => {
                value.tensor = Some(tensor::from_opaque(text).ok_or_else(unknown)?.into())
            }
            Attribute::Array(items) | Attribute::DenseArray(_, items) => {
                value = self.list(items)?.into()
            }
            Attribute::Symbol(_) => {
                let name = self.use_function(attribute.as_symbol().ok_or_else(unknown)?);
                value.func = Some(NameAttrList { name, attr: Vec::new() }.into());
            }
            Attribute::Function { name, attributes } => {
                let attr = self.entries(attributes.iter())?;
                value.func = Some(NameAttrList { name: self.use_function(name), attr }.into());
            }
            _ => value = shape(&Shape::from_attribute(attribute).ok_or_else(unknown)?),
        }
        Ok(value)
    }

    fn list(&mut self, items: &'a [Attribute]) -> Result<ListValue> {
        let mut list = ListValue::default();
        for item in items {
            let value = self.value(item)?;
            if value.list.is_some() {
                return Err("a GraphDef cannot hold a list of lists".into());
            }
            list.s.extend(value.s);
            list.i.extend(value.i);
            list.f.extend(value.f);
            list.b.extend(value.b);
            list.r#type.extend(value.r#type);
            list.shape.extend(value.shape.map(|shape| *shape));
            list.tensor.extend(value.tensor.map(|tensor| *tensor));
            list.func.extend(value.func.map(|function| *function));
        }
        Ok(list)
    }
}

pub(super) fn dtype(dtype: DataType) -> AttrValue {
    AttrValue { r#type: Some(dtype.number()), ..AttrValue::default() }
}

pub(super) fn dtypes(dtypes: impl IntoIterator<Item = DataType>) -> AttrValue {
    ListValue { r#type: dtypes.into_iter().map(DataType::number).collect(), ..ListValue::default() }
        .into()
}

pub(super) fn shape(shape: &Shape) -> AttrValue {
    AttrValue { shape: Some(shape.to_proto().into()), ..AttrValue::default() }
}

pub(super) fn shapes<'a>(types: impl IntoIterator<Item = &'a Type>) -> AttrValue {
    let shape = types.into_iter().map(|ty| Shape::of(ty).to_proto()).collect();
    ListValue { shape, ..ListValue::default() }.into()
}
