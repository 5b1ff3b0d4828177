//! The command line.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use devplace_devices::parse_bytes;

use crate::commands::{DiffArguments, Document, InitArguments, OptArguments};
use crate::job::ALL;
use crate::reports::{REPORT_HELP, ReportFormat};
use crate::settings::{
    Annotations, Effort, MOST_THREADS, Objective, Precision, Strategy, parse_time_limit,
};
use crate::tensors::Format;

/// See which op of a model runs on which device and why, and run it there.
#[derive(Parser)]
#[command(name = "devplace", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Place, compile and execute a model, and print its outputs
    Run(RunArguments),
    /// Place a model and print the report; this needs no GPU and no weights
    Place(PlaceArguments),
    /// Say why an op is on its device, why not on each other, and what would move it
    Explain(ExplainArguments),
    /// Say what moved between two JSON reports, and what that costs
    Diff(DiffArguments),
    /// Write a starter job for a model
    Init(InitArguments),
    /// Write the artifacts that a job names: a plan, reports, the placed program
    Compile(CompileArguments),
    /// List this machine's devices, or measure them
    Devices(DevicesArguments),
    /// Read and verify a model, and print it as MLIR
    Opt(OptArguments),
    /// Print the JSON Schema of jobs or of topologies, for an editor
    Schema { document: Document },
    /// Print a shell's script that completes commands and flags
    Completions { shell: Shell },
}

/// The flags that override a job's settings.
#[derive(Args)]
pub struct JobArguments {
    /// A model, a profiled graph (.json), a job (.toml) or a compiled plan (.plan)
    pub program: PathBuf,
    /// The devices, such as CPU:0,GPU:0 [default: this machine's]
    #[arg(long, value_delimiter = ',', value_name = "NAMES", conflicts_with = "topology")]
    pub devices: Vec<String>,
    /// A file of devices, with their memory, speeds and links
    #[arg(long, value_name = "FILE")]
    pub topology: Option<PathBuf>,
    /// How to place the ops that ask for no device [default: auto]
    #[arg(long, value_enum)]
    pub strategy: Option<Strategy>,
    /// What `auto` makes least [default: latency]
    #[arg(long, value_enum)]
    pub objective: Option<Objective>,
    /// How long `auto` searches, as a multiple of the usual [default: 1]
    #[arg(long, value_name = "FACTOR", allow_negative_numbers = true)]
    pub effort: Option<Effort>,
    /// Take ops' times from the JSON report of a `run --profile`, in place of estimates
    #[arg(long, value_name = "FILE")]
    pub measured: Vec<PathBuf>,
    /// Refuse an annotation that cannot be honoured, instead of moving the op
    #[arg(long)]
    pub strict: bool,
    /// Put the ops whose names match a pattern on a device, whatever the model asks for
    #[arg(long = "pin", value_name = "GLOB=DEVICE", value_parser = assignment)]
    pub pins: Vec<(String, String)>,
    /// Send what the model asks to have on one device, or on one job or task, to another
    #[arg(long = "remap", value_name = "FROM=TO", value_parser = assignment)]
    pub remaps: Vec<(String, String)>,
    /// What to do with the devices that the model asks for [default: keep]
    #[arg(long, value_enum)]
    pub annotations: Option<Annotations>,
    /// The signature or function to use, where there are several
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// An input, by name or position, from a .npy, .npz, .safetensors or .json file; with no
    /// name, every array of an archive
    #[arg(long = "input", value_name = "[NAME=]FILE", value_parser = named_file)]
    pub inputs: Vec<(String, PathBuf)>,
    /// The sizes of an input that no file gives
    #[arg(long = "shape", value_name = "NAME=8x128", value_parser = named_shape)]
    pub shapes: Vec<(String, Vec<usize>)>,
    /// The type in which matrix products and convolutions of f32 are done [default: f32]
    #[arg(long, value_enum)]
    pub precision: Option<Precision>,
    /// Execute ops whose inputs are all constant, instead of folding them
    #[arg(long)]
    pub no_fold: bool,
    #[arg(long = "report", value_name = "FILE", help = REPORT_HELP)]
    pub reports: Vec<PathBuf>,
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub job: JobArguments,
    /// Write an output, by name or position, to a .npy, .npz, .safetensors or .json file; with no
    /// name, all the others to an archive
    #[arg(long = "output", value_name = "[NAME=]FILE", value_parser = named_file)]
    pub outputs: Vec<(String, PathBuf)>,
    /// Make seeded inputs for those that are not given
    #[arg(long)]
    pub random_inputs: bool,
    /// Call the entry this many times; variables and tables keep their state
    #[arg(long, value_name = "N", default_value = "1")]
    pub repeat: NonZeroUsize,
    /// Redo each accelerator's work on the CPU, and name the first op that differs
    #[arg(long)]
    pub check: bool,
    /// Time each kernel, host op and transfer of the last call, for the report
    #[arg(long)]
    pub profile: bool,
    /// Fail a call that takes longer, such as 10s
    #[arg(long, value_name = "TIME", value_parser = parse_time_limit)]
    pub time_limit: Option<Duration>,
    /// Fail a call that needs more memory on the host, such as 2GiB
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    pub memory_limit: Option<u64>,
    /// CPU threads [default: all cores]
    #[arg(long, value_name = "N", value_parser = threads)]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct PlaceArguments {
    #[command(flatten)]
    pub job: JobArguments,
    #[arg(long, value_enum, default_value = "text")]
    pub format: ReportFormat,
    /// Also write the placed program: .mlir, .pb, .pbtxt, or a folder for a SavedModel
    #[arg(long, value_name = "FILE")]
    pub emit: Option<PathBuf>,
    /// Also write each TPU cluster as StableHLO that XLA compiles
    #[arg(long, value_name = "FOLDER")]
    pub emit_clusters: Option<PathBuf>,
}

#[derive(Args)]
pub struct CompileArguments {
    #[command(flatten)]
    pub job: JobArguments,
    /// Write the plan here, in place of the job's
    #[arg(long, value_name = "FILE")]
    pub plan: Option<PathBuf>,
}

#[derive(Args)]
pub struct DevicesArguments {
    /// Measure the speeds of the devices and their links, and print a topology
    #[arg(long)]
    pub calibrate: bool,
    /// The devices to measure, such as CPU:0,GPU:0 [default: this machine's]
    #[arg(long, value_delimiter = ',', value_name = "NAMES", requires = "calibrate")]
    pub devices: Vec<String>,
    /// CPU threads to measure with [default: all cores]
    #[arg(long, value_name = "N", value_parser = threads, requires = "calibrate")]
    pub threads: Option<NonZeroUsize>,
    #[arg(long, value_enum, default_value = "text", default_value_if("calibrate", "true", "toml"))]
    pub format: DevicesFormat,
}

#[derive(Args)]
pub struct ExplainArguments {
    #[command(flatten)]
    pub job: JobArguments,
    /// The op, by its name in the report of `place`
    pub op: String,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DevicesFormat {
    Text,
    Toml,
}

fn assignment(text: &str) -> Result<(String, String), String> {
    let (left, right) = text.rsplit_once('=').ok_or("it lacks its `=`")?;
    Ok((left.into(), right.into()))
}

fn named_file(text: &str) -> Result<(String, PathBuf), String> {
    let path = Path::new(text);
    let is_archive = matches!(Format::of(path), Ok(Format::Archive(_)));
    // A folder such as `lr=0.1` is no name.
    let is_path = path
        .parent()
        .is_some_and(|folder| folder.to_string_lossy().contains('=') && folder.is_dir());
    let named = text.split_once('=').filter(|_| !(is_archive && is_path));
    let named = named.or(is_archive.then_some((ALL, text)));
    let (name, file) = named.ok_or("write it as NAME=FILE; only an archive needs no name")?;
    Ok((name.into(), file.into()))
}

fn named_shape(text: &str) -> Result<(String, Vec<usize>), String> {
    const FORM: &str = "write it as NAME=8x128, or as NAME= for a scalar";
    let (name, sizes) = text.split_once('=').ok_or(FORM)?;
    let sizes = sizes.split_terminator(['x', 'X']).map(str::parse).collect::<Result<_, _>>();
    Ok((name.into(), sizes.map_err(|_| FORM)?))
}

fn threads(text: &str) -> Result<NonZeroUsize, String> {
    text.parse()
        .ok()
        .filter(|count: &NonZeroUsize| count.get() <= MOST_THREADS)
        .ok_or(format!("give a number from 1 to {MOST_THREADS}"))
}
