//! The ways in which custom syntax spells one attribute.

use super::Writer;
use crate::parse::{Parsed, Parser};
use crate::print::{Separated, SymbolName, untyped};
use crate::{Attribute, Elements, Signedness, Type};

#[derive(Clone, Copy)]
pub(crate) enum Style {
    /// As in a dictionary.
    Full,
    /// `true`. Some other attributes would take a `: type` after them for their own.
    Bool,
    /// `3`, for an integer of this type.
    Integer(u32, Signedness),
    /// `0.5`.
    F64,
    /// `[1, 2]`, for a list of `i64` as the op's dialect stores them.
    Integers,
    /// `"text"`.
    String,
    /// `@name`, for a reference.
    Symbol,
    /// `@name`, for a string.
    SymbolName,
    Type,
    /// This keyword, for `true`.
    Flag(&'static str),
    /// This keyword, for a unit attribute.
    Marker(&'static str),
    /// One of these keywords, for a string.
    Keyword(&'static [&'static str]),
    /// One of these keywords, for its index as an `i64`.
    Numbered(&'static [&'static str]),
    /// `LT`, for an enum of this kind in the op's dialect.
    Case(&'static str),
    /// `[HIGH, HIGH]`, for an array of StableHLO's precisions.
    Precisions,
    /// `<...>`, for the attribute that has this in front.
    After(&'static str),
}

impl Style {
    pub const I32: Self = Self::Integer(32, Signedness::Signless);
    pub const I64: Self = Self::Integer(64, Signedness::Signless);

    pub(super) fn is_next(self, parser: &Parser) -> bool {
        match self {
            Self::Symbol | Self::SymbolName => parser.at("@"),
            Self::Flag(keyword) | Self::Marker(keyword) => parser.at(keyword),
            Self::Keyword(keywords) => keywords.iter().any(|keyword| parser.at(keyword)),
            _ => false,
        }
    }

    pub fn read(self, parser: &mut Parser, dialect: &str) -> Parsed<Attribute> {
        Ok(match self {
            Self::Full | Self::Bool => parser.attribute()?,
            Self::Integer(bits, signedness) => {
                parser.number_of_type(&Type::Integer { bits, signedness })?
            }
            Self::F64 => parser.number_of_type(&Type::Float("f64"))?,
            Self::Integers if dialect == "stablehlo" => parser.integer_list()?,
            Self::Integers => integers(dialect, &parser.list("[]", Parser::integer)?),
            Self::String => Attribute::String(parser.string()?.into()),
            Self::Symbol => parser.symbol_reference()?,
            Self::SymbolName => Attribute::string(&parser.symbol_name()?),
            Self::Type => Attribute::Type(parser.ty()?),
            Self::Flag(keyword) => parser.expect(keyword).map(|()| Attribute::Bool(true))?,
            Self::Marker(keyword) => parser.expect(keyword).map(|()| Attribute::Unit)?,
            Self::Keyword(keywords) => Attribute::string(keywords[choose(parser, keywords)?]),
            Self::Numbered(keywords) => Attribute::integer(choose(parser, keywords)? as i64, 64),
            Self::Case(kind) => {
                let case = parser.word("the name of a case")?;
                let [dialect, kind, case] = [dialect, kind, case].map(|word| parser.intern(word));
                Attribute::Enum { dialect, kind, case }
            }
            Self::Precisions => {
                parser.remembered(|all| &mut all.precisions, b']', read_precisions)?
            }
            Self::After(head) => Attribute::Opaque(parser.opaque_text(head)?.into()),
        })
    }

    pub fn write(self, writer: &mut Writer, value: &Attribute) -> Option<()> {
        let dialect = writer.op.dialect();
        match (self, value) {
            (Self::Full, _)
            | (Self::Bool, Attribute::Bool(_))
            | (Self::String, Attribute::String(_))
            | (Self::Symbol, Attribute::Symbol(_))
            | (Self::Type, Attribute::Type(_)) => writer.put(value),
            (Self::Integer(bits, signedness), Attribute::Integer(number, ty))
                if *ty == Type::Integer { bits, signedness } =>
            {
                writer.put(number)
            }
            (Self::F64, Attribute::Float(_, Type::Float("f64"))) => writer.put(untyped(value)),
            (Self::Integers, _) => {
                let values =
                    value.to_ints().filter(|values| integers(dialect, values) == *value)?;
                writer.put(format_args!("[{}]", Separated(values.iter())))
            }
            (Self::SymbolName, Attribute::String(_)) => writer.put(SymbolName(value.as_str()?)),
            (Self::Flag(keyword), Attribute::Bool(true))
            | (Self::Marker(keyword), Attribute::Unit) => writer.put(keyword),
            (Self::Keyword(keywords), Attribute::String(_)) => {
                writer.put(value.as_str().filter(|keyword| keywords.contains(keyword))?)
            }
            (Self::Numbered(keywords), Attribute::Integer(index, ty))
                if *ty == Type::signless(64) =>
            {
                writer.put(keywords.get(usize::try_from(*index).ok()?)?)
            }
            (Self::Case(kind), _) => writer.put(case_of(value, dialect, kind)?),
            (Self::Precisions, Attribute::Array(items)) => {
                let cases = items.iter().map(|item| case_of(item, "stablehlo", "precision"));
                let cases: Vec<_> = cases.collect::<Option<_>>()?;
                writer.put(format_args!("[{}]", Separated(cases.iter())))
            }
            (Self::After(head), Attribute::Opaque(text)) => {
                writer.put(text.strip_prefix(head).filter(|body| body.starts_with('<'))?)
            }
            _ => None,
        }
    }
}

/// StableHLO keeps lists in dense arrays, and MHLO in constant tensors.
fn integers(dialect: &str, values: &[i64]) -> Attribute {
    match dialect {
        "mhlo" => Elements::of_integers(&[values.len()], values, Type::signless(64)).into(),
        "shape" => Elements::of_integers(&[values.len()], values, Type::Index).into(),
        _ => Attribute::integers(values, 64),
    }
}

fn read_precisions(parser: &mut Parser) -> Parsed<Attribute> {
    let read = |parser: &mut Parser| Style::Case("precision").read(parser, "stablehlo");
    Ok(Attribute::Array(parser.list("[]", read)?.into()))
}

fn choose(parser: &mut Parser, keywords: &[&str]) -> Parsed<usize> {
    let index = keywords.iter().position(|keyword| parser.eat(keyword));
    index.ok_or_else(|| parser.expected(&format!("one of {}", keywords.join(", "))))
}

fn case_of<'a>(value: &'a Attribute, own_dialect: &str, own_kind: &str) -> Option<&'a str> {
    let Attribute::Enum { dialect, kind, case } = value else { return None };
    let is_word = case.starts_with(|first: char| first.is_ascii_alphabetic());
    (is_word && **dialect == *own_dialect && **kind == *own_kind).then_some(case)
}
