//! The `check` dialect of StableHLO's tests.

use super::{COLON, COMMA, OPERANDS, SPACE};
use crate::Signedness;
use crate::syntax::Piece::*;
use crate::syntax::Slot::Written;
use crate::syntax::{Directive, Piece, Shorthand, Style, Syntax};

const SAME_TYPES: Piece = Types(Shorthand { operands: &[Written(0), Written(0)], results: &[] });

const TOLERANCE: Piece = Optional(&[Text(", tolerance = "), Attr("tolerance", Style::F64)]);

const ULP_DIFFERENCE: Style = Style::Integer(64, Signedness::Unsigned);

/// The expected value, whose type is the operand's too.
const EXPECTED: Directive = Directive {
    attributes: &["value"],
    read: |parser, draft| {
        let value = parser.attribute()?;
        draft.operand_types.extend(value.value_type());
        draft.op.properties.insert("value", value);
        Ok(())
    },
    write: |writer| {
        let value = writer.op.attribute("value")?;
        let ty = value.value_type()?;
        writer.shown.operand_types = writer.has_types(&writer.op.operands, &[ty]);
        writer.put(value)
    },
};

pub(super) fn syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "expect_eq" => &[OPERANDS, Dict, COLON, SAME_TYPES],
        "expect_almost_eq" => &[OPERANDS, TOLERANCE, Dict, COLON, SAME_TYPES],
        "expect_eq_const" => &[SPACE, Operand, COMMA, Custom(&EXPECTED), Dict],
        "expect_almost_eq_const" => &[SPACE, Operand, COMMA, Custom(&EXPECTED), TOLERANCE, Dict],
        "expect_close" => &[
            OPERANDS,
            Optional(&[
                Text(", max_ulp_difference = "),
                Attr("max_ulp_difference", ULP_DIFFERENCE),
            ]),
            Optional(&[
                Text(", min_ulp_difference = "),
                Attr("min_ulp_difference", ULP_DIFFERENCE),
            ]),
            Dict,
            COLON,
            OperandTypes,
        ],
        _ => return None,
    })
}
