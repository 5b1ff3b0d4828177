//! The values of one call, each on the devices that it has reached.

use std::collections::HashMap;

use devplace_devices::DeviceId;
use devplace_gpu::{DeviceTensor, Gpu, GpuError};
use devplace_prim::NodeId;
use devplace_tensor::Tensor;

use crate::steps::Slot;

/// A value that has reached an accelerator stays in host memory until a shader reads it.
#[derive(Clone)]
pub(crate) enum Held {
    Host(Tensor),
    Gpu(DeviceTensor),
}

pub(crate) struct Store<'a> {
    gpus: &'a HashMap<DeviceId, Gpu>,
    /// Every device may read the inputs.
    inputs: HashMap<NodeId, Tensor>,
    values: HashMap<NodeId, HashMap<DeviceId, Held>>,
}

impl<'a> Store<'a> {
    pub fn new(gpus: &'a HashMap<DeviceId, Gpu>, inputs: HashMap<NodeId, Tensor>) -> Self {
        Self { gpus, inputs, values: HashMap::new() }
    }

    /// Panics if the plan has not brought the value there.
    pub fn get(&self, (device, node): Slot) -> Held {
        let held = self.values.get(&node).and_then(|copies| copies.get(&device));
        held.cloned().unwrap_or_else(|| Held::Host(self.inputs[&node].clone()))
    }

    pub fn put(&mut self, (device, node): Slot, value: Held) {
        self.values.entry(node).or_default().insert(device, value);
    }

    pub fn release(&mut self, node: NodeId) {
        self.values.remove(&node);
    }

    /// The value in its accelerator's memory.
    pub fn on_gpu(&mut self, slot: Slot) -> Result<DeviceTensor, GpuError> {
        let tensor = match self.get(slot) {
            Held::Gpu(tensor) => return Ok(tensor),
            Held::Host(tensor) => self.gpus[&slot.0].upload(&tensor)?,
        };
        self.put(slot, Held::Gpu(tensor.clone()));
        Ok(tensor)
    }

    /// The values in host memory. It waits once for each accelerator.
    pub fn on_host(&self, slots: &[Slot]) -> Result<Vec<Tensor>, GpuError> {
        let held: Vec<Held> = slots.iter().map(|&slot| self.get(slot)).collect();
        let mut remote = HashMap::<DeviceId, Vec<&DeviceTensor>>::new();
        for ((device, _), held) in slots.iter().zip(&held) {
            if let Held::Gpu(tensor) = held {
                remote.entry(*device).or_default().push(tensor);
            }
        }
        let mut fetched = HashMap::new();
        for (device, tensors) in remote {
            fetched.insert(device, self.gpus[&device].download(&tensors)?.into_iter());
        }
        let tensors = slots.iter().zip(held).filter_map(|((device, _), held)| match held {
            Held::Host(tensor) => Some(tensor),
            Held::Gpu(_) => fetched.get_mut(device)?.next(),
        });
        Ok(tensors.collect())
    }
}
