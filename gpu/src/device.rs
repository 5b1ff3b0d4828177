//! An open device. Every call of wgpu happens inside [`Gpu::checked`], so no error goes unseen.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};

use devplace_tensor::DType;
use wgpu::{BufferUsages, CompilationMessageType, ErrorFilter};

use crate::pool::{Lease, Pool};
use crate::transfer::Weights;
use crate::variant::{Class, Variant};
use crate::{Adapter, GpuError, Result};

/// Clones share the device, and its pipelines and weights.
#[derive(Clone)]
pub struct Gpu(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub adapter: Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub weights: Mutex<Weights>,
    pub pool: Arc<Mutex<Pool>>,
    pub tuned: Mutex<HashMap<(Class, DType), Variant>>,
    /// By the shader's text.
    pipelines: Mutex<HashMap<String, wgpu::ComputePipeline>>,
    pub counters: Mutex<Counters>,
    /// Bytes that wait in staging buffers for the next submission.
    staged: Mutex<usize>,
    /// Why the device can no longer be trusted.
    failure: Arc<OnceLock<String>>,
    ration: Mutex<Option<(Request, usize)>>,
}

/// What a device may refuse and still go on working.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Buffer,
    Shader,
}

/// What a [`Gpu`] has done since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub submissions: u64,
    /// Waits for data from the device.
    pub readbacks: u64,
    pub pipelines: u64,
    pub buffers: u64,
    pub bind_groups: u64,
    /// Of tensors, as the device holds them.
    pub uploaded_bytes: u64,
}

/// Running out of memory for staging loses the device, so little may wait there.
const MAX_STAGED: usize = 64 << 20;

/// The usage of a buffer that holds a tensor.
pub(crate) const STORAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);
const READBACK: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);

/// The size of a buffer for so many bytes: whole vectors, and one even where none is read.
pub(crate) fn padded(bytes: usize) -> u64 {
    bytes.max(1).next_multiple_of(16) as u64
}

/// No update under these locks can be left half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn device_error(error: impl ToString) -> GpuError {
    GpuError::Device(error.to_string().trim().into())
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
            pool: Arc::default(),
            tuned: Mutex::default(),
            pipelines: Mutex::default(),
            counters: Mutex::default(),
            staged: Mutex::default(),
            ration: Mutex::default(),
        }))
    }

    pub fn counters(&self) -> Counters {
        *lock(&self.0.counters)
    }

    /// Frees the device, as a driver's reset would. Every later use of it is an error.
    pub fn destroy(&self) {
        self.0.device.destroy();
        // wgpu reports the loss once the queue is idle. A failed wait has nothing to add.
        drop(self.wait());
    }

    /// Has wgpu refuse all requests of one kind but the next so many, as a device does that runs out
    /// of memory or has a faulty compiler. `None` ends that.
    pub fn ration(&self, ration: Option<(Request, usize)>) {
        *lock(&self.0.ration) = ration;
    }

    fn grants(&self, request: Request) -> bool {
        let mut ration = lock(&self.0.ration);
        let Some((_, left)) = ration.as_mut().filter(|(kind, _)| *kind == request) else {
            return true;
        };
        left.checked_sub(1).inspect(|&fewer| *left = fewer).is_some()
    }

    /// The result of `work`, unless wgpu reports an error of it or the device is lost.
    pub(crate) fn checked<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(failure) = self.0.failure.get() {
            return Err(device_error(failure));
        }
        let [internal, validation, memory] =
            [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory]
                .map(|filter| self.0.device.push_error_scope(filter));
        let result = work();
        // Causes come first: a buffer that found no memory is invalid wherever it is used.
        let errors = [memory, validation, internal].map(|scope| pollster::block_on(scope.pop()));
        let error = errors.into_iter().flatten().next().map(device_error);
        let result = match self.0.failure.get().map(device_error).or(error) {
            Some(error) => {
                drop(result);
                Err(error)
            }
            None => result,
        };
        if let Err(GpuError::Device(_)) = result {
            // What the work has handed back may be invalid, or still mapped.
            lock(&self.0.pool).clear();
        }
        result
    }

    /// The bytes of a buffer, if one binding can hold them.
    pub(crate) fn fitting(&self, bytes: usize) -> Result<usize> {
        match (bytes as u64, self.0.adapter.max_binding()) {
            (bytes, limit) if bytes > limit => Err(GpuError::TooLarge { bytes, limit }),
            _ => Ok(bytes),
        }
    }

    pub(crate) fn buffer(&self, bytes: usize, usage: BufferUsages) -> wgpu::Buffer {
        lock(&self.0.counters).buffers += 1;
        let usage = if self.grants(Request::Buffer) { usage } else { BufferUsages::empty() };
        self.0.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: padded(bytes),
            usage,
            mapped_at_creation: false,
        })
    }

    pub(crate) fn write(&self, buffer: &wgpu::Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        if *lock(&self.0.staged) + bytes.len() > MAX_STAGED {
            self.flush()?;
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
            let copy = self.lease(bytes, READBACK);
            encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, bytes as u64);
            copy
        };
        let copies: Vec<Lease> = parts.iter().map(copy).collect();
        self.checked(|| {
            self.submit(encoder);
            Ok(())
        })?;
        lock(&self.0.counters).readbacks += 1;
        let (sender, mapped) = mpsc::channel();
        for (copy, sender) in copies.iter().zip(std::iter::repeat(sender)) {
            copy.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)));
        }
        self.wait()?;
        // Another thread's wait may be the one that runs the callbacks.
        mapped.iter().try_for_each(|result| result.map_err(device_error))?;
        let read = |(copy, &(_, bytes)): (&Lease, &(_, usize))| {
            let view = copy.get_mapped_range(..).map_err(device_error)?;
            // Where the device shares the host's memory, the copies may have taken the last of it.
            let mut words = Vec::new();
            words.try_reserve_exact(bytes.div_ceil(4)).map_err(device_error)?;
            words.resize(bytes.div_ceil(4), 0_u32);
            bytemuck::cast_slice_mut(&mut words)[..bytes].copy_from_slice(&view[..bytes]);
            drop(view);
            copy.unmap();
            Ok(words)
        };
        copies.iter().zip(parts).map(read).collect()
    }

    /// Waits for all that was submitted or staged.
    pub(crate) fn flush(&self) -> Result<()> {
        self.submit(self.encoder());
        self.wait()
    }

    pub(crate) fn wait(&self) -> Result<()> {
        // wgpu panics if the driver reports a loss during the wait.
        let poll = AssertUnwindSafe(|| self.0.device.poll(wgpu::PollType::wait_indefinitely()));
        let status = catch_unwind(poll).map_err(|_| device_error("the device was lost"))?;
        status.map(drop).map_err(device_error)
    }

    pub(crate) fn pipeline(&self, text: &str) -> Result<wgpu::ComputePipeline> {
        if let Some(pipeline) = lock(&self.0.pipelines).get(text) {
            return Ok(pipeline.clone());
        }
        let mut messages = Vec::new();
        let compiled = self.checked(|| {
            let module = self.shader_module(text);
            messages = pollster::block_on(module.get_compilation_info()).messages;
            Ok(self.0.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &module,
                entry_point: None,
                // Kernels write workgroup memory before they read it.
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            }))
        });
        // wgpu's error does not say what is wrong with a shader.
        let cause = messages.iter().find(|x| x.message_type == CompilationMessageType::Error);
        let pipeline =
            compiled.map_err(|error| cause.map_or(error, |x| device_error(&x.message)))?;
        lock(&self.0.counters).pipelines += 1;
        lock(&self.0.pipelines).insert(text.into(), pipeline.clone());
        Ok(pipeline)
    }

    #[allow(unsafe_code)]
    fn shader_module(&self, text: &str) -> wgpu::ShaderModule {
        let text = if self.grants(Request::Shader) { text } else { "refused" };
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
pub(crate) mod tests {
    use devplace_tensor::Tensor;

    use super::*;

    pub fn open() -> Gpu {
        let advice = "without a GPU, install Mesa's software driver (mesa-vulkan-drivers)";
        crate::adapters().first().expect(advice).open().unwrap()
    }

    /// wgpu refuses a buffer past its limit in the way that it refuses one for want of memory.
    #[test]
    fn a_failed_allocation_fails_only_its_own_call() {
        let gpu = open();
        let too_many = gpu.0.adapter.limits.max_buffer_size as usize / 16 * 16 + 16;
        let failed = gpu.checked(|| {
            let buffer = gpu.lease(too_many, STORAGE);
            gpu.write(&buffer, 0, &[0; 4])?;
            gpu.submit_and_read(gpu.encoder(), &[(&buffer, 4)])
        });
        assert!(matches!(failed, Err(GpuError::Device(_))), "{failed:?}");
        let tensor = Tensor::from_vec(&[1], vec![1_f32]);
        assert_eq!(gpu.download(&[&gpu.upload(&tensor).unwrap()]).unwrap(), [tensor]);
    }

    #[test]
    fn a_validation_error_fails_only_its_own_call() {
        let gpu = open();
        for _ in 0..2 {
            let error = gpu.pipeline("nonsense").unwrap_err();
            assert!(matches!(&error, GpuError::Device(why) if why.contains("nonsense")), "{error}");
        }
        gpu.pipeline("@compute @workgroup_size(1) fn main() {}").unwrap();
    }
}
