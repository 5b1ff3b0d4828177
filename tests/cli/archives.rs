//! Inputs and outputs as `.npz` and safetensors. `files/archives.py` wrote those that are read.

use std::fs;

use serde_json::json;

use crate::{Folder, fixture};

const MODEL: &str = r#"func.func @main(%x: tensor<2x2xbf16>, %n: tensor<i32>) -> (tensor<2x2xbf16>, tensor<i32>)
    attributes {tf.entry_function = {inputs = "x,n", outputs = "x,n"}} {
  %0 = stablehlo.negate %x : tensor<2x2xbf16>
  %1 = stablehlo.negate %n : tensor<i32>
  return %0, %1 : tensor<2x2xbf16>, tensor<i32>
}"#;
const RUN: &str = "run m.mlir --devices CPU:0";
const SHOW: &str = "--output x=x.json --output n=n.json";
const ARCHIVES: [&str; 3] = ["named.npz", "positional-compressed.npz", "named.safetensors"];

fn with_archives(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(&[&[("m.mlir", MODEL)], files].concat());
    for name in ARCHIVES {
        fs::copy(fixture(name), folder.path(name)).unwrap();
    }
    folder
}

#[track_caller]
fn assert_sign(folder: &Folder, sign: f64) {
    assert_eq!(folder.json("x.json"), json!([[sign, 2.0 * sign], [3.0 * sign, 4.5 * sign]]));
    assert_eq!(folder.json("n.json"), json!(7 * sign as i32));
}

#[test]
fn an_archive_gives_all_inputs_or_those_that_are_named() {
    for name in ARCHIVES {
        let folder = with_archives(&[]);
        for inputs in [format!("--input {name}"), format!("--input x={name} --input 1={name}")] {
            folder.run(&format!("{RUN} {inputs} {SHOW}")).done();
            assert_sign(&folder, -1.0);
        }
    }
}

#[test]
fn outputs_share_an_archive_that_reads_back() {
    let job =
        "model = 'm.mlir'\ndevices = ['CPU:0']\ninputs.'*' = 'named.npz'\noutputs.'*' = 'a.npz'";
    let folder = with_archives(&[("job.toml", job), ("one.json", "1")]);
    folder.run("run job.toml").done();
    folder.run("run job.toml --output b.safetensors").done();
    folder.run("run job.toml --output x=c.npz --output 1=./c.npz").done();
    for name in ["a.npz", "b.safetensors", "c.npz"] {
        folder.run(&format!("{RUN} --input {name} {SHOW}")).done();
        assert_sign(&folder, 1.0);
    }
    folder.run(&format!("{RUN} --input a.npz --input n=one.json {SHOW}")).done();
    assert_eq!(folder.json("n.json"), -1);
}

#[test]
fn an_archive_may_lie_in_a_folder_whose_name_has_an_equals_sign() {
    let folder = with_archives(&[]);
    fs::create_dir(folder.path("lr=0.1")).unwrap();
    folder.run(&format!("{RUN} --input named.npz --output lr=0.1/g.npz")).done();
    folder.run(&format!("{RUN} --input lr=0.1/g.npz --input x=lr=0.1/g.npz {SHOW}")).done();
    assert_sign(&folder, 1.0);
}

#[test]
fn a_scoped_name_is_no_path_even_beside_a_folder_of_its_scope() {
    let scoped = MODEL.replace("inputs = \"x,n", "inputs = \"in/x,n");
    let folder = with_archives(&[("scoped.mlir", &scoped)]);
    fs::create_dir(folder.path("in")).unwrap();
    folder.run("run scoped.mlir --input in/x=named.npz").refused(&["only n, x"]);
}

#[test]
fn a_bad_archive_is_refused_with_its_cause() {
    let folder =
        with_archives(&[("other.mlir", &MODEL.replace("inputs = \"x,n", "inputs = \"x,m"))]);
    folder.run("run other.mlir --input named.npz").refused(&["no input `n`"]);
    folder.run("run other.mlir --input m=named.npz").refused(&["only n, x"]);
    folder.run(&format!("{RUN} --input named.npz --output named.npz")).refused(&["written over"]);
    folder.run("run $CONFIGS/sentiment/model.mlir --input words=named.npz").refused(&["named.npz"]);
    for name in ARCHIVES {
        let mut bytes = fs::read(folder.path(name)).unwrap();
        fs::write(folder.path(name), &bytes[..bytes.len() - 3]).unwrap();
        folder.run(&format!("{RUN} --input {name}")).refused(&[name, "cut short"]);
        bytes[100] ^= 1;
        fs::write(folder.path(name), bytes).unwrap();
        folder.run(&format!("{RUN} --input {name}")).refused(&[name]);
    }
}
