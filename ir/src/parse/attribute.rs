//! Attributes, but for constant tensors.

use std::sync::Arc;

use super::{Parsed, Parser};
use crate::dialect::{convolution, record};
use crate::{Attribute, Dictionary};

impl Parser<'_> {
    pub fn attribute(&mut self) -> Parsed<Attribute> {
        Ok(match self.peek() {
            b'"' => Attribute::String(self.string()?.into()),
            b'-' | b'0'..=b'9' => self.typed_number()?,
            b'[' => Attribute::Array(self.nested(|p| p.list("[]", Self::attribute))?.into()),
            b'{' => Attribute::Dictionary(self.dictionary()?),
            b'@' => self.symbol_reference()?,
            b'#' => self.nested(Self::dialect_attribute)?,
            b'(' | b'!' => Attribute::Type(self.ty()?),
            _ => self.keyword_attribute()?,
        })
    }

    fn keyword_attribute(&mut self) -> Parsed<Attribute> {
        let start = self.position;
        Ok(match self.word("an attribute")? {
            "true" => Attribute::Bool(true),
            "false" => Attribute::Bool(false),
            "unit" => Attribute::Unit,
            "array" => self.dense_array()?,
            "dense" => self.dense()?,
            "dense_resource" => self.dense_resource()?,
            word @ ("affine_map" | "affine_set" | "strided" | "sparse" | "opaque") => {
                let text = self.opaque_text(word)?;
                self.with_optional_type(text)?
            }
            _ => {
                self.position = start;
                Attribute::Type(self.ty()?)
            }
        })
    }

    pub fn dictionary(&mut self) -> Parsed<Dictionary> {
        self.remembered(|all| &mut all.dictionaries, b'}', |p| p.nested(Self::entries))
    }

    fn entries(&mut self) -> Parsed<Dictionary> {
        let start = self.position;
        let entries = self.list("{}", Self::entry)?;
        let count = entries.len();
        let dictionary = Dictionary::from_iter(entries);
        if dictionary.len() < count {
            return Err(self.error_at(start, "this dictionary has two entries of one name"));
        }
        Ok(dictionary)
    }

    pub fn optional_dictionary(&mut self) -> Parsed<Dictionary> {
        if self.at_brace() { self.dictionary() } else { Ok(Dictionary::default()) }
    }

    fn entry(&mut self) -> Parsed<(Arc<str>, Attribute)> {
        let name = self.name("the name of an attribute")?;
        Ok((name, if self.eat("=") { self.attribute()? } else { Attribute::Unit }))
    }

    pub fn symbol_name(&mut self) -> Parsed<Arc<str>> {
        self.expect("@")?;
        self.name("the name of a symbol")
    }

    pub fn symbol_reference(&mut self) -> Parsed<Attribute> {
        let mut path = vec![self.symbol_name()?];
        while self.eat("::") {
            path.push(self.symbol_name()?);
        }
        Ok(Attribute::Symbol(path.into()))
    }

    fn dense_array(&mut self) -> Parsed<Attribute> {
        self.expect("<")?;
        let ty = self.ty()?;
        let items = match self.eat(":") {
            true => self.separated(|parser| parser.number_of_type(&ty))?,
            false => Vec::new(),
        };
        self.expect(">")?;
        Ok(Attribute::DenseArray(ty, items.into()))
    }

    fn dialect_attribute(&mut self) -> Parsed<Attribute> {
        let start = self.position;
        let marked = self.marked(b'#', "an attribute")?;
        if let Some(value) = self.alias(marked)? {
            return Ok(value);
        }
        let name = &marked[1..];
        let text = match name.split_once('.') {
            Some(("stablehlo" | "mhlo", "conv")) => {
                self.expect("<")?;
                let dimensions = convolution::read_dimensions(self, name)?;
                return self.expect(">").map(|()| dimensions);
            }
            Some(_) if record::is_record(name) => return record::read(self, name),
            // TensorFlow's attributes were once in the `tf` dialect.
            Some(("tf_type" | "tf", "func")) => return self.function_attribute(),
            Some(("tf", name)) => self.opaque_text(format_args!("#tf_type.{name}"))?,
            None if !self.at("<") => return Err(self.undefined_alias(marked, start)),
            None if let Some(case) = self.enum_case(name) => return Ok(case),
            _ => self.opaque_text(marked)?,
        };
        self.with_optional_type(text)
    }

    /// `<kind CASE>`, or `None` with nothing consumed.
    fn enum_case(&mut self, dialect: &str) -> Option<Attribute> {
        let start = self.position;
        let word = |parser: &mut Self| {
            let word = parser.take(parser.run(0, super::cursor::is_word_byte));
            (!word.is_empty()).then(|| parser.intern(word))
        };
        if self.eat("<")
            && let (Some(kind), Some(case)) = (word(self), word(self))
            && self.eat(">")
        {
            return Some(Attribute::Enum { dialect: self.intern(dialect), kind, case });
        }
        self.position = start;
        None
    }

    fn function_attribute(&mut self) -> Parsed<Attribute> {
        self.expect("<")?;
        let name = if self.at("@") { self.symbol_name()? } else { self.quoted_name()? };
        self.expect(",")?;
        let attributes = self.dictionary()?;
        self.expect(">")?;
        Ok(Attribute::Function { name, attributes })
    }

    fn with_optional_type(&mut self, text: String) -> Parsed<Attribute> {
        Ok(match self.eat(":") {
            true => Attribute::Typed(text.into(), self.ty()?),
            false => Attribute::Opaque(text.into()),
        })
    }
}
