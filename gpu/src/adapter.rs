//! Finds the machine's GPUs and says what each can do, without opening one.

use wgpu::{Backend, DeviceType, DownlevelFlags, Features, InstanceFlags, Limits};

use crate::{Gpu, GpuError, Result};

/// Shaders count a buffer's bytes in 32 bits.
const MAX_BINDING: u64 = 1 << 32;

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AdapterKind {
    Discrete,
    /// Also a virtual GPU, and one of unknown kind.
    Integrated,
    /// A driver that runs shaders on the CPU.
    Software,
}

#[derive(Clone, Debug)]
pub struct Adapter {
    adapter: wgpu::Adapter,
    info: wgpu::AdapterInfo,
    features: Features,
    pub(crate) limits: Limits,
}

/// One adapter for each physical device that can run the kernels, the most promising first.
/// wgpu's environment variables, such as `WGPU_BACKEND`, narrow the search.
pub fn adapters() -> Vec<Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // A debug build would otherwise load the driver's validation layers, which print.
    descriptor.flags = InstanceFlags::empty();
    let descriptor = descriptor.with_env();
    let backends = descriptor.backends;
    let found = pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
    let mut adapters: Vec<Adapter> = found.into_iter().filter_map(Adapter::new).collect();
    let infos: Vec<_> = adapters.iter().map(|adapter| adapter.info.clone()).collect();
    adapters.retain(|adapter| preferred_backend(&adapter.info, &infos) == adapter.info.backend);
    adapters.sort_by_key(Adapter::kind);
    adapters
}

/// Each backend lists a card once, so of one model's cards, those of its first backend are kept.
fn preferred_backend(info: &wgpu::AdapterInfo, all: &[wgpu::AdapterInfo]) -> Backend {
    let same_model = |other: &&wgpu::AdapterInfo| {
        other.name == info.name
            || info.device != 0 && (other.vendor, other.device) == (info.vendor, info.device)
    };
    all.iter().find(same_model).unwrap_or(info).backend
}

impl Adapter {
    fn new(adapter: wgpu::Adapter) -> Option<Self> {
        let limits = adapter.limits();
        let computes =
            adapter.get_downlevel_capabilities().flags.contains(DownlevelFlags::COMPUTE_SHADERS);
        let least = Limits::downlevel_defaults();
        let suffices = limits.max_storage_buffers_per_shader_stage >= 5
            && limits.max_compute_workgroup_size_x >= least.max_compute_workgroup_size_x
            && limits.max_compute_invocations_per_workgroup
                >= least.max_compute_invocations_per_workgroup;
        let features = adapter.features() & (Features::SHADER_INT64 | Features::SHADER_F16);
        (computes && suffices).then(|| Self { info: adapter.get_info(), features, limits, adapter })
    }

    pub fn name(&self) -> &str {
        &self.info.name
    }

    pub fn kind(&self) -> AdapterKind {
        match self.info.device_type {
            DeviceType::DiscreteGpu => AdapterKind::Discrete,
            DeviceType::Cpu => AdapterKind::Software,
            _ => AdapterKind::Integrated,
        }
    }

    /// Such as `vulkan`, `metal` or `dx12`.
    pub fn backend(&self) -> String {
        self.info.backend.to_string()
    }

    /// Whether it computes with `i64` and `u64`. Any adapter can move them and gather by them.
    pub fn has_i64(&self) -> bool {
        self.features.contains(Features::SHADER_INT64)
    }

    /// Whether the device has `f16` arithmetic of its own. Kernels on `f16` run without it.
    pub fn has_f16(&self) -> bool {
        self.features.contains(Features::SHADER_F16)
    }

    /// The most bytes of one tensor. An element takes 4, or 8 if it has 64 bits.
    pub fn max_binding(&self) -> u64 {
        let limits = &self.limits;
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(MAX_BINDING - 1) & !7
    }

    /// The same device with WebGPU's default limits and no optional feature.
    pub fn masked(&self) -> Self {
        let limits = Limits::default().or_worse_values_from(&self.limits);
        Self { features: Features::empty(), limits, ..self.clone() }
    }

    /// A new device, which shares no tensor with any other.
    pub fn open(&self) -> Result<Gpu> {
        let descriptor = wgpu::DeviceDescriptor {
            required_features: self.features,
            required_limits: self.limits.clone(),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(self.adapter.request_device(&descriptor))
            .map_err(|error| GpuError::Device(format!("{} did not open: {error}", self.name())))?;
        Ok(Gpu::new(self.clone(), device, queue))
    }
}
