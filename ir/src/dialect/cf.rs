//! The `cf` dialect: branches between blocks.

use super::{COMMA, SPACE};
use crate::parse::{Draft, Parsed, Parser};
use crate::syntax::Piece::*;
use crate::syntax::Slot::Fixed;
use crate::syntax::{Directive, Piece, Shorthand, Style, Syntax, Writer};
use crate::{Attribute, Type};

pub(super) fn syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "br" => &[SPACE, Custom(&TARGET), Dict],
        "cond_br" => &[SPACE, Operand, COMMA, Custom(&TWO_TARGETS), Dict],
        "assert" => &[SPACE, Operand, COMMA, Attr("msg", Style::String), Dict, CONDITION_TYPE],
        _ => return None,
    })
}

const CONDITION_TYPE: Piece =
    Types(Shorthand { operands: &[Fixed(|| Type::signless(1))], results: &[] });

const TARGET: Directive = Directive {
    attributes: &[],
    read: |parser, draft| read_target(parser, draft).map(drop),
    write: |writer| {
        writer.shown.operand_types = true;
        write_target(writer, writer.op.operands.len())
    },
};

const TWO_TARGETS: Directive = Directive {
    attributes: &["operandSegmentSizes"],
    read: |parser, draft| {
        draft.operand_types.push(Type::signless(1));
        let if_true = read_target(parser, draft)?;
        parser.expect(",")?;
        let sizes = [1, if_true, read_target(parser, draft)?];
        draft.op.properties.insert("operandSegmentSizes", Attribute::integers(&sizes, 32));
        Ok(())
    },
    write: |writer| {
        let sizes = writer.op.attribute("operandSegmentSizes")?.to_ints()?;
        let [1, if_true, if_false] = sizes[..] else { return None };
        writer.shown.operand_types =
            writer.has_types(&writer.op.operands[..1], &[Type::signless(1)]);
        write_target(writer, if_true.try_into().ok()?)?;
        writer.put(", ");
        write_target(writer, if_false.try_into().ok()?)
    },
};

/// `^bb1(%0, %1 : types)`. Returns the number of operands.
fn read_target<'a>(parser: &mut Parser<'a>, draft: &mut Draft<'a>) -> Parsed<i64> {
    draft.op.successors.push(parser.successor()?);
    if !parser.eat("(") {
        return Ok(0);
    }
    let operands = parser.separated(Parser::operand)?;
    parser.expect(":")?;
    draft.operands.extend(&operands);
    draft.operand_types.extend(parser.separated(Parser::ty)?);
    parser.expect(")").map(|()| operands.len() as i64)
}

fn write_target(writer: &mut Writer, count: usize) -> Option<()> {
    let target = *writer.op.successors.get(writer.shown.successors)?;
    writer.shown.successors += 1;
    writer.put(writer.names.block(target));
    if count > 0 {
        let first = writer.shown.operands;
        writer.put("(");
        writer.operands(count)?;
        writer.put(" : ");
        writer.types(&writer.op.operands[first..first + count]);
        writer.put(")");
    }
    Some(())
}
