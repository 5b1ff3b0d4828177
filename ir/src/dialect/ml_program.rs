//! The `ml_program` dialect: global variables.

use super::{COLON, RETURN, SPACE, func};
use crate::syntax::Piece::*;
use crate::syntax::{Style, Syntax};

pub(super) fn syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "func" => func::FUNCTION,
        "return" => RETURN,
        "global" => &[
            func::VISIBILITY,
            Optional(&[SPACE, Attr("is_mutable", Style::Marker("mutable"))]),
            SPACE,
            Attr("sym_name", Style::SymbolName),
            Optional(&[Text("("), Attr("value", Style::Full), Text(")")]),
            COLON,
            Attr("type", Style::Type),
            Dict,
        ],
        "global_load" | "global_load_const" => {
            &[SPACE, Attr("global", Style::Symbol), COLON, ResultTypes, Dict]
        }
        "global_store" => {
            &[SPACE, Attr("global", Style::Symbol), Text(" = "), Operand, COLON, OperandTypes, Dict]
        }
        _ => return None,
    })
}
