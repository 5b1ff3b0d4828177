//! Immutable bytes that tensors and constants share without copying.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use bytemuck::Pod;

/// Shared bytes, aligned as the elements that they were made from. Cheap to clone.
#[derive(Clone)]
pub struct Bytes(Arc<dyn AsRef<[u8]> + Send + Sync>);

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
