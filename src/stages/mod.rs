//! The stages that a model goes through, in order: an entry is chosen, lowered and placed.

pub mod profiled;
pub mod tensorflow;

use std::path::{Path, PathBuf};

use devplace_devices::{DeviceId, Topology};
use devplace_diagnostic::Diagnostic;
use devplace_ir::Module;
use devplace_lower::{Analysis, InputShape, Program, ValueIndex};
use devplace_placement::{Mode, OpGraph, Origin, PlacementError, Plan, Planned, Violation};
use devplace_report::AssumedSize;
use devplace_tensor::shape_text;

use crate::api::{Error, ErrorKind, Model, OfKind, Report, Result, Signature, by_port};
use crate::settings::{Extent, Settings};
use crate::tensors::Inputs;

/// A module that has been through the passes, and the part of it that is wanted.
pub struct Entry<'a> {
    pub settings: &'a Settings,
    pub signature: Signature,
    pub inputs: Inputs,
    path: PathBuf,
    module: Module,
    topology: Topology,
    program: Program,
}

/// An entry whose ops have been lowered for the sizes of its inputs.
pub struct Lowered {
    /// Of the model or the plan.
    pub path: PathBuf,
    pub module: Module,
    pub analysis: Analysis,
    pub signature: Signature,
}

/// The ops to place, with what is asked of them.
pub struct Demands {
    graph: OpGraph,
    mode: Mode,
}

pub struct Placed {
    pub plan: Plan,
    pub report: Report,
}

/// By op: the device that TensorFlow's placer gives it.
pub type Verdicts = Vec<Option<DeviceId>>;

impl<'a> Entry<'a> {
    pub fn of(
        path: &Path,
        mut module: Module,
        topology: Topology,
        settings: &'a Settings,
        extent: Extent,
    ) -> Result<Self> {
        devplace_passes::prepare(&mut module).of_kind(ErrorKind::Model)?;
        devplace_passes::expand(&mut module, &topology).of_kind(ErrorKind::Model)?;
        let program = (settings.program(&module, extent))
            .map_err(|error| error.note(format!("in {}", path.display())))
            .of_kind(ErrorKind::Model)?;
        let signature = Signature::of(&program);
        let inputs = Inputs::read(signature.inputs(), settings).of_kind(ErrorKind::Options)?;
        if extent == Extent::Call {
            by_port(signature.outputs(), "output", &settings.outputs)
                .of_kind(ErrorKind::Options)?;
        }
        Ok(Self { settings, signature, inputs, path: path.into(), module, topology, program })
    }

    pub fn lower(self) -> Result<(Lowered, Topology)> {
        let Self { settings, signature, inputs, path, module, topology, program } = self;
        let analysis = analyse(&module, program, &inputs.shapes, settings)?;
        Ok((Lowered { path, module, analysis, signature }, topology))
    }
}

pub fn analyse(
    module: &Module,
    program: Program,
    shapes: &[InputShape],
    settings: &Settings,
) -> Result<Analysis> {
    Analysis::of(module, program, shapes, !settings.no_fold).of_kind(ErrorKind::Model)
}

impl Lowered {
    /// Refuses what can be placed but not run.
    pub fn check_executable(&self) -> Result<()> {
        match &self.analysis.obstacles[..] {
            [] => Ok(()),
            all => Err(Error::several(ErrorKind::Unsupported, all.into())),
        }
    }

    /// By input: the shape that costs are worked out for.
    pub fn input_shapes(&self) -> impl Iterator<Item = Vec<usize>> {
        let Analysis { graph, sizes, .. } = &self.analysis;
        self.analysis.input_nodes().map(|node| sizes.shape(&graph[node].ty.shape))
    }

    /// The first input that it was lowered for with another shape than `shapes` has, as a phrase.
    pub fn other_shape(&self, shapes: &[InputShape]) -> Option<String> {
        let mut inputs = self.signature.inputs().iter().zip(shapes).zip(self.input_shapes());
        inputs.find_map(|((port, given), own)| {
            (*given.as_ref()? != own)
                .then(|| format!("input `{}` as {}", port.name(), shape_text(&own)))
        })
    }

    pub fn place(&self, settings: &Settings, topology: &Topology) -> Result<Placed> {
        let verdicts = self.verdicts(settings, topology)?;
        self.place_afresh(self.demands(settings, topology, &verdicts)?, settings, topology)
    }

    /// Asks TensorFlow's placer, if that is the strategy. Either way it checks the pins.
    pub fn verdicts(&self, settings: &Settings, topology: &Topology) -> Result<Verdicts> {
        let program = &self.analysis.program;
        if settings.follows_tensorflow() {
            let verdict = tensorflow::verdict(&Model::unread(&self.path), settings, topology)?;
            return Ok(verdict.devices_in(program));
        }
        let names = program.ops.iter().map(|op| op.name.as_str().into());
        settings.overrides().and_then(|all| all.check_pins(names)).of_kind(ErrorKind::Options)?;
        Ok(vec![None; program.ops.len()])
    }

    pub fn demands(
        &self,
        settings: &Settings,
        topology: &Topology,
        verdicts: &Verdicts,
    ) -> Result<Demands> {
        let mut graph = OpGraph::of(&self.analysis);
        let overrides = settings.overrides().of_kind(ErrorKind::Options)?;
        overrides.apply(&mut graph, &self.analysis.program, topology);
        for (op, device) in graph.ids().zip(verdicts).filter_map(|(op, on)| Some((op, (*on)?))) {
            graph.redirect(op, topology[device].name.clone(), Origin::TensorFlow, None);
        }
        let mut runs = settings.measured.iter();
        runs.try_for_each(|run| run.apply(&mut graph, topology)).of_kind(ErrorKind::Options)?;
        // TensorFlow has kernels that wgpu lacks, and their ops have to move.
        let mode = if settings.follows_tensorflow() { Mode::Soft } else { settings.mode() };
        Ok(Demands { graph, mode })
    }

    pub fn place_afresh(
        &self,
        demands: Demands,
        settings: &Settings,
        topology: &Topology,
    ) -> Result<Placed> {
        let goal = settings.goal().of_kind(ErrorKind::Options)?;
        let plan = devplace_placement::place_for(&demands.graph, topology, demands.mode, goal);
        self.placed(demands, topology, plan.map_err(|all| refusal(&self.path, topology, all))?)
    }

    /// Gives each op its device in `devices` with no search, or places afresh if that is not valid.
    pub fn place_again(
        &self,
        demands: Demands,
        settings: &Settings,
        topology: &Topology,
        devices: &[DeviceId],
    ) -> Result<Placed> {
        let goal = settings.goal().of_kind(ErrorKind::Options)?;
        match devplace_placement::place_as(&demands.graph, topology, demands.mode, goal, devices) {
            Ok(plan) => self.placed(demands, topology, plan),
            Err(_) => self.place_afresh(demands, settings, topology),
        }
    }

    fn placed(&self, demands: Demands, topology: &Topology, plan: Plan) -> Result<Placed> {
        let Demands { graph, mode } = demands;
        devplace_placement::check(&graph, topology, mode, &plan).map_err(failed_check)?;
        let (assumed, unranked) = unknowns(&self.analysis, &graph);
        let planned = Planned::new(graph, topology, plan.clone());
        let mut report = devplace_report::Report::of_plan(topology, planned);
        (report.assumed, report.unranked) = (assumed, unranked);
        report.entries = self.analysis.program.entries.len();
        Ok(Placed { plan, report: Report::new(report, &self.path, topology) })
    }
}

/// The sizes that were assumed, and the values of unknown rank.
fn unknowns(analysis: &Analysis, graph: &OpGraph) -> (Vec<AssumedSize>, Vec<String>) {
    let assumed = analysis.assumed.iter().map(|(symbol, &(value, axis))| AssumedSize {
        value: graph.values[value.0].name.clone(),
        axis,
        size: analysis.sizes.0[symbol.0],
    });
    let values = graph.values.iter().enumerate();
    let unranked = values.filter(|&(index, value)| {
        !value.readers.is_empty() && analysis.is_unranked(ValueIndex(index))
    });
    (assumed.collect(), unranked.map(|(_, value)| value.name.clone()).collect())
}

fn failed_check(violation: Violation) -> Error {
    let error = Diagnostic::new(format!("the plan fails its check: {violation:?}"));
    Error::new(ErrorKind::Placement, error.help("this is a bug in devplace; please report it"))
}

fn refusal(path: &Path, topology: &Topology, errors: Vec<PlacementError>) -> Error {
    let report = devplace_report::Report::of_refusal(topology, &errors);
    let diagnostics = errors.into_iter().map(|error| error.diagnostic).collect();
    Error::several(ErrorKind::Placement, diagnostics)
        .with_report(Report::new(report, path, topology))
}
