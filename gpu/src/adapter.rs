//! Finds the machine's GPUs and says what each can do, without opening one.

use std::hash::Hash;
use std::path::Path;

use devplace_tensor::DType;
use wgpu::{AdapterInfo, DeviceType, DownlevelFlags, Features, InstanceFlags, Limits};

use crate::cache::Cache;
use crate::matrix_units::{MatrixUnit, usable};
use crate::shader::OWN_BUFFERS;
use crate::tuning::Choice;
use crate::variant::{Class, SIMPLE, STAGED, Variant, cooperative};
use crate::{Gpu, GpuError, Result};

/// Shaders count a buffer's bytes in 32 bits.
const MAX_BINDING: u64 = 1 << 32;
/// A selection reads three, and a shader has its own besides.
const MIN_STORAGE_BUFFERS: u32 = 3 + OWN_BUFFERS as u32;
const MATRICES: Features = Features::EXPERIMENTAL_COOPERATIVE_MATRIX;
const USEFUL: Features = Features::SHADER_INT64
    .union(Features::SHADER_F16)
    .union(Features::SUBGROUP)
    .union(Features::TIMESTAMP_QUERY);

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
    info: AdapterInfo,
    features: Features,
    pub(crate) limits: Limits,
    pub(crate) cache: Option<Cache>,
    /// For products that are neither thin nor tuned.
    pub(crate) plain: Variant,
    /// Overrides the choice that would suit a program.
    pub(crate) choice: Option<Choice>,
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
    let mut adapters = Vec::<Adapter>::new();
    for adapter in found.into_iter().filter_map(Adapter::new) {
        if !adapters.iter().any(|earlier| is_listed_again(&earlier.info, &adapter.info)) {
            adapters.push(adapter);
        }
    }
    adapters.sort_by_key(Adapter::kind);
    adapters
}

/// Each backend, and each driver of a backend, lists a card anew. Not all of them give its slot.
fn is_listed_again(earlier: &AdapterInfo, later: &AdapterInfo) -> bool {
    let slot = &later.device_pci_bus_id;
    let same_model = earlier.name == later.name
        || later.device != 0 && (earlier.vendor, earlier.device) == (later.vendor, later.device);
    !slot.is_empty() && *slot == earlier.device_pci_bus_id
        || same_model && earlier.backend != later.backend
}

impl Adapter {
    fn new(adapter: wgpu::Adapter) -> Option<Self> {
        let mut limits = adapter.limits();
        // Metal counts the uniform of parameters among a shader's buffers.
        limits.max_storage_buffers_per_shader_stage = limits
            .max_storage_buffers_per_shader_stage
            .min(limits.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1));
        let computes =
            adapter.get_downlevel_capabilities().flags.contains(DownlevelFlags::COMPUTE_SHADERS);
        let least = Limits::downlevel_defaults();
        let suffices = limits.max_storage_buffers_per_shader_stage >= MIN_STORAGE_BUFFERS
            && limits.max_compute_workgroup_size_x >= least.max_compute_workgroup_size_x
            && limits.max_compute_invocations_per_workgroup
                >= least.max_compute_invocations_per_workgroup;
        let mut features = adapter.features() & USEFUL;
        let units = usable(&adapter.cooperative_matrix_properties(), adapter.features(), &limits);
        features.set(MATRICES, !units.is_empty());
        let (info, cache) = (adapter.get_info(), Cache::of_user());
        // A software driver takes longer to compile a light product than to run it.
        let plain = if info.device_type == DeviceType::Cpu { SIMPLE } else { STAGED };
        (computes && suffices).then_some(Self {
            adapter,
            info,
            features,
            limits,
            cache,
            plain,
            choice: None,
        })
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

    pub(crate) fn has(&self, feature: Features) -> bool {
        self.features.contains(feature)
    }

    /// The least and the greatest size of a subgroup, if shaders may use subgroups.
    pub fn subgroup_sizes(&self) -> Option<[usize; 2]> {
        let sizes = [self.info.subgroup_min_size, self.info.subgroup_max_size];
        self.has(Features::SUBGROUP).then_some(sizes.map(|size| size as usize))
    }

    pub(crate) fn matrix_units(&self) -> Vec<MatrixUnit> {
        usable(&self.adapter.cooperative_matrix_properties(), self.features, &self.limits)
    }

    /// Tells it from any adapter that could be tuned otherwise.
    pub(crate) fn identity(&self) -> impl Hash {
        let AdapterInfo { name, vendor, device, driver, driver_info, backend, .. } = &self.info;
        (name, vendor, device, driver, driver_info, backend)
    }

    /// Whether it computes with `i64` and `u64`. Any adapter can move them and gather by them.
    pub fn has_i64(&self) -> bool {
        self.has(Features::SHADER_INT64)
    }

    /// Whether it holds the `f16` operands of products in 16 bits. Kernels on `f16` run without that.
    pub fn has_f16(&self) -> bool {
        self.has(Features::SHADER_F16)
    }

    /// The most bytes of one tensor. An element takes 4, or 8 if it has 64 bits.
    pub fn max_binding(&self) -> u64 {
        let limits = &self.limits;
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(MAX_BINDING - 1)
            & !15
    }

    /// The same device with WebGPU's default limits and no optional feature, taken for a GPU
    /// even if it is software.
    pub fn masked(&self) -> Self {
        let limits = Limits::default().or_worse_values_from(&self.limits);
        Self { features: Features::empty(), limits, plain: STAGED, ..self.clone() }
    }

    /// The same device, with what tuning finds kept in `folder`. The default is `DEVPLACE_CACHE`,
    /// or else `devplace` among the user's caches.
    pub fn with_cache(&self, folder: &Path) -> Self {
        Self { cache: Some(Cache { folder: folder.into() }), ..self.clone() }
    }

    /// The same device once for each way to compute a product of `dtype`, which it then takes for
    /// every product that the way can compute.
    pub fn variants(&self, dtype: DType) -> Vec<Self> {
        self.taking([Class::Thin, Class::Small].map(|class| class.variants(self, dtype)).concat())
    }

    /// Likewise for the ways that use cooperative matrices, if `subgroup` is their guess at the size
    /// of a subgroup.
    pub fn cooperative_variants(&self, dtype: DType, subgroup: usize) -> Vec<Self> {
        self.taking(cooperative(self, dtype, subgroup))
    }

    fn taking(&self, variants: Vec<Variant>) -> Vec<Self> {
        let taking = |variant| Self { choice: Some(Choice::Always(variant)), ..self.clone() };
        variants.into_iter().map(taking).collect()
    }

    /// A new device, which shares no tensor with any other. It does without cooperative matrices
    /// if it does not open with them.
    #[allow(unsafe_code)]
    pub fn open(&self) -> Result<Gpu> {
        let descriptor = wgpu::DeviceDescriptor {
            required_features: self.features,
            required_limits: self.limits.clone(),
            experimental_features: match self.has(MATRICES) {
                // SAFETY: the only such feature is cooperative matrices, which `cooperative.wgsl`
                // uses in listed sizes, with whole subgroups and within its arrays.
                true => unsafe { wgpu::ExperimentalFeatures::enabled() },
                false => wgpu::ExperimentalFeatures::disabled(),
            },
            ..Default::default()
        };
        match pollster::block_on(self.adapter.request_device(&descriptor)) {
            Ok((device, queue)) => Ok(Gpu::new(self.clone(), device, queue)),
            Err(_) if self.has(MATRICES) => {
                Self { features: self.features - MATRICES, ..self.clone() }.open()
            }
            Err(error) => Err(GpuError::Device(format!("{} did not open: {error}", self.name()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use wgpu::Backend;

    use super::*;

    /// Asks for them whether or not the adapter has them.
    #[test]
    fn a_device_opens_without_cooperative_matrices_if_it_must() {
        let adapter = adapters().remove(0);
        let gpu = Adapter { features: adapter.features | MATRICES, ..adapter.clone() }.open();
        assert_eq!(
            gpu.unwrap().0.adapter.has(MATRICES),
            adapter.adapter.features().contains(MATRICES)
        );
    }

    #[test]
    fn a_card_counts_once_and_its_twin_counts_too() {
        let card = |backend, slot: &str| AdapterInfo {
            name: "card".into(),
            device_pci_bus_id: slot.into(),
            ..AdapterInfo::new(DeviceType::DiscreteGpu, backend)
        };
        let first = card(Backend::Vulkan, "01");
        assert!(is_listed_again(&first, &card(Backend::Dx12, "")));
        assert!(is_listed_again(&first, &card(Backend::Vulkan, "01")));
        assert!(!is_listed_again(&first, &card(Backend::Vulkan, "02")));
        assert!(!is_listed_again(&card(Backend::Metal, ""), &card(Backend::Metal, "")));
    }
}
