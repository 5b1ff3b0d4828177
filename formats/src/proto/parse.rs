//! Reads a message from text, by turning the text into the binary form.

use bytes::Bytes;
use devplace_diagnostic::{Diagnostic, Source};
use prost::encoding::{WireType, encode_key, encode_varint};

use super::{EXPANDED_ASSET, Field, Kind, Message};

/// The same as in the binary form, where it is `prost`'s limit.
const MAX_NESTING: usize = 100;

/// A length is known only after its content, so it always gets room for 35 bits.
const LENGTH_BYTES: usize = 5;

type Parsed<T = ()> = Result<T, Diagnostic>;

struct Parser<'a> {
    source: &'a Source,
    /// What is left to read.
    rest: &'a str,
    wire: Vec<u8>,
}

pub(crate) fn parse<M: Message>(source: &Source) -> Parsed<M> {
    let mut parser = Parser { source, rest: source.text(), wire: Vec::new() };
    while parser.peek().is_some() {
        parser.field(M::fields(), 0)?;
    }
    M::decode(Bytes::from(parser.wire))
        .map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", source.name())))
}

impl<'a> Parser<'a> {
    fn field(&mut self, fields: &'static [Field], depth: usize) -> Parsed {
        let field = if self.eat(b'[') {
            let name = self.word("the name of an extension")?;
            self.expect(b']')?;
            Some(&EXPANDED_ASSET).filter(|field| field.name == name)
        } else {
            let name = self.word("the name of a field")?;
            fields.iter().find(|field| field.name == name)
        };
        self.eat(b':');
        if !self.eat(b'[') {
            self.value(field, depth)?;
        } else if !self.eat(b']') {
            self.value(field, depth)?;
            while self.eat(b',') {
                self.value(field, depth)?;
            }
            self.expect(b']')?;
        }
        let _ = self.eat(b',') || self.eat(b';');
        Ok(())
    }

    fn value(&mut self, field: Option<&Field>, depth: usize) -> Parsed {
        let Some(field) = field else { return self.skip_value(depth) };
        match field.kind {
            Kind::Message(fields) => self.delimited(field, |p| p.message(fields(), depth + 1))?,
            Kind::Bytes => self.delimited(field, Self::strings)?,
            Kind::Bool => {
                let value = self.scalar("true or false", boolean)?;
                self.varint(field, value.into());
            }
            Kind::Integer { least, greatest } => {
                let named = |word: &str| (field.values?.number)(word).map(i128::from);
                let value = self.scalar(&format!("a value for `{}`", field.name), |word| {
                    integer(word).or_else(|| named(word)).filter(|n| (least..=greatest).contains(n))
                })?;
                self.varint(field, value as u64);
            }
            Kind::Float => {
                let value: f32 = self.scalar("a number", float)?;
                encode_key(field.tag, WireType::ThirtyTwoBit, &mut self.wire);
                self.wire.extend(value.to_le_bytes());
            }
            Kind::Double => {
                let value: f64 = self.scalar("a number", float)?;
                encode_key(field.tag, WireType::SixtyFourBit, &mut self.wire);
                self.wire.extend(value.to_le_bytes());
            }
        }
        Ok(())
    }

    fn skip_value(&mut self, depth: usize) -> Parsed {
        let length = self.wire.len();
        match self.peek() {
            Some(b'{' | b'<') => self.message(&[], depth + 1)?,
            Some(b'"' | b'\'') => self.strings()?,
            _ => self.word("a value").map(drop)?,
        }
        self.wire.truncate(length);
        Ok(())
    }

    fn message(&mut self, fields: &'static [Field], depth: usize) -> Parsed {
        if depth > MAX_NESTING {
            return Err(self.error(format!("messages nest more than {MAX_NESTING} deep")));
        }
        let close = if self.eat(b'<') { b'>' } else { self.expect(b'{').map(|()| b'}')? };
        while !self.eat(close) {
            self.field(fields, depth)?;
        }
        Ok(())
    }

    fn varint(&mut self, field: &Field, value: u64) {
        encode_key(field.tag, WireType::Varint, &mut self.wire);
        encode_varint(value, &mut self.wire);
    }

    fn delimited(&mut self, field: &Field, content: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        encode_key(field.tag, WireType::LengthDelimited, &mut self.wire);
        let start = self.wire.len();
        self.wire.extend([0; LENGTH_BYTES]);
        content(self)?;
        let length = (self.wire.len() - start - LENGTH_BYTES) as u64;
        for (index, byte) in self.wire[start..][..LENGTH_BYTES].iter_mut().enumerate() {
            let continues = if index + 1 < LENGTH_BYTES { 0x80 } else { 0 };
            *byte = (length >> (7 * index)) as u8 & 0x7f | continues;
        }
        Ok(())
    }

    /// Literals side by side are one string.
    fn strings(&mut self) -> Parsed {
        if !matches!(self.peek(), Some(b'"' | b'\'')) {
            return Err(self.expected("a string"));
        }
        while let Some(quote @ (b'"' | b'\'')) = self.peek() {
            self.advance(1);
            loop {
                let plain = self.run(|byte| byte != quote && byte != b'\\' && byte != b'\n');
                self.wire.extend(plain.as_bytes());
                match self.rest.bytes().next() {
                    Some(b'\\') => self.escape().ok_or_else(|| self.error("bad escape"))?,
                    Some(byte) if byte == quote => break,
                    _ => return Err(self.error("this string does not end")),
                }
            }
            self.advance(1);
        }
        Ok(())
    }

    fn escape(&mut self) -> Option<()> {
        let letter = self.rest.as_bytes().get(1).copied().filter(u8::is_ascii)?;
        self.advance(if letter.is_ascii_digit() { 1 } else { 2 });
        let byte = match letter {
            b'0'..=b'7' => self.digits(8, 3)?.try_into().ok()?,
            b'x' | b'X' => self.digits(16, 2)? as u8,
            b'u' | b'U' => {
                let character =
                    char::from_u32(self.digits(16, if letter == b'u' { 4 } else { 8 })?)?;
                self.wire.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
                return Some(());
            }
            b'\\' | b'\'' | b'"' | b'?' => letter,
            _ => 7 + b"abtnvfr".iter().position(|&known| known == letter)? as u8,
        };
        self.wire.push(byte);
        Some(())
    }

    fn digits(&mut self, radix: u32, most: usize) -> Option<u32> {
        let count = self.rest.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        u32::from_str_radix(self.advance(count), radix).ok()
    }

    fn scalar<T>(&mut self, what: &str, convert: impl FnOnce(&str) -> Option<T>) -> Parsed<T> {
        self.peek();
        let start = self.rest;
        convert(self.word(what)?).ok_or_else(|| {
            self.rest = start;
            self.expected(what)
        })
    }

    /// A name or a number.
    fn word(&mut self, what: &str) -> Parsed<&'a str> {
        self.peek();
        match self.run(|byte| byte.is_ascii_alphanumeric() || b"_.+-/".contains(&byte)) {
            "" => Err(self.expected(what)),
            word => Ok(word),
        }
    }

    /// The next byte after spaces and comments.
    fn peek(&mut self) -> Option<u8> {
        loop {
            self.rest = self.rest.trim_ascii_start();
            match self.rest.bytes().next() {
                Some(b'#') => self.run(|byte| byte != b'\n' && byte != b'\r'),
                next => return next,
            };
        }
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.advance(found.into());
        found
    }

    fn expect(&mut self, byte: u8) -> Parsed {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(byte)))) }
    }

    /// `accepts` must treat all bytes beyond ASCII alike.
    fn run(&mut self, accepts: impl Fn(u8) -> bool) -> &'a str {
        self.advance(self.rest.bytes().take_while(|&byte| accepts(byte)).count())
    }

    fn advance(&mut self, count: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(count);
        taken
    }

    fn expected(&self, what: &str) -> Diagnostic {
        match self.rest {
            "" => self
                .error(format!("the file ends where {what} should be"))
                .help("it may be cut short; copy it again"),
            _ => self.error(format!("expected {what}")),
        }
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        let position = self.source.text().len() - self.rest.len();
        Diagnostic::new(message).at(&self.source.span(position..position + 1))
    }
}

fn boolean(word: &str) -> Option<bool> {
    match word {
        "true" | "True" | "t" | "1" => Some(true),
        "false" | "False" | "f" | "0" => Some(false),
        _ => None,
    }
}

fn integer(word: &str) -> Option<i128> {
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    let magnitude = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    magnitude.ok().map(|magnitude| sign * i128::from(magnitude))
}

fn float<T: std::str::FromStr>(word: &str) -> Option<T> {
    word.parse().ok().or_else(|| word.strip_suffix(['f', 'F'])?.parse().ok())
}
