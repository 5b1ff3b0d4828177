//! Whole programs, from MLIR text to results, on the CPU and on a real adapter.

#[path = "../bench/mod.rs"]
mod bench;
mod faults;
mod flow;
mod in_place;
mod malformed;
mod manual;
mod probes;
mod reference;
mod state;
mod weights;

use bench::{Bench, analyse, floats};
