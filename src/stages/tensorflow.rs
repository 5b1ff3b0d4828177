//! The stages of the strategy `tensorflow`, which goes straight from reading to placing.

use devplace_devices::Topology;
use devplace_diagnostic::Diagnostic;
use devplace_formats::outline::Outline;
use devplace_formats::{Encoding, export};
use devplace_lower::{Program, Selection};
use devplace_placement::tensorflow::Verdict;

use super::{failed_check, refusal};
use crate::api::{ErrorKind, Model, OfKind, Report, Result};
use crate::emit::Exports;
use crate::settings::Settings;

pub fn place(model: &Model, settings: &Settings, exports: &mut Exports) -> Result<Report> {
    if !settings.measured.is_empty() {
        let error = Diagnostic::new("the strategy `tensorflow` has no use for measured times");
        return Err(error.help("use --strategy auto")).of_kind(ErrorKind::Options);
    }
    let topology = settings.topology().of_kind(ErrorKind::Options)?;
    let verdict = verdict(model, settings, &topology)?;
    exports.add_nodes(model, settings, &topology, &verdict)?;
    let report = devplace_report::Report::of_placement(&topology, verdict);
    Ok(Report::new(report, &model.path, &topology))
}

pub fn verdict(model: &Model, settings: &Settings, topology: &Topology) -> Result<Verdict> {
    let overrides = settings.overrides().of_kind(ErrorKind::Options)?;
    let outline = Outline::read(&model.path).of_kind(ErrorKind::Model)?;
    let outline = outline.map_or_else(|| exported_outline(model, settings), Ok)?;
    let verdict =
        devplace_placement::tensorflow::place(outline, topology, settings.mode(), &overrides)
            .of_kind(ErrorKind::Options)?
            .map_err(|errors| refusal(&model.path, topology, errors))?;
    verdict.check().map_err(failed_check)?;
    Ok(verdict)
}

/// TensorFlow places graphs, so a function in MLIR is made into one.
fn exported_outline(model: &Model, settings: &Settings) -> Result<Outline> {
    let module = model.module(settings)?;
    let selection = Selection { entry: settings.entry.as_deref(), ..Selection::default() };
    let entry = Program::of(&module, selection).of_kind(ErrorKind::Model)?.entries[0];
    let graph = export::graph_def(&module, entry, Encoding::Binary).map_err(|error| {
        let model = model.path.display();
        Diagnostic::new(format!(
            "the strategy `tensorflow` places a GraphDef, and cannot make one of {model}"
        ))
        .note(error.message())
        .help("use --strategy auto")
    });
    graph.and_then(|graph| Outline::of_graph_def(&model.path, graph)).of_kind(ErrorKind::Model)
}
