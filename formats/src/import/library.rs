//! What a node's op may name besides TensorFlow's own ops: functions, and custom ops.

use std::borrow::Cow;

use foldhash::HashMap;

use super::graph::{Attrs, Kind};
use crate::proto::{AttrEntry, AttrValue, FunctionDef, FunctionDefLibrary, OpDef};
use crate::tensorflow::registry;

pub(crate) struct Library<'a> {
    functions: HashMap<&'a str, &'a FunctionDef>,
    gradients: HashMap<&'a str, &'a str>,
    declared: HashMap<&'a str, &'a OpDef>,
}

impl<'a> Library<'a> {
    /// `declared` are the signatures that a SavedModel gives for the ops that it uses.
    pub fn new(library: &'a FunctionDefLibrary, declared: &'a [OpDef]) -> Self {
        let functions = library.function.iter().map(|f| (f.signature.name.as_str(), f));
        let gradients =
            library.gradient.iter().map(|g| (&g.function_name[..], &g.gradient_func[..]));
        Self {
            functions: functions.collect(),
            gradients: gradients.collect(),
            declared: declared.iter().map(|op| (op.name.as_str(), op)).collect(),
        }
    }

    pub fn function(&self, name: &str) -> Option<&'a FunctionDef> {
        self.functions.get(name).copied()
    }

    pub fn gradient(&self, name: &str) -> Option<&'a str> {
        self.gradients.get(name).copied()
    }

    pub fn kind(&self, op: &str) -> Kind<'a> {
        match (
            self.function(op),
            registry::signature(op).or_else(|| self.declared.get(op).copied()),
        ) {
            (Some(function), _) => Kind::Call(&function.signature),
            (None, Some(signature)) => Kind::Op(signature),
            (None, None) => Kind::Unknown(Vec::new()),
        }
    }
}

/// What a call gives to the attributes that the function's signature declares.
pub(super) fn bindings(function: &FunctionDef, given: &[AttrEntry]) -> Vec<AttrEntry> {
    let given = Attrs(given, Some(&function.signature));
    let names = function.signature.attr.iter().map(|attr| &attr.name);
    names.filter_map(|name| Some(AttrEntry::new(name, given.get(name)?.clone()))).collect()
}

/// The function with each placeholder replaced by the value that it names.
pub(super) fn instantiate<'a>(
    function: &'a FunctionDef,
    bound: &[AttrEntry],
) -> Cow<'a, FunctionDef> {
    let mut function = Cow::Borrowed(function);
    if !bound.is_empty() {
        let entries = function.to_mut().node_def.iter_mut().flat_map(|node| &mut node.attr);
        entries.for_each(|entry| substitute(&mut entry.value, Attrs(bound, None)));
    }
    function
}

fn substitute(value: &mut AttrValue, bound: Attrs) {
    if let Some(replacement) = value.placeholder.as_ref().and_then(|name| bound.get(name)) {
        return value.clone_from(replacement);
    }
    let listed = value.list.iter_mut().flat_map(|list| &mut list.func);
    for function in value.func.as_deref_mut().into_iter().chain(listed) {
        function.attr.iter_mut().for_each(|entry| substitute(&mut entry.value, bound));
    }
}
