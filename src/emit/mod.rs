//! What is written of a placed model besides its reports: the placed program, and its clusters.

mod annotate;
mod clusters;
mod folder;
mod mlir;
mod program;
mod target;
mod versions;

use std::path::Path;

use devplace_devices::Topology;
use devplace_diagnostic::Diagnostic;
use devplace_placement::Plan;
use devplace_placement::tensorflow::Verdict;

use program::{Emitted, Emitter};
use target::Target;

use crate::api::{self, ErrorKind, Model, OfKind, Warning};
use crate::files::Drafts;
use crate::settings::{Extent, Settings};
use crate::stages::Lowered;

type Result<T = ()> = std::result::Result<T, Diagnostic>;

/// What is asked for, and what has been made of it. Nothing is in place until the drafts are committed.
#[derive(Default)]
pub struct Exports<'a> {
    pub placed: Option<&'a Path>,
    /// A folder.
    pub clusters: Option<&'a Path>,
    pub drafts: Drafts,
    pub warnings: Vec<Warning>,
}

impl Exports<'_> {
    pub fn is_empty(&self) -> bool {
        self.placed.is_none() && self.clusters.is_none()
    }

    /// Refuses a destination before any work is spent on it.
    pub fn check(&self, model: &Path) -> Result {
        self.placed.iter().try_for_each(|path| Target::of(path, model).map(drop))
    }

    pub fn add_ops(
        &mut self,
        lowered: &Lowered,
        settings: &Settings,
        topology: &Topology,
        plan: &Plan,
    ) -> api::Result<()> {
        if let Some(path) = self.placed {
            let (module, program) = (&lowered.module, &lowered.analysis.program);
            Emitter::new(path, &lowered.path, settings, topology)
                .and_then(|emitter| emitter.ops(module, program, plan, &mut self.warnings))
                .and_then(|emitted| self.draft(path, emitted))
                .of_kind(ErrorKind::Io)?;
        }
        let Some(folder) = self.clusters else { return Ok(()) };
        clusters::draft(folder, lowered, settings, &mut self.drafts)
    }

    pub fn add_nodes(
        &mut self,
        model: &Model,
        settings: &Settings,
        topology: &Topology,
        verdict: &Verdict,
    ) -> api::Result<()> {
        if let Some(path) = self.placed {
            Emitter::new(path, &model.path, settings, topology)
                .and_then(|emitter| emitter.nodes(verdict, &mut self.warnings))
                .and_then(|emitted| self.draft(path, emitted))
                .of_kind(ErrorKind::Io)?;
        }
        let Some(folder) = self.clusters else { return Ok(()) };
        let (lowered, _) = model.entry(settings, Extent::Call)?.lower()?;
        clusters::draft(folder, &lowered, settings, &mut self.drafts)
    }

    fn draft(&mut self, path: &Path, emitted: Emitted) -> Result {
        match emitted {
            Emitted::File(bytes) => self.drafts.add_bytes(path, &bytes),
            Emitted::SavedModel { graph, encoding, source } => self
                .drafts
                .add_folder(path, |new| folder::fill(new, &graph, encoding, source.as_ref())),
        }
    }
}
