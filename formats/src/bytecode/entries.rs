//! Attributes and types by their index, each decoded once.
//!
//! Entries refer to each other, so a few bytes can stand for a huge tree. Every use of an entry is
//! charged at the size of its tree, and a file's budget is in proportion to its length.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;

use devplace_diagnostic::Source;
use devplace_ir::{Attribute, Location, MAX_NESTING, Type};
use devplace_tensor::Bytes;

use super::cursor::Cursor;
use super::sections::{Entry, Sections};
use super::{Decoded, Fault, damaged};

const FREE_PARTS: u64 = 1 << 20;
const PARTS_PER_BYTE: u64 = 32;

/// This many bytes of a copied name cost as much as one part.
const BYTES_PER_PART: usize = 32;

pub(super) struct Entries<'a> {
    pub sections: &'a Sections<'a>,
    pub file: &'a Bytes,
    /// Each with its number of parts.
    pub locations: HashMap<u64, (Location, usize)>,
    attributes: Cache<Attribute>,
    types: Cache<Type>,
    spent: u64,
    /// How many entries are being decoded, one inside the other.
    depth: usize,
    /// The greatest depth reached inside the innermost of them.
    deepest: usize,
}

/// The entries that are decoded so far, by their index.
type Cache<T> = Vec<Option<(T, Tree)>>;

/// The size of an entry with all that it refers to.
#[derive(Clone, Copy)]
struct Tree {
    parts: u64,
    height: usize,
}

impl<'a> Entries<'a> {
    pub fn new(sections: &'a Sections<'a>, file: &'a Bytes) -> Self {
        Self {
            sections,
            file,
            locations: HashMap::new(),
            attributes: vec![None; sections.attributes.len()],
            types: vec![None; sections.types.len()],
            spent: 0,
            depth: 0,
            deepest: 0,
        }
    }

    pub fn attribute(&mut self, from: &mut Cursor) -> Decoded<Attribute> {
        let index = from.unsigned()?;
        self.attribute_at(from, index)
    }

    pub fn attribute_at(&mut self, from: &Cursor, index: u64) -> Decoded<Attribute> {
        let Entry { dialect, data } = from.item(&self.sections.attributes, index)?;
        let mut data = *data;
        self.once(
            index,
            |this| &mut this.attributes,
            |this| match dialect.as_deref() {
                Some("builtin") => this.builtin_attribute(&mut data),
                Some("vhlo") => this.vhlo_attribute(&mut data),
                Some(other) => {
                    Err(Fault::Unsupported(format!("an attribute of the dialect `{other}`")))
                }
                None => parse_attribute(&String::from_utf8_lossy(data.terminated()?)),
            },
        )
    }

    pub fn ty(&mut self, from: &mut Cursor) -> Decoded<Type> {
        let index = from.unsigned()?;
        self.type_at(from, index)
    }

    pub fn type_at(&mut self, from: &Cursor, index: u64) -> Decoded<Type> {
        let Entry { dialect, data } = from.item(&self.sections.types, index)?;
        let mut data = *data;
        self.once(
            index,
            |this| &mut this.types,
            |this| match dialect.as_deref() {
                Some("builtin") => this.builtin_type(&mut data),
                Some("vhlo") => this.vhlo_type(&mut data),
                Some(other) => Err(Fault::Unsupported(format!("a type of the dialect `{other}`"))),
                None => match parse_attribute(&String::from_utf8_lossy(data.terminated()?))? {
                    Attribute::Type(ty) => Ok(ty),
                    _ => Err(data.fault("a type is expected")),
                },
            },
        )
    }

    pub fn types(&mut self, from: &mut Cursor) -> Decoded<Vec<Type>> {
        from.list(|from| self.ty(from))
    }

    /// A string attribute that names something.
    pub fn name(&mut self, from: &mut Cursor) -> Decoded<Arc<str>> {
        let attribute = self.attribute(from)?;
        self.copy_name(&attribute)?.ok_or_else(|| from.fault("a string is expected"))
    }

    /// `None` unless `attribute` is a string.
    pub fn copy_name(&mut self, attribute: &Attribute) -> Decoded<Option<Arc<str>>> {
        let Attribute::String(bytes) = attribute else { return Ok(None) };
        self.charge((bytes.len() / BYTES_PER_PART) as u64)?;
        Ok(Some(String::from_utf8_lossy(bytes).into()))
    }

    /// The text of an entry that is part of another, which the IR keeps as text.
    pub fn text_of(&mut self, entry: impl Display) -> Decoded<String> {
        const MAX_TEXT: usize = 1024;
        let mut text = std::io::Cursor::new([0; MAX_TEXT]);
        write!(text, "{entry}").map_err(|_| {
            Fault::TooLarge(format!("a part of an attribute or a type is over {MAX_TEXT} bytes"))
        })?;
        self.charge(text.position() / BYTES_PER_PART as u64)?;
        Ok(String::from_utf8_lossy(&text.get_ref()[..text.position() as usize]).into())
    }

    pub fn charge(&mut self, parts: u64) -> Decoded {
        let budget = FREE_PARTS + PARTS_PER_BYTE * self.file.len() as u64;
        self.spent = self.spent.saturating_add(parts);
        if self.spent > budget {
            return Err(Fault::TooLarge(format!(
                "what it shares unfolds to over {PARTS_PER_BYTE} parts for each of its bytes"
            )));
        }
        Ok(())
    }

    fn once<T: Clone>(
        &mut self,
        index: u64,
        known: fn(&mut Self) -> &mut Cache<T>,
        decode: impl FnOnce(&mut Self) -> Decoded<T>,
    ) -> Decoded<T> {
        if let Some((value, tree)) = known(self)[index as usize].clone() {
            self.charge(tree.parts)?;
            return self.reach(self.depth + tree.height).map(|()| value);
        }
        let (spent, outer_deepest) = (self.spent, std::mem::take(&mut self.deepest));
        self.depth += 1;
        self.charge(1)?;
        self.reach(self.depth)?;
        let value = decode(self)?;
        self.depth -= 1;
        let tree = Tree { parts: self.spent - spent, height: self.deepest - self.depth };
        known(self)[index as usize] = Some((value.clone(), tree));
        self.reach(outer_deepest).map(|()| value)
    }

    /// Also stops an entry that contains itself.
    fn reach(&mut self, depth: usize) -> Decoded {
        if depth > MAX_NESTING {
            let limit = format!("an attribute or a type nests more than {MAX_NESTING} levels deep");
            return Err(Fault::TooLarge(limit));
        }
        self.deepest = self.deepest.max(depth);
        Ok(())
    }
}

/// An attribute or a type from its MLIR text.
pub(super) fn parse_attribute(text: &str) -> Decoded<Attribute> {
    let source = Source::new("", format!("module attributes {{in.text = {text}}} {{}}"));
    let unreadable = |why: &str| damaged(format!("an attribute or a type is not MLIR text: {why}"));
    let module = devplace_ir::parse(&source).map_err(|error| unreadable(error.message()))?;
    let attribute = module[module.root()].attribute("in.text");
    attribute.cloned().ok_or_else(|| unreadable("more text follows it"))
}
