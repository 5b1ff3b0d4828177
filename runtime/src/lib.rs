//! Runs a plan: its partitions on their back ends, its transfers, and the state between calls.

mod kernels;
mod machine;
mod session;
mod steps;
mod store;
mod variables;

pub use machine::{Machine, NO_ADAPTER_HELP};
pub use session::{CallStats, Fallback, Session};
