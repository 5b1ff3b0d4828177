//! Runs subgraphs of primitives as WGSL compute shaders on wgpu.
//!
//! [`adapters`] finds the devices, [`Gpu::compile`] writes a shader for each fused kernel, and
//! [`Program::run`] submits them all at once. Sizes are parameters of the shaders, so new sizes
//! compile nothing. Heavy products take the variant that was fastest when timed on the adapter.

mod adapter;
mod addresses;
mod cache;
mod device;
mod faults;
mod formula;
mod halves;
mod kernels;
mod launch;
mod loads;
mod matrix_units;
mod plan;
mod pool;
mod probe;
mod program;
mod scalar;
mod shader;
mod timing;
mod transfer;
mod tuning;
mod unroll;
mod variant;

pub use adapter::{Adapter, AdapterKind, adapters};
pub use device::{Counters, Gpu, Request};
pub use program::Program;
pub use transfer::DeviceTensor;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GpuError {
    /// The data is at fault, and would be on any device.
    #[error(transparent)]
    Fault(#[from] devplace_prim::Fault),
    /// Found before anything is submitted, so another device can take over.
    #[error("a tensor needs {bytes} bytes on the GPU, which can address {limit} in one")]
    TooLarge { bytes: u64, limit: u64 },
    /// The device cannot do what was asked, ran out of memory or was lost.
    #[error("the GPU failed: {0}")]
    Device(String),
}

type Result<T> = std::result::Result<T, GpuError>;
