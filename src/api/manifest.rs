//! What a plan stores besides the program: the settings that it was compiled with, and each op's device.
//!
//! This is JSON in plans of format 1. A later release may add a field only with a default, and only
//! if earlier releases are right to pass over it; anything else needs a new format.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::time::Duration;

use devplace_devices::{DeviceId, Topology};
use devplace_diagnostic::{Diagnostic, Source};
use devplace_lower::{InputShape, Program};
use devplace_runtime::Limits;
use serde::{Deserialize, Serialize};

use super::by_port;
use super::model::entry_names;
use crate::measured::MeasuredRun;
use crate::settings::{
    Annotations, Devices, Effort, Named, Objective, Pin, Precision, Remap, Settings, Strategy,
};
use crate::stages::{Lowered, Verdicts};
use crate::tensors::Inputs;

#[derive(Deserialize, Serialize)]
pub struct Manifest {
    /// The version of devplace that wrote it.
    pub release: String,
    entry: String,
    /// The inputs and outputs that were named, which choose a GraphDef's nodes.
    inputs: Vec<String>,
    outputs: Vec<String>,
    /// By input.
    pub shapes: Vec<InputShape>,
    /// As a topology file.
    topology: String,
    strategy: Strategy,
    objective: Objective,
    effort: Effort,
    pub strict: bool,
    annotations: Annotations,
    remaps: Vec<[String; 2]>,
    pins: Vec<[String; 2]>,
    #[serde(default)]
    measured: Vec<MeasuredRun>,
    precision: Precision,
    fold: bool,
    time_limit: Option<Duration>,
    memory_limit: Option<u64>,
    ops: Vec<StoredOp>,
}

/// Devices are positions in the topology.
#[derive(Deserialize, Serialize)]
struct StoredOp {
    name: String,
    device: usize,
    /// Where TensorFlow's placer wanted it, under that strategy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tensorflow: Option<usize>,
}

impl Manifest {
    pub fn new(
        settings: &Settings,
        lowered: &Lowered,
        shapes: Vec<InputShape>,
        topology: &Topology,
        (devices, verdicts): (&[DeviceId], &Verdicts),
    ) -> Self {
        let program = &lowered.analysis.program;
        let ops = program.ops.iter().zip(devices).zip(verdicts).map(|((op, device), verdict)| {
            StoredOp { name: op.name.clone(), device: device.0, tensorflow: verdict.map(|id| id.0) }
        });
        let pair = |left: &Named, right: &Named| [left.name.clone(), right.name.clone()];
        Self {
            release: env!("CARGO_PKG_VERSION").into(),
            entry: entry_names(&lowered.module[program.entries[0]]).take(1).collect(),
            inputs: last_names(lowered.signature.inputs(), &settings.inputs),
            outputs: last_names(lowered.signature.outputs(), &settings.outputs),
            shapes,
            topology: topology.to_toml(),
            strategy: settings.strategy.unwrap_or_default(),
            objective: settings.objective.unwrap_or_default(),
            effort: settings.effort.unwrap_or_default(),
            strict: settings.strict,
            annotations: settings.annotations.unwrap_or_default(),
            remaps: settings.remaps.iter().map(|remap| pair(&remap.from, &remap.to)).collect(),
            pins: settings.pins.iter().map(|pin| pair(&pin.ops, &pin.device)).collect(),
            measured: settings.measured.clone(),
            precision: settings.precision.unwrap_or_default(),
            fold: !settings.no_fold,
            time_limit: settings.limits.time,
            memory_limit: settings.limits.memory,
            ops: ops.collect(),
        }
    }

    pub fn topology(&self) -> Result<Topology, Diagnostic> {
        let topology = Topology::from_toml(&Source::new("its topology", self.topology.clone()))?;
        let mut named = self.ops.iter().flat_map(|op| op.tensorflow.into_iter().chain([op.device]));
        match named.all(|device| device < topology.devices().len()) {
            true => Ok(topology),
            false => Err(Diagnostic::new("it puts an op on a device that it does not list")),
        }
    }

    /// All but the topology and the shapes.
    pub fn settings(&self) -> Settings {
        let named = |name: &String| Named::new(name, ());
        let remaps =
            self.remaps.iter().map(|[from, to]| Remap { from: named(from), to: named(to) });
        let pins = self.pins.iter().map(|[ops, to]| Pin { ops: named(ops), device: named(to) });
        Settings {
            entry: Some(self.entry.clone()),
            strategy: Some(self.strategy),
            objective: Some(self.objective),
            effort: Some(self.effort),
            strict: self.strict,
            annotations: Some(self.annotations),
            remaps: remaps.collect(),
            pins: pins.collect(),
            measured: self.measured.clone(),
            precision: Some(self.precision),
            no_fold: !self.fold,
            limits: Limits { time: self.time_limit, memory: self.memory_limit },
            inputs: self.inputs.iter().map(|name| Named::new(name, None)).collect(),
            outputs: self.outputs.iter().map(named).collect(),
            ..Settings::default()
        }
    }

    /// Each op's device, unless this release makes ops of the program that the plan does not name.
    pub fn devices(&self, program: &Program) -> (Option<Vec<DeviceId>>, Verdicts) {
        let stored: HashMap<&str, &StoredOp> = self.ops.iter().map(|op| (&*op.name, op)).collect();
        let found = program.ops.iter().map(|op| stored.get(&*op.name));
        let devices = found.clone().map(|op| Some(DeviceId(op?.device))).collect();
        (devices, found.map(|op| op?.tensorflow.map(DeviceId)).collect())
    }

    /// What the plan has, as a noun phrase, where `asked` says otherwise.
    pub fn contradiction(
        &self,
        asked: &Settings,
        lowered: &Lowered,
    ) -> Result<Option<String>, Diagnostic> {
        let own = self.settings();
        let is_entry = |name: &String| {
            let function = &lowered.module[lowered.analysis.program.entries[0]];
            entry_names(function).any(|own| own == name)
        };
        let same = |a: &Named, b: &Named| a.device().ok() == b.device().ok();
        let has_pin = |pin: &Pin| {
            own.pins
                .iter()
                .any(|own| own.ops.name == pin.ops.name && same(&own.device, &pin.device))
        };
        let has_remap = |remap: &Remap| {
            own.remaps.iter().any(|own| same(&own.from, &remap.from) && same(&own.to, &remap.to))
        };
        by_port(lowered.signature.outputs(), "output", &asked.outputs)?;
        let contradictions = [
            (!asked.entry.iter().all(is_entry)).then(|| format!("the entry `{}`", self.entry)),
            self.other_devices(asked)?,
            differing("the strategy", self.strategy, asked.strategy),
            differing("the objective", self.objective, asked.objective),
            differing("the effort", self.effort.0, asked.effort.map(|effort| effort.0)),
            differing("the choice of annotations", self.annotations, asked.annotations),
            differing("the precision", self.precision, asked.precision),
            (!asked.pins.iter().all(has_pin)).then(|| "no such pin".into()),
            (!asked.remaps.iter().all(has_remap)).then(|| "no such remap".into()),
            (!asked.measured.iter().all(|run| self.measured.contains(run)))
                .then(|| "no such measured times".into()),
            (asked.no_fold && self.fold).then(|| "its constants folded".into()),
            lowered.other_shape(&Inputs::read(lowered.signature.inputs(), asked)?.shapes),
        ];
        Ok(contradictions.into_iter().flatten().next())
    }

    fn other_devices(&self, asked: &Settings) -> Result<Option<String>, Diagnostic> {
        let own = self.topology()?;
        let names = |topology: &Topology| -> Vec<String> {
            topology.devices().iter().map(|device| device.name.to_string()).collect()
        };
        let agrees = match asked.devices {
            Devices::ThisMachine => true,
            Devices::Listed(_) => names(&asked.topology()?) == names(&own),
            Devices::File(_) => asked.topology()?.to_toml() == own.to_toml(),
        };
        Ok((!agrees).then(|| format!("another topology, of {}", own.listing())))
    }
}

/// One name for each port that is named, since a flag may overrule a job's key.
fn last_names<T>(ports: &[super::Port], given: &[Named<T>]) -> Vec<String> {
    let last = |port: &super::Port| given.iter().rfind(|named| port.is_named(&named.name));
    let mut seen = HashSet::new();
    let names = ports.iter().filter_map(last).map(|named| &named.name);
    names.filter(|&name| seen.insert(name)).cloned().collect()
}

fn differing<T: Debug + PartialEq>(what: &str, own: T, asked: Option<T>) -> Option<String> {
    asked.filter(|asked| *asked != own).map(|_| format!("{what} `{own:?}`").to_lowercase())
}
