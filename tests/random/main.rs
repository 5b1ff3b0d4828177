//! Random whole programs, with random annotations and topologies, under every strategy.
//!
//! The oracle is written beside each op, and shares no code with devplace. `DEVPLACE_SEEDS=0..5000`
//! chooses other programs, and `--nocapture` shows how they ended.

mod array;
mod failures;
mod operands;
mod ops;
mod program;
mod setup;
mod trial;
mod value;
mod writer;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use devplace::{Model, Objective, Strategy};
use fastrand::Rng;

use program::Program;
use setup::Setup;
use trial::{Outcome, Trial};

const GOALS: [(Strategy, Objective); 4] = [
    (Strategy::TensorFlow, Objective::Latency),
    (Strategy::Offload, Objective::Latency),
    (Strategy::Auto, Objective::Latency),
    (Strategy::Auto, Objective::Throughput),
];

#[test]
fn on_cpus() {
    search(0..50, |rng, program| each_strategy(rng, program, &["CPU:1", "CPU:2"]));
}

/// Compiling shaders takes most of its time.
#[test]
fn on_accelerators() {
    let devices = ["GPU:0", "GPU:1", "TPU:0", "CPU:1"];
    search(0..10, |rng, program| each_strategy(rng, program, &devices));
}

#[test]
fn on_failing_devices() {
    search(0..15, failures::calls);
}

/// `test` tells how each of its runs has ended, or panics.
fn search<T: Ord + Debug>(usual: Range<u64>, test: impl Fn(&mut Rng, &Program) -> Vec<T>) {
    let seeds = std::env::var("DEVPLACE_SEEDS").map_or(usual, |text| {
        let (first, end) = text.split_once("..").expect("DEVPLACE_SEEDS is like 0..100");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (mut outcomes, mut failed) = (BTreeMap::<T, usize>::new(), Vec::new());
    for seed in seeds.clone() {
        let mut rng = Rng::with_seed(seed);
        let program = Program::new(&mut rng);
        match catch_unwind(AssertUnwindSafe(|| test(&mut rng, &program))) {
            Ok(all) => all.into_iter().for_each(|one| *outcomes.entry(one).or_default() += 1),
            Err(_) => println!("seed {} is\n{}", failed.push_mut(seed), program.text),
        }
    }
    println!("seeds {seeds:?}: {outcomes:?}");
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

fn each_strategy(rng: &mut Rng, program: &Program, devices: &[&'static str]) -> Vec<Outcome> {
    let folder = tempfile::tempdir().unwrap();
    let (folder, path) = (folder.path(), folder.path().join("program.mlir"));
    std::fs::write(&path, &program.text).unwrap();
    let model = &Model::load(&path).unwrap_or_else(|error| panic!("{error}"));
    let outcome = |&goal| {
        let setup = Setup::new(rng, program, goal, devices);
        let run = AssertUnwindSafe(|| Trial { program, model, folder }.run(&setup));
        catch_unwind(run).unwrap_or_else(|_| panic!("{setup:?}\n{}", setup.topology()))
    };
    GOALS[usize::from(!program.is_tensorflow)..].iter().map(outcome).collect()
}
