//! The attributes that carry what MLIR has no place for, and names that must not repeat.

use std::sync::Arc;

use foldhash::HashMap;

/// On the function that holds all nodes of a GraphDef.
pub(crate) const GRAPH_DEF: &str = "tf.graph_def";
/// On a library function's argument or result: its name in the function's signature.
pub(crate) const PORT_NAME: &str = "tf.name";
pub(crate) const GRADIENT: &str = "tf.gradient";
pub(crate) const IS_STATEFUL: &str = "tf.signature.is_stateful";
pub(crate) const VERSIONS: &str = "tf.versions";
pub(crate) const EXPORTED_NAMES: &str = "tf_saved_model.exported_names";
pub(crate) const INDEX_PATH: &str = "tf_saved_model.index_path";
pub(crate) const INITIALIZER_TYPE: &str = "tf_saved_model.initializer_type";

/// On a variable: the global tensor that holds its saved value.
pub(crate) const INITIAL_VALUE: &str = "_initial_value";
/// On an `XlaCallModule`: the function that it runs.
pub(crate) const ENTRY_FUNCTION: &str = "_entry_function";
pub(crate) const FULL_TYPE: &str = "_experimental_type";
/// On an unknown op in a function: how the function refers to each result, such as `y:0`.
pub(crate) const OUTPUT_NAMES: &str = "_output_names";
/// A function attribute `f` that has an attribute `T` of its own passes it as `f.T`.
pub(crate) const NESTED: char = '.';

/// The names given out so far, each with the last suffix tried on it.
#[derive(Default)]
pub(crate) struct Names(HashMap<Arc<str>, usize>);

impl Names {
    /// `wanted` if it is free, or else that with a number after it.
    pub fn claim(&mut self, wanted: &str) -> Arc<str> {
        let mut name: Arc<str> = wanted.into();
        while self.0.contains_key(&name) {
            let suffix = self.0.get_mut(wanted).expect("it was the first name tried");
            *suffix += 1;
            name = format!("{wanted}_{suffix}").into();
        }
        self.0.insert(name.clone(), 0);
        name
    }
}
