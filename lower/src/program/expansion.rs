//! Measures what an entry opens up into, so that too much is refused before any of it is done.

use std::collections::HashMap;

use devplace_diagnostic::Diagnostic;
use devplace_ir::{Module, Op, OpId};

use super::flatten::Result;
use super::functions::{Functions, WRAPPERS, has_body, symbol_name};

/// Of calls and regions together.
pub(super) const MAX_DEPTH: usize = 128;
pub(super) const MAX_OPS: usize = 5_000_000;

pub(super) fn check(module: &Module, functions: &Functions, entry: OpId) -> Result<()> {
    let mut measurer = Measurer { module, functions, counts: HashMap::new(), branches: 0 };
    if measurer.count(&module[entry], 0)? > MAX_OPS {
        let message = format!("with its calls opened up, the entry has more than {MAX_OPS} ops");
        return Err(Diagnostic::new(message).at(&module[entry].span));
    }
    Ok(())
}

struct Measurer<'a> {
    module: &'a Module,
    functions: &'a Functions<'a>,
    /// By function. One that is being measured has `None`.
    counts: HashMap<OpId, Option<usize>>,
    /// How many branches and loops enclose the op at hand.
    branches: usize,
}

impl Measurer<'_> {
    fn count(&mut self, op: &Op, depth: usize) -> Result<usize> {
        if depth > MAX_DEPTH {
            return Err(Diagnostic::new(format!(
                "calls and regions nest more than {MAX_DEPTH} deep"
            ))
            .at(&op.span));
        }
        let (module, bodies) = (self.module, self.functions.bodies(op));
        let branches = usize::from(bodies.is_some());
        let is_opened = bodies.is_some() || has_body(op) || WRAPPERS.contains(&&*op.name);
        let mut count = 1_usize;
        self.branches += branches;
        for function in bodies.into_iter().flatten().chain(self.functions.callee(op)) {
            count = count.saturating_add(self.count_function(op, function, depth)?);
        }
        for &block in op.regions.iter().filter(|_| is_opened).flat_map(|region| &region.blocks) {
            for &inner in &module[block].ops {
                count = count.saturating_add(self.count(&module[inner], depth + 1)?);
            }
        }
        self.branches -= branches;
        Ok(count)
    }

    fn count_function(&mut self, call: &Op, id: OpId, depth: usize) -> Result<usize> {
        let function = &self.module[id];
        let count = match self.counts.get(&id) {
            Some(&Some(count)) => count,
            Some(None) if self.branches > 0 => return Ok(0),
            Some(None) => {
                let message = format!(
                    "`{}` calls itself, with nothing to end the recursion",
                    symbol_name(function)
                );
                return Err(Diagnostic::new(message).at(&call.span));
            }
            None => {
                self.counts.insert(id, None);
                self.count(function, depth)?
            }
        };
        self.counts.insert(id, Some(count));
        Ok(count)
    }
}
