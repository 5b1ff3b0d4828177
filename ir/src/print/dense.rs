//! Constant tensors as text.

use std::fmt::{self, Display, Write};

use super::attribute::Quoted;
use super::float::FloatText;
use crate::elements::{Number, without_repeats};
use crate::{Elements, ElementsData};

/// More numbers than this are printed as their bytes.
const MAX_LISTED: usize = 100;

impl Display for Elements {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let shape = self.shape();
        let values = fmt::from_fn(|f| match &self.data {
            ElementsData::Numbers(bytes) => match Number::in_element(self.ty.element()) {
                Some((number, parts)) => write_numbers(f, &shape, bytes, number, parts),
                None => write_hex(f, bytes),
            },
            ElementsData::Strings(strings) => {
                write_nested(f, &shape, without_repeats(strings, 1).iter().map(|text| Quoted(text)))
            }
            ElementsData::Elided => Ok(()),
        });
        match self.data {
            ElementsData::Elided => write!(f, "dense_resource<__elided__> : {}", self.ty),
            _ => write!(f, "dense<{values}> : {}", self.ty),
        }
    }
}

fn write_numbers(
    f: &mut fmt::Formatter,
    shape: &[usize],
    bytes: &[u8],
    number: Number,
    parts: usize,
) -> fmt::Result {
    let size = number.size() * parts;
    let bytes = without_repeats(bytes, size);
    // Versions of MLIR disagree on the bytes of booleans, but all read a list.
    if bytes.len() / size > MAX_LISTED && number.bits() > 1 {
        return write_hex(f, bytes);
    }
    let elements = bytes.chunks_exact(size).map(|element| {
        fmt::from_fn(move |f| match element.split_at(number.size()) {
            (only, []) => number_text(number, only).fmt(f),
            (real, imaginary) => {
                write!(f, "({},{})", number_text(number, real), number_text(number, imaginary))
            }
        })
    });
    write_nested(f, shape, elements)
}

fn number_text(number: Number, bytes: &[u8]) -> impl Display + use<> {
    let pattern = bytes.iter().rfold(0, |pattern, &byte| pattern << 8 | u128::from(byte));
    fmt::from_fn(move |f| match number {
        Number::Integer { bits: 1, .. } => write!(f, "{}", pattern != 0),
        Number::Integer { .. } => write!(f, "{}", number.integer(pattern)),
        Number::Float(format) => FloatText::new(format, pattern as u64).fmt(f),
    })
}

fn write_hex(f: &mut fmt::Formatter, bytes: &[u8]) -> fmt::Result {
    f.write_str("\"0x")?;
    for chunk in bytes.chunks(1 << 16) {
        f.write_str(&const_hex::encode_upper(chunk))?;
    }
    f.write_char('"')
}

/// One element as it is, and more in lists nested as `shape` is.
fn write_nested(
    f: &mut fmt::Formatter,
    shape: &[usize],
    elements: impl ExactSizeIterator<Item: Display>,
) -> fmt::Result {
    let shape = if elements.len() == 1 { &[] } else { shape };
    // How many lists start at an element; as many end before it.
    let boundaries = |index: usize| {
        let lengths = shape.iter().rev().scan(1, |length: &mut usize, &size| {
            *length = length.saturating_mul(size);
            Some(*length)
        });
        lengths.take_while(|&length| index.is_multiple_of(length)).count()
    };
    for (index, element) in elements.enumerate() {
        let (opened, closed) = (boundaries(index), boundaries(index + 1));
        let lead = if index == 0 { "" } else { ", " };
        write!(f, "{lead}{:[<opened$}{element}{:]<closed$}", "", "")?;
    }
    Ok(())
}
