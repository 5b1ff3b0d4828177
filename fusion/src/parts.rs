//! Lets an element-wise kernel write its part of a concatenation or a padding, or a scatter's table,
//! where that is wanted.

use crate::wiring::{Replacements, Wiring};
use crate::{Kernel, Schedule};

pub(crate) fn merge(schedule: &mut Schedule) {
    let (wiring, mut replacements) = (Wiring::of(schedule), Replacements::new());
    for (position, copy) in schedule.kernels.iter().enumerate() {
        if let Some((part, layout)) = copy.copied()
            && let Some(writer) =
                wiring.writer(part).filter(|writer| !replacements.contains_key(writer))
            && let maker @ Kernel { core: None, .. } = &schedule.kernels[writer]
            && wiring.only_reader(part).is_some()
            && layout.is_identity()
            && maker.store.is_identity()
            && maker.elements == copy.elements
        {
            let nodes = [&maker.nodes[..], &copy.nodes].concat();
            let merged = Kernel { formula: maker.formula.clone(), nodes, ..copy.clone() };
            replacements.extend([(writer, vec![]), (position, vec![merged])]);
        }
    }
    schedule.replace(replacements);
}
