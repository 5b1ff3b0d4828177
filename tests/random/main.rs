//! Random whole programs, with random annotations and topologies, under every strategy.
//!
//! The oracle is written beside each op, and shares no code with devplace. `DEVPLACE_SEEDS=0..5000`
//! chooses other programs, and `--nocapture` shows how they ended.

mod array;
mod operands;
mod ops;
mod program;
mod setup;
mod trial;
mod value;
mod writer;

use std::collections::BTreeMap;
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
    search(0..60, &["CPU:1", "CPU:2"]);
}

/// Compiling shaders takes most of its time.
#[test]
fn on_accelerators() {
    search(0..12, &["GPU:0", "GPU:1", "TPU:0", "CPU:1"]);
}

fn search(usual: Range<u64>, devices: &[&'static str]) {
    let seeds = std::env::var("DEVPLACE_SEEDS").map_or(usual, |text| {
        let (first, end) = text.split_once("..").expect("DEVPLACE_SEEDS is like 0..100");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (mut outcomes, mut failed) = (BTreeMap::<Outcome, usize>::new(), Vec::new());
    for seed in seeds.clone() {
        match try_seed(seed, devices) {
            Some(all) => all.into_iter().for_each(|one| *outcomes.entry(one).or_default() += 1),
            None => failed.push(seed),
        }
    }
    println!("seeds {seeds:?} on {devices:?}: {outcomes:?}");
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

/// It prints what fails.
fn try_seed(seed: u64, devices: &[&'static str]) -> Option<Vec<Outcome>> {
    let mut rng = Rng::with_seed(seed);
    let (program, folder) = (&Program::new(&mut rng), tempfile::tempdir().unwrap());
    let (folder, path) = (folder.path(), folder.path().join("program.mlir"));
    std::fs::write(&path, &program.text).unwrap();
    let goals = GOALS[usize::from(!program.is_tensorflow)..].iter();
    let outcome = |&goal| {
        let setup = Setup::new(&mut rng, program, goal, devices);
        let run = || {
            let model = &Model::load(&path).unwrap_or_else(|error| panic!("{error}"));
            Trial { program, model, folder }.run(&setup)
        };
        let show = |_| println!("seed {seed}: {setup:?}\n{}{}", setup.topology(), program.text);
        catch_unwind(AssertUnwindSafe(run)).map_err(show).ok()
    };
    goals.map(outcome).collect()
}
