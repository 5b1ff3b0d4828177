//! What a command is to do: a job file's settings, with the flags laid over them.

mod expect;
mod file;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use devplace_diagnostic::Diagnostic;

pub use expect::Expectations;

use crate::api::Options;
use crate::arguments::JobArguments;
use crate::measured::MeasuredRun;
use crate::reports::ReportFormat;
use crate::settings::{Devices, Named, Pin, Remap, Settings};
use crate::{files, tensors};

/// As the name of an input or an output: all that an archive holds, or all that go into one.
pub const ALL: &str = "*";

#[derive(Default)]
pub struct Job {
    /// A model, a profiled graph or a plan.
    pub program: PathBuf,
    pub options: Options,
    /// A later entry for the same output wins.
    pub outputs: Vec<Named<PathBuf>>,
    /// Those of the flags, which every command writes.
    pub reports: Vec<(PathBuf, ReportFormat)>,
    /// The reports that measured times are read from.
    measured: Vec<PathBuf>,
    pub artifacts: Artifacts,
    pub expectations: Expectations,
}

/// What `compile` writes.
#[derive(Default)]
pub struct Artifacts {
    pub plan: Option<PathBuf>,
    pub reports: Vec<(PathBuf, ReportFormat)>,
    pub placed: Option<PathBuf>,
    /// A folder. `place` writes it too.
    pub clusters: Option<PathBuf>,
}

impl Job {
    pub fn new(
        arguments: &JobArguments,
        outputs: &[(String, PathBuf)],
    ) -> Result<Self, Diagnostic> {
        let mut job = match files::extension(&arguments.program).as_str() {
            "toml" => file::read(&arguments.program)?,
            _ => Self { program: arguments.program.clone(), ..Self::default() },
        };
        let settings = &mut job.options.0;
        lay_over(settings, arguments);
        for path in &arguments.measured {
            settings.measured.push(MeasuredRun::read(path)?);
        }
        job.measured.extend(arguments.measured.iter().cloned());
        // A mistake in these should not wait for the model to be read.
        settings.overrides()?;
        settings.inputs = spelt_out(std::mem::take(&mut settings.inputs))?;
        job.outputs.extend(outputs.iter().map(|(name, path)| Named::new(name, path.clone())));
        let mut seen = HashSet::from([ALL]);
        let named = job.outputs.iter().filter(|output| seen.insert(&output.name));
        settings.outputs = named.map(|output| output.with(())).collect();
        for path in &arguments.reports {
            job.reports.push((path.clone(), ReportFormat::of_file(path)?));
        }
        Ok(job)
    }

    pub fn settings(&self) -> &Settings {
        &self.options.0
    }

    pub fn is_of_plan(&self) -> bool {
        devplace_formats::plan::recognises(&self.program)
    }

    /// Refuses to write `written` or a report over the model, an input or each other.
    pub fn check_destinations<'a>(
        &'a self,
        written: impl Iterator<Item = &'a Path>,
    ) -> Result<(), Diagnostic> {
        let model = devplace_formats::files_of(&self.program);
        let inputs = self.settings().inputs.iter().flat_map(|input| &input.value);
        let reports = self.reports.iter().map(|(path, _)| path.as_path());
        let written: Vec<&Path> = written.chain(reports).collect();
        let vocabularies = written.iter().copied().filter(|path| {
            devplace_formats::names_file(&self.program, &self.settings().readable, path)
        });
        files::check_distinct(
            inputs.chain(&model).chain(&self.measured).map(PathBuf::as_path).chain(vocabularies),
            written.iter().copied(),
        )
    }
}

fn lay_over(settings: &mut Settings, flags: &JobArguments) {
    let named = |name: &String| Named::new(name, ());
    if let Some(file) = &flags.topology {
        settings.devices = Devices::File(file.clone());
    } else if !flags.devices.is_empty() {
        settings.devices = Devices::Listed(flags.devices.iter().map(named).collect());
    }
    settings.entry = flags.entry.clone().or(settings.entry.take());
    settings.strategy = flags.strategy.or(settings.strategy);
    settings.objective = flags.objective.or(settings.objective);
    settings.effort = flags.effort.or(settings.effort);
    settings.strict |= flags.strict;
    settings.annotations = flags.annotations.or(settings.annotations);
    settings.precision = flags.precision.or(settings.precision);
    settings.no_fold = flags.no_fold;
    let remaps = flags.remaps.iter().map(|(from, to)| Remap { from: named(from), to: named(to) });
    settings.remaps.extend(remaps);
    let pins =
        flags.pins.iter().map(|(ops, device)| Pin { ops: named(ops), device: named(device) });
    settings.pins.extend(pins);
    settings
        .shapes
        .extend(flags.shapes.iter().map(|(name, sizes)| Named::new(name, sizes.clone())));
    let inputs = flags.inputs.iter().map(|(name, path)| Named::new(name, Some(path.clone())));
    settings.inputs.extend(inputs);
}

/// Gives each array of an archive for [`ALL`] its own entry, unless one beside it has that name.
fn spelt_out(
    inputs: Vec<Named<Option<PathBuf>>>,
) -> Result<Vec<Named<Option<PathBuf>>>, Diagnostic> {
    let mut all = Vec::new();
    for input in &inputs {
        let Some(path) = input.value.as_ref().filter(|_| input.name == ALL) else {
            all.push(input.clone());
            continue;
        };
        let peers = inputs.iter().filter(|other| other.span.is_some() == input.span.is_some());
        let names = tensors::inputs_in(&input.with(path.clone()))?.into_iter();
        let names = names.filter(|name| peers.clone().all(|other| other.name != *name));
        all.extend(names.map(|name| Named { name, ..input.clone() }));
    }
    Ok(all)
}
