//! Checks a module, so that later stages can trust its structure.
//!
//! After [`verify`], values are defined before use, ops with a definition have its numbers of
//! operands, results and regions, blocks end as their owners need, and callees exist and fit their
//! calls. The types and attributes of single ops are left to whatever gives those ops a meaning.
//!
//! It is as lenient as TensorFlow in two places: a function may end in an op that is not known,
//! and a launch or a cluster may return another number of values than it has results.

mod compatible;
mod dominance;
mod func;
mod hlo;
mod structure;
mod tf;
mod tf_device;
mod tf_executor;
mod tf_saved_model;

use devplace_diagnostic::Diagnostic;
use foldhash::HashMap;

use crate::{Attribute, Block, FunctionType, Module, Op, Region, ValueId, dialect};

type Checked<T = ()> = Result<T, Diagnostic>;

/// Returns the first fault, pointing at the op that has it.
pub fn verify(module: &Module) -> Result<(), Diagnostic> {
    let symbols = Symbols::default();
    check(Site { module, op: &module[module.root()], parent: None, symbols: &symbols })?;
    dominance::check(module)
}

/// The ops that define names in one `builtin.module`.
type Symbols<'a> = HashMap<&'a str, &'a Op>;

/// An op and its surroundings.
#[derive(Clone, Copy)]
struct Site<'a> {
    module: &'a Module,
    op: &'a Op,
    parent: Option<&'a Op>,
    symbols: &'a Symbols<'a>,
}

fn check(site: Site) -> Checked {
    let Site { module, op, .. } = site;
    structure::check(site)?;
    let own_symbols;
    let mut inside = Site { parent: Some(op), ..site };
    if &*op.name == "builtin.module" {
        own_symbols = symbols(site)?;
        inside.symbols = &own_symbols;
    }
    check_dialect(site)?;
    tf_saved_model::check_attributes(site, inside.symbols)?;
    children(module, op).try_for_each(|op| check(Site { op, ..inside }))?;
    structure::check_terminators(site)
}

fn check_dialect(site: Site) -> Checked {
    match site.op.name.split_once('.') {
        Some(("func" | "ml_program", name)) => func::check(site, name),
        Some(("stablehlo" | "mhlo", name)) => hlo::check(site, name),
        Some(("tf", name)) => tf::check(site, name),
        Some(("tf_device", name)) => tf_device::check(site, name),
        Some(("tf_executor", name)) => tf_executor::check(site, name),
        Some(("tf_saved_model", name)) => tf_saved_model::check(site, name),
        _ => Ok(()),
    }
}

/// The ops directly inside `op`.
fn children<'a>(module: &'a Module, op: &'a Op) -> impl Iterator<Item = &'a Op> {
    let blocks = op.regions.iter().flat_map(|region| &region.blocks);
    blocks.flat_map(|&block| &module[block].ops).map(|&op| &module[op])
}

fn symbols<'a>(site: Site<'a>) -> Checked<Symbols<'a>> {
    let mut symbols = Symbols::default();
    for op in children(site.module, site.op) {
        if let Some(name) = op.symbol_name()
            && let Some(first) = symbols.insert(name, op)
        {
            let error = op.error(format!("defines `@{name}` a second time"));
            return Err(error.label(&first.span, "first defined here"));
        }
    }
    Ok(symbols)
}

/// Fails at `op`, with a message in the manner of `format!`, unless the condition holds.
macro_rules! require {
    ($op:expr, $condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($op.error(format!($($message)+)));
        }
    };
}
use require;

impl<'a> Site<'a> {
    /// An attribute that the op must have, of the `kind` that `convert` takes.
    fn attribute<T>(
        self,
        name: &str,
        kind: &str,
        convert: impl FnOnce(&'a Attribute) -> Option<T>,
    ) -> Checked<T> {
        let value = self.op.attribute(name).and_then(convert);
        value.ok_or_else(|| self.op.error(format!("needs {kind} as its attribute `{name}`")))
    }

    fn symbol(self, name: &str) -> Checked<&'a Op> {
        self.symbols.get(name).copied().ok_or_else(|| {
            let error = self.op.error(format!("refers to `@{name}`, which is not defined"));
            error.suggest(name, self.symbols.keys().copied())
        })
    }

    fn function(self, name: &str) -> Checked<&'a FunctionType> {
        let ty = self.symbol(name)?.function_type();
        ty.ok_or_else(|| self.op.error(format!("refers to `@{name}`, which is not a function")))
    }

    /// The function that an attribute names.
    fn callee(self, attribute: &str) -> Checked<&'a FunctionType> {
        self.function(self.attribute(attribute, "the name of a function", Attribute::as_symbol)?)
    }

    /// Requires that the op has as many of `what` as `other` has.
    fn same_count(self, what: &str, own: usize, other: &str, expected: usize) -> Checked {
        require!(self.op, own == expected, "has {own} {what}, but {other} {expected}");
        Ok(())
    }

    /// The block of a region, and the values that it ends by handing back.
    fn body(self, region: &Region) -> Checked<(&'a Block, &'a [ValueId])> {
        let body = self.module.only_block(region).zip(self.module.terminator(region));
        let Some((block, last)) = body.filter(|(_, last)| dialect::is_terminator(&last.name))
        else {
            return Err(self.op.error("needs a region of one block that ends in a terminator"));
        };
        Ok((block, &last.operands))
    }

    /// Requires that the op's one region takes no arguments.
    fn plain_body(self) -> Checked {
        let (block, _) = self.body(&self.op.regions[0])?;
        require!(self.op, block.arguments.is_empty(), "needs a region with no arguments");
        Ok(())
    }

    /// Requires a region that takes and hands back these numbers of values.
    fn region_arity(self, region: &Region, arguments: usize, results: usize) -> Checked {
        let (block, yielded) = self.body(region)?;
        let (taken, given) = (block.arguments.len(), yielded.len());
        require!(self.op, taken == arguments, "has a region of {taken} arguments, not {arguments}");
        require!(self.op, given == results, "has a region of {given} results, not {results}");
        Ok(())
    }
}
