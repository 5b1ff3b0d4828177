//! `#name = attribute` and `!name = type`, and the text of what has no structure here.
//!
//! An alias counts at each use for the depth and the size of what it stands for, so that a few
//! lines of aliases cannot build a value too deep to drop or too large to print.

use std::fmt::{Display, Write};

use devplace_diagnostic::Diagnostic;
use foldhash::HashMap;

use super::{Parsed, Parser};
use crate::Attribute;

/// By how many bytes an alias, written out in full, may exceed the whole text.
const MAX_EXPANSION: usize = 1 << 20;

/// Written out, all uses of aliases and resources may take this many times the text,
const GROWTH: usize = 64;
/// and this many bytes more.
const SPARE_BYTES: usize = 64 << 20;

/// By name, with the `#` or `!`. A type is an [`Attribute::Type`].
pub(super) type Aliases<'a> = HashMap<&'a str, Alias>;

#[derive(Clone)]
pub(super) struct Alias {
    value: Attribute,
    depth: usize,
    size: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn alias_definition(&mut self) -> Parsed {
        let start = self.position;
        let name = self.marked(self.peek(), "the name of an alias")?;
        self.expect("=")?;
        if self.aliases.contains_key(name) || self.locations.is_defined(name) {
            return Err(self.error_at(start, format!("alias `{name}` is defined twice")));
        }
        if self.at("loc") {
            return self.location_alias(name);
        }
        let (value, extent) = self.measured(|parser| {
            if name.starts_with('#') {
                return parser.attribute();
            }
            // Older printers wrote `!name = type ...`.
            parser.eat("type");
            parser.ty().map(Attribute::Type)
        })?;
        let size = extent.alias_size.saturating_add(self.position - start);
        if size > self.text.len() - self.start + MAX_EXPANSION {
            return Err(self.too_large(&format!("alias `{name}`"), start));
        }
        self.aliases.insert(name, Alias { value, depth: extent.depth, size });
        Ok(())
    }

    /// What `name` stands for, if it is an alias.
    pub(super) fn alias(&mut self, name: &str) -> Parsed<Option<Attribute>> {
        let Some(alias) = self.aliases.get(name).cloned() else { return Ok(None) };
        self.reach(self.depth + alias.depth)?;
        self.unfold(alias.size, self.token_end - name.len())?;
        Ok(Some(alias.value))
    }

    /// Counts a use, at `position`, of an alias or a resource.
    pub(super) fn unfold(&mut self, size: usize, position: usize) -> Parsed {
        self.extent.alias_size = self.extent.alias_size.saturating_add(size);
        self.unfolded = self.unfolded.saturating_add(size);
        if self.unfolded > GROWTH * (self.text.len() - self.start) + SPARE_BYTES {
            let message = format!("what the text shares unfolds to over {GROWTH} times its size");
            return Err(self.error_at(position, message));
        }
        Ok(())
    }

    fn too_large(&self, what: &str, position: usize) -> Diagnostic {
        self.error_at(position, format!("{what} is too large when it is written out in full"))
            .note(format!("it may be {} MiB longer than the text", MAX_EXPANSION >> 20))
    }

    pub(super) fn undefined_alias(&self, name: &str, position: usize) -> Diagnostic {
        self.error_at(position, format!("alias `{name}` is not defined"))
            .suggest(name, self.aliases.keys().copied())
    }

    /// `head` and the bracketed text after it, if any, on one line and with aliases written out.
    pub fn opaque_text(&mut self, head: impl Display) -> Parsed<String> {
        let mut text = head.to_string();
        let mut closers = Vec::new();
        if !self.at("<") {
            return Ok(text);
        }
        loop {
            let start = self.position;
            let length = self.opaque_token(&mut closers)?;
            let token = self.take(length);
            let alias = if token.starts_with(['#', '!']) { self.alias(token)? } else { None };
            match alias {
                Some(value) => write!(text, "{value}").expect("a string takes any text"),
                None => text.push_str(token),
            }
            if text.len() > self.text.len() + MAX_EXPANSION {
                return Err(self.too_large("this", start));
            }
            if closers.is_empty() {
                return Ok(text);
            }
            if self.position > start + length {
                text.push(' ');
            }
        }
    }

    /// The length of the next token. Keeps `closers` as the brackets that are open.
    fn opaque_token(&self, closers: &mut Vec<u8>) -> Parsed<usize> {
        match *self.rest() {
            [b'"', ..] => return self.string_length(),
            [b'-', b'>', ..] => return Ok(2),
            [b'#' | b'!', ..] => return Ok(1 + self.run(1, super::cursor::is_word_byte)),
            [b'<', ..] => closers.push(b'>'),
            [b'(', ..] => closers.push(b')'),
            [b'[', ..] => closers.push(b']'),
            [b'{', ..] => closers.push(b'}'),
            [next, ..] if closers.last() == Some(&next) => drop(closers.pop()),
            [b'>', b'=', ..] => return Ok(2),
            [] | [b'>' | b')' | b']' | b'}', ..] => {
                let closer = closers.last().map_or('>', |&closer| closer.into());
                return Err(self.expected(&format!("`{closer}`")));
            }
            _ => {}
        }
        Ok(self.text.ceil_char_boundary(self.position + 1) - self.position)
    }
}
