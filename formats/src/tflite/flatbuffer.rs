//! FlatBuffers tables, with every offset and length checked before it is used.
//!
//! A field is named by its position in the schema's table. One that is absent reads as empty.
//! Tables can share vectors, so each read of one is charged to a budget set by the file's size.

use std::cell::Cell;
use std::ops::Range;

use devplace_tensor::Bytes;

const FREE_BYTES: usize = 1 << 20;

/// How many times over a file may be read.
const PASSES: usize = 16;

/// The error says what is wrong with the file.
pub(crate) type Checked<T = ()> = Result<T, String>;

/// A little-endian number.
pub(crate) trait Scalar: Copy {
    fn at(bytes: &[u8], position: usize) -> Checked<Self>;
}

macro_rules! scalars {
    ($($number:ty),*) => {
        $(impl Scalar for $number {
            fn at(bytes: &[u8], position: usize) -> Checked<Self> {
                let bytes = bytes.get(position..).and_then(|rest| rest.first_chunk());
                bytes.map(|&bytes| Self::from_le_bytes(bytes)).ok_or_else(|| outside(position))
            }
        })*
    };
}

scalars!(i8, u8, u16, i32, u32, i64, u64, f32);

fn outside(position: usize) -> String {
    format!("an offset points past the end, at byte {position}")
}

pub(crate) struct File<'a> {
    pub bytes: &'a [u8],
    budget: Cell<usize>,
}

impl<'a> File<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, budget: bytes.len().saturating_mul(PASSES).saturating_add(FREE_BYTES).into() }
    }

    pub fn root(&self) -> Checked<Table<'_>> {
        self.table(0)
    }

    pub fn charge(&self, bytes: usize) -> Checked {
        let left = self.budget.get().checked_sub(bytes);
        let past = || format!("what it shares unfolds to over {PASSES} times its size");
        left.map(|left| self.budget.set(left)).ok_or_else(past)
    }

    pub fn extent(&self, start: usize, length: usize) -> Checked<Range<usize>> {
        let end = start.saturating_add(length);
        if end <= self.bytes.len() { Ok(start..end) } else { Err(outside(end)) }
    }

    pub fn read(&self, extent: Range<usize>) -> Checked<&'a [u8]> {
        self.charge(extent.len()).map(|()| &self.bytes[extent])
    }

    /// Where the offset at `position` points.
    fn follow(&self, position: usize) -> Checked<usize> {
        Ok(position.saturating_add(u32::at(self.bytes, position)? as usize))
    }

    fn table(&self, reference: usize) -> Checked<Table<'_>> {
        let position = self.follow(reference)?;
        let layout = usize::try_from(position as i64 - i64::from(i32::at(self.bytes, position)?));
        let offsets = layout.ok().and_then(|start| {
            let length = u16::at(self.bytes, start).ok()?;
            self.bytes.get(start + 4..start + usize::from(length))
        });
        let offsets =
            offsets.ok_or_else(|| format!("the table at byte {position} has no layout"))?;
        Ok(Table { file: self, position, offsets })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    pub file: &'a File<'a>,
    position: usize,
    /// For each field, its offset from `position` in two bytes; zero if it is absent.
    offsets: &'a [u8],
}

impl<'a> Table<'a> {
    fn field(self, field: usize) -> Option<usize> {
        let offset = u16::from_le_bytes(*self.offsets.get(2 * field..)?.first_chunk()?);
        (offset != 0).then(|| self.position + usize::from(offset))
    }

    pub fn has(self, field: usize) -> bool {
        self.field(field).is_some()
    }

    pub fn scalar<T: Scalar>(self, field: usize, default: T) -> Checked<T> {
        self.field(field).map_or(Ok(default), |position| T::at(self.file.bytes, position))
    }

    pub fn flag(self, field: usize) -> Checked<bool> {
        Ok(self.scalar(field, 0u8)? != 0)
    }

    pub fn table(self, field: usize) -> Checked<Self> {
        let absent = Self { offsets: &[], ..self };
        self.field(field).map_or(Ok(absent), |position| self.file.table(position))
    }

    /// Where in the file the items of a vector lie, each of `size` bytes.
    pub fn extent(self, field: usize, size: usize) -> Checked<Range<usize>> {
        let Some(position) = self.field(field) else { return Ok(0..0) };
        let header = self.file.follow(position)?;
        let length = (u32::at(self.file.bytes, header)? as usize).saturating_mul(size);
        self.file.extent(header + 4, length)
    }

    pub fn bytes(self, field: usize) -> Checked<&'a [u8]> {
        self.file.read(self.extent(field, 1)?)
    }

    pub fn text(self, field: usize) -> Checked<String> {
        Ok(String::from_utf8_lossy(self.bytes(field)?).into())
    }

    pub fn scalars<T: Scalar>(self, field: usize) -> Checked<Vec<T>> {
        let items = self.file.read(self.extent(field, size_of::<T>())?)?;
        items.chunks(size_of::<T>()).map(|item| T::at(item, 0)).collect()
    }

    pub fn tables(self, field: usize) -> Checked<Vec<Self>> {
        let references = self.extent(field, 4)?;
        // No real table is smaller than this with its reference.
        self.file.charge(references.len().saturating_mul(2))?;
        references.step_by(4).map(|reference| self.file.table(reference)).collect()
    }
}

/// The item that an index in the file names.
pub(super) fn item<'t, T>(items: &'t [T], index: impl Into<i64>, noun: &str) -> Checked<&'t T> {
    let index = index.into();
    let item = usize::try_from(index).ok().and_then(|index| items.get(index));
    item.ok_or_else(|| format!("there is no {noun} {index}"))
}

/// A part of `file`, with no copy. The extent has been checked.
pub(crate) fn share(file: &Bytes, extent: Range<usize>) -> Bytes {
    struct Part(Bytes, Range<usize>);
    impl AsRef<[u8]> for Part {
        fn as_ref(&self) -> &[u8] {
            &self.0[self.1.clone()]
        }
    }
    Bytes::from_owner(Part(file.clone(), extent))
}
