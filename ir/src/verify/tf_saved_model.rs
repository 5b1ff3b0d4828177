//! The `tf_saved_model` dialect: its ops, and the attributes that make a module a SavedModel.

use foldhash::{HashMap, HashSet};

use super::compatible::are_compatible;
use super::{Checked, Site, Symbols, children, require, tf};
use crate::{Attribute, Dictionary, Module, Op, Type};

const PREFIX: &str = "tf_saved_model.";
const SEMANTICS: &str = "tf_saved_model.semantics";
const UNDER_CONSTRUCTION: &str = "tf_saved_model.under_construction";
const EXPORTED_NAMES: &str = "tf_saved_model.exported_names";
const INITIALIZER_TYPE: &str = "tf_saved_model.initializer_type";
const BOUND_INPUT: &str = "tf_saved_model.bound_input";
const INDEX_PATH: &str = "tf_saved_model.index_path";
const GLOBAL_TENSOR: &str = "tf_saved_model.global_tensor";
const SESSION_INITIALIZER: &str = "tf_saved_model.session_initializer";

pub(super) fn check(site: Site, name: &str) -> Checked {
    match name {
        "global_tensor" => global_tensor(site),
        "session_initializer" => session_initializer(site),
        "asset" => site.attribute("filename", "a string", Attribute::as_str).map(drop),
        _ => Ok(()),
    }
}

fn global_tensor(site: Site) -> Checked {
    let op = site.op;
    let ty = site.attribute("type", "a type", Attribute::as_type)?;
    if let Some(value) = op.attribute("value").and_then(Attribute::value_type) {
        require!(op, are_compatible(ty, &value), "has type {ty}, but a value of type {value}");
    }
    let shape = ty.as_tensor().and_then(|tensor| tensor.shape.as_ref());
    let is_static = shape.is_some_and(|shape| !shape.contains(&None));
    require!(
        op,
        is_static || op.attribute("is_mutable").is_some(),
        "is immutable, so needs a static shape"
    );
    Ok(())
}

fn session_initializer(site: Site) -> Checked {
    for name in site.attribute("initializers", "an array of functions", tf::symbols)? {
        let op = site.op;
        require!(op, site.function(name)?.results.is_empty(), "needs `@{name}` to return nothing");
        let is_exported_once = exported_names(site.symbol(name)?).len() == 1;
        require!(op, is_exported_once, "needs `@{name}` to be exported under one name");
    }
    Ok(())
}

/// Checks this dialect's attributes on any op. A module defines the symbols `inside`.
pub(super) fn check_attributes(site: Site, inside: &Symbols) -> Checked {
    let op = site.op;
    let is_function = &*op.name == "func.func";
    for (name, value) in op.attributes.iter().filter(|(name, _)| name.starts_with(PREFIX)) {
        match name {
            SEMANTICS => {
                require!(op, &*op.name == "builtin.module", "cannot have `{name}`; a module can");
                saved_model(site, inside)?;
            }
            EXPORTED_NAMES => {
                require!(op, is_function || &*op.name == GLOBAL_TENSOR, "cannot be exported");
                let in_model = parent_has(site, SEMANTICS);
                require!(op, in_model, "is exported from a module without `{SEMANTICS}`");
                let are_strings =
                    |names: &[Attribute]| names.iter().all(|name| name.as_str().is_some());
                require!(
                    op,
                    value.as_array().is_some_and(are_strings),
                    "needs strings as `{name}`"
                );
            }
            INITIALIZER_TYPE => {
                require!(op, is_function, "cannot have `{name}`; a function can");
                let is_known = matches!(value.as_str(), Some("init_op" | "restore_op"));
                require!(op, is_known, "needs \"init_op\" or \"restore_op\" as `{name}`");
            }
            UNDER_CONSTRUCTION => {}
            _ => return Err(op.error(format!("has the unknown attribute `{name}`"))),
        }
    }
    if is_function { function(site) } else { Ok(()) }
}

fn exported_names(op: &Op) -> &[Attribute] {
    op.attribute(EXPORTED_NAMES).and_then(Attribute::as_array).unwrap_or_default()
}

fn is_exported(op: &Op) -> bool {
    !exported_names(op).is_empty()
}

fn parent_has(site: Site, attribute: &str) -> bool {
    site.parent.is_some_and(|parent| parent.attribute(attribute).is_some())
}

fn saved_model(site: Site, symbols: &Symbols) -> Checked {
    // What only one op of the module may have or be.
    let mut claims = HashMap::default();
    for op in children(site.module, site.op) {
        let names = exported_names(op).iter().map(|name| format!("the exported name {name}"));
        let role =
            op.attribute(INITIALIZER_TYPE).map(|role| format!("the initializer type {role}"));
        let initializer =
            (&*op.name == SESSION_INITIALIZER).then(|| "the session's initializers".into());
        for claim in names.chain(role).chain(initializer) {
            if let Some(first) = claims.insert(claim.clone(), op) {
                return Err(op.error(format!("repeats {claim}")).label(&first.span, "first here"));
            }
        }
        if &*op.name == "func.func" {
            let visibility = op.attribute("sym_visibility").and_then(Attribute::as_str);
            let agrees = matches!(visibility, None | Some("public")) == is_exported(op);
            require!(op, agrees, "must be public if exported, and private if not");
        }
        if &*op.name != SESSION_INITIALIZER {
            refers_to_no_export(site.module, op, symbols)?;
        }
    }
    Ok(())
}

fn refers_to_no_export(module: &Module, op: &Op, symbols: &Symbols) -> Checked {
    if &*op.name == "builtin.module" {
        return Ok(());
    }
    let values = op.properties.iter().chain(op.attributes.iter()).map(|(_, value)| value);
    let items = values.flat_map(|value| value.as_array().unwrap_or(std::slice::from_ref(value)));
    for name in items.filter_map(Attribute::as_symbol) {
        let function = symbols.get(name).filter(|target| target.function_type().is_some());
        require!(
            op,
            !function.copied().is_some_and(is_exported),
            "refers to `@{name}`, which is exported"
        );
    }
    children(module, op).try_for_each(|op| refers_to_no_export(module, op, symbols))
}

/// The attributes of each of a function's `count` arguments or results.
fn parameters(op: &Op, key: &str, count: usize) -> Vec<Dictionary> {
    let all = op.attribute(key).and_then(Attribute::as_array).unwrap_or_default();
    let attributes = |index| match all.get(index) {
        Some(Attribute::Dictionary(attributes)) => attributes.clone(),
        _ => Dictionary::default(),
    };
    (0..count).map(attributes).collect()
}

fn function(site: Site) -> Checked {
    let op = site.op;
    let Some(ty) = op.function_type() else { return Ok(()) };
    let arguments = parameters(op, "arg_attrs", ty.inputs.len());
    let results = parameters(op, "res_attrs", ty.results.len());
    for (ty, attributes) in ty.inputs.iter().zip(&arguments).chain(ty.results.iter().zip(&results))
    {
        for (name, value) in attributes.iter().filter(|(name, _)| name.starts_with(PREFIX)) {
            parameter_attribute(site, ty, name, value)?;
        }
    }
    if is_exported(op) {
        let have_paths = results.iter().all(|result| result.get(INDEX_PATH).is_some());
        require!(op, have_paths, "needs `{INDEX_PATH}` on each result");
        return exported_arguments(site, &arguments);
    }
    let is_marked =
        |argument: &Dictionary| argument.iter().any(|(name, _)| name.starts_with(PREFIX));
    let looks_exported = parent_has(site, SEMANTICS) && arguments.iter().any(is_marked);
    require!(op, !looks_exported, "has the arguments of an export, but is not exported");
    Ok(())
}

fn exported_arguments(site: Site, arguments: &[Dictionary]) -> Checked {
    let (op, is_unfinished) = (site.op, parent_has(site, UNDER_CONSTRUCTION));
    let mut bound = HashSet::default();
    for argument in arguments {
        if let Some(name) = argument.get(BOUND_INPUT).and_then(Attribute::as_symbol) {
            require!(op, bound.insert(name) || is_unfinished, "binds `@{name}` twice");
        } else if argument.get(INDEX_PATH).is_some() {
            require!(op, bound.is_empty(), "has an argument with `{INDEX_PATH}` after a bound one");
        } else {
            let is_resource = is_unfinished && argument.get("tf.resource_name").is_some();
            require!(op, is_resource, "needs `{INDEX_PATH}` or `{BOUND_INPUT}` on each argument");
        }
    }
    Ok(())
}

fn parameter_attribute(site: Site, ty: &Type, name: &str, value: &Attribute) -> Checked {
    let op = site.op;
    match (name, value.as_symbol()) {
        (BOUND_INPUT, Some(symbol)) => {
            let expected = bound_type(site.symbol(symbol)?)?;
            require!(op, *ty == expected, "binds `@{symbol}` as {ty}, not {expected}");
        }
        (BOUND_INPUT, None) => return Err(op.error(format!("needs a symbol as `{name}`"))),
        (INDEX_PATH, _) => {
            let is_step =
                |step: &Attribute| matches!(step, Attribute::String(_) | Attribute::Integer(..));
            let is_path = value.as_array().is_some_and(|steps| steps.iter().all(is_step));
            require!(op, is_path, "needs an array of strings and integers as `{name}`");
        }
        _ => return Err(op.error(format!("has the unknown attribute `{name}` on a parameter"))),
    }
    Ok(())
}

/// The type of an argument that is bound to `target`.
fn bound_type(target: &Op) -> Checked<Type> {
    let element = match (&*target.name, target.attribute("type").and_then(Attribute::as_type)) {
        (GLOBAL_TENSOR, Some(ty)) => Type::Resource([ty.clone()].into()),
        ("tf_saved_model.asset", _) => Type::String,
        _ => return Err(target.error("is bound to an argument, but is no global tensor or asset")),
    };
    Ok(Type::scalar_tensor(element))
}
