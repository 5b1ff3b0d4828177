//! A GraphDef has no signature: its inputs and outputs are chosen by node name.

use serde_json::json;

use crate::Folder;

const GRAPH: &str = r#"
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "halves" op: "Unpack" input: "x" attr { key: "T" value { type: DT_FLOAT } } attr { key: "num" value { i: 2 } } }
node { name: "scale" op: "PlaceholderWithDefault" input: "halves" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape {} } } }
node { name: "scaled" op: "Mul" input: "scale" input: "halves:1" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "other" op: "Neg" input: "y" device: "/cpu:0" attr { key: "T" value { type: DT_FLOAT } } }
"#;

fn folder() -> Folder {
    Folder::with(&[("g.pbtxt", GRAPH), ("pair.json", "[2, 3]"), ("ten.json", "10")])
}

#[test]
fn a_run_takes_only_what_its_outputs_need() {
    let folder = folder();
    let result = |flags: &str| {
        folder
            .run(&format!("run g.pbtxt --devices CPU:0 --input x=pair.json {flags}=out.json"))
            .done();
        folder.json("out.json")
    };
    assert_eq!(result("--output scaled"), json!(6.0));
    assert_eq!(result("--input scale=ten.json --output scaled:0"), json!(30.0));
    assert_eq!(result("--input y=ten.json --output halves:1"), json!(3.0));
    folder
        .run("run g.pbtxt --devices CPU:0 --input scaled=ten.json --output scaled=out.json")
        .done();
    assert_eq!(folder.json("out.json"), json!(10.0));
    let run = |flags: &str| {
        folder.run(&format!("run g.pbtxt --devices CPU:0 --input x=pair.json {flags}"))
    };
    let sinks = run("--input y=ten.json").done().stdout;
    assert!(sinks.contains("Output scaled") && sinks.contains("Output other"), "{sinks}");
    run("").refused(&["input `y`"]);
    run("--output scaeld=out.json").refused(&["did you mean `scaled`"]);
    run("--output halves:2=out.json").refused(&["2 outputs"]);
}

#[test]
fn a_sink_with_no_result_runs_too() {
    let graph = r#"
    node { name: "ok" op: "Placeholder" attr { key: "dtype" value { type: DT_BOOL } } }
    node { name: "check" op: "Assert" input: "ok" input: "ok" attr { key: "T" value { list { type: DT_BOOL } } } }"#;
    let folder = Folder::with(&[("g.pbtxt", graph), ("no.json", "false")]);
    folder.run("run g.pbtxt --devices CPU:0 --input ok=no.json").refused(&["`check`", "assertion"]);
}

#[test]
fn a_branch_that_is_not_taken_may_be_for_other_shapes() {
    let graph = r#"
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "p" op: "Placeholder" attr { key: "dtype" value { type: DT_BOOL } } }
    node { name: "s" op: "Switch" input: "x" input: "p" attr { key: "T" value { type: DT_FLOAT } } }
    node { name: "square" op: "MatMul" input: "s:1" input: "s:1" attr { key: "T" value { type: DT_FLOAT } } }"#;
    Folder::with(&[("g.pbtxt", graph)])
        .run("place g.pbtxt --devices CPU:0 --shape x=3 --shape p=")
        .done();
}

#[test]
fn a_saved_model_is_never_written_over() {
    let folder = Folder::with(&[("saved_model.pb", "")]);
    for model in [".", "saved_model.pb"] {
        folder
            .run(&format!("place {model} --devices CPU:0 --emit saved_model.pb"))
            .refused(&["written over"]);
        folder
            .run(&format!("place {model} --devices CPU:0 --report assets/words.txt"))
            .refused(&["written over"]);
    }
}

#[test]
fn a_placement_has_every_node_and_can_be_written_back() {
    let folder = folder();
    let place = |flags: &str| {
        let line =
            format!("place --devices CPU:0,GPU:0 --shape x=2 --shape y=4 --format json {flags}");
        folder.run(&line).done().report()["ops"].as_array().unwrap().clone()
    };
    let (first, again) = (place("g.pbtxt --emit placed.pb"), place("placed.pb --strict"));
    let names: Vec<_> = first.iter().map(|op| &op["name"]).collect();
    assert_eq!(names, ["x", "y", "halves", "scale", "scaled", "other"]);
    assert_eq!(first.len(), again.len());
    for (first, again) in first.iter().zip(&again) {
        assert_eq!(
            (&again["device"], &again["reason"]["rule"]),
            (&first["device"], &json!("annotation"))
        );
    }
}
