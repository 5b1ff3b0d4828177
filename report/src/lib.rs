//! What a placement looks like to people and to programs.
//!
//! [`Report`] is the JSON format. Its fields are promised to users, so it has types of its own,
//! and every other format is written from it. Its ops are put into words only as they are written.

mod advice;
mod build;
mod clusters;
mod diff;
mod dot;
mod explanation;
mod explorer;
mod flows;
mod html;
mod layout;
mod perfetto;
mod predicted;
mod profile;
mod stored;
mod table;
mod text;
mod timeline;
mod words;

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;

use devplace_placement::{Placement, Planned, Why};
use serde::{Deserialize, Serialize, Serializer};

use advice::Advice;
pub use stored::StoredReport;
pub use text::Detail;

/// Fields may be added within a format, never removed or changed.
const FORMAT: u32 = 1;

#[derive(Default, Serialize)]
pub struct Report {
    format: u32,
    /// What was placed, such as the model's path.
    #[serde(skip)]
    pub title: String,
    pub devices: Vec<Device>,
    ops: Ops,
    partitions: Vec<Partition>,
    transfers: Vec<Transfer>,
    clusters: Vec<clusters::Cluster>,
    errors: Vec<Error>,
    pub assumed: Vec<AssumedSize>,
    pub unranked: Vec<String>,
    pub entries: usize,
    /// Of the arithmetic, from 0 to 1. Devices alone, with no sizes, have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accelerator_share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    operations: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    predicted: Option<predicted::Predicted>,
    /// The greatest gain first.
    advice: Vec<Advice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    /// What the ops stand on, if they have sizes and times.
    #[serde(skip)]
    planned: Option<Arc<Planned>>,
}

#[derive(Debug, Serialize)]
pub struct Device {
    name: DeviceName,
    pub backend: Backend,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adapter: Option<Adapter>,
    peak_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    capacity_bytes: Option<u64>,
    /// Of the work, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    share: Option<f64>,
    #[serde(skip)]
    is_tpu: bool,
    #[serde(skip)]
    colour: &'static str,
}

/// In full in JSON, and short in text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
struct DeviceName {
    full: Arc<str>,
    #[serde(skip)]
    short: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Cpu,
    Wgpu,
}

#[derive(Debug, Serialize)]
pub struct Adapter {
    pub name: String,
    pub software: bool,
}

/// A list of [`Op`].
#[derive(Default)]
struct Ops {
    placement: Option<Arc<dyn Placement>>,
    devices: Vec<DeviceName>,
}

#[derive(Debug, Serialize)]
struct Op<'a> {
    name: Cow<'a, str>,
    op: &'a str,
    function: &'a str,
    device: &'a DeviceName,
    partition: usize,
    reason: Reason,
}

#[derive(Debug, Serialize)]
struct Reason {
    rule: &'static str,
    text: String,
    /// Whether something that the model asked for was given up.
    relaxed: bool,
}

#[derive(Debug, Serialize)]
struct Partition {
    id: usize,
    device: DeviceName,
    ops: usize,
}

#[derive(Debug, Serialize)]
struct Transfer {
    value: String,
    from: DeviceName,
    to: DeviceName,
    bytes: u64,
}

#[derive(Debug, Serialize)]
struct Error {
    kind: &'static str,
    ops: Vec<String>,
    message: String,
    chain: Vec<Step>,
    fix: String,
}

#[derive(Debug, Serialize)]
struct Step {
    ops: Vec<String>,
    text: String,
}

/// A dynamic size that nothing gave.
#[derive(Debug, Serialize)]
pub struct AssumedSize {
    pub value: String,
    pub axis: usize,
    pub size: usize,
}

#[derive(Debug, Serialize)]
pub struct Run {
    pub milliseconds: Vec<f64>,
    pub kernels: Kernels,
    pub fallbacks: Vec<Fallback>,
    /// The last call, if it was profiled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Vec<ProfileEntry>>,
}

/// A kernel, a host op or a transfer, as it was measured.
#[derive(Debug, Deserialize, Serialize)]
pub struct ProfileEntry {
    /// In full. A transfer has the device that receives it.
    pub device: String,
    /// Such as `matmul`, `convolution`, `elementwise`, `host` or `transfer`.
    pub kind: String,
    /// The source ops whose work it does.
    pub ops: Vec<String>,
    /// Of all the results of those ops.
    pub result_bytes: u64,
    /// Of its first run, since the call began.
    pub start_milliseconds: f64,
    /// Of all its runs.
    pub milliseconds: f64,
    /// How often it ran: more than once in a loop.
    pub count: usize,
    /// Why the next op did not share the kernel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfused: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Kernels {
    pub cpu: usize,
    pub wgpu: usize,
}

#[derive(Debug, Serialize)]
pub struct Fallback {
    pub name: String,
    pub op: String,
    pub why: String,
}

impl Report {
    pub fn planned(&self) -> Option<&Planned> {
        self.planned.as_deref()
    }

    pub fn transfer_count(&self) -> usize {
        self.transfers.len()
    }

    pub fn predicted_milliseconds(&self) -> Option<f64> {
        self.predicted.as_ref().map(|predicted| predicted.milliseconds)
    }

    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        self.serialize(&mut serde_json::Serializer::with_formatter(
            &mut out,
            layout::Lines::default(),
        ))?;
        writeln!(out)
    }
}

impl Step {
    /// Its text without the names of its ops, for a drawing in which those are nodes.
    fn predicate(&self) -> &str {
        let [subject, object] = [0, 1].map(|n| self.ops.get(n).map(|op| format!("`{op}`")));
        let text = subject.and_then(|name| self.text.strip_prefix(&name)).unwrap_or(&self.text);
        object.and_then(|name| text.strip_suffix(&name)).unwrap_or(text).trim()
    }
}

impl Ops {
    fn count(&self) -> usize {
        self.placement.as_ref().map_or(0, |placement| placement.op_count())
    }

    /// Each op's number, with the placement to ask about it.
    fn numbers(&self) -> impl Iterator<Item = (&dyn Placement, usize)> + Clone {
        let placement = self.placement.as_deref().into_iter();
        placement.flat_map(|placement| (0..placement.op_count()).map(move |op| (placement, op)))
    }
}

impl Serialize for Ops {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.numbers().map(|(placement, op)| {
            let (decision, Why { rule, text }) = (placement.decision(op), placement.why(op));
            Op {
                name: decision.name,
                op: decision.kind,
                function: decision.function,
                device: &self.devices[decision.device.0],
                partition: decision.partition,
                reason: Reason { rule, text, relaxed: decision.is_relaxed },
            }
        }))
    }
}
