//! What MLIR's op definitions say of each op, from the two tables beside this file.
//!
//! A row is `name|operands results regions|properties|result names`. A count of `1+` means one or
//! more. Only ops with several results name them, and `*` marks a name that covers any number.

use std::fmt;
use std::sync::LazyLock;

use foldhash::HashMap;

use crate::Op;

pub(crate) struct Definition {
    pub operands: Count,
    pub results: Count,
    pub regions: Count,
    properties: Vec<&'static str>,
    result_names: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) struct Count {
    least: usize,
    or_more: bool,
}

static DEFINITIONS: LazyLock<HashMap<&str, Definition>> = LazyLock::new(|| {
    let rows = include_str!("tensorflow.txt").lines().chain(include_str!("other.txt").lines());
    rows.filter(|row| !row.starts_with('#'))
        .map(|row| read_row(row).expect("the tables of ops are well formed"))
        .collect()
});

fn read_row(row: &'static str) -> Option<(&'static str, Definition)> {
    let mut columns = row.split('|');
    let name = columns.next()?;
    let mut counts = columns.next()?.split(' ').map(|count| {
        let least = count.trim_end_matches('+').parse().ok()?;
        Some(Count { least, or_more: count.ends_with('+') })
    });
    let definition = Definition {
        operands: counts.next()??,
        results: counts.next()??,
        regions: counts.next()??,
        properties: columns.next()?.split_ascii_whitespace().collect(),
        result_names: columns.next()?,
    };
    Some((name, definition))
}

pub(crate) fn definition(op: &str) -> Option<&'static Definition> {
    DEFINITIONS.get(op)
}

pub(crate) fn is_property(op: &str, attribute: &str) -> bool {
    definition(op).is_some_and(|definition| definition.has_property(attribute))
}

impl Definition {
    pub fn has_property(&self, name: &str) -> bool {
        self.properties.contains(&name)
    }

    /// The names of the op's results, each with how many results in a row it covers.
    pub fn result_groups(&self, op: &Op) -> Option<Vec<(&'static str, usize)>> {
        let names = self.result_names.split_ascii_whitespace();
        let sizes: Vec<usize> = match op.attribute("resultSegmentSizes") {
            Some(sizes) => sizes.to_ints()?.into_iter().map(|size| size as usize).collect(),
            // The variadic groups share alike what the others leave.
            None => {
                let variadic = self.result_names.matches('*').count();
                let left = op.results.len().checked_sub(names.clone().count() - variadic)?;
                let size = |name: &str| if name.ends_with('*') { left / variadic } else { 1 };
                names.clone().map(size).collect()
            }
        };
        let groups: Vec<_> = names.map(|name| name.trim_end_matches('*')).zip(sizes).collect();
        let total =
            groups.iter().try_fold(0, |total: usize, (_, size)| total.checked_add(*size))?;
        (total == op.results.len()).then_some(groups)
    }
}

impl Count {
    pub fn allows(self, count: usize) -> bool {
        count == self.least || (self.or_more && count > self.least)
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.least, if self.or_more { " or more" } else { "" })
    }
}
