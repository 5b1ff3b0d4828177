//! Attributes as text.

use std::fmt::{self, Display, Write};

use super::Separated;
use super::float::FloatText;
use crate::dialect::{convolution, record};
use crate::float::{F64, FloatFormat};
use crate::{Attribute, Dictionary, Op, Type, registry};

impl Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unit => f.write_str("unit"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(_, ty) | Self::Float(_, ty) => write!(f, "{} : {ty}", untyped(self)),
            Self::String(bytes) => Quoted(bytes).fmt(f),
            Self::Type(ty) => ty.fmt(f),
            Self::Symbol(path) => path.iter().enumerate().try_for_each(|(index, name)| {
                write!(f, "{}{}", if index == 0 { "" } else { "::" }, SymbolName(name))
            }),
            Self::Array(items) => write!(f, "[{}]", Separated(items.iter().map(array_item))),
            Self::DenseArray(ty, items) if items.is_empty() => write!(f, "array<{ty}>"),
            Self::DenseArray(ty, items) => {
                write!(f, "array<{ty}: {}>", Separated(items.iter().map(untyped)))
            }
            Self::Dictionary(entries) => entries.fmt(f),
            Self::Elements(elements) => elements.fmt(f),
            Self::Enum { dialect, kind, case } => write!(f, "#{dialect}<{kind} {case}>"),
            Self::Record { name, fields } => write_record(f, name, fields),
            Self::Function { name, attributes } if name.is_empty() => {
                write!(f, "#tf_type.func<\"\", {attributes}>")
            }
            Self::Function { name, attributes } => {
                write!(f, "#tf_type.func<{}, {attributes}>", SymbolName(name))
            }
            Self::Opaque(text) => f.write_str(text),
            Self::Typed(text, ty) => write!(f, "{text} : {ty}"),
        }
    }
}

/// A number without its type; any other attribute as it is.
pub(crate) fn untyped(attribute: &Attribute) -> impl Display {
    fmt::from_fn(move |f| match attribute {
        Attribute::Integer(value, _) => write!(f, "{value}"),
        Attribute::Float(value, ty) => float_text(*value, ty).fmt(f),
        _ => attribute.fmt(f),
    })
}

fn float_text(value: f64, ty: &Type) -> FloatText {
    let format = FloatFormat::of(ty).unwrap_or(&F64);
    FloatText::new(format, format.encode(value))
}

/// In an array, a number goes without the type that it would have by default.
fn array_item(item: &Attribute) -> impl Display {
    fmt::from_fn(move |f| match item {
        Attribute::Integer(value, ty) if *ty == Type::signless(64) => write!(f, "{value}"),
        Attribute::Float(value, ty @ Type::Float("f64"))
            if let FloatText::Decimal(text) = float_text(*value, ty) =>
        {
            f.write_str(&text)
        }
        _ => item.fmt(f),
    })
}

fn write_record(f: &mut fmt::Formatter, name: &str, fields: &Dictionary) -> fmt::Result {
    write!(f, "#{name}<")?;
    if name.ends_with(".conv") {
        match convolution::lettered_dimensions(fields) {
            Some(dimensions) => return write!(f, "{dimensions}>"),
            None => f.write_str("raw ")?,
        }
    }
    record::write_fields(f, name, fields)?;
    f.write_char('>')
}

impl Display for Dictionary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Entries(self.iter().collect()).fmt(f)
    }
}

/// Some of an op's attributes, in order of name. Printed as a dictionary.
pub(crate) struct Entries<'a>(pub Vec<(&'a str, &'a Attribute)>);

impl<'a> Entries<'a> {
    pub fn all(op: &'a Op) -> Self {
        let mut entries: Vec<_> = op.properties.iter().chain(op.attributes.iter()).collect();
        entries.sort_by_key(|&(name, _)| name);
        entries.dedup_by_key(|(name, _)| *name);
        Self(entries)
    }

    /// What the op's definition has is a property, even if whoever built the op did not know.
    pub fn properties_and_attributes(op: &'a Op) -> (Self, Self) {
        let definition = registry::definition(&op.name);
        let (properties, attributes) = Self::all(op).0.into_iter().partition(|(name, _)| {
            op.properties.get(name).is_some()
                || definition.is_some_and(|known| known.has_property(name))
        });
        (Self(properties), Self(attributes))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// ` <{...}>`, or nothing.
    pub fn as_properties(&self) -> impl Display {
        fmt::from_fn(move |f| if self.is_empty() { Ok(()) } else { write!(f, " <{self}>") })
    }

    /// ` {...}`, or nothing.
    pub fn as_attributes(&self) -> impl Display {
        fmt::from_fn(move |f| if self.is_empty() { Ok(()) } else { write!(f, " {self}") })
    }
}

impl Display for Entries<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let entries = self.0.iter().map(|&(name, value)| {
            fmt::from_fn(move |f| {
                write_name(f, name)?;
                if matches!(value, Attribute::Unit) { Ok(()) } else { write!(f, " = {value}") }
            })
        });
        write!(f, "{{{}}}", Separated(entries))
    }
}

pub(crate) struct SymbolName<'a>(pub &'a str);

impl Display for SymbolName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('@')?;
        write_name(f, self.0)
    }
}

/// In quotes, unless it is a bare identifier.
fn write_name(f: &mut fmt::Formatter, name: &str) -> fmt::Result {
    let is_bare = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$.".contains(&byte));
    if is_bare { f.write_str(name) } else { Quoted(name.as_bytes()).fmt(f) }
}

/// A string literal, which is all ASCII.
pub(super) struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b'\\' => f.write_str("\\\\")?,
                b' '..=b'~' if byte != b'"' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    }
}
