//! The parts of an input are a tensor's name, a slice of it, a block of the index, and the shards.
//!
//! The block is given its checksums here. A tensor's own is looked at after it is decoded, and
//! libFuzzer learns it from the comparison.

#![no_main]

use devplace_formats::checkpoint::{Checkpoint, Request};
use devplace_fuzz::{file, parts, show};
use devplace_ir::ElementsData;
use prost::encoding::encode_varint;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [name, slice, block, ref shards @ ..] = parts(input)[..] else { return };
    // The count is in the name of the index too, so that no earlier input's shard is found.
    let count = shards.len();
    for (number, shard) in shards.iter().enumerate() {
        file(&format!("{count}.data-{number:05}-of-{count:05}"), shard);
    }
    let index = if block.ends_with(&MAGIC) { block.into() } else { table(block) };
    let request = Request { name: name.into(), slice: slice.into() };
    let opened = Checkpoint::open(file(&format!("{count}.index"), &index));
    match opened.and_then(|mut checkpoint| checkpoint.read(&request)) {
        Ok(saved) => match (saved.data, devplace_tensor::element_count(&saved.shape)) {
            (ElementsData::Strings(strings), count) => assert_eq!(strings.len(), count),
            (ElementsData::Numbers(bytes), count) => assert!(bytes.len().is_multiple_of(count)),
            _ => panic!("a tensor has numbers or strings"),
        },
        Err(error) => show(&error),
    }
});

const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();

/// A table of one block, whose last byte says how it is compressed.
fn table(block: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let handle = append(&mut file, block);
    let index = [&[0, 0, handle.len() as u8], &handle[..], &[0; 5]].concat();
    let mut footer = append(&mut file, &index).repeat(2);
    footer.resize(40, 0);
    [&file[..], &footer, &MAGIC].concat()
}

/// Gives the block's handle.
fn append(file: &mut Vec<u8>, block: &[u8]) -> Vec<u8> {
    let mut handle = Vec::new();
    encode_varint(file.len() as u64, &mut handle);
    encode_varint(block.len().saturating_sub(1) as u64, &mut handle);
    file.extend(block);
    file.extend(crc32c::crc32c(block).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes());
    handle
}
