//! The dispatches and the memory of a program at one set of sizes.
//!
//! Every limit is checked before anything is allocated. Intermediates and bind groups serve run
//! after run; so does the buffer of a result that nobody holds any longer.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use devplace_fusion::{Buffer, BufferId, Contents, Handover, Kernel};
use devplace_prim::Sizes;
use devplace_tensor::{Scalar, Tensor};
use wgpu::{BindingResource, BufferUsages};

use crate::device::{STORAGE, lock};
use crate::faults::record_bytes;
use crate::kernels::{Method, Shaders, core_dtype};
use crate::launch::{Launch, MAX_COUNT, Stages};
use crate::pool::Lease;
use crate::program::Code;
use crate::shader::Source;
use crate::transfer::device_bytes;
use crate::{DeviceTensor, Gpu, GpuError, Result};

/// A variable's values take turns in two buffers.
const KEPT_GROUPS: usize = 2;

pub(crate) struct Plan {
    pub sizes: Sizes,
    pub faults: wgpu::Buffer,
    /// By kernel.
    dispatches: Vec<Vec<Dispatch>>,
    /// Those of the last run. Their kernels are left out.
    handovers: Vec<Handover>,
    /// By buffer.
    homes: Vec<Home>,
    parameters: wgpu::Buffer,
    partials: wgpu::Buffer,
}

enum Home {
    Input(usize),
    Fixed(Arc<Lease>),
    /// Handed to the caller, and replaced if the caller still holds it at the next run.
    Result(Arc<Lease>),
}

struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    workgroups: [u32; 2],
    /// Its words in the plan's parameters.
    parameters: std::ops::Range<usize>,
    /// The output, and then the inputs.
    storage: Vec<Source>,
    faults: bool,
    /// The latest first, each with the storage buffers in it.
    groups: VecDeque<(wgpu::BindGroup, Vec<wgpu::Buffer>)>,
}

/// The dispatches of a kernel, and what those of all kernels so far need.
struct Draft<'a> {
    gpu: &'a Gpu,
    sizes: &'a Sizes,
    dispatches: Vec<Dispatch>,
    parameters: Vec<u32>,
    partial_bytes: usize,
}

impl Draft<'_> {
    fn kernel(&mut self, kernel: &Kernel, shaders: &Shaders) -> Result<()> {
        let elements = kernel.elements.size(self.sizes);
        if elements == 0 {
            return Ok(());
        }
        let method = shaders.method(self.sizes);
        for count in &method.interface.counts {
            let (count, limit) = (count.size(self.sizes) as u64, MAX_COUNT as u64);
            if count > limit {
                return Err(GpuError::TooLarge {
                    bytes: count.saturating_mul(4),
                    limit: 4 * limit,
                });
            }
        }
        if let Some(stages) = &method.stages {
            return self.stages(kernel, method, stages);
        }
        let launch = method.grid.launch(elements, self.sizes);
        let output = Source::Buffer(kernel.output);
        if launch.splits == 1 {
            self.dispatch(method, launch, output);
        } else {
            self.reserve_partials(kernel, launch.splits * elements)?;
            let merge = shaders.merge.as_ref().expect("a kernel that may split has a merge");
            let binds_partials = method.interface.inputs.contains(&Source::Partials);
            self.dispatch(method, launch, if binds_partials { output } else { Source::Partials });
            self.dispatch(merge, launch.merge(), output);
        }
        Ok(())
    }

    /// Rounds write the output and the partials in turn, so that the last one writes the output.
    fn stages(&mut self, kernel: &Kernel, method: &Method, stages: &Stages) -> Result<()> {
        let elements = kernel.elements.size(self.sizes);
        let launches = stages.launches(elements, self.sizes);
        if let Stages::Rounds { .. } = stages {
            self.reserve_partials(kernel, elements)?;
        }
        let output = Source::Buffer(kernel.output);
        for (left, launch) in (0..launches.len()).rev().zip(launches) {
            let storage = &mut self.dispatch(method, launch, output).storage;
            let previous = storage.iter().position(|&source| source == Source::Partials);
            if let Some(previous) = previous.filter(|_| left % 2 == 1) {
                storage.swap(0, previous);
            }
        }
        Ok(())
    }

    fn reserve_partials(&mut self, kernel: &Kernel, elements: usize) -> Result<()> {
        let bytes = self.gpu.fitting(device_bytes(core_dtype(kernel), elements))?;
        self.partial_bytes = self.partial_bytes.max(bytes);
        Ok(())
    }

    fn dispatch(&mut self, method: &Method, launch: Launch, output: Source) -> &mut Dispatch {
        let interface = &method.interface;
        let start = self.parameters.len();
        self.parameters.extend(launch.words());
        self.parameters.extend(interface.parameters.iter().map(|dim| dim.value(self.sizes) as u32));
        let alignment = self.gpu.0.adapter.limits.min_uniform_buffer_offset_alignment as usize / 4;
        self.parameters.resize(self.parameters.len().next_multiple_of(alignment), 0);
        self.dispatches.push_mut(Dispatch {
            pipeline: method.pipeline.clone(),
            workgroups: launch.dispatch(),
            parameters: start..self.parameters.len(),
            storage: [&[output], &interface.inputs[..]].concat(),
            faults: interface.faults,
            groups: VecDeque::new(),
        })
    }
}

impl Plan {
    pub fn new(code: &Code, sizes: &Sizes) -> Result<Self> {
        let Code { gpu, schedule, .. } = code;
        let bytes = |buffer: &Buffer| device_bytes(buffer.dtype, buffer.elements.size(sizes));
        schedule.buffers.iter().try_for_each(|buffer| gpu.fitting(bytes(buffer)).map(drop))?;
        let mut draft =
            Draft { gpu, sizes, dispatches: vec![], parameters: vec![], partial_bytes: 0 };
        let mut dispatches = Vec::new();
        for (kernel, shaders) in schedule.kernels.iter().zip(&code.shaders) {
            draft.kernel(kernel, shaders)?;
            dispatches.push(std::mem::take(&mut draft.dispatches));
        }

        let memory = schedule.plan_memory(bytes);
        let slots: Vec<_> = memory
            .slot_bytes
            .iter()
            .map(|&size| Arc::new(Lease::from(gpu.buffer(size, STORAGE))))
            .collect();
        let home = |(index, buffer): (usize, &Buffer)| {
            Ok(match (&buffer.contents, &code.weights[index], memory.slot_of[index]) {
                (&Contents::Input(position), ..) => Home::Input(position),
                (Contents::Sizes(dims), ..) => {
                    let values = dims.iter().map(|dim| Scalar::Int(dim.value(sizes).into()));
                    let tensor = Tensor::from_scalars(buffer.dtype, &[dims.len()], values);
                    Home::Fixed(gpu.upload(&tensor)?.buffer)
                }
                (_, Some(weight), _) => Home::Fixed(weight.buffer.clone()),
                (_, _, Some(slot)) => Home::Fixed(slots[slot].clone()),
                _ => Home::Result(gpu.lease(bytes(buffer), STORAGE).into()),
            })
        };
        let parameters =
            gpu.buffer(4 * draft.parameters.len(), BufferUsages::UNIFORM | BufferUsages::COPY_DST);
        gpu.0.queue.write_buffer(&parameters, 0, bytemuck::cast_slice(&draft.parameters));
        Ok(Self {
            sizes: sizes.clone(),
            faults: gpu.buffer(record_bytes(&code.sites), STORAGE),
            homes: schedule.buffers.iter().enumerate().map(home).collect::<Result<_>>()?,
            parameters,
            partials: gpu.buffer(draft.partial_bytes, STORAGE),
            dispatches,
            handovers: vec![],
        })
    }

    pub fn dispatch_count(&self) -> usize {
        self.kernels().map(<[_]>::len).sum()
    }

    fn kernels(&self) -> impl Iterator<Item = &[Dispatch]> {
        let kernels = self.dispatches.iter().zip(0..);
        kernels.map(|(all, at)| if runs(&self.handovers, at) { &all[..] } else { &[] })
    }

    /// Readies the dispatches for a run, and gives its memory by buffer.
    pub fn bind(
        &mut self,
        code: &Code,
        inputs: &[DeviceTensor],
        handovers: Vec<Handover>,
    ) -> Vec<Arc<Lease>> {
        let resolve = |home: &mut Home| match home {
            Home::Input(position) => inputs[*position].buffer.clone(),
            Home::Fixed(buffer) => buffer.clone(),
            Home::Result(buffer) => {
                if Arc::get_mut(buffer).is_none() {
                    *buffer = code.gpu.lease(buffer.size() as usize, STORAGE).into();
                }
                buffer.clone()
            }
        };
        let mut buffers: Vec<_> = self.homes.iter_mut().map(resolve).collect();
        for Handover { kernel, input } in &handovers {
            buffers[code.schedule.kernels[*kernel].output.0] = inputs[*input].buffer.clone();
        }
        let kernels = self.dispatches.iter_mut().zip(0..);
        for dispatch in kernels.filter(|&(_, at)| runs(&handovers, at)).flat_map(|(all, _)| all) {
            let storage = dispatch.storage.iter().map(|source| match *source {
                Source::Buffer(BufferId(index)) => &**buffers[index],
                Source::Partials => &self.partials,
            });
            let storage: Vec<_> = storage.chain(dispatch.faults.then_some(&self.faults)).collect();
            dispatch.bind(&code.gpu, &self.parameters, &storage);
        }
        self.handovers = handovers;
        buffers
    }

    pub fn commands(&self, gpu: &Gpu) -> wgpu::CommandEncoder {
        let mut encoder = gpu.encoder();
        let mut pass = encoder.begin_compute_pass(&Default::default());
        self.kernels().flatten().for_each(|dispatch| dispatch.record(&mut pass));
        drop(pass);
        encoder
    }

    /// Runs the kernels one at a time, and gives the time of each.
    pub fn time(&self, gpu: &Gpu) -> Result<Vec<Duration>> {
        let time = |dispatches: &[Dispatch]| match dispatches.is_empty() {
            true => Ok(Duration::ZERO),
            false => gpu.time(|pass| dispatches.iter().for_each(|dispatch| dispatch.record(pass))),
        };
        self.kernels().map(time).collect()
    }
}

fn runs(handovers: &[Handover], kernel: usize) -> bool {
    handovers.binary_search_by_key(&kernel, |handover| handover.kernel).is_err()
}

impl Dispatch {
    fn record(&self, pass: &mut wgpu::ComputePass) {
        let [across, down] = self.workgroups;
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, self.groups.front().map(|(group, _)| group), &[]);
        pass.dispatch_workgroups(across, down, 1);
    }

    fn bind(&mut self, gpu: &Gpu, parameters: &wgpu::Buffer, storage: &[&wgpu::Buffer]) {
        let mut bound = self.groups.iter().map(|(_, bound)| bound);
        if let Some(known) = bound.position(|bound| bound.iter().eq(storage.iter().copied())) {
            return self.groups.swap(0, known);
        }
        let own = BindingResource::Buffer(wgpu::BufferBinding {
            buffer: parameters,
            offset: 4 * self.parameters.start as u64,
            size: NonZero::new(4 * self.parameters.len() as u64),
        });
        let resources = [own].into_iter().chain(storage.iter().map(|x| x.as_entire_binding()));
        let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
        let group = gpu.0.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.pipeline.get_bind_group_layout(0),
            entries: &(0..).zip(resources).map(entry).collect::<Vec<_>>(),
        });
        lock(&gpu.0.counters).bind_groups += 1;
        self.groups.truncate(KEPT_GROUPS - 1);
        self.groups.push_front((group, storage.iter().copied().cloned().collect()));
    }
}
