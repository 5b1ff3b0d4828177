//! From each version of a VHLO op to today's StableHLO.
//!
//! VHLO spells out every default, and has tensors for lists and no records. Later
//! versions of an op only add properties, whose absence means what the earlier version meant.

use std::collections::HashMap;
use std::mem::take;
use std::sync::{Arc, LazyLock};

use devplace_ir::{Attribute, Dictionary, Op, Type};
use devplace_tensor::MAX_RANK;

use super::attributes::DEFAULT_ACCURACY;

pub(super) const MODULE_PROPERTIES: [&str; 2] = ["sym_name", "sym_visibility"];

pub(super) struct Known {
    /// With no dialect and no version.
    mnemonic: &'static str,
    today: Arc<str>,
    pub properties: Vec<&'static str>,
}

static KNOWN: LazyLock<HashMap<&str, Known>> = LazyLock::new(|| {
    let rows = include_str!("vhlo_ops.txt").lines().filter(|row| !row.starts_with('#'));
    rows.map(|row| read_row(row).expect("the table of VHLO ops is well formed")).collect()
});

fn read_row(row: &'static str) -> Option<(&'static str, Known)> {
    let mut words = row.split(' ');
    let name = words.next()?;
    let (mnemonic, _) = name.rsplit_once("_v")?;
    let dialect = if matches!(mnemonic, "call" | "func") { "func" } else { "stablehlo" };
    let today = format!("{dialect}.{mnemonic}").into();
    Some((name, Known { mnemonic, today, properties: words.collect() }))
}

pub(super) fn known(op: &str) -> Option<&'static Known> {
    KNOWN.get(op.strip_prefix("vhlo.")?)
}

/// Leaves an op that is not known as it is. The error says which property is malformed.
pub(crate) fn upgrade(op: &mut Op) -> Result<(), String> {
    if &*op.name == "builtin.module" {
        gather_properties(op, MODULE_PROPERTIES);
    }
    let Some(Known { mnemonic, today, properties }) = known(&op.name) else { return Ok(()) };
    gather_properties(op, properties.iter().copied());
    let mut properties = take(&mut op.properties);
    let malformed = |what: &str| format!("`{today}` has malformed {what}");
    gather_records(mnemonic, &mut properties).ok_or_else(|| malformed("dimension numbers"))?;
    let kept = properties.iter().filter(|(name, _)| !is_default(mnemonic, name, &properties));
    for (name, value) in kept {
        op.properties.insert(name, convert(name, value).ok_or_else(|| malformed(name))?);
    }
    op.name = today.clone();
    Ok(())
}

/// Before bytecode had properties, they were among the attributes.
fn gather_properties<'a>(op: &mut Op, names: impl IntoIterator<Item = &'a str>) {
    for name in names {
        if let Some(value) = op.attributes.remove(name) {
            op.properties.insert(name, value);
        }
    }
}

const DOT: &[&str] = &[
    "lhs_batching_dimensions",
    "lhs_contracting_dimensions",
    "rhs_batching_dimensions",
    "rhs_contracting_dimensions",
];
const GATHER: &[&str] = &[
    "collapsed_slice_dims",
    "index_vector_dim",
    "offset_dims",
    "operand_batching_dims",
    "start_index_map",
    "start_indices_batching_dims",
];
const SCATTER: &[&str] = &[
    "index_vector_dim",
    "input_batching_dims",
    "inserted_window_dims",
    "scatter_dims_to_operand_dims",
    "scatter_indices_batching_dims",
    "update_window_dims",
];
const CONVOLUTION: &[&str] = &[
    "input_batch_dimension",
    "input_feature_dimension",
    "input_spatial_dimensions",
    "kernel_input_feature_dimension",
    "kernel_output_feature_dimension",
    "kernel_spatial_dimensions",
    "output_batch_dimension",
    "output_feature_dimension",
    "output_spatial_dimensions",
];

/// In the order in which StableHLO prints them.
const DOT_ALGORITHM: [&str; 7] = [
    "lhs_precision_type",
    "rhs_precision_type",
    "accumulation_type",
    "lhs_component_count",
    "rhs_component_count",
    "num_primitive_operations",
    "allow_imprecise_accumulation",
];

/// Replaces the properties that StableHLO keeps together. `None` if one is malformed.
fn gather_records(op: &str, properties: &mut Dictionary) -> Option<()> {
    gather_channel(properties)?;
    gather_algorithm(properties)?;
    let (property, record, names) = match op {
        "dot_general" => ("dot_dimension_numbers", "stablehlo.dot", DOT),
        "gather" | "dynamic_gather" => ("dimension_numbers", "stablehlo.gather", GATHER),
        "scatter" => ("scatter_dimension_numbers", "stablehlo.scatter", SCATTER),
        "convolution" | "dynamic_conv" => ("dimension_numbers", "stablehlo.conv", CONVOLUTION),
        _ => return Some(()),
    };
    let fields = names.iter().map(|&name| match properties.remove(name) {
        Some(number @ Attribute::Integer(..)) => Some((name, number)),
        Some(list) => Some((name, Attribute::integers(&axis_list(&list)?, 64))),
        None => name.ends_with("_batching_dims").then(|| (name, Attribute::integers(&[], 64))),
    });
    let fields = fields.collect::<Option<_>>()?;
    properties.insert(property, Attribute::Record { name: record.into(), fields });
    Some(())
}

/// Sends and receives always have a channel, and a type for it. For the others, 0 means none.
fn gather_channel(properties: &mut Dictionary) -> Option<()> {
    let Some(handle) = properties.remove("channel_id") else { return Some(()) };
    let kind = properties.remove("channel_type");
    if handle.as_int()? != 0 || kind.is_some() {
        let kind = kind.unwrap_or(Attribute::integer(0, 64));
        let fields = Dictionary::from_iter([("handle", handle), ("type", kind)]);
        let name = "stablehlo.channel_handle".into();
        properties.insert("channel_handle", Attribute::Record { name, fields });
    }
    Some(())
}

/// With no algorithm, each of its fields is the type `none`.
fn gather_algorithm(properties: &mut Dictionary) -> Option<()> {
    let mut fields = Vec::new();
    for name in DOT_ALGORITHM {
        match properties.remove(name) {
            None | Some(Attribute::Type(Type::None)) => {}
            Some(Attribute::Type(Type::Float(keyword))) => {
                fields.push(format!("{name} = {keyword}"))
            }
            Some(Attribute::Bool(flag)) => fields.push(format!("{name} = {flag}")),
            Some(count) => fields.push(format!("{name} = {}", count.as_int()?)),
        }
    }
    if !fields.is_empty() {
        let text = format!("#stablehlo.dot_algorithm<{}>", fields.join(", "));
        properties.insert("algorithm", Attribute::Opaque(text.into()));
    }
    Some(())
}

fn axis_list(value: &Attribute) -> Option<Vec<i64>> {
    let is_short = matches!(value.as_elements()?.shape()[..], [length] if length <= MAX_RANK);
    is_short.then(|| value.to_ints())?
}

fn is_empty(value: &Attribute) -> bool {
    match value {
        Attribute::String(text) => text.is_empty(),
        Attribute::Array(items) => items.is_empty(),
        Attribute::Dictionary(entries) => entries.is_empty(),
        Attribute::Elements(elements) => elements.shape().contains(&0),
        _ => false,
    }
}

fn is_default(op: &str, name: &str, properties: &Dictionary) -> bool {
    let Some(value) = properties.get(name) else { return true };
    let all_are = |usual| value.to_ints().is_some_and(|all| all.iter().all(|&one| one == usual));
    let items = || value.as_array().unwrap_or_default().iter();
    match (op, name) {
        // Its first version has the padding twice, and the operand is the one that counts.
        ("dynamic_conv", "padding") => true,
        ("cholesky", "lower")
        | ("composite", "version")
        | (_, "has_side_effect" | "indices_are_sorted" | "is_host_transfer" | "is_stable")
        | (_, "unique_indices" | "use_global_device_ids") => value.as_int() == Some(0),
        ("sort", "dimension") => value.as_int() == Some(-1),
        (_, "api_version") => value.as_int() == Some(1),
        (_, "base_dilations" | "lhs_dilation" | "rhs_dilation")
        | (_, "window_dilations" | "window_strides") => all_are(1),
        (_, "padding" | "window_reversal") => all_are(0),
        (_, "compare_type") => value.as_str() == Some("NOTYPE"),
        (_, "precision_config") => items().all(|item| item.as_str() == Some("DEFAULT")),
        (_, "result_accuracy") => {
            matches!(value, Attribute::Opaque(text) if **text == *DEFAULT_ACCURACY)
        }
        (_, "arg_attrs" | "res_attrs") => items().all(is_empty),
        (_, "operand_layouts" | "result_layouts") => ["operand_layouts", "result_layouts"]
            .iter()
            .flat_map(|name| properties.get(name))
            .all(is_empty),
        ("recv" | "send", "source_target_pairs")
        | (_, "backend_config" | "called_computations" | "composite_attributes" | "layout")
        | (_, "known_expanding_dimensions" | "known_nonexpanding_dimensions")
        | (_, "output_operand_aliases" | "sym_visibility") => is_empty(value),
        _ => false,
    }
}

/// The property as StableHLO has it. `None` if it is malformed.
fn convert(name: &str, value: &Attribute) -> Option<Attribute> {
    Some(match (name, value) {
        ("use_global_device_ids", _) => Attribute::Unit,
        ("window_reversal", _) => {
            let flags = axis_list(value)?.into_iter().map(|flag| Attribute::Bool(flag != 0));
            Attribute::DenseArray(Type::signless(1), flags.collect())
        }
        ("padding" | "replica_groups" | "source_target_pairs" | "value", _) => value.clone(),
        (_, Attribute::Elements(_)) => Attribute::integers(&axis_list(value)?, 64),
        _ => value.clone(),
    })
}
