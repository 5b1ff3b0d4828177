//! The two ops of `stablehlo` and `mhlo` whose custom syntax has regions.

use super::hlo::RESULTS_LIKE_OPERANDS;
use super::{COLON, SPACE};
use crate::parse::{Draft, Parsed, Parser};
use crate::syntax::Piece::*;
use crate::syntax::{Body, Directive, Piece, Style, Syntax, Writer, read_pieces};
use crate::{Block, Op, Type};

pub(super) const WHILE: Syntax = &[
    Custom(&Directive { attributes: &[], read: read_carried, write: write_carried }),
    Custom(&RESULTS_LIKE_OPERANDS),
    KeywordDict,
    NewLine,
    Text("cond "),
    Region(Body::NAMED),
    Text(" do "),
    Region(Body::NAMED),
];

/// `(%iterArg = %0, ...) : types`.
fn read_carried<'a>(parser: &mut Parser<'a>, draft: &mut Draft<'a>) -> Parsed {
    let names = parser.list("()", |parser| {
        let name = parser.value_name()?;
        parser.expect("=")?;
        draft.operands.push(parser.operand()?);
        Ok(name)
    })?;
    if !names.is_empty() {
        read_pieces(parser, draft, &[COLON, OperandTypes])?;
    }
    draft.arguments = names.into_iter().zip(draft.operand_types.iter().cloned()).collect();
    Ok(())
}

/// Sibling regions number their values alike, so one list of names serves both.
fn write_carried(writer: &mut Writer) -> Option<()> {
    let Writer { module, op, names, .. } = *writer;
    let mut arguments = &[][..];
    for region in &op.regions {
        arguments = &module.only_block(region)?.arguments;
        module.types_of(arguments).eq(module.types_of(&op.operands)).then_some(())?;
    }
    writer.put("(");
    for (index, &argument) in arguments.iter().enumerate() {
        writer.put(format_args!(
            "{}{} = ",
            if index == 0 { "" } else { ", " },
            names.value(argument)
        ));
        writer.operands(1)?;
    }
    writer.pieces(&[Text(")"), Optional(&[COLON, OperandTypes])])
}

pub(super) const REDUCE: Syntax = &[
    Custom(&Directive { attributes: &[], read: read_inputs, write: write_inputs }),
    Either(
        &[
            Text(" applies "),
            Custom(&Directive { attributes: &[], read: read_applied, write: write_applied }),
        ],
        &[
            ACROSS,
            DIMENSIONS,
            Dict,
            COLON,
            Signature,
            NewLine,
            Text(" reducer"),
            Custom(&Directive { attributes: &[], read: read_reducer, write: write_reducer }),
            SPACE,
            Region(Body::NAMED),
        ],
    ),
];

const ACROSS: Piece = Text(" across dimensions = ");
const DIMENSIONS: Piece = Attr("dimensions", Style::Integers);
const AFTER_APPLIED: Syntax = &[ACROSS, DIMENSIONS, Dict, COLON, Signature];

/// `(%0 init: %1), (%2 init: %3)`. As operands, all inputs come before all initial values.
fn read_inputs<'a>(parser: &mut Parser<'a>, draft: &mut Draft<'a>) -> Parsed {
    let inits = parser.separated(|parser| {
        parser.expect("(")?;
        draft.operands.push(parser.operand()?);
        parser.expect_text("init:")?;
        let init = parser.operand()?;
        parser.expect(")").map(|()| init)
    })?;
    draft.operands.extend(inits);
    Ok(())
}

fn write_inputs(writer: &mut Writer) -> Option<()> {
    let Writer { op, names, .. } = *writer;
    for (index, (&input, &init)) in halves(&op.operands)?.enumerate() {
        let lead = if index == 0 { "" } else { ", " };
        writer.put(format_args!("{lead}({} init: {})", names.value(input), names.value(init)));
    }
    writer.shown.operands = op.operands.len();
    Some(())
}

/// `(%a: type, %b: type) (%c: type, %d: type)`, for the arguments `%a, %c, %b, %d`.
fn read_reducer<'a>(parser: &mut Parser<'a>, draft: &mut Draft<'a>) -> Parsed {
    let mut seconds = Vec::new();
    while parser.eat("(") {
        draft.arguments.push(parser.argument()?);
        parser.expect(",")?;
        seconds.push(parser.argument()?);
        parser.expect(")")?;
    }
    draft.arguments.extend(seconds);
    Ok(())
}

fn write_reducer(writer: &mut Writer) -> Option<()> {
    let block = writer.module.only_block(writer.op.regions.first()?)?;
    for (&first, &second) in halves(&block.arguments)? {
        writer.put("(");
        writer.argument(first);
        writer.put(", ");
        writer.argument(second);
        writer.put(") ");
    }
    Some(())
}

/// Pairs each item of the first half with its like in the second.
fn halves<T>(items: &[T]) -> Option<impl Iterator<Item = (&T, &T)>> {
    let (first, second) = items.split_at(items.len() / 2);
    (!items.is_empty() && first.len() == second.len()).then(|| first.iter().zip(second))
}

/// The name of a binary op that is the whole reducer, and the rest of the text.
fn read_applied<'a>(parser: &mut Parser<'a>, draft: &mut Draft<'a>) -> Parsed {
    let name = parser.word("an op")?;
    read_pieces(parser, draft, AFTER_APPLIED)?;
    let [input, _] = &draft.operand_types[..] else {
        return Err(draft.error("takes `applies` only with one input"));
    };
    let scalar = Type::scalar_tensor(input.element().clone());
    let [left, right, result] = [(); 3].map(|()| parser.module.add_value(scalar.clone()));
    let ops = [
        (name.into(), vec![left, right], vec![result]),
        (format!("{}.return", draft.op.dialect()).into(), vec![result], Vec::new()),
    ];
    let ops = ops.map(|(name, operands, results)| {
        let span = draft.op.span.clone();
        let op = parser.module.add_op(Op { name, operands, results, span, ..Op::default() });
        parser.share_location(op, draft.id);
        op
    });
    draft.add_region(&mut parser.module, Block { arguments: vec![left, right], ops: ops.into() });
    Ok(())
}

fn write_applied(writer: &mut Writer) -> Option<()> {
    const COMMUTATIVE: [&str; 7] = ["add", "and", "maximum", "minimum", "multiply", "or", "xor"];
    let Writer { module, op, .. } = *writer;
    let block = module.only_block(op.regions.first()?)?;
    let (&[input, _], &[applied, last]) = (&op.operands[..], &block.ops[..]) else { return None };
    let (applied, last) = (&module[applied], &module[last]);
    let scalar = Type::scalar_tensor(module.type_of(input).element().clone());
    let (dialect, name) = applied.name.split_once('.')?;
    let fits = dialect == op.dialect()
        && COMMUTATIVE.contains(&name)
        && applied.is_bare(&applied.name)
        && applied.operands == block.arguments
        && writer.has_types(&applied.operands, &[scalar.clone(), scalar.clone()])
        && writer.has_types(&applied.results, &[scalar])
        && last.is_bare(&format!("{dialect}.return"))
        && last.operands == applied.results;
    fits.then_some(())?;
    writer.shown.regions += 1;
    writer.put(&applied.name);
    writer.pieces(AFTER_APPLIED)
}
