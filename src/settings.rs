//! How to place and run a model, whether a job, flags, a plan or a program says so.
//!
//! What is not said stays `None`, so that a plan can tell a contradiction from a default.
//! Jobs and plans store the choices by their names, which therefore never change.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::ValueEnum;
use devplace_devices::{DeviceName, Topology, parse_name, parse_seconds};
use devplace_diagnostic::{Diagnostic, Source, Span};
use devplace_ir::Module;
use devplace_lower::{Program, Selection};
use devplace_placement::{self as placement, Goal, Mode, Overrides};
use devplace_runtime::{Limits, Machine};
use devplace_tensor::DType;
use serde::{Deserialize, Serialize};

use crate::measured::MeasuredRun;

pub const MOST_THREADS: usize = 1024;

/// In each list, a later entry wins.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub entry: Option<String>,
    /// The files and folders that the model may read besides its own.
    pub readable: Vec<PathBuf>,
    pub devices: Devices,
    pub strategy: Option<Strategy>,
    pub objective: Option<Objective>,
    pub effort: Option<Effort>,
    pub strict: bool,
    pub annotations: Option<Annotations>,
    pub remaps: Vec<Remap>,
    pub pins: Vec<Pin>,
    pub measured: Vec<MeasuredRun>,
    pub precision: Option<Precision>,
    pub no_fold: bool,
    pub shapes: Vec<Named<Vec<usize>>>,
    /// The inputs that are given, each with its file if it has one. They choose a GraphDef's nodes.
    pub inputs: Vec<Named<Option<PathBuf>>>,
    /// The outputs that are wanted. They too choose a GraphDef's nodes.
    pub outputs: Vec<Named>,
    pub threads: Option<NonZeroUsize>,
    pub limits: Limits,
    /// Whether the CPU redoes the accelerators' work, to compare.
    pub check: bool,
}

#[derive(Clone, Debug)]
pub struct Named<T = ()> {
    pub name: String,
    pub value: T,
    /// Its place in a job.
    pub span: Option<Span>,
}

#[derive(Clone, Debug, Default)]
pub enum Devices {
    #[default]
    ThisMachine,
    Listed(Vec<Named>),
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Pin {
    pub ops: Named,
    pub device: Named,
}

#[derive(Clone, Debug)]
pub struct Remap {
    pub from: Named,
    pub to: Named,
}

/// How much of a model is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// What one call needs.
    Call,
    /// Every signature, unless one is named, and every node of a GraphDef.
    Everything,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Annotations {
    #[default]
    Keep,
    /// Forget them; colocation still holds
    Clear,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// Each goes where the cost model says that the objective is best
    #[default]
    Auto,
    /// Each goes to the first listed accelerator that can run it
    Offload,
    /// Each node goes where TensorFlow's own placer puts it
    Tensorflow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    #[default]
    F32,
    Bf16,
    F16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Objective {
    /// The time of one call
    #[default]
    Latency,
    /// The time between results, when each device works on another call
    Throughput,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "f64")]
pub struct Effort(pub f64);

impl Settings {
    pub fn follows_tensorflow(&self) -> bool {
        self.strategy == Some(Strategy::Tensorflow)
    }

    pub fn mode(&self) -> Mode {
        if self.strict { Mode::Strict } else { Mode::Soft }
    }

    pub fn goal(&self) -> Result<Goal, Diagnostic> {
        let Effort(effort) =
            Effort::try_from(self.effort.unwrap_or_default().0).map_err(Diagnostic::new)?;
        Ok(Goal {
            strategy: match self.strategy.unwrap_or_default() {
                Strategy::Auto => placement::Strategy::Auto { effort },
                // TensorFlow's verdict is imposed as requests, which leave only stray ops free.
                Strategy::Offload | Strategy::Tensorflow => placement::Strategy::Offload,
            },
            objective: match self.objective.unwrap_or_default() {
                Objective::Latency => placement::Objective::Latency,
                Objective::Throughput => placement::Objective::Throughput,
            },
        })
    }

    pub fn overrides(&self) -> Result<Overrides, Diagnostic> {
        let remap = |Remap { from, to }: &Remap| {
            Ok(placement::Remap { from: from.device()?, to: to.device()? })
        };
        let pin = |Pin { ops, device }: &Pin| {
            Ok(placement::Pin::new(&ops.name, device.device()?, ops.span.clone()))
        };
        Ok(Overrides {
            clears: self.annotations == Some(Annotations::Clear),
            remaps: self.remaps.iter().map(remap).collect::<Result<_, Diagnostic>>()?,
            pins: self.pins.iter().map(pin).collect::<Result<_, Diagnostic>>()?,
        })
    }

    pub fn lists_devices(&self) -> bool {
        !matches!(self.devices, Devices::ThisMachine)
    }

    pub fn topology(&self) -> Result<Topology, Diagnostic> {
        match &self.devices {
            Devices::ThisMachine => Machine::topology(),
            Devices::File(path) => Topology::from_toml(&Source::read(path)?),
            Devices::Listed(names) if names.is_empty() => {
                Err(Diagnostic::new("no device is listed"))
            }
            Devices::Listed(names) => {
                names.iter().try_fold(Topology::default(), |mut topology, device| {
                    topology.add(&device.name, device.span.as_ref())?;
                    Ok(topology)
                })
            }
        }
    }

    pub fn program(&self, module: &Module, extent: Extent) -> Result<Program, Diagnostic> {
        let inputs: Vec<&str> = self.inputs.iter().map(|input| &*input.name).collect();
        let outputs: Vec<&str> = self.outputs.iter().map(|output| &*output.name).collect();
        let (entry, everything) = (self.entry.as_deref(), extent == Extent::Everything);
        let selection = Selection { entry, everything, inputs: &inputs, outputs: &outputs };
        let mut program = Program::of(module, selection)?;
        program.precision = match self.precision.unwrap_or_default() {
            Precision::F32 => None,
            Precision::Bf16 => Some(DType::BF16),
            Precision::F16 => Some(DType::F16),
        };
        Ok(program)
    }
}

pub fn parse_time_limit(text: &str) -> Result<Duration, String> {
    let limit = Duration::try_from_secs_f64(parse_seconds(text)?).ok();
    limit.filter(|limit| !limit.is_zero()).ok_or(format!("`{text}` is out of range for a limit"))
}

impl<T> Named<T> {
    pub fn new(name: &str, value: T) -> Self {
        Self { name: name.into(), value, span: None }
    }

    pub fn with<U>(&self, value: U) -> Named<U> {
        Named { name: self.name.clone(), value, span: self.span.clone() }
    }
}

impl Named {
    /// As a name in a pin or a remap, which may be partial but must say something.
    pub fn device(&self) -> Result<DeviceName, Diagnostic> {
        let device = parse_name(&self.name, self.span.as_ref())?;
        if device == DeviceName::default() {
            let error = Diagnostic::new(format!("`{}` names no device, job or task", self.name));
            return Err(error
                .at(&self.span)
                .help("to forget the model's devices, use --annotations clear"));
        }
        Ok(device)
    }
}

impl Default for Effort {
    fn default() -> Self {
        Self(1.0)
    }
}

impl TryFrom<f64> for Effort {
    type Error = &'static str;

    fn try_from(factor: f64) -> Result<Self, Self::Error> {
        let is_in_range = (0.0..=1000.0).contains(&factor);
        is_in_range.then_some(Self(factor)).ok_or("the effort is a number from 0 to 1000")
    }
}

impl FromStr for Effort {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().unwrap_or(f64::NAN).try_into()
    }
}
