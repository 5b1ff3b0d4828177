//! Files as shared bytes.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;

use bytes::Bytes;

pub(crate) fn map(path: &Path) -> io::Result<Bytes> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // SAFETY: the map is read-only, and every length in it is checked against its size. As with
    // any program that maps its weights, the file must not be changed in place while in use.
    unsafe { memmap2::Mmap::map(&File::open(path)?) }.map(Bytes::from_owner)
}
