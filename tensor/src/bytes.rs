//! Immutable bytes that tensors and constants share without copying.

use std::any::Any;
use std::fmt;
use std::mem;
use std::ops::Deref;
use std::sync::Arc;

use bytemuck::Pod;

/// Shared bytes, aligned as the elements that they were made from. Cheap to clone.
#[derive(Clone)]
pub struct Bytes(Arc<dyn Owner>);

trait Owner: AsRef<[u8]> + Any + Send + Sync {}

impl<T: AsRef<[u8]> + Any + Send + Sync> Owner for T {}

struct Elements<T>(Vec<T>);

impl<T: Pod> AsRef<[u8]> for Elements<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Bytes {
    /// Shares whatever `owner` holds.
    pub fn from_owner(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self(Arc::new(owner))
    }

    /// Takes the owner, if it has this type and nothing else shares it. No bytes are then left.
    pub(crate) fn take_owner<T: Any + Send + Sync>(&mut self) -> Option<T> {
        let owner: &mut dyn Any = Arc::get_mut(&mut self.0)?;
        owner.is::<T>().then_some(())?;
        let owner: Arc<dyn Any + Send + Sync> = mem::replace(self, Vec::<u64>::new().into()).0;
        Arc::into_inner(owner.downcast().ok()?)
    }

    /// The same bytes at an address that is a multiple of `alignment`, which is 8 at most.
    pub(crate) fn aligned(self, alignment: usize) -> Self {
        struct Words(Vec<u64>, usize);
        impl AsRef<[u8]> for Words {
            fn as_ref(&self) -> &[u8] {
                &bytemuck::cast_slice(&self.0)[..self.1]
            }
        }
        match self.as_ptr().addr() % alignment {
            0 => self,
            _ => Self::from_owner(Words(bytemuck::pod_collect_to_vec(&self), self.len())),
        }
    }
}

impl<T: Pod + Send + Sync> From<Vec<T>> for Bytes {
    fn from(elements: Vec<T>) -> Self {
        Self::from_owner(Elements(elements))
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Bytes {}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}
