//! A full disk, a kill, a refusal or a reader that has gone, in the middle of each command's work.

use std::fs;
use std::process::Command;

use crate::{Folder, Outcome};

const COMPILED: &str = r#"
!t = tensor<300xf32>
func.func @main(%x: !t) -> !t {
  %text = "tf.StringFormat"(%x) : (!t) -> tensor<!tf_type.string>
  "tf.PrintV2"(%text) : (tensor<!tf_type.string>) -> ()
  %y = "tf.PartitionedCall"(%x) {_XlaMustCompile = true, f = @f} : (!t) -> !t loc("call")
  return %y : !t
}
func.func private @f(%x: !t) -> !t {
  %y = "tf.Erf"(%x) : (!t) -> !t
  %z = "tf.Lgamma"(%y) : (!t) -> !t
  return %z : !t
}"#;

const JOB: &str = "model = 'm.mlir'\n[artifacts]
plan = 'out/m.plan'\nreports = ['out/r.json']\nplaced = 'out/m.mlir'\nclusters = 'out/clusters'\n";

fn folder() -> Folder {
    let folder = Folder::with_fixture("module");
    fs::write(folder.path("m.mlir"), COMPILED).unwrap();
    fs::write(folder.path("job.toml"), JOB).unwrap();
    folder
}

/// A limit on the size of files fails a write as a full disk does, or else kills the writer in the
/// middle of it. devplace handles no signal, so any other ends it in the same way.
#[test]
#[cfg(target_os = "linux")]
fn a_write_that_fails_or_is_killed_leaves_the_old_files_and_nothing_else() {
    let folder = folder();
    // The graph is written whole, and the copy of this is cut short.
    fs::write(folder.path("module/assets/large.txt"), [b'a'; 200_000]).unwrap();
    for (blocks, line) in [
        (1, "compile job.toml"),
        (1, "place m.mlir --report a/r.json"),
        (1, "place m.mlir --report b/r.html"),
        (1, "place m.mlir --emit c/m.mlir"),
        (1, "place m.mlir --emit d/m.pbtxt"),
        (1, "place m.mlir --emit-clusters e/clusters"),
        (1, "place module --emit f/model"),
        (150, "place module --emit g/model"),
        (1, "run m.mlir --random-inputs --output 0=h/y.npy"),
        (1, "run m.mlir --random-inputs --output 0=i/y.json"),
        (1, "run m.mlir --random-inputs --output 0=j/y.npz"),
        (1, "run m.mlir --random-inputs --output 0=k/y.safetensors"),
        (1, "init m.mlir --job l/job.toml"),
    ] {
        let interrupt = || {
            let before = folder.contents();
            for (signal, status) in [("trap '' XFSZ", Some(1)), ("ulimit -c 0", None)] {
                let script =
                    format!("{signal}; ulimit -f {blocks}; exec \"$0\" {line} --devices CPU:0");
                let mut shell = Command::new("sh");
                shell.args(["-c", &script, env!("CARGO_BIN_EXE_devplace")]);
                let output = shell.current_dir(folder.path("")).output().unwrap();
                assert_eq!(output.status.code(), status, "{script}");
                assert!(folder.contents() == before, "{script}");
            }
        };
        interrupt();
        folder.run(&format!("{line} --devices CPU:1")).done();
        // It never replaces a job.
        if !line.starts_with("init") {
            interrupt();
        }
    }
}

#[test]
fn a_refusal_leaves_not_even_a_folder() {
    let folder = folder();
    fs::write(folder.path("job.toml"), format!("{JOB}[expect]\nmax_time = '1 ns'")).unwrap();
    let before = folder.contents();
    folder.run("compile job.toml --devices CPU:0").refused(&["predicted time"]);
    assert!(folder.contents() == before);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let folder = folder();
    let closed = || std::io::pipe().unwrap().1;
    for line in [
        "compile job.toml --devices CPU:0",
        "place module --devices CPU:0",
        "place module --devices CPU:0 --format json",
        "place module --devices CPU:0 --format html",
        "place module --devices CPU:0 --format dot",
        "run module --devices CPU:0 --entry classify --random-inputs",
        "explain m.mlir call --devices CPU:0",
        "diff out/r.json out/r.json",
        "init m.mlir --job other.toml --devices CPU:0",
        "opt m.mlir",
        "devices",
        "completions bash",
        "schema job",
        "--help",
        "--version",
    ] {
        let outcome = Outcome::of(folder.command(line).stdout(closed())).done();
        assert_eq!(outcome.stderr, "", "{line}");
    }
    let with_both = |line| Outcome::of(folder.command(line).stdout(closed()).stderr(closed()));
    with_both("run m.mlir --devices CPU:0 --random-inputs --output 0=y.npy").done();
    assert!(folder.path("y.npy").exists());
    assert_eq!(with_both("run absent.mlir").status, 1);
}
