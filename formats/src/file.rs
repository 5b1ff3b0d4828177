//! Files as shared bytes.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;

use bytes::Bytes;

/// Maps a regular file into memory, and reads anything else, such as a pipe.
pub(crate) fn load(path: &Path) -> io::Result<Bytes> {
    if !path.metadata()?.is_file() {
        return std::fs::read(path).map(Bytes::from);
    }
    // SAFETY: the map is read-only, and every length in it is checked against its size. As with
    // any program that maps its weights, the file must not be changed in place while in use.
    unsafe { memmap2::Mmap::map(&File::open(path)?) }.map(Bytes::from_owner)
}
