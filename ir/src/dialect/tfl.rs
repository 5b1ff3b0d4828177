//! The `tfl` dialect. Few of its ops have a syntax of their own.

use super::tf_executor::{read_wrapped, write_wrapped};
use super::{NEARLY_GENERIC, SAME_TYPE, SPACE};
use crate::syntax::Piece::*;
use crate::syntax::Slot::RestFixed;
use crate::syntax::{Body, Directive, Shorthand, Syntax};
use crate::{Module, Op, Type};

pub(super) fn syntax(op: &str) -> Option<Syntax> {
    Some(match op {
        "add" | "div" | "floor_div" | "greater" | "greater_equal" | "less" | "less_equal"
        | "logical_and" | "logical_or" | "mul" | "not_equal" | "pow" | "squared_difference"
        | "sub" => &[Either(SAME_TYPE, NEARLY_GENERIC)],
        "control_node" => CONTROL_NODE,
        _ => return None,
    })
}

const YIELD: &str = "tfl.yield";

const CONTROL_NODE: Syntax = &[
    Optional(&[Text("("), Operands, Text(")")]),
    Types(Shorthand { operands: &[RestFixed(control)], results: &[] }),
    Either(
        &[Text(" controls "), Custom(&CONTROLLED)],
        &[SPACE, Region(Body::LABELLED.ending_in(YIELD))],
    ),
    Results(node_results),
    Dict,
];

const CONTROLLED: Directive = Directive {
    attributes: &[],
    read: |parser, draft| read_wrapped(parser, draft, YIELD),
    write: |writer| write_wrapped(writer, YIELD),
};

fn control() -> Type {
    Type::Opaque("!tfl.control".into())
}

fn node_results(module: &Module, node: &Op) -> Option<Vec<Type>> {
    Some(super::yielded_types(module, node)?.cloned().chain([control()]).collect())
}
