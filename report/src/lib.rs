//! What a placement looks like to people and to programs.
//!
//! [`Report`] is the JSON format. Its fields are promised to users, so it has types of its own,
//! and the text is written from it.

mod build;
mod text;

use std::sync::Arc;

use serde::Serialize;

pub use text::Detail;

/// Fields may be added within a format, never removed or changed.
const FORMAT: u32 = 1;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    format: u32,
    pub devices: Vec<Device>,
    ops: Vec<Op>,
    partitions: Vec<Partition>,
    transfers: Vec<Transfer>,
    errors: Vec<Error>,
    pub assumed: Vec<AssumedSize>,
    pub unranked: Vec<String>,
    pub entries: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    predicted: Option<Predicted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
}

#[derive(Debug, Serialize)]
pub struct Device {
    name: DeviceName,
    pub backend: Backend,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adapter: Option<Adapter>,
    peak_bytes: u64,
    #[serde(skip)]
    is_tpu: bool,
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

#[derive(Debug, Serialize)]
struct Op {
    name: String,
    op: String,
    function: String,
    device: DeviceName,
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
}

/// A dynamic size that nothing gave.
#[derive(Debug, Serialize)]
pub struct AssumedSize {
    pub value: String,
    pub axis: usize,
    pub size: usize,
}

#[derive(Debug, Serialize)]
struct Predicted {
    milliseconds: f64,
}

#[derive(Debug, Serialize)]
pub struct Run {
    pub milliseconds: Vec<f64>,
    pub kernels: Kernels,
    pub fallbacks: Vec<Fallback>,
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
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report is plain data") + "\n"
    }
}
