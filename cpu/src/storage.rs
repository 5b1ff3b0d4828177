//! Memory that starts on a cache line, so that vector loads do not straddle two.

use std::cell::RefCell;
use std::mem;
use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

pub const CACHE_LINE: usize = 64;
/// A thread does not keep scratch memory above this size.
const MAX_KEPT_BYTES: usize = 16 << 20;

/// From this size on, memory is asked for in huge pages, which saves most of its page faults.
const HUGE_PAGE: usize = 2 << 20;

#[derive(Default)]
pub struct Storage {
    memory: Memory,
    start: usize,
    len: usize,
}

enum Memory {
    /// Words, so that even empty storage is aligned for every element type.
    Words(Vec<u64>),
    Pages(MmapMut),
}

impl Default for Memory {
    fn default() -> Self {
        Self::Words(Vec::new())
    }
}

impl Storage {
    pub fn zeroed(len: usize) -> Self {
        if len >= HUGE_PAGE
            && let Ok(pages) = MmapMut::map_anon(len + HUGE_PAGE)
        {
            let start = pages.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
            // It is only advice, which a system may lack.
            #[cfg(target_os = "linux")]
            let _ = pages.advise_range(memmap2::Advice::HugePage, start, len);
            return Self { memory: Memory::Pages(pages), start, len };
        }
        let words = vec![0_u64; (len + CACHE_LINE).div_ceil(8)];
        let start = words.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Self { memory: Memory::Words(words), start, len }
    }

    /// The contents are left over from earlier use, or zero.
    pub fn resize(&mut self, len: usize) {
        match self.start + len <= self.all().len() {
            true => self.len = len,
            false => *self = Self::zeroed(len),
        }
    }

    #[inline]
    fn all(&self) -> &[u8] {
        match &self.memory {
            Memory::Words(words) => bytemuck::cast_slice(words),
            Memory::Pages(pages) => pages,
        }
    }
}

impl Deref for Storage {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.all()[self.start..][..self.len]
    }
}

impl DerefMut for Storage {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        let all = match &mut self.memory {
            Memory::Words(words) => bytemuck::cast_slice_mut(words),
            Memory::Pages(pages) => &mut pages[..],
        };
        &mut all[self.start..][..self.len]
    }
}

thread_local! {
    static SPARE: RefCell<Vec<Storage>> = const { RefCell::new(Vec::new()) };
}

/// Bytes with arbitrary contents, which the thread reuses once they are dropped.
pub struct Scratch(Storage);

impl Scratch {
    pub fn new(len: usize) -> Self {
        let mut storage = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        storage.resize(len);
        Self(storage)
    }

    pub fn of<T>(count: usize) -> Self {
        Self::new(count * size_of::<T>())
    }

    pub fn copy_of(bytes: &[u8]) -> Self {
        let mut copy = Self::new(bytes.len());
        copy.copy_from_slice(bytes);
        copy
    }

    pub fn resize(&mut self, len: usize) {
        self.0.resize(len);
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.0.len <= MAX_KEPT_BYTES {
            SPARE.with_borrow_mut(|spare| spare.push(mem::take(&mut self.0)));
        }
    }
}

impl Deref for Scratch {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}
