//! Unique, stable names for ops and calls.

use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Names {
    /// For each name that is taken, the last suffix tried after it.
    taken: HashMap<String, usize>,
}

impl Names {
    /// `wanted` if it is free, and else `wanted_1`, `wanted_2` and so on, as in TensorFlow.
    pub(super) fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.taken.contains_key(&name) {
            let suffix = self.taken.get_mut(wanted).expect("the first name tried was taken");
            *suffix += 1;
            name = format!("{wanted}_{suffix}");
        }
        self.taken.insert(name.clone(), 0);
        name
    }
}
