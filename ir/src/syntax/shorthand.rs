//! Short forms of an op's types, such as the single type after `stablehlo.add %0, %1 :`.

use std::iter::repeat_n;

use super::Writer;
use crate::parse::{Draft, Parsed, Parser};
use crate::print::Separated;
use crate::{Op, Type};

/// The most results that a count in the text may ask for.
pub(crate) const MAX_COUNTED: i64 = 1 << 20;

/// How the types of operands and of results follow from those that are written. A side with no
/// slots is left to other pieces.
pub(crate) struct Shorthand {
    pub operands: &'static [Slot],
    pub results: &'static [Slot],
}

/// One or more values in a row.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    /// Has the written type of this index.
    Written(usize),
    /// The operands that are left, of a type made from the first written type.
    Rest(fn(&Type) -> Type),
    /// As many as the attribute of this name says, of the first written type.
    Counted(&'static str),
    /// Has a type made from the first written type.
    Made(fn(&Type) -> Type),
    Fixed(fn() -> Type),
    /// The operands that are left, of a fixed type.
    RestFixed(fn() -> Type),
}

impl Shorthand {
    fn written_count(&self) -> usize {
        let counts = self.operands.iter().chain(self.results).map(|slot| match slot {
            Slot::Written(index) => index + 1,
            _ => 0,
        });
        counts.max().unwrap_or(0)
    }

    pub(super) fn read(&self, parser: &mut Parser, draft: &mut Draft) -> Parsed {
        let mut written = Vec::new();
        for index in 0..self.written_count() {
            if index > 0 {
                parser.expect(",")?;
            }
            written.push(parser.ty()?);
        }
        let Draft { op, operands, operand_types, result_types, .. } = draft;
        expand(self.operands, &written, op, operands.len(), operand_types)
            .and_then(|()| expand(self.results, &written, op, 0, result_types))
            .ok_or_else(|| op.error(format!("needs a count from 0 to {MAX_COUNTED}")))
    }

    pub(super) fn write(&self, writer: &mut Writer) -> Option<()> {
        let Writer { module, op, .. } = *writer;
        let sides = [(self.operands, &op.operands), (self.results, &op.results)];
        let written = (0..self.written_count()).map(|index| {
            let is_written = |slot: &Slot| matches!(slot, Slot::Written(own) if *own == index);
            let find = |(slots, values): &(&[Slot], &Vec<_>)| {
                values.get(slots.iter().position(is_written)?).copied()
            };
            Some(module.type_of(sides.iter().find_map(find)?).clone())
        });
        let written: Vec<_> = written.collect::<Option<_>>()?;
        for (slots, values) in sides.into_iter().filter(|(slots, _)| !slots.is_empty()) {
            let mut types = Vec::new();
            expand(slots, &written, op, values.len(), &mut types)?;
            writer.has_types(values, &types).then_some(())?;
        }
        writer.shown.operand_types |= !self.operands.is_empty();
        writer.shown.result_types |= !self.results.is_empty();
        writer.put(Separated(written.iter()))
    }
}

/// Adds the types of one side, which has `total` values if a slot takes those that are left.
fn expand(
    slots: &[Slot],
    written: &[Type],
    op: &Op,
    total: usize,
    types: &mut Vec<Type>,
) -> Option<()> {
    for slot in slots {
        let left = total.saturating_sub(types.len());
        match *slot {
            Slot::Written(index) => types.push(written[index].clone()),
            Slot::Rest(make) => types.extend(repeat_n(make(&written[0]), left)),
            Slot::Counted(name) => {
                let count = op.attribute(name)?.as_int().filter(|&count| count <= MAX_COUNTED)?;
                types.extend(repeat_n(written[0].clone(), count.try_into().ok()?));
            }
            Slot::Made(make) => types.push(make(&written[0])),
            Slot::Fixed(make) => types.push(make()),
            Slot::RestFixed(make) => types.extend(repeat_n(make(), left)),
        }
    }
    Some(())
}
