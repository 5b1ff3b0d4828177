//! A device and a link, with their speeds.

use devplace_prim::Work;

use crate::{Capabilities, DeviceName};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    Gpu,
    /// Admits what a TPU admits, and executes on wgpu.
    Tpu,
}

#[derive(Clone, Debug)]
pub struct Device {
    /// Has every field.
    pub name: DeviceName,
    pub kind: DeviceKind,
    /// Part of the name of the wgpu adapter to run on.
    pub adapter: Option<String>,
    /// Bytes, or no limit.
    pub memory: Option<u64>,
    /// Operations a second.
    pub compute: f64,
    /// Bytes a second.
    pub bandwidth: f64,
    /// Seconds for one dispatch.
    pub launch: f64,
    /// WebGPU's defaults apply to these two until a topology or an adapter gives them.
    pub features: Option<Capabilities>,
    pub max_binding: Option<u64>,
}

impl Device {
    /// A device with round figures for its kind. `None` for a kind that devplace does not have.
    pub fn new(name: &DeviceName) -> Option<Self> {
        let (kind, compute, bandwidth, launch) = match name.kind.as_deref()? {
            "CPU" => (DeviceKind::Cpu, 100e9, 20e9, 1e-6),
            "GPU" => (DeviceKind::Gpu, 5e12, 300e9, 20e-6),
            "TPU" => (DeviceKind::Tpu, 50e12, 800e9, 20e-6),
            _ => return None,
        };
        Some(Self {
            name: name.within(&DeviceName::local(name.kind.clone())),
            kind,
            adapter: None,
            memory: None,
            compute,
            bandwidth,
            launch,
            features: None,
            max_binding: None,
        })
    }

    pub fn is_accelerator(&self) -> bool {
        self.kind != DeviceKind::Cpu
    }

    /// Takes on an adapter's limits, but keeps any stricter ones that the topology gave.
    pub fn limit_to(&mut self, features: Capabilities, max_binding: u64) {
        self.features = Some(self.features.unwrap_or(features) & features);
        self.max_binding = Some(self.max_binding.unwrap_or(max_binding).min(max_binding));
    }

    /// The time that work takes when arithmetic or memory is its one bottleneck.
    pub fn seconds(&self, work: Work) -> f64 {
        if work == Work::default() {
            return 0.0;
        }
        self.launch + f64::max(work.operations / self.compute, work.bytes / self.bandwidth)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// Bytes a second.
    pub bandwidth: f64,
    /// Seconds.
    pub latency: f64,
}

/// About that of PCIe 3 x16.
impl Default for Link {
    fn default() -> Self {
        Self { bandwidth: 12e9, latency: 50e-6 }
    }
}

impl Link {
    pub fn seconds(&self, bytes: u64) -> f64 {
        self.latency + bytes as f64 / self.bandwidth
    }
}
