//! The `tf_device` dialect. Launches, clusters and parallel regions use the generic form.

use std::iter::repeat_n;

use super::{CALL, COLON, RETURN, SPACE, yielded_types};
use crate::parse::{Draft, Parsed, Parser};
use crate::syntax::Piece::*;
use crate::syntax::{Body, Directive, MAX_COUNTED, Piece, Style, Syntax, Writer};
use crate::{Attribute, Module, Op, Type};

const KEY: Piece = Group(&[SPACE, Attr("key", Style::String), SPACE]);

pub(super) fn syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "return" => RETURN,
        "replicate" => REPLICATE,
        "send" => {
            &[SPACE, Operand, KEY, Attr("dst_host", Style::String), Dict, COLON, OperandTypes]
        }
        "receive" => &[KEY, Attr("src_host", Style::String), Dict, COLON, ResultTypes],
        "remote_run" => {
            &[SPACE, Attr("host", Style::String), SPACE, Attr("callee", Style::Symbol), CALL]
        }
        _ => return None,
    })
}

const REPLICATE: Syntax = &[
    Custom(&Directive {
        attributes: &["operandSegmentSizes"],
        read: read_inputs,
        write: write_inputs,
    }),
    SPACE,
    Region(Body::NAMED.ending_in("tf_device.return")),
    Results(replicated_results),
];

fn replicas(op: &Op) -> Option<usize> {
    op.attribute("n")?.as_int()?.try_into().ok().filter(|&replicas| replicas >= 2)
}

fn replicated_results(module: &Module, op: &Op) -> Option<Vec<Type>> {
    let (types, replicas) = (yielded_types(module, op)?, replicas(op)?);
    (types.clone().count().saturating_mul(replicas) <= MAX_COUNTED as usize)
        .then(|| types.flat_map(|ty| repeat_n(ty.clone(), replicas)).collect())
}

/// `([%0, %1] as %each: type, %2 as %all: type) {n = 2 : i32}`. Wherever they are written, the
/// inputs in brackets come first, and then the packed ones, which all replicas share.
fn read_inputs<'a>(parser: &mut Parser<'a>, draft: &mut Draft<'a>) -> Parsed {
    let read_input = |parser: &mut Parser<'a>| {
        let packed = !parser.at("[");
        let operands =
            if packed { vec![parser.operand()?] } else { parser.list("[]", Parser::operand)? };
        parser.expect("as")?;
        Ok((packed, operands, parser.argument()?))
    };
    let mut inputs = if parser.at("(") { parser.list("()", read_input)? } else { Vec::new() };
    inputs.sort_by_key(|&(packed, ..)| packed);
    draft.add_attributes(parser.dictionary()?);
    let replicas = replicas(&draft.op).ok_or_else(|| draft.error("needs an `n` of 2 or more"))?;
    let mut sizes = [0, 0];
    for (packed, operands, argument) in inputs {
        if !packed && operands.len() != replicas {
            let count = operands.len();
            return Err(draft.error(format!("has {replicas} replicas, but an input has {count}")));
        }
        sizes[usize::from(packed)] += operands.len() as i64;
        draft.operand_types.extend(repeat_n(argument.1.clone(), operands.len()));
        draft.operands.extend(operands);
        draft.arguments.push(argument);
    }
    draft.op.properties.insert("operandSegmentSizes", Attribute::integers(&sizes, 32));
    Ok(())
}

fn write_inputs(writer: &mut Writer) -> Option<()> {
    let Writer { module, op, .. } = *writer;
    let replicas = replicas(op)?;
    let arguments = &module.only_block(op.regions.first()?)?.arguments;
    let [_, packed] = op.attribute("operandSegmentSizes")?.to_ints()?[..] else { return None };
    let replicated = arguments.len().checked_sub(packed.try_into().ok()?)?;
    for (index, &argument) in arguments.iter().enumerate() {
        let (open, count, close) =
            if index < replicated { ("[", replicas, "]") } else { ("", 1, "") };
        let first = writer.shown.operands;
        writer.put(format_args!("{}{open}", if index == 0 { "(" } else { ", " }));
        writer.operands(count)?;
        let mut types = module.types_of(&op.operands[first..first + count]);
        types.all(|ty| ty == module.type_of(argument)).then_some(())?;
        writer.put(format_args!("{close} as "));
        writer.argument(argument);
    }
    writer.shown.operand_types = true;
    writer.put(if arguments.is_empty() { "" } else { ")" });
    writer.pieces(&[Dict])
}
