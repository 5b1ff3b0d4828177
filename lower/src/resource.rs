//! Variables and tables, told apart at compile time.
//!
//! Within a call a variable is followed from value to value, so back ends see no state: only the
//! value that a call starts with, and the one that it leaves.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use devplace_devices::DeviceName;
use devplace_ir::OpId;
use devplace_prim::{NodeId, TensorType};
use devplace_tensor::DType;

use crate::ValueIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ResourceId(pub usize);

#[derive(Debug)]
pub struct Resource {
    pub name: String,
    pub kind: ResourceKind,
}

#[derive(Debug)]
pub enum ResourceKind {
    Variable(Variable),
    Table {
        key: DType,
        value: DType,
    },
    /// Made by an op that has no lowering.
    Opaque,
}

#[derive(Debug, Default)]
pub struct Variable {
    /// Its type, where the model states it in full.
    pub(crate) declared: Option<TensorType>,
    /// Whether its handle allows values of only one shape.
    pub(crate) has_fixed_shape: bool,
    /// The constant that it holds before the first call.
    pub initial: Option<NodeId>,
    /// The input that stands for its value at the start of a call, if that value is read.
    pub at_start: Option<NodeId>,
    /// Its latest value, if it has been assigned.
    pub assigned: Option<NodeId>,
}

/// What makes two handles refer to one resource.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    /// And their devices must not clash.
    Shared {
        container: String,
        name: String,
        is_table: bool,
    },
    Private(OpId),
    Result(ValueIndex),
}

#[derive(Default)]
pub(crate) struct Registry {
    pub resources: Vec<Resource>,
    known: HashMap<Identity, Vec<(DeviceName, ResourceId)>>,
}

impl Registry {
    /// The resource with this identity on this device, which is `resource` if there is none yet.
    pub fn find_or_add(
        &mut self,
        identity: Identity,
        device: DeviceName,
        resource: Resource,
    ) -> ResourceId {
        let namesakes = self.known.entry(identity).or_default();
        if let Some((known, id)) = namesakes.iter_mut().find(|(known, _)| known.matches(&device)) {
            *known = known.within(&device);
            return *id;
        }
        let id = ResourceId(self.resources.len());
        namesakes.push((device, id));
        self.resources.push(resource);
        id
    }
}

impl Index<ResourceId> for Registry {
    type Output = Resource;

    fn index(&self, id: ResourceId) -> &Resource {
        &self.resources[id.0]
    }
}

impl IndexMut<ResourceId> for Registry {
    fn index_mut(&mut self, id: ResourceId) -> &mut Resource {
        &mut self.resources[id.0]
    }
}
