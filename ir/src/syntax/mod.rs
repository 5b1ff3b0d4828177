//! Custom op syntax as data: one list of [`Piece`]s tells both the parser and the printer.
//!
//! What is printed reads back as the same op. An op that its syntax cannot say in full, such as
//! one with an attribute of an unusual kind, is printed in the generic form instead.

mod read;
mod shorthand;
mod style;
mod write;

use crate::parse::{Draft, Parsed, Parser};
use crate::{Module, Op, Type};

pub(crate) use read::{read, read_pieces};
pub(crate) use shorthand::{MAX_COUNTED, Shorthand, Slot};
pub(crate) use style::Style;
pub(crate) use write::{Hole, Writer};

pub(crate) type Syntax = &'static [Piece];

pub(crate) enum Piece {
    /// Keywords and punctuation. Printed as it is, and read with any spacing.
    Text(&'static str),
    NewLine,
    Operand,
    /// The operands that are left, if any, with commas between them.
    Operands,
    /// The value of the attribute of this name.
    Attr(&'static str, Style),
    /// ` {...}` with the attributes that no other piece shows, if there are any.
    Dict,
    /// The same, after the keyword `attributes`.
    KeywordDict,
    /// ` <{...}> {...}`, as in the generic form.
    PropertiesAndDict,
    /// `(operand types) -> result types`.
    Signature,
    OperandTypes,
    ResultTypes,
    /// A few types, from which the others follow.
    Types(Shorthand),
    /// No text: the types of the results follow from the rest of the op.
    Results(fn(&Module, &Op) -> Option<Vec<Type>>),
    /// The next region.
    Region(Body),
    Group(Syntax),
    /// Read if its start is next. Printed if the first piece that is not text has anything to show.
    Optional(Syntax),
    /// The first is printed if it can be. The second is read if its start is next.
    Either(Syntax, Syntax),
    Custom(&'static Directive),
}

#[derive(Clone, Copy)]
pub(crate) struct Body {
    /// Whether an earlier piece names the arguments of the first block, in place of a label.
    pub arguments_named: bool,
    /// For a region of one block, the terminator that the text may leave out.
    pub implied_terminator: Option<&'static str>,
}

impl Body {
    pub const LABELLED: Self = Self { arguments_named: false, implied_terminator: None };
    pub const NAMED: Self = Self { arguments_named: true, implied_terminator: None };

    pub const fn ending_in(self, terminator: &'static str) -> Self {
        Self { implied_terminator: Some(terminator), ..self }
    }
}

/// A piece that needs code of its own in each direction.
pub(crate) struct Directive {
    /// The attributes that it shows.
    pub attributes: &'static [&'static str],
    pub read: for<'a> fn(&mut Parser<'a>, &mut Draft<'a>) -> Parsed,
    /// Returns `None` if the op does not fit.
    pub write: fn(&mut Writer) -> Option<()>,
}

/// Whether one of the pieces shows the attribute, so that it stays out of the dictionary.
fn shows(syntax: Syntax, attribute: &str) -> bool {
    syntax.iter().any(|piece| match piece {
        Piece::Attr(name, _) => *name == attribute,
        Piece::Group(group) | Piece::Optional(group) => shows(group, attribute),
        Piece::Either(first, second) => shows(first, attribute) || shows(second, attribute),
        Piece::Custom(directive) => directive.attributes.contains(&attribute),
        _ => false,
    })
}
