//! The `tf_executor` dialect: TensorFlow's dataflow graphs.

use super::{COLON, COMMA, OPERANDS, SPACE, yielded_types};
use crate::parse::{Draft, Parsed, Parser};
use crate::syntax::Piece::*;
use crate::syntax::Slot::{Counted, Fixed, RestFixed, Written};
use crate::syntax::{Body, Directive, Hole, Piece, Shorthand, Slot, Style, Syntax, Writer};
use crate::{Attribute, Block, Location, Module, Op, Type};

const YIELD: &str = "tf_executor.yield";

const DATA: Slot = Written(0);
const CONTROL: Slot = Fixed(|| Type::Control);
const CONTROLS: Slot = RestFixed(|| Type::Control);
const PREDICATE: Slot = Fixed(|| Type::scalar_tensor(Type::signless(1)));
const INDEX: Slot = Fixed(|| Type::scalar_tensor(Type::signless(32)));
const TOKEN: Slot = Fixed(|| Type::Opaque("!tf_executor.token".into()));

const CONTROL_INPUTS: Piece = Optional(&[Text("("), Operands, Text(")")]);

const FORWARDED: Piece = types(&[DATA, CONTROLS], &[DATA, CONTROL]);
const SWITCHED: Piece = types(&[DATA, PREDICATE, CONTROLS], &[DATA, DATA, CONTROL]);
const SWITCHED_N: Piece = types(&[DATA, INDEX, CONTROLS], &[Counted("num_outs"), CONTROL]);
const MERGED: Piece = types(&[DATA, DATA, CONTROLS], &[DATA, INDEX, CONTROL]);
const SOURCED: Piece = types(&[], &[DATA, TOKEN, CONTROL]);
const SUNK: Piece = types(&[TOKEN, DATA, CONTROLS], &[]);
const TRIGGERED: Piece = types(&[CONTROLS], &[CONTROL]);
const ONLY_CONTROLS: Piece = types(&[CONTROLS], &[]);

const fn types(operands: &'static [Slot], results: &'static [Slot]) -> Piece {
    Types(Shorthand { operands, results })
}

/// A signature that may leave out the types of the control inputs at its end.
const LONG_FORM: Syntax = &[Signature, Custom(&UNTYPED_CONTROLS)];

const UNTYPED_CONTROLS: Directive = Directive {
    attributes: &[],
    read: |_, draft| {
        let count = draft.operands.len().max(draft.operand_types.len());
        draft.operand_types.resize(count, Type::Control);
        Ok(())
    },
    write: |_| Some(()),
};

/// With nothing after the op's name, MLIR would take the next line's result for an operand.
const NEVER_BLANK: Directive = Directive {
    attributes: &[],
    read: |_, _| Ok(()),
    write: |writer| {
        let is_blank = writer.op.operands.is_empty() && writer.op.attributes.is_empty();
        writer.put(if is_blank { " {}" } else { "" })
    },
};

pub(super) fn syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "graph" => GRAPH,
        "island" => ISLAND,
        "fetch" | "yield" => &[Optional(&[SPACE, Operands, COLON, OperandTypes]), Dict],
        "Switch" => &[OPERANDS, COLON, Either(&[SWITCHED], LONG_FORM), Dict],
        "_SwitchN" => &[
            SPACE,
            Operand,
            COMMA,
            Operand,
            Text(" of "),
            Attr("num_outs", Style::I64),
            Optional(&[Text(" ("), Operands, Text(")")]),
            COLON,
            SWITCHED_N,
            Dict,
        ],
        "Merge" => &[OPERANDS, COLON, Either(&[MERGED], LONG_FORM), Dict],
        "Enter" => &[
            OPERANDS,
            Text(" frame "),
            Attr("frame_name", Style::String),
            Optional(&[Text(" parallel_iterations "), Attr("parallel_iterations", Style::I64)]),
            Optional(&[SPACE, Attr("is_constant", Style::Flag("constant"))]),
            COLON,
            Either(&[FORWARDED], LONG_FORM),
            Dict,
        ],
        "Exit" => &[OPERANDS, COLON, FORWARDED, Dict],
        "LoopCond" => &[OPERANDS, COLON, Either(&[FORWARDED], LONG_FORM), Dict],
        "NextIteration.Source" => &[COLON, SOURCED, Dict],
        "NextIteration.Sink" => &[Text("["), Operand, Text("] "), Operands, COLON, SUNK, Dict],
        "ControlTrigger" => &[OPERANDS, TRIGGERED, Dict, Custom(&NEVER_BLANK)],
        _ => return None,
    })
}

pub(super) fn enter_defaults() -> Vec<(&'static str, Attribute)> {
    vec![
        ("is_constant", Attribute::Bool(false)),
        ("parallel_iterations", Attribute::integer(10, 64)),
    ]
}

const GRAPH: Syntax =
    &[SPACE, Region(Body::LABELLED.ending_in("tf_executor.fetch")), Results(graph_results), Dict];

const ISLAND: Syntax = &[
    CONTROL_INPUTS,
    ONLY_CONTROLS,
    Either(&[Text(" wraps "), Custom(&WRAPPED)], &[SPACE, Region(Body::LABELLED.ending_in(YIELD))]),
    Results(island_results),
    Dict,
];

fn graph_results(module: &Module, graph: &Op) -> Option<Vec<Type>> {
    Some(yielded_types(module, graph)?.take_while(|ty| **ty != Type::Control).cloned().collect())
}

fn island_results(module: &Module, island: &Op) -> Option<Vec<Type>> {
    Some(yielded_types(module, island)?.cloned().chain([Type::Control]).collect())
}

const WRAPPED: Directive = Directive {
    attributes: &[],
    read: |parser, draft| read_wrapped(parser, draft, YIELD),
    write: |writer| write_wrapped(writer, YIELD),
};

/// Reads one op as a region that hands back all of that op's results.
pub(super) fn read_wrapped<'a>(
    parser: &mut Parser<'a>,
    draft: &mut Draft<'a>,
    terminator: &str,
) -> Parsed {
    let wrapped = parser.wrapped_op()?;
    let operands = parser.module[wrapped].results.clone();
    let last = parser.module.add_op(Op { name: terminator.into(), operands, ..Op::default() });
    parser.share_location(last, wrapped);
    parser.share_location(draft.id, wrapped);
    draft.add_region(&mut parser.module, Block { arguments: Vec::new(), ops: vec![wrapped, last] });
    Ok(())
}

/// As in MLIR, the short form is for three ops that come from one place.
pub(super) fn write_wrapped(writer: &mut Writer, terminator: &str) -> Option<()> {
    let Writer { module, op, .. } = *writer;
    let block = module.only_block(op.regions.first()?)?;
    let [wrapped, last] = block.ops[..] else { return None };
    let (wrapped, last) = (&module[wrapped], &module[last]);
    let from_one_place = op.location == wrapped.location
        && op.location == last.location
        && (last.span.is_none() || op.location != Location::Unknown);
    let fits = block.arguments.is_empty()
        && op.attributes.is_empty()
        && last.is_bare(terminator)
        && last.operands == wrapped.results;
    writer.shown.regions += 1;
    writer.hole(Hole::Op(wrapped));
    (from_one_place && fits).then_some(())
}
