//! `--emit`: what is written reads back with the same placement, and nothing else is lost.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::json;

use crate::Folder;

const DEVICES: &str = "--devices CPU:0,CPU:1,GPU:0 --strategy offload";

/// Two calls of one function, which calls another, under different requests.
const CALLS: &str = r#"
!t = tensor<2xf32>
func.func @main(%x: !t) -> !t {
  %a = "tf.PartitionedCall"(%x) {f = @outer, device = "CPU:1"} : (!t) -> !t loc("first")
  %b = "tf_device.launch"() ({
    %c = "tf.PartitionedCall"(%a) {f = @outer} : (!t) -> !t loc("second")
    %d = "tf.Neg"(%c) {device = "CPU:1"} : (!t) -> !t loc("negated")
    tf_device.return %d : !t
  }) {device = "CPU:0"} : () -> !t
  %e = "tf.PartitionedCall"(%b) {f = @outer, device = "CPU:1"} : (!t) -> !t loc("third")
  return %e : !t
}
func.func private @outer(%x: !t) -> !t {
  %y = "tf.PartitionedCall"(%x) {f = @inner} : (!t) -> !t loc("call")
  return %y : !t
}
func.func private @inner(%x: !t) -> !t {
  %y = "tf.AddV2"(%x, %x) : (!t, !t) -> !t loc("doubled")
  return %y : !t
}"#;

const PLAIN_GRAPH: &str = r#"
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "negated" op: "Neg" input: "x" device: "/cpu:1" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "halves" op: "Unpack" input: "negated" attr { key: "T" value { type: DT_FLOAT } } attr { key: "num" value { i: 2 } } }
"#;

impl Folder {
    pub fn with_fixture(name: &str) -> Self {
        let folder = Self::with(&[("x.json", "[1, 2]"), ("three.json", "[-1, 0.25, 3]")]);
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("formats/tests/tensorflow");
        copy(&fixtures.join(name), &folder.path(name));
        folder
    }

    /// The device of each op.
    fn placement(&self, words: &str) -> BTreeMap<String, String> {
        let report = self.run(&format!("place {words} {DEVICES} --format json")).done().report();
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        let ops = report["ops"].as_array().unwrap().iter();
        ops.map(|op| (text(&op["name"]), text(&op["device"]))).collect()
    }

    fn result(&self, model: &str, input: &str, output: &str) -> serde_json::Value {
        let ports = format!("--input {input} --output {output}=out.json");
        self.run(&format!("run {model} --devices CPU:0,CPU:1 {ports}")).done();
        self.json("out.json")
    }

    fn listing(&self, name: &str) -> Vec<String> {
        let entries = self.path(name).read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }
}

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        return fs::copy(from, to).map(drop).unwrap();
    }
    fs::create_dir(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        copy(&entry.path(), &to.join(entry.file_name()));
    }
}

#[test]
fn calls_that_were_placed_differently_get_a_function_each() {
    let folder = Folder::with(&[("m.mlir", CALLS), ("x.json", "[1, 2]")]);
    for (emitted, input, output) in [
        ("out.mlir", "0", "0"),
        ("out.pbtxt", "input_0", "output_0"),
        ("out", "input_0", "output_0"),
    ] {
        let placed = folder.placement(&format!("m.mlir --emit {emitted}"));
        assert_ne!(placed["first/call/doubled"], placed["second/call/doubled"]);
        let mut again = folder.placement(&format!("{emitted} --strict"));
        again.retain(|name, _| name != input && name != output);
        assert_eq!(again, placed, "{emitted}");
        assert_eq!(
            folder.result(emitted, &format!("{input}=x.json"), output),
            json!([-8.0, -16.0])
        );
    }
    let text = fs::read_to_string(folder.path("out.mlir")).unwrap();
    assert_eq!(text.matches("func.func").count(), 5, "the first and third call share: {text}");
    assert_eq!(text.matches("device = ").count(), text.matches("tf_device.launch").count());
}

#[test]
fn both_branches_may_be_one_function() {
    let model = r#"
    func.func @main(%p: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
      %y = "tf.If"(%p, %x) {then_branch = @f, else_branch = @f, is_stateless = true}
          : (tensor<i1>, tensor<f32>) -> tensor<f32>
      return %y : tensor<f32>
    }
    func.func private @f(%x: tensor<f32>) -> tensor<f32> {
      %y = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
      return %y : tensor<f32>
    }"#;
    let folder = Folder::with(&[("m.mlir", model)]);
    let placed = folder.placement("m.mlir --pin f_1/*=CPU:1 --emit out.mlir");
    assert_ne!(placed["f/Neg"], placed["f_1/Neg"]);
    assert_eq!(folder.placement("out.mlir --strict"), placed);
    let text = fs::read_to_string(folder.path("out.mlir")).unwrap();
    assert!(text.contains("else_branch = @f_1,") && text.contains("then_branch = @f}"), "{text}");
}

#[test]
fn a_saved_model_reads_back_from_a_folder_and_from_mlir() {
    for emitted in ["out", "out.mlir"] {
        let read_back = |model| {
            let folder = Folder::with_fixture(model);
            let placed = folder.placement(&format!("{model} --emit {emitted}"));
            assert_eq!(folder.placement(&format!("{emitted} --strict")), placed, "{emitted}");
            folder
        };
        read_back("module");
        read_back("partitioned");
        assert_eq!(read_back("xla").result(emitted, "x=three.json", "y"), json!([0.0, 0.5, 2.0]));
        let folder = read_back("sharded");
        folder.run(&format!("run {emitted} --devices CPU:0 --output grid=grid.json")).done();
        assert_eq!(folder.json("grid.json")[2][199], json!(599.0));
    }
}

#[test]
fn a_plain_graph_def_becomes_a_function_in_mlir() {
    let folder = Folder::with(&[("g.pbtxt", PLAIN_GRAPH), ("x.json", "[1, 2]")]);
    let placed = folder.placement("g.pbtxt --shape x=2 --emit out.mlir");
    assert_eq!(folder.placement("out.mlir --shape x=2 --strict"), placed);
    assert_eq!(folder.result("out.mlir", "x=x.json", "halves:1"), json!(-2.0));
}

#[test]
fn a_graph_def_with_a_loop_stays_a_graph_in_mlir() {
    let folder = Folder::with_fixture("loop.pb");
    let placed = folder.placement("loop.pb --emit out.mlir");
    assert_eq!(folder.placement("out.mlir --strict"), placed);
    assert_eq!(
        folder.result("out.mlir", "x=x.json", "y"),
        folder.result("loop.pb", "x=x.json", "y")
    );
}

#[test]
fn only_an_earlier_saved_model_is_replaced() {
    let folder = Folder::with_fixture("module");
    let emit = |to: &str| folder.run(&format!("place module {DEVICES} --emit {to}"));
    fs::write(folder.path("module/fingerprint.pb"), "").unwrap();
    emit("out.v1/").done();
    fs::write(folder.path("out.v1/assets/stale.txt"), "").unwrap();
    emit("out.v1").done();
    assert_eq!(folder.listing("out.v1"), ["assets", "saved_model.pb", "variables"]);
    assert_eq!(folder.listing("out.v1/assets"), ["colours.txt"]);

    fs::write(folder.path("out.v1/notes.txt"), "").unwrap();
    emit("out.v1").refused(&["notes.txt", "no part of a SavedModel"]);
    emit("out.v1/assets").refused(&["colours.txt", "no part of a SavedModel"]);
    emit("x.json/").refused(&["x.json"]);
    emit("out.json").refused(&["extension", "end the name with /"]);
    emit("other/saved_model.pb").refused(&["name just its folder"]);
    for source in ["module", "module/variables", "."] {
        emit(source).refused(&["written over"]);
    }
}

#[cfg(unix)]
#[test]
fn a_failure_keeps_the_old_folder_and_leaves_nothing_behind() {
    let folder = Folder::with_fixture("module");
    folder.run("place module --devices CPU:1 --emit out").done();
    let state = || (folder.listing("."), fs::read(folder.path("out/saved_model.pb")).unwrap());
    let before = state();
    for (target, words) in [("../../x.json", "outside the model's folder"), (".", "contain itself")]
    {
        let link = folder.path("module/assets/link");
        std::os::unix::fs::symlink(target, &link).unwrap();
        folder.run("place module --devices CPU:0 --emit out").refused(&["link", words]);
        assert_eq!(state(), before);
        fs::remove_file(link).unwrap();
    }
}

#[test]
fn other_dialects_are_written_only_as_mlir() {
    let model = r#"func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %y = stablehlo.negate %x : tensor<2xf32> loc("y")
      return %y : tensor<2xf32>
    }"#;
    let folder = Folder::with(&[("m.mlir", model), ("x.json", "[1, 2]")]);
    folder.run(&format!("place m.mlir {DEVICES} --emit out")).refused(&["`y`", "TensorFlow's own"]);
    assert!(!folder.path("out").exists());
    let placed = folder.placement("m.mlir --emit out.mlir");
    assert_eq!(folder.placement("out.mlir --strict"), placed);
    assert_eq!(folder.result("out.mlir", "0=x.json", "0"), json!([-1.0, -2.0]));
}

#[test]
fn a_node_that_signatures_share_and_place_differently_is_reported() {
    let signature = |key| {
        format!(
            "signature_def {{ key: '{key}' value {{ inputs {{ key: 'x' value {{ name: 'x:0' }} }}
               outputs {{ key: 'y' value {{ name: 'halves:0' }} }} }} }}"
        )
    };
    let (a, b) = (signature("a"), signature("b"));
    let model = format!("meta_graphs {{ graph_def {{ {PLAIN_GRAPH} }} {a} {b} }}");
    let folder = Folder::with(&[("saved_model.pbtxt", &model)]);
    let warnings = |pins| folder.run(&format!("place . {DEVICES} {pins} --emit out")).done().stderr;
    assert!(!warnings("").contains("shared node"));
    assert!(warnings("--pin a/halves=CPU:0 --pin b/halves=CPU:1").contains("shared node `halves`"));
    assert!(folder.placement("out")["b/halves"].ends_with("CPU:0"));
}

#[test]
fn tensorflows_own_placement_is_written_in_every_form() {
    let folder = Folder::with(&[("g.pbtxt", PLAIN_GRAPH), ("x.json", "[1, 2]")]);
    for emitted in ["out.pb", "out.pbtxt", "out.mlir", "out"] {
        let flags = "--strategy tensorflow --devices CPU:0,CPU:1";
        folder.run(&format!("place g.pbtxt {flags} --emit {emitted}")).done();
        // Free ops would go to the GPU here.
        let placed = folder.placement(&format!("{emitted} --shape x=2 --strict"));
        assert!(placed["negated"].ends_with("CPU:1") && placed["halves"].ends_with("CPU:0"));
        assert_eq!(folder.result(emitted, "x=x.json", "halves:1"), json!(-2.0), "{emitted}");
    }
}

#[test]
fn control_flow_with_regions_is_written_only_as_mlir() {
    let model = r#"func.func @main(%p: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
      %y = "tf.IfRegion"(%p) ({ "tf.Yield"(%x) : (tensor<f32>) -> () }, {
        %0 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
        "tf.Yield"(%0) : (tensor<f32>) -> ()
      }) {is_stateless = true} : (tensor<i1>) -> tensor<f32> loc("choice")
      return %y : tensor<f32>
    }"#;
    let folder = Folder::with(&[("m.mlir", model)]);
    for words in ["--emit out.pb", "--emit out", "--strategy tensorflow"] {
        let outcome = folder.run(&format!("place m.mlir --devices CPU:0 {words}"));
        outcome.refused(&["`choice`", "a GraphDef has no regions", "tf.If,"]);
    }
    let placed = folder.placement("m.mlir --emit out.mlir");
    assert_eq!(folder.placement("out.mlir --strict"), placed);
}
