//! Most of a program's text is a few types, dictionaries and lists over and over. Each is read
//! once and then shared, which saves both time and memory.

use foldhash::HashMap;

use super::{Parsed, Parser};
use crate::{Attribute, Dictionary, Type};

/// Longer text seldom repeats.
const MAX_LENGTH: usize = 512;

/// A table starts again at this size, so that text which never repeats costs little.
const MAX_ENTRIES: usize = 4096;

/// What each piece of text was read as, and how deep it nests.
pub(crate) type Memo<'a, T> = HashMap<&'a [u8], (T, usize)>;

#[derive(Default)]
pub(crate) struct Memos<'a> {
    pub tensor_types: Memo<'a, Type>,
    pub dictionaries: Memo<'a, Dictionary>,
    pub integer_lists: Memo<'a, Attribute>,
    pub precisions: Memo<'a, Attribute>,
}

impl<'a> Parser<'a> {
    /// Reads, with `parse`, something that usually ends at the next `closer`.
    pub fn remembered<T: Clone>(
        &mut self,
        memo: for<'m> fn(&'m mut Memos<'a>) -> &'m mut Memo<'a, T>,
        closer: u8,
        parse: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        let (start, rest) = (self.position, self.rest());
        let Some(last) = memchr::memchr(closer, &rest[..rest.len().min(MAX_LENGTH)]) else {
            return parse(self);
        };
        let text = &rest[..=last];
        if let Some((value, depth)) = memo(&mut self.memos).get(text).cloned() {
            self.reach(self.depth + depth)?;
            self.advance(text.len());
            return Ok(value);
        }
        let (value, extent) = self.measured(parse)?;
        // An alias must count at each use.
        if self.token_end == start + text.len() && extent.alias_size == 0 {
            let memo = memo(&mut self.memos);
            if memo.len() == MAX_ENTRIES {
                memo.clear();
            }
            memo.insert(text, (value.clone(), extent.depth));
        }
        Ok(value)
    }
}
