//! The storage of an output, while the caller has it. It comes back when the caller lets go, which
//! saves a later call the page faults of fresh memory.

use std::mem;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use devplace_tensor::{Bytes, Tensor};

use crate::storage::Storage;

#[derive(Default)]
pub struct Lender(Arc<Mutex<Option<Storage>>>);

struct Loan {
    storage: Storage,
    lender: Weak<Mutex<Option<Storage>>>,
}

impl Lender {
    /// What has come back, if anything has.
    pub fn storage(&self) -> Storage {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or_default()
    }

    pub fn lend(&self, storage: Storage) -> Bytes {
        Bytes::from_owner(Loan { storage, lender: Arc::downgrade(&self.0) })
    }
}

/// Takes the storage of a tensor that a program has made, unless another tensor shares it.
pub fn take_over(tensor: &mut Tensor) -> Option<Storage> {
    let mut loan: Loan = tensor.take_owner()?;
    loan.lender = Weak::new();
    Some(mem::take(&mut loan.storage))
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.storage
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(lender) = self.lender.upgrade() {
            *lender.lock().unwrap_or_else(PoisonError::into_inner) =
                Some(mem::take(&mut self.storage));
        }
    }
}
