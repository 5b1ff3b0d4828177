//! Writes an op by its syntax. Its regions are left as holes, for the printer to fill once the
//! syntax is known to fit; so nothing is ever printed twice.

use std::fmt::{Display, Write};

use super::{Body, Piece, Syntax, shows};
use crate::print::{Entries, Names, Separated, Signature};
use crate::{Attribute, Module, Op, Region, Type, ValueId, dialect, registry};

pub(crate) enum Hole<'a> {
    Region(&'a Region, Body),
    /// An op in the generic form, without the names of its results.
    Op(&'a Op),
}

pub(crate) struct Writer<'a, 'b> {
    pub module: &'a Module,
    pub op: &'a Op,
    pub names: &'b Names,
    pub shown: Shown,
    syntax: Syntax,
    indent: usize,
    out: &'b mut String,
    /// Each with its offset in `out`.
    holes: Vec<(usize, Hole<'a>)>,
}

/// How much of the op the text so far accounts for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shown {
    pub operands: usize,
    pub regions: usize,
    pub successors: usize,
    pub operand_types: bool,
    pub result_types: bool,
    pub attributes: bool,
}

impl<'a, 'b> Writer<'a, 'b> {
    /// Appends what follows the op's name and returns the holes in it. `None` if the op has no
    /// syntax that fits; `out` may then end in part of an attempt.
    pub fn write(
        module: &'a Module,
        op: &'a Op,
        names: &'b Names,
        indent: usize,
        out: &'b mut String,
    ) -> Option<Vec<(usize, Hole<'a>)>> {
        let (syntax, shown, holes) = (dialect::syntax(&op.name)?, Shown::default(), Vec::new());
        let mut writer = Self { module, op, names, shown, syntax, indent, out, holes };
        writer.pieces(syntax)?;
        writer.is_complete().then_some(writer.holes)
    }

    fn is_complete(&self) -> bool {
        let Self { op, shown, .. } = self;
        shown.operands == op.operands.len()
            && shown.regions == op.regions.len()
            && shown.successors == op.successors.len()
            && (shown.operand_types || op.operands.is_empty())
            && (shown.result_types || op.results.is_empty())
            && (shown.attributes || self.other_attributes().is_empty())
    }

    /// Always succeeds; it returns an option so as to end a directive.
    pub fn put(&mut self, text: impl Display) -> Option<()> {
        write!(self.out, "{text}").ok()
    }

    pub fn pieces(&mut self, syntax: Syntax) -> Option<()> {
        syntax.iter().try_for_each(|piece| self.piece(piece))
    }

    fn piece(&mut self, piece: &Piece) -> Option<()> {
        let Self { module, op, indent, .. } = *self;
        match piece {
            Piece::Text(text) => self.put(text),
            Piece::NewLine => self.put(format_args!("\n{:indent$}", "")),
            Piece::Operand => self.operands(1),
            Piece::Operands => self.operands(op.operands.len() - self.shown.operands),
            Piece::Attr(name, style) => style.write(self, op.attribute(name)?),
            Piece::Dict => self.dictionary(" "),
            Piece::KeywordDict => self.dictionary(" attributes "),
            Piece::PropertiesAndDict => {
                self.shown.attributes = true;
                let (properties, attributes) = Entries::properties_and_attributes(op);
                self.put(format_args!(
                    "{}{}",
                    properties.as_properties(),
                    attributes.as_attributes()
                ))
            }
            Piece::Signature => {
                (self.shown.operand_types, self.shown.result_types) = (true, true);
                self.put(Signature(module.types_of(&op.operands), module.types_of(&op.results)))
            }
            Piece::OperandTypes => {
                self.shown.operand_types = true;
                self.types(&op.operands)
            }
            Piece::ResultTypes => {
                self.shown.result_types = true;
                self.types(&op.results)
            }
            Piece::Types(shorthand) => shorthand.write(self),
            Piece::Results(infer) => {
                self.shown.result_types = true;
                self.has_types(&op.results, &infer(module, op)?).then_some(())
            }
            Piece::Region(body) => self.region(*body),
            Piece::Group(group) => self.pieces(group),
            Piece::Optional(group) if self.has_content(group) => self.pieces(group),
            Piece::Optional(_) => Some(()),
            Piece::Either(first, second) => self.attempt(first).or_else(|| self.pieces(second)),
            Piece::Custom(directive) => (directive.write)(self),
        }
    }

    /// Writes all of `syntax`, or nothing.
    fn attempt(&mut self, syntax: Syntax) -> Option<()> {
        let (length, holes, shown) = (self.out.len(), self.holes.len(), self.shown);
        self.pieces(syntax).or_else(|| {
            self.out.truncate(length);
            self.holes.truncate(holes);
            self.shown = shown;
            None
        })
    }

    fn has_content(&self, group: Syntax) -> bool {
        let op = self.op;
        match group.iter().find(|piece| !matches!(piece, Piece::Text(_))) {
            Some(Piece::Operand | Piece::Operands) => self.shown.operands < op.operands.len(),
            Some(Piece::OperandTypes) => !op.operands.is_empty(),
            Some(Piece::ResultTypes) => !op.results.is_empty(),
            Some(Piece::Attr(name, _)) => {
                op.attribute(name).is_some_and(|value| !self.is_default(name, value))
            }
            _ => true,
        }
    }

    fn is_default(&self, name: &str, value: &Attribute) -> bool {
        dialect::defaults(&self.op.name)
            .iter()
            .any(|default| (default.0, &default.1) == (name, value))
    }

    /// Writes the next `count` operands.
    pub fn operands(&mut self, count: usize) -> Option<()> {
        let operands = self.op.operands.get(self.shown.operands..)?.get(..count)?;
        self.shown.operands += count;
        self.put(self.names.values(operands))
    }

    /// Writes one or more types.
    pub fn types(&mut self, values: &[ValueId]) -> Option<()> {
        values.first()?;
        self.put(Separated(self.module.types_of(values)))
    }

    pub fn has_types(&self, values: &[ValueId], types: &[Type]) -> bool {
        self.module.types_of(values).eq(types)
    }

    /// Writes `%name: type`.
    pub fn argument(&mut self, value: ValueId) -> Option<()> {
        self.put(format_args!("{}: {}", self.names.value(value), self.module.type_of(value)))
    }

    pub fn hole(&mut self, hole: Hole<'a>) {
        self.holes.push((self.out.len(), hole));
    }

    fn region(&mut self, body: Body) -> Option<()> {
        let region = self.op.regions.get(self.shown.regions)?;
        region.blocks.first()?;
        if let Some(terminator) = body.implied_terminator {
            self.module.terminator(region).filter(|last| &*last.name == terminator)?;
        }
        self.shown.regions += 1;
        self.hole(Hole::Region(region, body));
        Some(())
    }

    fn other_attributes(&self) -> Entries<'a> {
        let mut entries = Entries::all(self.op);
        entries
            .0
            .retain(|(name, value)| !shows(self.syntax, name) && !self.is_default(name, value));
        entries
    }

    fn dictionary(&mut self, lead: &str) -> Option<()> {
        let (op, entries) = (self.op, self.other_attributes());
        // In a plain dictionary, only the op's definition could tell that these are properties.
        let is_lost =
            |name| op.properties.get(name).is_some() && !registry::is_property(&op.name, name);
        if entries.0.iter().any(|(name, _)| is_lost(name)) {
            return None;
        }
        self.shown.attributes = true;
        if entries.is_empty() { Some(()) } else { self.put(format_args!("{lead}{entries}")) }
    }
}
