//! The header of a file, and the tables that its ops refer to by index.

use std::sync::Arc;

use super::cursor::Cursor;
use super::{Decoded, Fault, MAGIC, damaged};

/// The version of the format in which each feature first came.
pub(super) mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const REGION_SECTIONS: u64 = 2;
    pub const USE_ORDERS: u64 = 3;
    pub const OP_COUNT: u64 = 4;
    pub const OPTIONAL_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
}

const NEWEST_VERSION: u64 = 6;

/// Dialects and ops have short names, and every op that uses one looks it up.
const MAX_NAME: usize = 256;

const STRINGS: usize = 0;
const DIALECTS: usize = 1;
const ENTRIES: usize = 2;
const ENTRY_SIZES: usize = 3;
const OPS: usize = 4;
const PROPERTIES: usize = 8;

pub(super) struct Sections<'a> {
    pub version: u64,
    pub strings: Vec<Arc<[u8]>>,
    pub op_names: Vec<OpName>,
    pub attributes: Vec<Entry<'a>>,
    pub types: Vec<Entry<'a>>,
    pub properties: Vec<Cursor<'a>>,
    pub ops: Cursor<'a>,
}

pub(super) struct OpName {
    /// With its dialect.
    pub name: Arc<str>,
    /// Whether the writer knew the op, and so gave its properties an encoding of their own.
    pub was_registered: bool,
}

/// An attribute or a type that is not decoded yet.
pub(super) struct Entry<'a> {
    /// The dialect whose encoding this is; `None` for MLIR text.
    pub dialect: Option<Arc<str>>,
    pub data: Cursor<'a>,
}

impl<'a> Sections<'a> {
    pub fn read(mut file: Cursor<'a>) -> Decoded<Self> {
        file.take(MAGIC.len() as u64)?;
        let version = file.unsigned()?;
        if version > NEWEST_VERSION {
            return Err(Fault::Unsupported(format!("version {version} of MLIR bytecode")));
        }
        let _producer = file.terminated()?;
        let mut sections = [None; PROPERTIES + 1];
        while !file.rest().is_empty() {
            let (number, contents) = file.section()?;
            match sections.get_mut(usize::from(number)) {
                Some(free @ None) => *free = Some(contents),
                _ => return Err(contents.fault("a section is unknown or repeated")),
            }
        }
        let section = |number: usize| {
            sections[number].ok_or_else(|| damaged(format!("its section {number} is missing")))
        };

        let strings = read_strings(section(STRINGS)?)?;
        let mut names = section(DIALECTS)?;
        let dialects = names.list(|names| read_dialect(names, version, &strings))?;
        let op_names = read_op_names(names, version, &strings, &dialects)?;
        let (attributes, types) =
            read_entries(section(ENTRY_SIZES)?, section(ENTRIES)?, &dialects)?;
        let properties = match version {
            since::PROPERTIES.. => section(PROPERTIES)?.list(Cursor::blob)?,
            _ => Vec::new(),
        };
        Ok(Self { version, strings, op_names, attributes, types, properties, ops: section(OPS)? })
    }
}

/// The lengths come first, in reverse order, and each counts a final zero.
fn read_strings(mut section: Cursor) -> Decoded<Vec<Arc<[u8]>>> {
    let lengths = section.list(Cursor::unsigned)?;
    let read = |length| match section.take(length)?.rest() {
        [text @ .., 0] => Ok(text.into()),
        _ => Err(section.fault("a string has no end")),
    };
    lengths.into_iter().rev().map(read).collect()
}

/// A name, and the flag beside it if the version has one.
fn read_name<'s>(
    names: &mut Cursor,
    has_flag: bool,
    strings: &'s [Arc<[u8]>],
) -> Decoded<(&'s str, bool)> {
    let (index, flag) = if has_flag { names.flagged()? } else { (names.unsigned()?, false) };
    let bytes = names.item(strings, index)?;
    if bytes.len() > MAX_NAME {
        return Err(Fault::TooLarge(format!(
            "an op or a dialect has a name of over {MAX_NAME} bytes"
        )));
    }
    Ok((str::from_utf8(bytes).map_err(|_| names.fault("a name is not UTF-8"))?, flag))
}

fn read_dialect(names: &mut Cursor, version: u64, strings: &[Arc<[u8]>]) -> Decoded<Arc<str>> {
    let (name, has_version) = read_name(names, version >= since::DIALECT_VERSIONS, strings)?;
    if has_version {
        names.section()?;
    }
    Ok(name.into())
}

fn read_op_names(
    mut names: Cursor,
    version: u64,
    strings: &[Arc<[u8]>],
    dialects: &[Arc<str>],
) -> Decoded<Vec<OpName>> {
    if version >= since::OP_COUNT {
        names.unsigned()?;
    }
    let mut ops = Vec::new();
    while !names.rest().is_empty() {
        let dialect = names.pick(dialects)?;
        ops.extend(names.list(|names| {
            let (name, was_registered) = read_name(names, version >= since::PROPERTIES, strings)?;
            Ok(OpName { name: format!("{dialect}.{name}").into(), was_registered })
        })?);
    }
    Ok(ops)
}

/// The attributes and the types.
fn read_entries<'a>(
    mut sizes: Cursor<'a>,
    mut data: Cursor<'a>,
    dialects: &[Arc<str>],
) -> Decoded<(Vec<Entry<'a>>, Vec<Entry<'a>>)> {
    let counts = (sizes.unsigned()?, sizes.unsigned()?);
    let mut read = |count: u64| {
        let mut entries = Vec::new();
        while (entries.len() as u64) < count {
            let dialect = sizes.pick(dialects)?;
            entries.extend(sizes.list(|sizes| {
                let (size, is_encoded) = sizes.flagged()?;
                Ok(Entry { dialect: is_encoded.then(|| dialect.clone()), data: data.take(size)? })
            })?);
        }
        Ok(entries)
    };
    Ok((read(counts.0)?, read(counts.1)?))
}
