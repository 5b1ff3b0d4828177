//! The numbers, lists and sections that bytecode is made of.

use std::ops::Range;

use super::{Decoded, Fault, damaged};

/// The unread rest of one part of the file.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor<'a> {
    rest: &'a [u8],
    /// Where `rest` starts in the file.
    position: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { rest: file, position: 0 }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn extent(&self) -> Range<usize> {
        self.position..self.position + self.rest.len()
    }

    pub fn fault(&self, reason: &str) -> Fault {
        damaged(format!("{reason} at byte {}", self.position))
    }

    pub fn take(&mut self, length: u64) -> Decoded<Self> {
        let parts = usize::try_from(length).ok().and_then(|at| self.rest.split_at_checked(at));
        let (taken, rest) = parts.ok_or_else(|| self.fault("a part is cut short"))?;
        let position = self.position;
        *self = Self { rest, position: position + taken.len() };
        Ok(Self { rest: taken, position })
    }

    /// Bytes that follow their length.
    pub fn blob(&mut self) -> Decoded<Self> {
        let length = self.unsigned()?;
        self.take(length)
    }

    /// Bytes that end at a zero.
    pub fn terminated(&mut self) -> Decoded<&'a [u8]> {
        let length = self.rest.iter().take_while(|&&byte| byte != 0).count();
        Ok(&self.take(length as u64 + 1)?.rest[..length])
    }

    pub fn byte(&mut self) -> Decoded<u8> {
        Ok(self.take(1)?.rest[0])
    }

    /// The trailing zeros of the first byte count the bytes that follow it.
    pub fn unsigned(&mut self) -> Decoded<u64> {
        let first = self.byte()?;
        let extra = first.trailing_zeros();
        let high =
            self.take(extra.into())?.rest.iter().rfold(0, |n, &byte| n << 8 | u64::from(byte));
        Ok(if first == 0 { high } else { (high << 8 | u64::from(first)) >> (extra + 1) })
    }

    pub fn signed(&mut self) -> Decoded<i64> {
        let (magnitude, is_negative) = self.flagged()?;
        Ok(if is_negative { !magnitude } else { magnitude } as i64)
    }

    /// A number, and the flag in its lowest bit.
    pub fn flagged(&mut self) -> Decoded<(u64, bool)> {
        self.unsigned().map(|number| (number >> 1, number & 1 != 0))
    }

    /// The bits of a number that is `width` bits wide.
    pub fn pattern(&mut self, width: u32) -> Decoded<u64> {
        let pattern = match width {
            1..=8 => self.byte()?.into(),
            9..=64 => self.signed()? as u64,
            _ => return Err(Fault::Unsupported(format!("a number of {width} bits"))),
        };
        Ok(pattern & u64::MAX >> (64 - width))
    }

    /// Items that follow their count. Each must take a byte or more.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Decoded<T>) -> Decoded<Vec<T>> {
        (0..self.unsigned()?).map(|_| item(self)).collect()
    }

    /// The item of `table` that the next number names.
    pub fn pick<'t, T>(&mut self, table: &'t [T]) -> Decoded<&'t T> {
        let index = self.unsigned()?;
        self.item(table, index)
    }

    pub fn item<'t, T>(&self, table: &'t [T], index: u64) -> Decoded<&'t T> {
        let item = usize::try_from(index).ok().and_then(|index| table.get(index));
        item.ok_or_else(|| self.fault("an index is out of range"))
    }

    /// A section's number and its contents.
    pub fn section(&mut self) -> Decoded<(u8, Self)> {
        const IS_ALIGNED: u8 = 0x80;
        let (header, length) = (self.byte()?, self.unsigned()?);
        if header & IS_ALIGNED != 0 {
            let position =
                self.unsigned().map(|to| (self.position as u64).checked_next_multiple_of(to));
            let start = position?.ok_or_else(|| self.fault("a section cannot be aligned"))?;
            self.take(start - self.position as u64)?;
        }
        Ok((header & !IS_ALIGNED, self.take(length)?))
    }
}
