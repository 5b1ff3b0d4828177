//! The names and attributes of an entry's arguments and results.

use devplace_ir::{Attribute, Op};

use super::functions::strings;

#[derive(Clone, Copy)]
pub(super) enum Side {
    Inputs,
    Outputs,
}

pub(super) fn port_attribute<'a>(
    function: &'a Op,
    side: Side,
    index: usize,
    name: &str,
) -> Option<&'a Attribute> {
    let list = match side {
        Side::Inputs => "arg_attrs",
        Side::Outputs => "res_attrs",
    };
    function.attribute(list)?.as_array()?.get(index)?.field(name)
}

pub(super) fn port_names(function: &Op, side: Side, index: usize, position: usize) -> Vec<String> {
    let attribute = |name| port_attribute(function, side, index, name);
    let key = match side {
        Side::Inputs => "inputs",
        Side::Outputs => "outputs",
    };
    let nodes = function.attribute("tf.entry_function").and_then(|all| all.field(key)?.as_str());
    let names = strings(attribute("tf_saved_model.index_path"))
        .last()
        .into_iter()
        .chain(attribute("tf._user_specified_name").and_then(Attribute::as_str))
        .chain(nodes.and_then(|nodes| nodes.split(',').nth(index)));
    // A name that is a number would be mistaken for a position.
    let names = names.filter(|name| !name.is_empty() && name.parse::<usize>().is_err());
    names.map(str::to_owned).chain([position.to_string()]).collect()
}
