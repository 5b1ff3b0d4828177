//! The keys and values of a table, from a text file with a line for each entry.

use std::io;

use devplace_tensor::{DType, Scalar, Tensor};

use crate::Result;
use crate::tensors::vector;
use crate::text::parse_number;

/// The part of a line that is a key or a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinePart {
    Whole,
    /// Counted from this number.
    Number(i64),
    Column(usize),
}

#[derive(Clone, Debug)]
pub struct Vocabulary {
    /// For the keys, and for the values.
    pub parts: [(LinePart, DType); 2],
    pub delimiter: u8,
    /// How many lines to take, if not all.
    pub size: Option<usize>,
}

impl Vocabulary {
    /// An error is a clause about the table.
    pub fn entries(&self, name: &str, bytes: io::Result<Vec<u8>>) -> Result<[Tensor; 2]> {
        let entries = match bytes {
            Ok(bytes) => self.parse(bytes),
            Err(why) => refuse!("{why}; export the model with the file as an asset"),
        };
        entries.map_err(|why| error!("cannot be filled from {name}: {why}"))
    }

    fn parse(&self, mut text: Vec<u8>) -> Result<[Tensor; 2]> {
        // TensorFlow would fill the table with keys that no word matches.
        if matches!(text[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) && text.contains(&0) {
            return refuse!("it is UTF-16 text; save it as UTF-8");
        }
        if !text.contains(&b'\n') && text.trim_ascii().contains(&b'\r') {
            return refuse!("its lines end in carriage returns alone; save it with LF or CRLF");
        }
        // TensorFlow drops every carriage return, and keeps a byte order mark.
        text.retain(|&byte| byte != b'\r');
        let mut columns = [Vec::new(), Vec::new()];
        let lines = text.split_inclusive(|&byte| byte == b'\n');
        for (index, line) in lines.take(self.size.unwrap_or(usize::MAX)).enumerate() {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            for (column, &(part, dtype)) in columns.iter_mut().zip(&self.parts) {
                let element = self.element(line, index, part, dtype);
                column.push(element.map_err(|why| error!("on line {}, {why}", index + 1))?);
            }
        }
        let [keys, values] = columns;
        match self.size {
            Some(size) if size != keys.len() => refuse!("it has {} lines, not {size}", keys.len()),
            _ => Ok([vector(self.parts[0].1, keys), vector(self.parts[1].1, values)]),
        }
    }

    fn element(&self, line: &[u8], index: usize, part: LinePart, dtype: DType) -> Result<Scalar> {
        match part {
            _ if line.is_empty() => refuse!("there is nothing; remove the empty line"),
            LinePart::Whole => parse_number(line, dtype),
            LinePart::Number(first) => Ok(Scalar::Int(i128::from(first) + index as i128)),
            LinePart::Column(column) => {
                match line.split(|&byte| byte == self.delimiter).nth(column) {
                    Some(field) => parse_number(field, dtype),
                    None => refuse!("there are fewer than {} columns", column + 1),
                }
            }
        }
    }
}
