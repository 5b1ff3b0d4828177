//! Constant tensors. The type follows the values, so they are skipped first and read afterwards.
//!
//! Memory follows the text, never the declared shape: a splat stays one element.

use std::sync::Arc;

use devplace_tensor::{DType, element_count};

use super::{Parsed, Parser};
use crate::elements::{Number, without_repeats};
use crate::{Attribute, Elements, ElementsData, Type};

impl Parser<'_> {
    pub(super) fn dense(&mut self) -> Parsed<Attribute> {
        self.expect("<")?;
        let values = self.position;
        self.skip_values()?;
        let mut elements = self.elements_type()?;
        let end = std::mem::replace(&mut self.position, values);
        let (shape, element) = (elements.shape(), elements.ty.element());
        elements.data = match Number::in_element(element) {
            Some((number, parts)) if self.peek() == b'"' => {
                self.hex_numbers(&elements, number.size() * parts)?
            }
            Some((number, parts)) => {
                let mut bytes = Vec::new();
                self.values(&shape, &mut |p| p.element(number, parts, element, &mut bytes))?;
                numbers(bytes, number.size() * parts)
            }
            None => {
                let mut strings: Vec<Arc<[u8]>> = Vec::new();
                self.values(&shape, &mut |p| p.string().map(|text| strings.push(text.into())))?;
                ElementsData::Strings(without_repeats(&strings, 1).into())
            }
        };
        self.expect(">")?;
        self.position = end;
        Ok(elements.into())
    }

    /// Moves past the `>` that closes the values.
    fn skip_values(&mut self) -> Parsed {
        while let Some(offset) = memchr::memchr3(b'>', b'"', b'/', self.rest()) {
            self.position += offset;
            match self.rest() {
                [b'>', ..] => return self.expect(">"),
                [b'"', ..] => self.advance(self.string_length()?),
                [b'/', b'/', ..] => self.advance(0),
                _ => return Err(self.expected("a value")),
            }
        }
        self.position = self.text.len();
        Err(self.expected("the rest of a constant"))
    }

    /// `: tensor<...>`, as elements that have no values yet.
    pub(super) fn elements_type(&mut self) -> Parsed<Elements> {
        self.expect(":")?;
        let start = self.position;
        let ty = self.ty()?;
        let shape = ty.as_tensor().and_then(|tensor| tensor.shape.as_ref());
        if shape.is_none_or(|shape| shape.contains(&None)) {
            let message = format!("a constant needs a tensor type with a static shape, not {ty}");
            return Err(self.error_at(start, message));
        }
        Ok(Elements { ty, data: ElementsData::Elided })
    }

    /// Nothing, a splat, or lists nested as `shape` is.
    fn values(&mut self, shape: &[usize], value: &mut impl FnMut(&mut Self) -> Parsed) -> Parsed {
        match self.peek() {
            b'>' if element_count(shape) == 0 => Ok(()),
            b'[' => self.nested_values(shape, value),
            _ => value(self),
        }
    }

    fn nested_values(
        &mut self,
        shape: &[usize],
        value: &mut impl FnMut(&mut Self) -> Parsed,
    ) -> Parsed {
        let Some((&size, inner)) = shape.split_first() else { return value(self) };
        let start = self.position;
        let count = self.nested(|p| p.list("[]", |p| p.nested_values(inner, value)))?.len();
        if count != size {
            let message = format!("this list has {count} elements, but its type has {size}");
            return Err(self.error_at(start, message));
        }
        Ok(())
    }

    fn element(&mut self, number: Number, parts: usize, ty: &Type, bytes: &mut Vec<u8>) -> Parsed {
        let mut part = |parser: &mut Self| {
            let literal = parser.literal()?;
            let pattern = parser.pattern(literal, number, ty)?;
            bytes.extend_from_slice(&pattern.to_le_bytes()[..number.size()]);
            Ok(())
        };
        if parts == 1 {
            return part(self);
        }
        self.expect("(")?;
        part(self)?;
        self.expect(",")?;
        part(self)?;
        self.expect(")")
    }

    /// `"0x..."`, as the values of `elements`.
    fn hex_numbers(&mut self, elements: &Elements, size: usize) -> Parsed<ElementsData> {
        let (start, ty) = (self.position, &elements.ty);
        let count = element_count(&elements.shape());
        let mut bytes = self.hex_bytes(0)?;
        if ty.dtype() == Some(DType::Bool) {
            bytes = unpack_booleans(&bytes, count);
        }
        if bytes.len() != size && bytes.len() != count.saturating_mul(size) {
            return Err(
                self.error_at(start, format!("{} bytes are not the size of {ty}", bytes.len()))
            );
        }
        Ok(numbers(bytes, size))
    }

    /// `"0x..."`, less its first `skipped` bytes.
    pub(super) fn hex_bytes(&mut self, skipped: usize) -> Parsed<Vec<u8>> {
        let start = self.position;
        let literal = self.take(self.string_length()?).as_bytes();
        let digits = literal[1..literal.len() - 1].strip_prefix(b"0x");
        digits
            .and_then(|digits| const_hex::decode(digits.get(2 * skipped..)?).ok())
            .ok_or_else(|| self.error_at(start, "expected `0x` and pairs of hexadecimal digits"))
    }
}

fn numbers(mut bytes: Vec<u8>, element_size: usize) -> ElementsData {
    bytes.truncate(without_repeats(&bytes, element_size).len());
    bytes.shrink_to_fit();
    ElementsData::Numbers(bytes.into())
}

/// MLIR has written booleans both eight to a byte and one to a byte.
fn unpack_booleans(bytes: &[u8], count: usize) -> Vec<u8> {
    if bytes.len() == count.div_ceil(8) {
        return (0..count).map(|index| bytes[index / 8] >> (index % 8) & 1).collect();
    }
    bytes.iter().map(|&byte| u8::from(byte != 0)).collect()
}
