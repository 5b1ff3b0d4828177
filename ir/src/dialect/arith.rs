//! The `arith` dialect.

use super::{CAST, COLON, COMMA, CONSTANT, ONE_TYPE, OPERANDS, SAME_TYPE, SPACE};
use crate::syntax::Piece::*;
use crate::syntax::Slot::{Fixed, Made, Written};
use crate::syntax::{Directive, Piece, Shorthand, Style, Syntax};
use crate::{Attribute, Type};

const INTEGER_PREDICATES: Style =
    Style::Numbered(&["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]);

const FLOAT_PREDICATES: Style = Style::Numbered(&[
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule",
    "une", "uno", "true",
]);

const FAST_MATH: Piece =
    Optional(&[Text(" fastmath"), Attr("fastmath", Style::After("#arith.fastmath"))]);

const OVERFLOW: Piece =
    Optional(&[Text(" overflow"), Attr("overflowFlags", Style::After("#arith.overflow"))]);

const COMPARED_TYPE: Piece = Types(Shorthand {
    operands: &[Written(0), Written(0)],
    results: &[Made(|ty| ty.with_element(Type::signless(1)))],
});

/// `i1, f32`, or `f32` alone if the condition is a plain `i1`.
const SELECTED_TYPE: Directive = Directive {
    attributes: &[],
    read: |parser, draft| {
        let first = parser.ty()?;
        let (condition, ty) =
            if parser.eat(",") { (first, parser.ty()?) } else { (Type::signless(1), first) };
        draft.operand_types = vec![condition, ty.clone(), ty.clone()];
        draft.result_types = vec![ty];
        Ok(())
    },
    write: |writer| {
        let is_plain = *writer.module.type_of(*writer.op.operands.first()?) == Type::signless(1);
        writer.pieces(match is_plain {
            true => &[Types(Shorthand {
                operands: &[Fixed(|| Type::signless(1)), Written(0), Written(0)],
                results: &[Written(0)],
            })],
            false => &[super::hlo::CONDITION_AND_TYPE],
        })
    },
};

pub(super) fn syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "constant" => CONSTANT,
        "cmpi" => &[
            SPACE,
            Attr("predicate", INTEGER_PREDICATES),
            COMMA,
            Operands,
            Dict,
            COLON,
            COMPARED_TYPE,
        ],
        "cmpf" => &[
            SPACE,
            Attr("predicate", FLOAT_PREDICATES),
            COMMA,
            Operands,
            FAST_MATH,
            Dict,
            COLON,
            COMPARED_TYPE,
        ],
        "select" => &[OPERANDS, Dict, COLON, Custom(&SELECTED_TYPE)],
        _ if has_fast_math(op) => &[OPERANDS, FAST_MATH, Dict, COLON, ONE_TYPE],
        _ if has_overflow(op) => &[OPERANDS, OVERFLOW, Dict, COLON, ONE_TYPE],
        "andi" | "ceildivsi" | "divsi" | "divui" | "floordivsi" | "maxsi" | "maxui" | "minsi"
        | "minui" | "ori" | "remsi" | "remui" | "shrsi" | "shrui" | "xori" => SAME_TYPE,
        "bitcast" | "extf" | "extsi" | "extui" | "fptosi" | "fptoui" | "index_cast"
        | "index_castui" | "sitofp" | "truncf" | "trunci" | "uitofp" => CAST,
        _ => return None,
    })
}

pub(super) fn defaults(op: &str) -> Vec<(&'static str, Attribute)> {
    match op {
        _ if has_fast_math(op) => {
            vec![("fastmath", Attribute::Opaque("#arith.fastmath<none>".into()))]
        }
        _ if has_overflow(op) => {
            vec![("overflowFlags", Attribute::Opaque("#arith.overflow<none>".into()))]
        }
        _ => Vec::new(),
    }
}

fn has_fast_math(op: &str) -> bool {
    matches!(
        op,
        "addf" | "cmpf" | "divf" | "maximumf" | "minimumf" | "mulf" | "negf" | "remf" | "subf"
    )
}

fn has_overflow(op: &str) -> bool {
    matches!(op, "addi" | "muli" | "subi")
}
