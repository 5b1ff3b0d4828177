//! The names of values and blocks. Either may be used before it is defined.

use std::fmt;

use foldhash::HashMap;

use super::{Parsed, Parser};
use crate::{Block, BlockId, Type, ValueId};

/// `%name`, or `%name#index`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ValueName<'a>(pub &'a str, pub u32);

impl fmt::Display for ValueName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.1 {
            0 => f.write_str(self.0),
            index => write!(f, "{}#{index}", self.0),
        }
    }
}

/// A value's name at one place in the text.
#[derive(Clone, Copy)]
pub(crate) struct Mention<'a> {
    pub(super) name: ValueName<'a>,
    pub(super) position: usize,
}

/// A value, and the position of its first mention.
type Seen = (ValueId, usize);

#[derive(Default)]
pub(super) struct Values<'a> {
    /// The values in scope, outermost region first.
    stack: Vec<(ValueName<'a>, Seen)>,
    /// Where in `stack` each name was last put. Leaving a region makes entries stale, which is
    /// cheaper than removing them.
    slots: HashMap<ValueName<'a>, usize>,
    /// Used, and not yet defined.
    awaited: HashMap<ValueName<'a>, Seen>,
}

impl<'a> Values<'a> {
    fn find(&self, name: ValueName<'a>) -> Option<Seen> {
        self.in_slot(*self.slots.get(&name)?, name)
    }

    /// Returns the value that has this name already, if one does.
    fn define(&mut self, name: ValueName<'a>, seen: Seen) -> Option<Seen> {
        let slot = self.slots.insert(name, self.stack.len());
        let earlier = slot.and_then(|slot| self.in_slot(slot, name));
        self.stack.push((name, seen));
        earlier
    }

    fn in_slot(&self, slot: usize, name: ValueName) -> Option<Seen> {
        self.stack.get(slot).filter(|(own, _)| *own == name).map(|&(_, seen)| seen)
    }
}

/// The blocks of one region, each with the position of its first use until it is defined.
pub(super) type Blocks<'a> = HashMap<&'a str, (BlockId, Option<usize>)>;

impl<'a> Parser<'a> {
    pub fn value_name(&mut self) -> Parsed<Mention<'a>> {
        let position = self.position;
        Ok(Mention { name: ValueName(self.marked(b'%', "a value")?, 0), position })
    }

    pub fn operand(&mut self) -> Parsed<Mention<'a>> {
        let mut mention = self.value_name()?;
        if let [b'#', b'0'..=b'9', ..] = self.rest() {
            self.advance(1);
            mention.name.1 = self.unsigned()?;
        }
        Ok(mention)
    }

    pub(super) fn use_value(&mut self, mention: Mention<'a>, ty: Type) -> Parsed<ValueId> {
        let (values, name) = (&mut self.values, mention.name);
        match values.find(name).or_else(|| values.awaited.get(&name).copied()) {
            Some(earlier) => self.with_same_type(earlier, mention, &ty),
            None => {
                let value = self.module.add_value(ty);
                values.awaited.insert(name, (value, mention.position));
                Ok(value)
            }
        }
    }

    pub(super) fn define_value(&mut self, mention: Mention<'a>, ty: Type) -> Parsed<ValueId> {
        let awaited = &mut self.values.awaited;
        let value = match if awaited.is_empty() { None } else { awaited.remove(&mention.name) } {
            Some(earlier) => self.with_same_type(earlier, mention, &ty)?,
            None => self.module.add_value(ty),
        };
        match self.values.define(mention.name, (value, mention.position)) {
            None => Ok(value),
            Some((_, first)) => Err(self
                .error_at(mention.position, format!("`{}` is defined twice", mention.name))
                .label(&self.span_at(first), "first defined here")),
        }
    }

    fn with_same_type(&self, (value, first): Seen, mention: Mention, ty: &Type) -> Parsed<ValueId> {
        let earlier = self.module.type_of(value);
        if earlier == ty {
            return Ok(value);
        }
        let message = format!("`{}` has type {ty} here, but {earlier} before", mention.name);
        Err(self.error_at(mention.position, message).label(&self.span_at(first), "first seen here"))
    }

    /// Reads a region with `parse`; the names that it defines end with it. An isolated region
    /// must also define all that it uses.
    pub(super) fn scoped<T>(
        &mut self,
        isolated: bool,
        parse: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        let outer_values = self.values.stack.len();
        let outer_blocks = std::mem::take(&mut self.blocks);
        let outer_awaited = isolated.then(|| std::mem::take(&mut self.values.awaited));
        let parsed = self.nested(parse)?;
        self.check_blocks_are_defined()?;
        self.blocks = outer_blocks;
        if let Some(awaited) = outer_awaited {
            self.check_values_are_defined()?;
            self.values.awaited = awaited;
        }
        self.values.stack.truncate(outer_values);
        Ok(parsed)
    }

    pub(super) fn check_values_are_defined(&self) -> Parsed {
        let first = self.values.awaited.iter().min_by_key(|(_, (_, position))| *position);
        let Some((name, &(_, position))) = first else { return Ok(()) };
        Err(self.error_at(position, format!("value `{name}` is not defined")))
    }

    pub fn successor(&mut self) -> Parsed<BlockId> {
        let position = self.position;
        let label = self.marked(b'^', "a block")?;
        let new = || (self.module.add_block(Block::default()), Some(position));
        Ok(self.blocks.entry(label).or_insert_with(new).0)
    }

    pub(super) fn define_block(&mut self) -> Parsed<BlockId> {
        let position = self.position;
        let label = self.marked(b'^', "a block")?;
        let new = || (self.module.add_block(Block::default()), Some(position));
        let (block, first_use) = self.blocks.entry(label).or_insert_with(new);
        match first_use.take() {
            Some(_) => Ok(*block),
            None => Err(self.error_at(position, format!("block `{label}` is defined twice"))),
        }
    }

    pub(super) fn check_blocks_are_defined(&self) -> Parsed {
        let uses = self.blocks.iter().filter_map(|(label, (_, first))| Some(((*first)?, label)));
        let Some((position, label)) = uses.min() else { return Ok(()) };
        Err(self.error_at(position, format!("block `{label}` is not defined")))
    }
}
