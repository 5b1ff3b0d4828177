//! A checkpoint's index: a sorted table in LevelDB's format.
//!
//! The file is a row of blocks and then a footer. The footer points at an index block, whose
//! entries point at the blocks that hold the keys and values.

use std::ops::Range;

use bytes::Bytes;
use foldhash::HashMap;
use prost::encoding::decode_varint;

pub(crate) const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
const FOOTER: usize = 48;
/// After each block: how it is compressed, and its checksum.
const TRAILER: usize = 5;
/// How many times larger compression and shared prefixes may make what is stored.
const MAX_GROWTH: usize = 64;

/// `None` if the file is cut short or fails a checksum.
pub(super) fn read(file: &Bytes) -> Option<HashMap<Vec<u8>, Bytes>> {
    let mut footer = file.get(file.len().checked_sub(FOOTER)?..)?.strip_suffix(&MAGIC)?;
    let _unused_metadata = handle(&mut footer)?;
    let mut table = HashMap::default();
    let mut end = 0;
    for (_, pointer) in entries(block(file, handle(&mut footer)?)?)? {
        let range = handle(&mut &pointer[..]).filter(|range| range.start >= end)?;
        end = range.end;
        table.extend(entries(block(file, range)?)?);
    }
    Some(table)
}

/// A checksum is stored masked, since it may become part of other checksummed bytes.
pub(super) fn masked(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

fn number(bytes: &mut &[u8]) -> Option<usize> {
    decode_varint(bytes).ok()?.try_into().ok()
}

fn handle(bytes: &mut &[u8]) -> Option<Range<usize>> {
    let start = number(bytes)?;
    Some(start..start.checked_add(number(bytes)?)?)
}

fn block(file: &Bytes, range: Range<usize>) -> Option<Bytes> {
    let (checked, crc) =
        file.get(range.start..range.end.checked_add(TRAILER)?)?.split_last_chunk()?;
    match checked.split_last()? {
        _ if masked(crc32c::crc32c(checked)) != u32::from_le_bytes(*crc) => None,
        (0, _) => Some(file.slice(range)),
        (1, packed) if snap::raw::decompress_len(packed).ok()? / MAX_GROWTH <= packed.len() => {
            snap::raw::Decoder::new().decompress_vec(packed).ok().map(Bytes::from)
        }
        _ => None,
    }
}

/// Each key shares a prefix with the one before. A list of places to seek to ends the block.
fn entries(block: Bytes) -> Option<Vec<(Vec<u8>, Bytes)>> {
    let (rest, places) = block.split_last_chunk()?;
    let places = usize::try_from(u32::from_le_bytes(*places)).ok()?.checked_mul(4)?;
    let mut rest = rest.get(..rest.len().checked_sub(places)?)?;
    let mut room = block.len().saturating_mul(MAX_GROWTH);
    let mut entries: Vec<(Vec<u8>, Bytes)> = Vec::new();
    while !rest.is_empty() {
        let (shared, own, value) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
        room = room.checked_sub(shared)?;
        let prefix = entries.last().map_or(&[][..], |(key, _)| key).get(..shared)?;
        let key = [prefix, rest.split_off(..own)?].concat();
        entries.push((key, block.slice_ref(rest.split_off(..value)?)));
    }
    Some(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first releases of TensorFlow compressed their indices. Today's cannot be made to.
    #[test]
    fn reads_a_compressed_block() {
        let plain = [&[0, 2, 1][..], b"abX", &[1, 1, 1], b"cY", &[0; 4], &[1, 0, 0, 0]].concat();
        let mut file = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
        let range = 0..file.len();
        file.push(1);
        file.extend(masked(crc32c::crc32c(&file)).to_le_bytes());
        let read = entries(block(&file.into(), range).unwrap()).unwrap();
        assert_eq!(read, [(b"ab".into(), "X".into()), (b"ac".into(), "Y".into())]);
    }
}
