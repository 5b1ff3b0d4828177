//! An open device. Every call of wgpu happens inside [`Gpu::checked`], so no error goes unseen.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};

use wgpu::{BufferUsages, ErrorFilter};

use crate::transfer::Weights;
use crate::{Adapter, GpuError, Result};

/// Clones share the device, and its pipelines and weights.
#[derive(Clone)]
pub struct Gpu(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub adapter: Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub weights: Mutex<Weights>,
    /// By the shader's text.
    pipelines: Mutex<HashMap<String, wgpu::ComputePipeline>>,
    counters: Mutex<Counters>,
    /// Bytes that wait in staging buffers for the next submission.
    staged: Mutex<usize>,
    /// Why the device can no longer be trusted.
    failure: Arc<OnceLock<String>>,
}

/// What a [`Gpu`] has done since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub submissions: u64,
    pub pipelines: u64,
    /// Of tensors, as the device holds them.
    pub uploaded_bytes: u64,
}

/// Running out of memory for staging loses the device, so little may wait there.
const MAX_STAGED: usize = 64 << 20;

/// No update under these locks can be left half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn device_error(error: impl ToString) -> GpuError {
    GpuError::Device(error.to_string().trim_end().into())
}

impl Gpu {
    pub(crate) fn new(adapter: Adapter, device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let failure = Arc::new(OnceLock::new());
        let (lost, uncaught) = (failure.clone(), failure.clone());
        device.set_device_lost_callback(move |reason, message| {
            lost.get_or_init(|| format!("the device was lost ({reason:?}) {message}"));
        });
        device.on_uncaptured_error(Arc::new(move |error| {
            uncaught.get_or_init(|| error.to_string());
        }));
        Self(Arc::new(Shared {
            adapter,
            device,
            queue,
            failure,
            weights: Mutex::default(),
            pipelines: Mutex::default(),
            counters: Mutex::default(),
            staged: Mutex::default(),
        }))
    }

    pub fn counters(&self) -> Counters {
        *lock(&self.0.counters)
    }

    /// The result of `work`, unless wgpu reports an error of it or the device is lost.
    pub(crate) fn checked<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let [internal, validation, memory] =
            [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory]
                .map(|filter| self.0.device.push_error_scope(filter));
        let result = work();
        // Causes come first: a buffer that found no memory is invalid wherever it is used.
        let errors = [memory, validation, internal].map(|scope| pollster::block_on(scope.pop()));
        match (self.0.failure.get(), errors.into_iter().flatten().next()) {
            (Some(failure), _) => Err(device_error(failure)),
            (None, Some(error)) => Err(device_error(error)),
            (None, None) => result,
        }
    }

    /// The bytes of a buffer, if one binding can hold them.
    pub(crate) fn fitting(&self, bytes: usize) -> Result<usize> {
        match (bytes as u64, self.0.adapter.max_binding()) {
            (bytes, limit) if bytes > limit => Err(GpuError::TooLarge { bytes, limit }),
            _ => Ok(bytes),
        }
    }

    pub(crate) fn buffer(&self, bytes: usize, usage: BufferUsages) -> wgpu::Buffer {
        self.0.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            // A binding must have room for an element, even where none is read.
            size: bytes.max(8) as u64,
            usage: usage | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        })
    }

    pub(crate) fn storage(&self, bytes: usize) -> wgpu::Buffer {
        self.buffer(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC)
    }

    pub(crate) fn write(&self, buffer: &wgpu::Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        if *lock(&self.0.staged) + bytes.len() > MAX_STAGED {
            self.submit(self.encoder());
            self.wait()?;
        }
        self.0.queue.write_buffer(buffer, offset as u64, bytes);
        *lock(&self.0.staged) += bytes.len();
        lock(&self.0.counters).uploaded_bytes += bytes.len() as u64;
        Ok(())
    }

    pub(crate) fn encoder(&self) -> wgpu::CommandEncoder {
        self.0.device.create_command_encoder(&Default::default())
    }

    pub(crate) fn submit(&self, encoder: wgpu::CommandEncoder) {
        self.0.queue.submit([encoder.finish()]);
        *lock(&self.0.staged) = 0;
        lock(&self.0.counters).submissions += 1;
    }

    /// Submits the commands, and gives the leading bytes of each buffer once they have run.
    pub(crate) fn submit_and_read(
        &self,
        mut encoder: wgpu::CommandEncoder,
        parts: &[(&wgpu::Buffer, usize)],
    ) -> Result<Vec<Vec<u32>>> {
        let copy = |&(buffer, bytes): &(&wgpu::Buffer, usize)| {
            let copy = self.buffer(bytes, BufferUsages::MAP_READ);
            encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, bytes as u64);
            copy
        };
        let copies: Vec<wgpu::Buffer> = parts.iter().map(copy).collect();
        self.checked(|| {
            self.submit(encoder);
            Ok(())
        })?;
        let (sender, mapped) = mpsc::channel();
        for (copy, sender) in copies.iter().zip(std::iter::repeat(sender)) {
            copy.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)));
        }
        self.wait()?;
        // Another thread's wait may be the one that runs the callbacks.
        mapped.iter().try_for_each(|result| result.map_err(device_error))?;
        let read = |(copy, &(_, bytes)): (&wgpu::Buffer, &(_, usize))| {
            let view = copy.get_mapped_range(..).map_err(device_error)?;
            Ok(bytemuck::pod_collect_to_vec(&view[..bytes]))
        };
        copies.iter().zip(parts).map(read).collect()
    }

    fn wait(&self) -> Result<()> {
        // wgpu panics if the driver reports a loss during the wait.
        let poll = AssertUnwindSafe(|| self.0.device.poll(wgpu::PollType::wait_indefinitely()));
        let status = catch_unwind(poll).map_err(|_| device_error("the device was lost"))?;
        status.map(drop).map_err(device_error)
    }

    pub(crate) fn pipeline(&self, text: &str) -> Result<wgpu::ComputePipeline> {
        if let Some(pipeline) = lock(&self.0.pipelines).get(text) {
            return Ok(pipeline.clone());
        }
        let pipeline = self.checked(|| {
            Ok(self.0.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &self.shader_module(text),
                entry_point: None,
                // Kernels write workgroup memory before they read it.
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            }))
        })?;
        lock(&self.0.counters).pipelines += 1;
        lock(&self.0.pipelines).insert(text.into(), pipeline.clone());
        Ok(pipeline)
    }

    #[allow(unsafe_code)]
    fn shader_module(&self, text: &str) -> wgpu::ShaderModule {
        let source = wgpu::ShaderSource::Wgsl(text.into());
        let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
        let checks = wgpu::ShaderRuntimeChecks {
            force_loop_bounding: false,
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        // SAFETY: every loop in the templates counts to a bound that `launch` keeps small, in
        // steps that are not zero. Bounds checks stay on.
        unsafe { self.0.device.create_shader_module_trusted(descriptor, checks) }
    }
}

#[cfg(test)]
mod tests {
    use devplace_prim::{Graph, Prim, ScalarOp, Sizes, Subgraph, TensorType, Unary};
    use devplace_tensor::Tensor;

    use super::*;

    fn open() -> Gpu {
        let advice = "without a GPU, install Mesa's software driver (mesa-vulkan-drivers)";
        crate::adapters().first().expect(advice).open().unwrap()
    }

    #[test]
    fn a_lost_device_fails_every_call() {
        let (gpu, tensor) = (open(), Tensor::from_vec(&[2], vec![1_f32, 2.0]));
        let mut graph = Graph::default();
        let inputs = vec![graph.input(TensorType::of(&tensor))];
        let outputs = vec![graph.add(Prim::Map(ScalarOp::Unary(Unary::Neg)), &inputs).unwrap()];
        let subgraph = Subgraph { inputs, outputs };
        let mut program = gpu.compile(&graph, &subgraph).unwrap();
        let inputs = [gpu.upload(&tensor).unwrap()];
        program.run(&inputs, &Sizes::default()).unwrap();

        gpu.0.device.destroy();
        // A run does not wait, so the loss may show only when its result is asked for.
        let result = program.run(&inputs, &Sizes::default());
        let errors = [
            result.and_then(|outputs| gpu.download(&[&outputs[0]])).err(),
            program.run(&inputs, &Sizes::default()).err(),
            gpu.upload(&tensor).err(),
            gpu.compile(&graph, &subgraph).err(),
        ];
        let is_loss =
            |error: &_| matches!(error, Some(GpuError::Device(why)) if why.contains("lost"));
        assert!(errors.iter().all(is_loss), "{errors:?}");
    }

    #[test]
    fn a_validation_error_fails_only_its_own_call() {
        let gpu = open();
        for _ in 0..2 {
            assert!(matches!(gpu.pipeline("no shader"), Err(GpuError::Device(_))));
        }
        gpu.pipeline("@compute @workgroup_size(1) fn main() {}").unwrap();
    }
}
