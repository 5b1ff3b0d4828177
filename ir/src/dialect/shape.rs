//! The ops of the `shape` dialect that exporters write for dynamic shapes.

use super::{COLON, OPERANDS, SPACE, WITH_ARROW};
use crate::Type;
use crate::syntax::Piece::*;
use crate::syntax::Slot::Fixed;
use crate::syntax::{Shorthand, Style, Syntax};

pub(super) fn syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "broadcast" | "dim" | "get_extent" | "num_elements" | "rank" | "shape_of"
        | "to_extent_tensor" => WITH_ARROW,
        "const_shape" => &[Dict, SPACE, Attr("shape", Style::Integers), COLON, ResultTypes],
        "cstr_broadcastable" | "cstr_eq" => &[
            OPERANDS,
            Dict,
            COLON,
            OperandTypes,
            Types(Shorthand {
                operands: &[],
                results: &[Fixed(|| Type::Opaque("!shape.witness".into()))],
            }),
        ],
        _ => return None,
    })
}
