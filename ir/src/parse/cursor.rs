//! Tokens. Whatever consumes one also skips the space and comments after it.

use std::borrow::Cow;
use std::sync::Arc;

use devplace_diagnostic::{Diagnostic, Span};

use super::{Parsed, Parser};

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

impl<'a> Parser<'a> {
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    /// The next byte, or 0 at the end.
    pub fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.position).copied().unwrap_or(0)
    }

    pub fn advance(&mut self, bytes: usize) {
        self.position += bytes;
        self.token_end = self.position;
        loop {
            match self.rest() {
                [b' ' | b'\n' | b'\t' | b'\r', ..] => self.position += 1,
                rest @ [b'/', b'/', ..] => {
                    self.position += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
                }
                _ => return,
            }
        }
    }

    pub(super) fn take(&mut self, bytes: usize) -> &'a str {
        let token = &self.text[self.position..self.position + bytes];
        self.advance(bytes);
        token
    }

    /// How many bytes in a row, after the first `skipped`, pass `test`.
    pub(super) fn run(&self, skipped: usize, test: impl Fn(u8) -> bool) -> usize {
        self.rest().iter().skip(skipped).take_while(|&&byte| test(byte)).count()
    }

    /// Whether the next token is this keyword or punctuation.
    #[inline]
    pub fn at(&self, token: &str) -> bool {
        let continues = |after: &[u8]| {
            token.bytes().last().is_some_and(is_word_byte)
                && after.first().copied().is_some_and(is_word_byte)
        };
        self.rest().strip_prefix(token.as_bytes()).is_some_and(|after| !continues(after))
    }

    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.at(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, token: &str) -> Parsed {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Whether a `{` is next that does not open the file's metadata.
    pub fn at_brace(&self) -> bool {
        self.at("{") && !self.at("{-#")
    }

    /// Consumes the keywords and punctuation of `text`, however they are spaced.
    pub fn expect_text(&mut self, text: &str) -> Parsed {
        tokens(text).try_for_each(|token| self.expect(token))
    }

    pub fn at_text(&mut self, text: &str) -> bool {
        let start = self.position;
        let found = tokens(text).all(|token| self.eat(token));
        self.position = start;
        found
    }

    /// A bare identifier.
    pub fn word(&mut self, what: &str) -> Parsed<&'a str> {
        match self.peek() {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => Ok(self.take(self.run(0, is_word_byte))),
            _ => Err(self.expected(what)),
        }
    }

    /// An identifier with the `%`, `^`, `#` or `!` that leads it.
    pub(super) fn marked(&mut self, mark: u8, what: &str) -> Parsed<&'a str> {
        let mut length = self.run(1, |byte| is_word_byte(byte) || byte == b'-');
        if self.rest().get(length..).is_some_and(|last| last.starts_with(b"->")) {
            length = length.saturating_sub(1);
        }
        if self.peek() != mark || length == 0 {
            return Err(self.expected(what));
        }
        Ok(self.take(1 + length))
    }

    /// The length of the string literal that is next, with its quotes.
    pub(super) fn string_length(&self) -> Parsed<usize> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let (rest, mut length) = (self.rest(), 1);
        while let Some(unread) = rest.get(length..)
            && let Some(offset) = memchr::memchr3(b'"', b'\\', b'\n', unread)
        {
            match unread[offset] {
                b'"' => return Ok(length + offset + 1),
                b'\\' => length += offset + 2,
                _ => break,
            }
        }
        Err(self.error("this string has no closing quote"))
    }

    pub fn string(&mut self) -> Parsed<Cow<'a, [u8]>> {
        let start = self.position;
        let literal = self.take(self.string_length()?).as_bytes();
        unescape(&literal[1..literal.len() - 1]).ok_or_else(|| {
            self.error_at(start, "this string has an unknown escape")
                .help(r#"the escapes are \\, \", \n, \t, and \ with two hexadecimal digits"#)
        })
    }

    /// A string that is the name of something.
    pub(super) fn quoted_name(&mut self) -> Parsed<Arc<str>> {
        let start = self.position;
        match self.string()? {
            Cow::Borrowed(bytes) => Ok(self.intern(&self.text[start + 1..][..bytes.len()])),
            Cow::Owned(bytes) => str::from_utf8(&bytes)
                .map(Arc::from)
                .map_err(|_| self.error_at(start, "this name is not UTF-8 text")),
        }
    }

    /// A bare identifier or a string.
    pub(super) fn name(&mut self, what: &str) -> Parsed<Arc<str>> {
        if self.peek() == b'"' {
            return self.quoted_name();
        }
        self.word(what).map(|word| self.intern(word))
    }

    /// One or more items with commas between them.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        loop {
            items.push(item(self)?);
            if !self.eat(",") {
                return Ok(items);
            }
        }
    }

    /// Any number of items between the two characters of `brackets`.
    #[inline]
    pub fn list<T>(
        &mut self,
        brackets: &str,
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let (open, close) = brackets.split_at(1);
        self.expect(open)?;
        let items = if self.at(close) { Vec::new() } else { self.separated(item)? };
        if !self.eat(close) {
            return Err(self.expected(&format!("`,` or `{close}`")));
        }
        Ok(items)
    }

    /// The token that starts at `position`.
    pub(super) fn span_at(&self, position: usize) -> Span {
        let bytes = self.text.as_bytes();
        let is_token = |byte: &&u8| is_word_byte(**byte) || **byte == b'"';
        let length = 1 + bytes.iter().skip(position + 1).take_while(is_token).count();
        // What is missing at the end of a chunk belongs to its last line, not to the separator.
        let start = position.min(self.text.trim_end().len());
        self.source.span(start..(start + length).min(bytes.len()))
    }

    #[cold]
    pub fn error_at(&self, position: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(&self.span_at(position))
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.error_at(self.position, message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Diagnostic {
        if self.rest().is_empty() {
            let error = self.error(format!("expected {what}, but the text ends"));
            return error.help("the file may have been cut short");
        }
        self.error(format!("expected {what}"))
    }
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let length = rest.bytes().take_while(|&byte| is_word_byte(byte)).count().max(1);
        let token;
        (token, rest) = rest.split_at_checked(length)?;
        Some(token)
    })
}

fn unescape(mut text: &[u8]) -> Option<Cow<'_, [u8]>> {
    let mut bytes = Vec::new();
    while let Some(backslash) = memchr::memchr(b'\\', text) {
        let digit = |byte: u8| char::from(byte).to_digit(16);
        let (byte, length) = match text[backslash + 1..] {
            [byte @ (b'"' | b'\\'), ..] => (byte, 2),
            [b'n', ..] => (b'\n', 2),
            [b't', ..] => (b'\t', 2),
            [high, low, ..] => ((digit(high)? * 16 + digit(low)?) as u8, 3),
            _ => return None,
        };
        bytes.extend_from_slice(&text[..backslash]);
        bytes.push(byte);
        text = &text[backslash + length..];
    }
    if bytes.is_empty() {
        return Some(Cow::Borrowed(text));
    }
    bytes.extend_from_slice(text);
    Some(Cow::Owned(bytes))
}
