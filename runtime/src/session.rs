//! A plan that is ready to be called, with the state that lasts from call to call.
//!
//! Threads may share a session. Calls that change its state take turns, and others run at the same
//! time. Variables change only once a call has succeeded, so one that is redone changes them once.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Mutex;

use devplace_devices::{DeviceId, Topology};
use devplace_diagnostic::Diagnostic;
use devplace_gpu::{Counters, Gpu};
use devplace_host::State;
use devplace_ir::Module;
use devplace_lower::{Analysis, Timing};
use devplace_placement::{Plan, Steady};
use devplace_prim::{Graph, NodeId, Sizes};
use devplace_tensor::Tensor;

use crate::call::{Call, Engines};
use crate::hoist::hoisted;
use crate::ledger::Ledger;
use crate::steps::{Step, steps};
use crate::store::Copies;
use crate::variables::Variable;
use crate::{CallStats, Failure, FailureKind, Machine, Probes, Seat, lock};

/// By variable. Each stays on the devices that have read it.
type Values = Vec<Option<Copies>>;

pub struct Session<'a> {
    analysis: &'a Analysis,
    graph: Cow<'a, Graph>,
    engines: Engines<'a>,
    steps: Vec<Step>,
    outputs: Vec<NodeId>,
    variables: Vec<Variable>,
    values: Mutex<Values>,
    /// Whether a call changes a variable or a table.
    takes_turns: bool,
    /// The last that were found to suit the model.
    sizes: Mutex<Sizes>,
}

impl<'a> Session<'a> {
    /// Opens the devices and runs the model's initialisers. The analysis must have no obstacles.
    pub fn new(
        module: &'a Module,
        analysis: &'a Analysis,
        topology: &'a Topology,
        plan: &Plan,
        machine: &Machine,
    ) -> Result<Self, Failure> {
        assert!(analysis.obstacles.is_empty(), "the program cannot run");
        analysis.check_inputs(&analysis.sizes)?;
        let engines = Engines {
            module,
            topology,
            cpu: machine.cpu.clone(),
            gpus: open(topology, plan, machine).map_err(|error| FailureKind::Device.with(error))?,
            state: State::default(),
            limits: machine.limits,
            compares: false,
        };
        let (seats, steady) = (Seat::all(plan), Steady::of(analysis));
        let variables = Variable::all(analysis, &steady);

        let initial = variables.iter().filter_map(|variable| variable.initial);
        let initial: Vec<NodeId> = initial.chain(steady.variables.values().copied()).collect();
        let (graph, sizes) = (&analysis.graph, analysis.sizes.clone());
        let mut ledger = Ledger::new(engines.limits, Probes::default());
        let mut setup = Call::new(analysis, graph, &engines, sizes, &mut ledger);
        setup.run(&steps(analysis, graph, &analysis.setup, &seats, &initial))?;
        let value = |variable: &Variable| variable.initial.map_or(Ok(None), |x| setup.copies(x));
        let values = variables.iter().map(value).collect::<Result<Values, _>>()?;
        let graph = hoisted(graph, &steady, &seats, &mut setup)?;
        let (sizes, values) = (Mutex::new(setup.store.sizes), Mutex::new(values));

        let outputs: Vec<NodeId> = analysis.output_nodes().collect();
        // A variable gets its node where it is first read. If that is in a loop, each round needs it.
        let ends = variables.iter().flat_map(|variable| [variable.at_start, variable.at_end]);
        let kept = outputs.iter().copied().chain(ends);
        let steps = steps(analysis, &graph, &analysis.code, &seats, &kept.collect::<Vec<_>>());
        let mut ops = analysis.program.op_indices();
        let takes_turns =
            ops.any(|op| analysis.program[op].timing != Timing::AtLoad && analysis[op].mutates());
        Ok(Self { analysis, graph, engines, steps, outputs, variables, values, takes_turns, sizes })
    }

    /// From now on a call fails at the first op whose result on an accelerator is not the CPU's.
    pub fn compare_with_cpu(&mut self) {
        self.engines.compares = true;
    }

    /// Runs the entry once. A call that fails leaves the variables as they were.
    pub fn call(&self, inputs: &[Tensor]) -> Result<(Vec<Tensor>, CallStats), Diagnostic> {
        Ok(self.call_with(inputs, Probes::default())?)
    }

    /// As [`Self::call`], with a look inside.
    pub fn call_with(
        &self,
        inputs: &[Tensor],
        probes: Probes,
    ) -> Result<(Vec<Tensor>, CallStats), Failure> {
        let sizes = self.sizes_for(inputs)?;
        let values = lock(&self.values);
        let before = values.clone();
        let turn = self.takes_turns.then_some(values);
        let mut ledger = Ledger::new(self.engines.limits, probes);
        let (outputs, after) = loop {
            let broken = ledger.broken.len();
            match self.attempt(inputs, &sizes, &before, &mut ledger) {
                Err(failure) if failure.kind == FailureKind::Device => {
                    if ledger.first_effect.is_some() || ledger.broken.len() == broken {
                        return Err(self.beyond_repair(failure, &before, &ledger));
                    }
                    ledger.stats = CallStats::default();
                }
                Err(Failure { kind, diagnostic }) => {
                    let note = |error: Diagnostic, what: &String| error.note(what.clone());
                    return Err(kind.with(ledger.broken.values().fold(diagnostic, note)));
                }
                Ok(done) => break done,
            }
        };
        *turn.unwrap_or_else(|| lock(&self.values)) = after;
        Ok((outputs, ledger.into_stats()))
    }

    /// What each open accelerator has been asked to do so far.
    pub fn gpu_counters(&self) -> impl Iterator<Item = Counters> {
        self.engines.gpus.values().map(Gpu::counters)
    }

    /// An open accelerator, for whoever would make it fail.
    pub fn gpu(&self, device: DeviceId) -> Option<&Gpu> {
        self.engines.gpus.get(&device)
    }

    fn sizes_for(&self, inputs: &[Tensor]) -> Result<Sizes, Diagnostic> {
        let last = lock(&self.sizes).clone();
        let mut sizes = last.clone();
        self.analysis.read_sizes(inputs, &mut sizes)?;
        if sizes != last {
            self.analysis.check_inputs(&sizes)?;
            lock(&self.sizes).clone_from(&sizes);
        }
        Ok(sizes)
    }

    /// The outputs, and the variables' new values.
    fn attempt(
        &self,
        inputs: &[Tensor],
        sizes: &Sizes,
        values: &Values,
        ledger: &mut Ledger,
    ) -> Result<(Vec<Tensor>, Values), Failure> {
        let mut call = Call::new(self.analysis, &self.graph, &self.engines, sizes.clone(), ledger);
        for (node, input) in self.analysis.input_nodes().zip(inputs) {
            call.store.put(node, Copies::of(input.clone()));
        }
        for (variable, value) in self.variables.iter().zip(values) {
            value.iter().for_each(|value| call.store.put(variable.at_start, value.clone()));
        }
        call.run(&self.steps)?;
        let outputs = self.analysis.output_values(call.tensors(&self.outputs)?);
        let values = self.variables.iter().map(|variable| variable.left_by(&mut call));
        let values = values.collect::<Result<_, _>>()?;
        call.ledger.budget.check_time()?;
        Ok((outputs, values))
    }

    /// Says why a call that has lost values with a device is not redone on the CPU.
    fn beyond_repair(&self, failure: Failure, values: &Values, ledger: &Ledger) -> Failure {
        let is_lost = |value: &Copies| {
            value.host.is_none() && ledger.broken.contains_key(&value.remote[0].0.device)
        };
        let lost = values.iter().position(|value| value.as_ref().is_some_and(is_lost));
        let error = match (lost, ledger.first_effect) {
            (Some(lost), _) => (failure.diagnostic)
                .note(format!("only that device had the variable `{}`", self.variables[lost].name))
                .help("load the model again"),
            (None, Some(op)) => failure.diagnostic.note(format!(
                "the call is not redone on the CPU, since `{}` would take effect twice",
                self.analysis.program[op].name
            )),
            (None, None) => failure.diagnostic,
        };
        FailureKind::Device.with(error)
    }
}

/// The accelerators that have both work and an adapter.
fn open(
    topology: &Topology,
    plan: &Plan,
    machine: &Machine,
) -> Result<BTreeMap<DeviceId, Gpu>, Diagnostic> {
    let mut gpus = BTreeMap::new();
    for device in plan.partitions.iter().map(|partition| partition.device) {
        if let Some(adapter) = machine.adapter(device).filter(|_| !gpus.contains_key(&device)) {
            let failure = |error| {
                Diagnostic::new(format!(
                    "{} cannot be used: {error}",
                    topology[device].name.short()
                ))
                .help("--devices CPU:0 runs the model on the CPU alone")
            };
            gpus.insert(device, adapter.open().map_err(failure)?);
        }
    }
    Ok(gpus)
}
