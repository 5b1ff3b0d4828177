//! The `tf` dialect. All of its ops use the generic form.

use crate::Attribute;

/// Most of TensorFlow's defaults are implied by an attribute's absence; these are filled in.
pub(super) fn defaults(op: &str) -> Vec<(&'static str, Attribute)> {
    let text = Attribute::string;
    match op {
        "IfrtLoadVariable" => vec![("used_by_host", Attribute::Bool(false))],
        "VarHandleOp" => vec![("container", text("")), ("shared_name", text(""))],
        "XlaSharding" => vec![("sharding", text(""))],
        _ => Vec::new(),
    }
}
