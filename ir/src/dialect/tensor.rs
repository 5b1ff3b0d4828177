//! The ops of the `tensor` dialect that exporters write for dynamic shapes.

use super::{CAST, COLON, OPERANDS, SPACE};
use crate::Type;
use crate::syntax::Piece::*;
use crate::syntax::Slot::{Fixed, Made, Rest, Written};
use crate::syntax::{Shorthand, Slot, Syntax};

const INDEX: Slot = Fixed(|| Type::Index);

pub(super) fn syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "cast" => CAST,
        "dim" => &[
            Dict,
            OPERANDS,
            COLON,
            Types(Shorthand { operands: &[Written(0), INDEX], results: &[INDEX] }),
        ],
        "extract" => &[
            SPACE,
            Operand,
            Text("["),
            Operands,
            Text("]"),
            Dict,
            COLON,
            Types(Shorthand {
                operands: &[Written(0), Rest(|_| Type::Index)],
                results: &[Made(element)],
            }),
        ],
        "from_elements" => &[
            OPERANDS,
            Dict,
            COLON,
            Types(Shorthand { operands: &[Rest(element)], results: &[Written(0)] }),
        ],
        _ => return None,
    })
}

fn element(tensor: &Type) -> Type {
    tensor.element().clone()
}
