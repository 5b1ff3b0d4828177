//! A profiled graph as the program. It has times and devices, and nothing to compute.

use std::path::Path;

use devplace_devices::Topology;
use devplace_diagnostic::{Diagnostic, Source};
use devplace_placement::{OpGraph, Planned, check, place_for};

use super::{failed_check, refusal};
use crate::api::{ErrorKind, OfKind, Report, Result};
use crate::files;
use crate::settings::Settings;

pub fn is_named(path: &Path) -> bool {
    files::extension(path) == "json"
}

/// For what needs a model. `treated` continues "it cannot be".
pub fn refuse(path: &Path, treated: &str) -> Result<()> {
    if !is_named(path) {
        return Ok(());
    }
    let message =
        format!("{} is named as a profiled graph, which cannot be {treated}", path.display());
    let help = "it has only times and devices; `place` and `explain` take it as it is";
    Err(Diagnostic::new(message).help(help)).of_kind(ErrorKind::Options)
}

pub fn read(path: &Path) -> Result<(OpGraph, Topology)> {
    Source::read(path).and_then(|source| OpGraph::of_profile(&source)).of_kind(ErrorKind::Model)
}

pub fn place(path: &Path, settings: &Settings) -> Result<Report> {
    let unsuitable = [
        (settings.follows_tensorflow(), "placed as TensorFlow would"),
        (settings.lists_devices(), "given other devices than its own"),
        (!settings.remaps.is_empty(), "remapped"),
        (!settings.measured.is_empty(), "given other times than its own"),
        (settings.entry.is_some(), "given an entry"),
        (!settings.inputs.is_empty() || !settings.shapes.is_empty(), "given inputs"),
    ];
    unsuitable
        .iter()
        .filter(|(is_asked, _)| *is_asked)
        .try_for_each(|(_, how)| refuse(path, how))?;
    let (mode, goal) = (settings.mode(), settings.goal().of_kind(ErrorKind::Options)?);
    let overrides = settings.overrides().of_kind(ErrorKind::Options)?;
    let (mut graph, topology) = read(path)?;
    let names = graph.ops.raw_nodes().iter().map(|op| op.weight.name.as_str().into());
    overrides.check_pins(names).of_kind(ErrorKind::Options)?;
    overrides.apply_pins(&mut graph);
    let plan = place_for(&graph, &topology, mode, goal);
    let plan = plan.map_err(|errors| refusal(path, &topology, errors))?;
    check(&graph, &topology, mode, &plan).map_err(failed_check)?;
    let report = devplace_report::Report::of_plan(&topology, Planned::new(graph, &topology, plan));
    Ok(Report::new(report, path, &topology))
}
