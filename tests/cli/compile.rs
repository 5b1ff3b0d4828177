//! `init` and `compile`: starter jobs, expectations, and artifacts that are whole or as they were.

use std::fs;

use crate::{Folder, Outcome, configs};

const JOB: &str = "model = 'm.mlir'\ndevices = ['CPU:0', 'GPU:0']\nplacement.strategy = 'offload'
[artifacts]\nplan = 'out/m.plan'\nreports = ['out/r.json']\nplaced = 'out/placed.mlir'\n";

fn with_job(more: &str) -> Folder {
    let model = fs::read_to_string(configs().join("sentiment/model.mlir")).unwrap();
    Folder::with(&[("m.mlir", &model), ("job.toml", &format!("{JOB}{more}"))])
}

#[test]
fn three_commands_lead_from_a_model_to_a_report_and_a_run() {
    let folder = Folder::with(&[]);
    let init = "init $CONFIGS/../formats/tests/tensorflow/module --devices CPU:0,GPU:0";
    folder.run(init).done();
    let job = fs::read_to_string(folder.path("job.toml")).unwrap();
    assert!(job.contains("entry = \"serving_default\"  # or \"classify\""), "{job}");
    assert!(folder.run("compile job.toml").done().stdout.contains("out/model.html"));
    assert!(fs::read_to_string(folder.path("out/model.html")).unwrap().contains("<html"));
    folder.run("run out/model.plan --random-inputs").done();

    folder.run(&format!("{init} --entry classify")).refused(&["job.toml exists", "--job"]);
    assert_eq!(fs::read_to_string(folder.path("job.toml")).unwrap(), job);
}

#[test]
fn the_next_command_can_be_pasted_into_a_shell() {
    let folder = with_job("");
    let init = Outcome::of(folder.command("init m.mlir --job").arg("my $job.toml")).done();
    assert!(init.stdout.ends_with("devplace compile 'my $job.toml'\n"), "{}", init.stdout);
}

#[test]
fn every_commented_key_of_a_starter_job_works_whatever_the_names() {
    let model = r#"func.func @main(%x: tensor<?x2xi32>) -> tensor<?x2xi32>
        attributes {tf.entry_function = {inputs = "a.$plan$\0A\22b", outputs = "y:0"}} {
      return %x : tensor<?x2xi32>
    }"#;
    let folder = Folder::with(&[("m.mlir", model)]);
    folder.run("init m.mlir --job jobs/other.toml").done();
    let job = fs::read_to_string(folder.path("jobs/other.toml")).unwrap();
    let is_key = |line: &&str| line.contains(" = ") || line.starts_with("[[");
    let lines = job.lines().filter(|line| !line.contains("topology") && !line.contains("share"));
    let opened = lines.map(|line| line.strip_prefix("# ").filter(is_key).unwrap_or(line));
    let opened = opened.collect::<Vec<_>>().join("\n");
    let model = model.replace("return %x", "%y = stablehlo.abs %x : tensor<?x2xi32>\nreturn %y");
    fs::write(folder.path("m.mlir"), model).unwrap();
    fs::write(folder.path("jobs/other.toml"), opened.replace(".npy", ".json")).unwrap();
    fs::write(folder.path("jobs/a__plan___b.json"), "[[1, -2]]").unwrap();
    folder.run("compile jobs/other.toml").done();
    folder.run("run jobs/other.toml").done();
    assert!(folder.path("jobs/out/other.plan").exists());
    assert_eq!(folder.json("jobs/out/y_0.json"), serde_json::json!([[1, 2]]));
}

#[test]
fn a_failed_expectation_gives_the_figure_and_the_ops_to_blame() {
    let folder =
        with_job("[expect]\nmin_accelerator_share = 0.5\nmax_transfers = 1\nmax_time = '100 ms'");
    folder.run("compile job.toml").done();
    let before = folder.contents();
    for command in ["compile", "place"] {
        let run = |flags| folder.run(&format!("{command} job.toml {flags}"));
        run("--pin hidden/*=CPU:0 --pin embedding/*=CPU:0").refused(&[
            "% of the work is on accelerators, and the job expects 50%",
            "job.toml:9:",
            "`hidden/matmul` on CPU:0",
        ]);
        run("--pin hidden/relu=CPU:0").refused(&[
            "transfers is 3",
            "`hidden/relu` on CPU:0 sends",
            "pinned",
        ]);
        run("--shape words=100000x5000").refused(&[
            "predicted time",
            "100 ms at most",
            "accounts for",
        ]);
    }
    assert!(folder.contents() == before);
    folder.run("place job.toml --strategy tensorflow").refused(&["no sizes"]);
    with_job("[expect]\nmin_accelerator_share = 90").run("place job.toml").refused(&["0.9"]);
}

#[test]
fn one_artifact_that_cannot_be_written_leaves_all_the_old_ones() {
    let folder = with_job("");
    folder.run("compile job.toml").done();
    assert_eq!(folder.path("out").read_dir().unwrap().count(), 3);
    fs::create_dir(folder.path("taken.json")).unwrap();
    let before = folder.contents();
    for (flags, cause) in [
        ("--report taken.json", "cannot write taken.json"),
        ("--report m.mlir/r.json", "m.mlir"),
        ("--report out/r.json", "written over"),
        ("--plan job.toml", ".plan"),
    ] {
        folder.run(&format!("compile job.toml --devices CPU:0 {flags}")).refused(&[cause]);
        assert!(folder.contents() == before, "{flags}");
    }
    folder.run("compile m.mlir").refused(&["no artifact", "devplace init"]);
}

#[test]
fn shells_complete_commands_and_flags() {
    let script = Folder::with(&[]).run("completions fish").done().stdout;
    assert!(["compile", "-l strategy", "offload"].iter().all(|word| script.contains(word)));
}
