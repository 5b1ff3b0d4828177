//! Checks, when a plan is compiled, that it will carry each file that its model reads.

use devplace_diagnostic::Diagnostic;
use devplace_formats::plan as file;
use devplace_ir::Module;
use devplace_lower::Timing;
use devplace_placement::Plan as Placement;
use devplace_runtime::Limits;

use super::Plan;
use crate::api::session::{machine, running};
use crate::api::{ErrorKind, OfKind, Result};
use crate::settings::Settings;
use crate::stages::Lowered;

impl Plan {
    /// Starts a model that reads files with just those that its file will carry, so that a lost one
    /// shows before a plan ships.
    pub(super) fn check_files(&self, placed: &Placement, settings: &Settings) -> Result<()> {
        if !self.lowered.analysis.program.ops.iter().any(|op| file::reads_files(&op.kind)) {
            return Ok(());
        }
        self.start_on_cpu(placed, settings)?;
        let mut module = Module::clone(&self.source);
        file::carry_files(&mut module).of_kind(ErrorKind::Model)?;
        let shipped = Self::restored(&self.lowered.path, module, &self.manifest_bytes())?;
        shipped.start_on_cpu(placed, settings)?;
        shipped.check_files_of_calls().of_kind(ErrorKind::Model)
    }

    /// Nothing can be told here of a name that an input gives.
    fn check_files_of_calls(&self) -> Result<(), Diagnostic> {
        let Lowered { analysis, module, .. } = &*self.lowered;
        let readers = analysis.program.ops.iter().filter(|op| file::reads_files(&op.kind));
        for op in readers.filter(|op| op.timing != Timing::AtLoad) {
            let Some(name) = op.reads().nth(1).and_then(|name| analysis[name].node()) else {
                continue;
            };
            let is_on_host = |op| analysis.stretches(op).any(|(_, call)| call.is_some());
            let is_lost = match analysis.graph.static_value(name) {
                Some(name) => {
                    module.files.read(&String::from_utf8_lossy(&name.strings()[0])).is_err()
                }
                None => analysis.origin(name).is_some_and(is_on_host),
            };
            if is_lost {
                return Err(op.error("a plan cannot carry its file").help(
                    "name the file by a constant, and keep it in the model's folder or in one that the job lists as `readable`",
                ));
            }
        }
        Ok(())
    }

    fn start_on_cpu(&self, placed: &Placement, settings: &Settings) -> Result<()> {
        let settings = Settings { limits: Limits::default(), ..settings.clone() };
        let machine = machine(&mut self.only_opening(|_| false), &settings)?;
        running(&self.lowered, &self.topology, placed, &machine).map(drop)
    }
}
