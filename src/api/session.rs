//! A placed entry on open devices, and the results of calling it.

use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use devplace_devices::Topology;
use devplace_diagnostic::Diagnostic;
use devplace_placement::Plan;
use devplace_report::{Adapter, Backend};
use devplace_runtime::{
    CallStats, Failure, FailureKind, Machine, NO_ADAPTER_HELP, Probes, Session as Running,
};

use super::{Error, ErrorKind, OfKind, Port, Report, Result, Signature, Tensor, Warning, by_port};
use crate::settings::{MOST_THREADS, Named, Objective, Settings};
use crate::stages::{Entry, Lowered, Placed};

/// An entry that is ready to be called, with the variables and tables that last from call to call.
///
/// Threads may share one. Calls that change its state take turns, and others run at the same time.
/// Each call may bring other sizes wherever the model leaves them open; nothing is compiled anew.
///
/// ```
/// use devplace::{Model, Options, Tensor};
///
/// let model = Model::load("configs/sentiment/model.mlir")?;
/// let session = model.session(&Options::new().devices(["CPU:0"]))?;
/// let words = Tensor::from_strings([1, 3], ["a", "great", "film"])?;
/// let outputs = session.call(&[("words", &words)])?;
/// let [negative, positive] = outputs["scores"].as_slice::<f32>()? else { panic!() };
/// assert!(positive > negative);
/// # Ok::<(), devplace::Error>(())
/// ```
pub struct Session {
    engine: Engine,
    pub(crate) report: Report,
    /// How many calls at once it was placed for.
    pub(crate) calls_in_flight: usize,
}

self_cell::self_cell!(
    struct Engine {
        owner: (Arc<Lowered>, Topology),
        #[not_covariant]
        dependent: Running,
    }
);

/// The results of a call. Indexing by a name that no output has panics.
#[derive(Clone)]
pub struct Outputs {
    lowered: Arc<Lowered>,
    tensors: Vec<Tensor>,
    warnings: Vec<Warning>,
    pub(crate) stats: CallStats,
}

impl Session {
    /// Runs the entry once. Each input is named as in the signature, and is converted as
    /// [`Tensor::convert`] does it. A call that fails changes no variable.
    pub fn call(&self, inputs: &[(&str, &Tensor)]) -> Result<Outputs> {
        self.call_with(inputs, Probes::default())
    }

    /// What a call takes and gives.
    pub fn signature(&self) -> &Signature {
        &self.lowered().signature
    }

    /// Where its ops are, and on which adapters. Its warnings say if the CPU stands in for one.
    pub fn report(&self) -> &Report {
        &self.report
    }

    pub(crate) fn of(entry: Entry) -> Result<Self> {
        let settings = entry.settings;
        let (lowered, mut topology) = entry.lower()?;
        lowered.check_executable()?;
        let machine = machine(&mut topology, settings)?;
        let placed = lowered.place(settings, &topology)?;
        Self::start(lowered.into(), topology, placed, machine, settings)
    }

    pub(super) fn start(
        lowered: Arc<Lowered>,
        topology: Topology,
        Placed { plan, mut report }: Placed,
        machine: Machine,
        settings: &Settings,
    ) -> Result<Self> {
        note_adapters(&machine, &topology, &plan, settings, &mut report)?;
        let calls_in_flight = match settings.objective.unwrap_or_default() {
            Objective::Latency => 1,
            Objective::Throughput => topology.ids().filter(|id| plan.devices.contains(id)).count(),
        };
        let engine = Engine::try_new((lowered, topology), |(lowered, topology)| {
            let mut running = running(lowered, topology, &plan, &machine)?;
            if settings.check {
                running.compare_with_cpu();
            }
            Ok(running)
        })?;
        Ok(Self { engine, report, calls_in_flight })
    }

    pub(crate) fn call_with(&self, inputs: &[(&str, &Tensor)], probes: Probes) -> Result<Outputs> {
        let inputs = self.in_order(inputs).of_kind(ErrorKind::Tensor)?;
        let results = self.engine.with_dependent(|_, running| running.call_with(&inputs, probes));
        let (tensors, stats) = results.map_err(|failure| self.error(&inputs, failure))?;
        Ok(Outputs {
            lowered: self.lowered().clone(),
            tensors: tensors.into_iter().map(Tensor).collect(),
            warnings: stats.warnings.iter().map(Warning::of).collect(),
            stats,
        })
    }

    pub(crate) fn lowered(&self) -> &Arc<Lowered> {
        &self.engine.borrow_owner().0
    }

    fn in_order(
        &self,
        inputs: &[(&str, &Tensor)],
    ) -> Result<Vec<devplace_tensor::Tensor>, Diagnostic> {
        let ports = self.signature().inputs();
        let named: Vec<_> = inputs.iter().map(|&(name, input)| Named::new(name, input)).collect();
        let input = |(port, given): (&Port, Option<&Named<&Tensor>>)| {
            let refuse = |why| Diagnostic::new(format!("input `{}` ({port}) {why}", port.name()));
            let Tensor(given) = given.ok_or_else(|| refuse("is missing".into()))?.value;
            let converted = given.convert(port.dtype.unwrap_or(given.dtype()));
            converted.map_err(|why| refuse(format!("cannot be this tensor: {why}")))
        };
        ports.iter().zip(by_port(ports, "input", &named)?).map(input).collect()
    }

    fn error(&self, inputs: &[devplace_tensor::Tensor], failure: Failure) -> Error {
        let analysis = &self.lowered().analysis;
        let mut sizes = analysis.sizes.clone();
        let shapes =
            analysis.read_sizes(inputs, &mut sizes).and_then(|()| analysis.check_inputs(&sizes));
        error(failure, if shapes.is_err() { ErrorKind::Tensor } else { ErrorKind::Execution })
    }
}

/// Runs the model's initialisers.
pub(super) fn running<'a>(
    Lowered { module, analysis, .. }: &'a Lowered,
    topology: &'a Topology,
    plan: &Plan,
    machine: &Machine,
) -> Result<Running<'a>> {
    let running = Running::new(module, analysis, topology, plan, machine);
    running.map_err(|failure| error(failure, ErrorKind::Execution))
}

fn error(failure: Failure, of_input: ErrorKind) -> Error {
    let kind = match failure.kind {
        FailureKind::Input => of_input,
        FailureKind::Limit => ErrorKind::Limit,
        FailureKind::Device => ErrorKind::Device,
    };
    Error::new(kind, failure.diagnostic)
}

/// Gives each accelerator an adapter, and holds the device to that adapter's limits.
pub(super) fn machine(topology: &mut Topology, settings: &Settings) -> Result<Machine> {
    if settings.threads.is_some_and(|count| count.get() > MOST_THREADS) {
        let message = format!("a session has {MOST_THREADS} threads at most");
        return Err(Error::new(ErrorKind::Options, Diagnostic::new(message)));
    }
    let mut machine =
        Machine::for_topology(topology, settings.threads).of_kind(ErrorKind::Device)?;
    machine.limits = settings.limits;
    Ok(machine)
}

/// Records what each accelerator runs on, and speaks up if one that has work has no adapter.
fn note_adapters(
    machine: &Machine,
    topology: &Topology,
    plan: &Plan,
    settings: &Settings,
    report: &mut Report,
) -> Result<()> {
    let mut stranded = Vec::new();
    for id in topology.ids().filter(|&id| topology[id].is_accelerator()) {
        let device = &mut report.inner.devices[id.0];
        device.adapter =
            machine.adapter_of(id).map(|(name, software)| Adapter { name: name.into(), software });
        if device.adapter.is_none() && plan.devices.contains(&id) {
            device.backend = Backend::Cpu;
            stranded.push(topology[id].name.short());
        }
    }
    if stranded.is_empty() {
        return Ok(());
    }
    let message = format!("this machine has no GPU adapter for {}", stranded.join(" and "));
    if settings.strict {
        return Err(Error::new(ErrorKind::Device, Diagnostic::new(message).help(NO_ADAPTER_HELP)));
    }
    report.warnings.push(Warning::new(message + ", so the CPU does the work", NO_ADAPTER_HELP));
    Ok(())
}

impl Outputs {
    /// The output of this name.
    pub fn get(&self, name: &str) -> Option<&Tensor> {
        let position = self.ports().iter().position(|port| port.is_named(name))?;
        self.tensors.get(position)
    }

    /// Each output with its name, in the signature's order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.ports().iter().map(Port::name).zip(&self.tensors)
    }

    /// What this call did otherwise than planned, such as letting the CPU stand in for a lost GPU.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    fn ports(&self) -> &[Port] {
        self.lowered.signature.outputs()
    }
}

impl Index<&str> for Outputs {
    type Output = Tensor;

    fn index(&self, name: &str) -> &Tensor {
        self.get(name).unwrap_or_else(|| panic!("there is no output `{name}`"))
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Session").field("signature", self.signature()).finish_non_exhaustive()
    }
}
