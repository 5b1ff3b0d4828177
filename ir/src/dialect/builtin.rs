//! The `builtin` dialect.

use super::{COLON, SPACE};
use crate::syntax::Piece::*;
use crate::syntax::{Body, Style, Syntax};

pub(super) fn syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "module" => &[
            Optional(&[SPACE, Attr("sym_name", Style::SymbolName)]),
            KeywordDict,
            SPACE,
            Region(Body::LABELLED),
        ],
        "unrealized_conversion_cast" => {
            &[Optional(&[SPACE, Operands, COLON, OperandTypes]), Text(" to "), ResultTypes, Dict]
        }
        _ => return None,
    })
}
