//! A checkpoint: an index, and data files that are mapped when first needed.
//!
//! Every tensor that is read has passed its checksum. Numbers are copied only when a variable is
//! put together from parts that were saved with other bounds.

mod slice;
mod table;

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use devplace_diagnostic::Diagnostic;
use devplace_ir::ElementsData;
use devplace_tensor::element_count;
use foldhash::HashMap;
use prost::Message;

use slice::Slice;
pub(crate) use table::MAGIC;

use crate::identify::placeholder;
use crate::proto::{BundleEntryProto, BundleHeaderProto};
use crate::tensorflow::dtype::DataType;
use crate::tensorflow::shape::Shape;
use crate::tensorflow::tensor::{cut, numbers, string_lengths};
use crate::{file, unreadable};

type Result<T> = std::result::Result<T, Diagnostic>;

const COPY_AGAIN: &str = "copy or export the whole model again";

pub struct Checkpoint {
    index: PathBuf,
    entries: HashMap<Vec<u8>, Bytes>,
    shard_count: i32,
    shards: HashMap<i32, Bytes>,
    mapped_bytes: u64,
}

/// A tensor of a checkpoint, as a `RestoreV2` asks for it.
#[derive(Clone)]
pub struct Request {
    pub name: Arc<[u8]>,
    /// Empty for the whole tensor.
    pub slice: Arc<[u8]>,
}

pub struct Saved {
    pub(crate) dtype: DataType,
    pub shape: Vec<usize>,
    pub data: ElementsData,
}

/// Where a slice of a tensor is stored.
struct Part {
    slice: Slice,
    entry: BundleEntryProto,
}

impl Checkpoint {
    pub fn open(index: PathBuf) -> Result<Self> {
        let bytes = load(&index)?;
        let read = || {
            let entries = table::read(&bytes)?;
            Some((BundleHeaderProto::decode(entries.get(&[][..])?.clone()).ok()?, entries))
        };
        let Some((header, entries)) = read() else {
            return Err(damaged(&index, &bytes, "it is cut short or corrupt"));
        };
        if header.endianness != 0 {
            return Err(unreadable(&index, "it was written on a big-endian machine"));
        }
        Ok(Self {
            index,
            entries,
            shard_count: header.num_shards,
            shards: HashMap::default(),
            mapped_bytes: 0,
        })
    }

    pub fn read(&mut self, request: &Request) -> Result<Saved> {
        let name = String::from_utf8_lossy(&request.name);
        let (dtype, wanted, parts) = self.find(request).ok_or_else(|| {
            unreadable(&self.index, format!("it does not hold `{name}` as the model needs it"))
                .help("the variables may be those of another model; export it again")
        })?;
        let (mut stored, mut taken) = (Vec::new(), 0);
        for part in &parts {
            stored.push((&part.slice, self.stored(&name, dtype, part)?));
            // Parts that share their bytes could make a tensor of any size from a small file.
            taken += part.entry.size;
            if taken > self.mapped_bytes {
                return Err(unreadable(&self.index, format!("its parts of `{name}` overlap")));
            }
        }
        let data = match &stored[..] {
            [(slice, data)] if **slice == wanted => Some(data.clone()),
            _ => assemble(dtype, &wanted, &stored),
        };
        let problem =
            || unreadable(&self.index, format!("its parts of `{name}` do not fit together"));
        Ok(Saved { dtype, shape: wanted.shape(), data: data.ok_or_else(problem)? })
    }

    fn entry(&self, key: &[u8]) -> Option<BundleEntryProto> {
        BundleEntryProto::decode(self.entries.get(key)?.clone()).ok()
    }

    /// The slice that is asked for, and the stored parts that have some of it.
    fn find(&self, request: &Request) -> Option<(DataType, Slice, Vec<Part>)> {
        let entry = self.entry(&request.name)?;
        let (dtype, shape) =
            (DataType::new(entry.dtype).ok()?, Shape::new(&entry.shape).ok()?.sizes()?);
        let wanted = Slice::parse(str::from_utf8(&request.slice).ok()?, &shape)?;
        if entry.slices.is_empty() {
            return Some((dtype, wanted, vec![Part { slice: Slice::whole(&shape), entry }]));
        }
        let mut parts = Vec::new();
        for listed in &entry.slices {
            let slice = Slice::of(listed, &shape)?;
            if slice.overlap(&wanted).is_some() {
                parts.push(Part { slice, entry: self.entry(&slice::key(&request.name, listed))? });
            }
        }
        Some((dtype, wanted, parts))
    }

    fn stored(&mut self, name: &str, dtype: DataType, part: &Part) -> Result<ElementsData> {
        let BundleEntryProto { shard_id, offset, size, crc32c, .. } = part.entry;
        let path =
            self.index.with_extension(format!("data-{shard_id:05}-of-{:05}", self.shard_count));
        let shard = match self.shards.entry(shard_id) {
            Entry::Occupied(mapped) => &*mapped.into_mut(),
            Entry::Vacant(place) => {
                let shard = load(&path)?;
                self.mapped_bytes += shard.len() as u64;
                place.insert(shard)
            }
        };
        let range =
            || Some(usize::try_from(offset).ok()?..offset.checked_add(size)?.try_into().ok()?);
        let Some(bytes) = range().and_then(|range| shard.get(range)) else {
            return Err(damaged(
                &path,
                shard,
                &format!("it is cut short, before the end of `{name}`"),
            ));
        };
        let count = element_count(&part.slice.shape());
        let read = match dtype.size() {
            _ if dtype == DataType::STRING => strings(bytes, count),
            Some(size) => (count.checked_mul(size) == Some(bytes.len()))
                .then(|| (numbers(dtype, shard.slice_ref(bytes)), crc32c::crc32c(bytes))),
            None => {
                return Err(unreadable(
                    &path,
                    format!("`{name}` is {dtype}, which is not supported"),
                ));
            }
        };
        match read {
            Some((data, crc)) if table::masked(crc) == crc32c => Ok(data),
            _ => Err(damaged(&path, shard, &format!("it is corrupt: `{name}` fails its checksum"))),
        }
    }
}

fn load(path: &Path) -> Result<Bytes> {
    file::map(path).map_err(|error| unreadable(path, error).help(COPY_AGAIN))
}

fn damaged(path: &Path, bytes: &[u8], problem: &str) -> Diagnostic {
    match placeholder(bytes) {
        Some((what, help)) => unreadable(path, format!("it is {what}")).help(help),
        None => unreadable(path, problem).help(COPY_AGAIN),
    }
}

/// The lengths, their checksum, and then the strings. Returns them with the checksum of it all,
/// which counts each length as four bytes where it fits them.
fn strings(mut bytes: &[u8], count: usize) -> Option<(ElementsData, u32)> {
    let lengths = string_lengths(&mut bytes, count)?;
    let crc = lengths.iter().fold(0, |crc, &length| {
        let width = if u32::try_from(length).is_ok() { 4 } else { 8 };
        crc32c::crc32c_append(crc, &length.to_le_bytes()[..width])
    });
    let strings = cut(bytes.get(4..)?, &lengths)?;
    Some((ElementsData::Strings(strings), crc32c::crc32c_append(crc, bytes)))
}

/// `None` unless the parts cover `wanted` exactly once.
fn assemble(
    dtype: DataType,
    wanted: &Slice,
    parts: &[(&Slice, ElementsData)],
) -> Option<ElementsData> {
    let numbers = parts.iter().filter_map(|(slice, data)| match data {
        ElementsData::Numbers(bytes) => Some((*slice, &bytes[..])),
        _ => None,
    });
    let strings = parts.iter().filter_map(|(slice, data)| match data {
        ElementsData::Strings(strings) => Some((*slice, &strings[..])),
        _ => None,
    });
    Some(match dtype.size() {
        Some(size) => ElementsData::Numbers(join(wanted, numbers.collect(), size)?.into()),
        None => ElementsData::Strings(join(wanted, strings.collect(), 1)?.into()),
    })
}

/// Each element is `width` items.
fn join<T: Clone + Default>(
    wanted: &Slice,
    parts: Vec<(&Slice, &[T])>,
    width: usize,
) -> Option<Vec<T>> {
    let overlaps: Vec<_> = parts.iter().map(|(slice, _)| slice.overlap(wanted)).collect();
    let count = element_count(&wanted.shape());
    if overlaps.iter().flatten().map(|slice| element_count(&slice.shape())).sum::<usize>() != count
    {
        return None;
    }
    let (mut items, mut written) = (vec![T::default(); count * width], vec![false; count]);
    for ((slice, stored), overlap) in parts.iter().zip(&overlaps) {
        let Some(overlap) = overlap else { continue };
        for (from, to) in overlap.rows_in(slice).zip(overlap.rows_in(wanted)) {
            items[to.start * width..to.end * width]
                .clone_from_slice(&stored[from.start * width..from.end * width]);
            written[to].fill(true);
        }
    }
    (!written.contains(&false)).then_some(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_is_put_together_from_those_that_were_saved() {
        let index = "tests/tensorflow/partitioned/variables/variables.index";
        let mut checkpoint = Checkpoint::open(index.into()).unwrap();
        let mut read = |slice: &str| {
            checkpoint.read(&Request { name: b"rows"[..].into(), slice: slice.as_bytes().into() })
        };
        // The rows count up from 0, and were saved in two parts that meet at row 70.
        let saved = read("140 2 69,3:1,1").unwrap();
        assert_eq!(saved.shape, [3, 1]);
        assert_eq!(saved.data, ElementsData::Numbers(vec![139f32, 141.0, 143.0].into()));
        assert!(read("140 2 139,2:-").is_err() && read("141 2 0,1:-").is_err());
    }

    #[test]
    fn parts_cannot_share_their_bytes() {
        let index = "tests/tensorflow/partitioned/variables/variables.index";
        let mut checkpoint = Checkpoint::open(index.into()).unwrap();
        let mut entry = checkpoint.entry(b"rows").unwrap();
        entry.slices = vec![entry.slices[0].clone(); 3];
        checkpoint.entries.insert(b"rows".into(), entry.encode_to_vec().into());
        let read = checkpoint.read(&Request { name: b"rows"[..].into(), slice: [].into() });
        assert!(read.err().unwrap().message().ends_with("its parts of `rows` overlap"));
    }
}
