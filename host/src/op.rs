//! An op that runs on the host, and what it keeps from call to call.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use devplace_tensor::{DType, Tensor};

use crate::{List, Result};

type Run = dyn Fn(Vec<Datum>, &State) -> Result<Vec<Datum>> + Send + Sync;

/// A value in host memory.
#[derive(Clone)]
pub enum Datum {
    Tensor(Tensor),
    List(List),
}

/// Whoever makes one has checked the number and the types of its operands.
#[derive(Clone)]
pub struct HostOp {
    run: Arc<Run>,
    is_stateful: bool,
}

/// The tables, counters and the like of one session.
#[derive(Default)]
pub struct State(Mutex<HashMap<(TypeId, usize), Box<dyn Any + Send>>>);

impl HostOp {
    /// An op whose results follow from its operands alone.
    pub fn pure(run: impl Fn(&[Tensor]) -> Result<Vec<Tensor>> + Send + Sync + 'static) -> Self {
        Self { is_stateful: false, ..Self::stateful(move |operands, _| run(operands)) }
    }

    pub fn stateful(
        run: impl Fn(&[Tensor], &State) -> Result<Vec<Tensor>> + Send + Sync + 'static,
    ) -> Self {
        let run = move |operands: Vec<Datum>, state: &State| {
            let operands = operands.into_iter().map(Datum::tensor).collect::<Result<Vec<_>>>()?;
            Ok(run(&operands, state)?.into_iter().map(Datum::Tensor).collect())
        };
        Self { run: Arc::new(run), is_stateful: true }
    }

    /// A pure op that owns its operands, so that it can change a list without a copy.
    pub fn on_lists(
        run: impl Fn(Vec<Datum>) -> Result<Vec<Datum>> + Send + Sync + 'static,
    ) -> Self {
        Self { run: Arc::new(move |operands, _: &State| run(operands)), is_stateful: false }
    }

    pub fn is_stateful(&self) -> bool {
        self.is_stateful
    }

    pub fn run(&self, operands: Vec<Datum>, state: &State) -> Result<Vec<Datum>> {
        (self.run)(operands, state)
    }
}

impl Datum {
    /// The memory that it takes, as if it shared none.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Tensor(tensor) if tensor.dtype() == DType::String => {
                let strings = tensor.strings().iter();
                strings.map(|string| (size_of_val(string) + string.len()) as u64).sum()
            }
            Self::Tensor(tensor) => tensor.bytes().len() as u64,
            Self::List(list) => list.bytes(),
        }
    }

    pub fn tensor(self) -> Result<Tensor> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            Self::List(_) => refuse!("it is given a list in place of a tensor"),
        }
    }

    pub fn list(self) -> Result<List> {
        match self {
            Self::List(list) => Ok(list),
            Self::Tensor(_) => refuse!("it is given a tensor in place of a list"),
        }
    }
}

impl State {
    /// Works on the `T` that is kept under `key`, which starts as the default one.
    pub fn with<T: Default + Send + 'static, R>(
        &self,
        key: usize,
        work: impl FnOnce(&mut T) -> R,
    ) -> R {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let held = all.entry((TypeId::of::<T>(), key)).or_insert_with(|| Box::<T>::default());
        work(held.downcast_mut().expect("the key has the type in it"))
    }
}
