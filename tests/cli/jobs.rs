//! The files in `configs/`, and how jobs and flags combine.

use serde_json::{Value, json};

use crate::{Folder, Outcome, configs};

const EXAMPLE: &str = "run $CONFIGS/sentiment/job.toml --output scores=s.json --report r.json";

fn positivity(folder: &Folder) -> Vec<f64> {
    folder.json("s.json").as_array().unwrap().iter().map(|row| row[1].as_f64().unwrap()).collect()
}

fn assert_reviews_are_scored(folder: &Folder) {
    let scores = positivity(folder);
    assert!(scores[0] > 0.9 && scores[1] < 0.1 && scores[2] > 0.9 && scores[3] < 0.1, "{scores:?}");
}

#[test]
fn the_example_looks_words_up_on_the_cpu_and_scores_them_on_the_gpu() {
    let folder = Folder::with(&[]);
    let outcome = folder.run(&format!("{EXAMPLE} --repeat 2")).done();
    assert!(
        outcome.stdout.contains("Output scores: 4x2 f32")
            && outcome.stdout.contains("CPU:0 -> GPU:0")
    );
    assert_reviews_are_scored(&folder);
    let (report, on_gpu) = (folder.json("r.json"), positivity(&folder));
    let device = |kind| format!("/job:localhost/replica:0/task:0/device:{kind}:0");
    let transfer = json!({"value": "vocabulary/find:0", "from": device("CPU"), "to": device("GPU"), "bytes": 96});
    assert_eq!((&report["format"], &report["transfers"]), (&json!(1), &json!([transfer])));
    assert!(report["run"]["kernels"]["wgpu"].as_u64() > Some(0));
    assert_eq!(report["run"]["fallbacks"], json!([]));
    assert_eq!(report["run"]["milliseconds"].as_array().unwrap().len(), 2);

    folder.run(&format!("{EXAMPLE} --devices CPU:0")).done();
    assert_eq!(folder.json("r.json")["run"]["kernels"]["wgpu"], 0);
    assert!(positivity(&folder).iter().zip(on_gpu).all(|(cpu, gpu)| (cpu - gpu).abs() < 1e-5));
}

#[test]
fn with_no_driver_the_cpu_stands_in_unless_placement_is_strict() {
    let folder = Folder::with(&[]);
    let run = |line: &str| Outcome::of(folder.command(line).env("WGPU_BACKEND", "noop"));
    assert!(run(EXAMPLE).done().stderr.contains("mesa-vulkan-drivers"));
    assert_reviews_are_scored(&folder);
    let report = folder.json("r.json");
    assert_eq!(report["devices"][1]["backend"], "cpu");
    assert!(
        report["run"]["fallbacks"].as_array().unwrap().iter().any(|op| op["op"] == "tf.MatMul")
    );
    run(&format!("{EXAMPLE} --strict")).refused(&["GPU:0", "driver"]);
    // The test script looks for these words.
    assert!(run("devices").done().stdout.contains("No GPU adapter was found"));
}

#[test]
fn the_example_runs_on_every_topology() {
    let folder = Folder::with(&[]);
    let files: Vec<_> =
        configs().join("topologies").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert!(files.len() >= 4);
    for file in files {
        Outcome::of(folder.command(EXAMPLE).arg("--topology").arg(file)).done();
        assert_reviews_are_scored(&folder);
    }
}

#[test]
fn this_machines_devices_make_a_topology() {
    let folder = Folder::with(&[]);
    std::fs::write(folder.path("here.toml"), folder.run("devices --format toml").done().stdout)
        .unwrap();
    folder.run(&format!("{EXAMPLE} --topology here.toml")).done();
    let is_software = |device: &Value| device["adapter"]["software"] == true;
    assert!(!folder.json("r.json")["devices"].as_array().unwrap().iter().any(is_software));
}

pub const NEGATE: &str = "func.func @main(%x: tensor<?x2xi32>) -> tensor<?x2xi32> {
  %0 = stablehlo.negate %x : tensor<?x2xi32>
  return %0 : tensor<?x2xi32>
}";

#[test]
fn files_from_windows_read_as_usual_and_flags_win() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let job = "model = 'M.MLIR'\ndevices = ['cpu:0']\n[inputs]\n0 = 'a.json'\n[outputs]\n0 = 'out/y.JSON'\n";
    let folder = Folder::with(&[
        ("M.MLIR", &windows(NEGATE)),
        ("job.TOML", &windows(job)),
        ("a.json", &windows("[\n[1, 2]\n]")),
        ("b.json", "[[3, 4.0]]"),
    ]);
    folder.run("run job.TOML").done();
    assert_eq!(folder.json("out/y.JSON"), json!([[-1, -2]]));
    folder.run("run job.TOML --input 0=b.json --output 0=y.npy").done();
    folder.run("run job.TOML --input 0=y.npy").done();
    assert_eq!(folder.json("out/y.JSON"), json!([[3, 4]]));
}

#[test]
fn sizes_that_nothing_gives_are_assumed_and_reported() {
    let folder = Folder::with(&[("m.mlir", NEGATE)]);
    let assumed = |flags: &str| {
        folder.run(&format!("place m.mlir --devices CPU:0 --format json {flags}")).done().report()["assumed"].take()
    };
    assert_eq!(assumed(""), json!([{"value": "0", "axis": 0, "size": 1}]));
    assert_eq!(assumed("--shape 0=8x2"), json!([]));
    assert!(
        folder
            .run("run m.mlir --devices CPU:0 --random-inputs --shape 0=8x2")
            .done()
            .stdout
            .contains("8x2 i32")
    );
}

#[test]
fn opt_prints_what_it_can_read_again() {
    let folder = Folder::with(&[("two.mlir", &format!("{NEGATE}\n// -----\n{NEGATE}"))]);
    let generic = folder.run("opt two.mlir --split-input-file --generic").done().stdout;
    assert_eq!(generic.matches("\"stablehlo.negate\"(%arg0)").count(), 2);
    std::fs::write(folder.path("generic.mlir"), generic).unwrap();
    let custom = folder.run("opt generic.mlir --split-input-file").done().stdout;
    assert_eq!(custom.matches("%0 = stablehlo.negate %arg0 : tensor<?x2xi32>").count(), 2);
}
