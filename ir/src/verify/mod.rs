//! Checks a module, so that later stages can trust its structure.

mod dominance;

use devplace_diagnostic::Diagnostic;

use crate::Module;

type Checked = Result<(), Diagnostic>;

/// Returns the first fault, pointing at the op that has it.
pub fn verify(module: &Module) -> Result<(), Diagnostic> {
    dominance::check(module)
}
