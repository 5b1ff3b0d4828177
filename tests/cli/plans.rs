//! Compiled plans: they run without their model, in every later release, or say why not.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::{Folder, Outcome, fixture};

const COMPILE: &str = "compile $CONFIGS/sentiment/job.toml --plan s.plan";

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        fs::copy(from, to).unwrap();
        return;
    }
    fs::create_dir(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        copy(&entry.path(), &to.join(entry.file_name()));
    }
}

fn with_model(name: &str, files: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(files);
    let models = Path::new(env!("CARGO_MANIFEST_DIR")).join("formats/tests/tensorflow");
    copy(&models.join(name), &folder.path("model"));
    folder
}

/// Changes a plan's bytes, and gives it the checksum that it then needs.
fn rewrite(path: &Path, from: &str, to: &str) {
    let mut bytes = fs::read(path).unwrap();
    let at = bytes.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
    bytes[at..][..from.len()].copy_from_slice(to.as_bytes());
    let (body, checksum) = bytes.split_last_chunk_mut().unwrap();
    *checksum = crc32c::crc32c(body).to_le_bytes();
    fs::write(path, bytes).unwrap();
}

/// The files were written by the first release that had plans. Never write them again.
#[test]
fn plans_of_format_1_still_run() {
    let folder = Folder::with(&[("words.json", r#"["blue", "red"]"#), ("x.json", "[[1, 2]]")]);
    for name in ["lookup.plan", "classify.plan"] {
        fs::copy(fixture("format-1").join(name), folder.path(name)).unwrap();
    }
    folder.run("run lookup.plan --input words=words.json --output found=y.json").done();
    assert_eq!(folder.json("y.json"), json!([[4.0, 5.0], [0.0, 1.0]]));
    folder
        .run("run classify.plan --input x=x.json --output scores=s.json --output label=l.json")
        .done();
    assert_eq!(folder.json("s.json"), json!([[6.0, 9.0, 12.0]]));
    assert_eq!(folder.json("l.json"), json!(["warm"]));
}

/// These are never written again either. They hold what each importer wrote in that release.
#[test]
fn plans_of_format_1_give_their_models_results() {
    let models = Path::new(env!("CARGO_MANIFEST_DIR")).join("formats/tests");
    for model in ["tflite/quantized.tflite", "tensorflow/loop.pb", "tensorflow/xla"] {
        let (folder, model) = (Folder::with(&[]), models.join(model));
        let name = model.file_name().unwrap().to_str().unwrap();
        if model.is_dir() {
            copy(&model, &folder.path(name));
        } else {
            fs::copy(&model, folder.path(name)).unwrap();
        }
        fs::copy(fixture("format-1").join(name).with_extension("plan"), folder.path("m.plan"))
            .unwrap();
        let [stored, fresh] = ["m.plan", name].map(|program| {
            folder
                .run(&format!("run {program} --devices CPU:0 --random-inputs --output *=y.npz"))
                .done();
            fs::read(folder.path("y.npz")).unwrap()
        });
        assert!(stored == fresh, "{name}");
    }
}

#[test]
fn a_plan_carries_its_variables_and_assets_and_nothing_of_its_folder() {
    let words = [("words.json", r#"["blue", "mauve", "red"]"#)];
    let [folder, other] = [(); 2].map(|()| with_model("module", &words));
    for folder in [&folder, &other] {
        folder.run("compile model --devices CPU:0 --plan m.plan").done();
    }
    assert!(fs::read(folder.path("m.plan")).unwrap() == fs::read(other.path("m.plan")).unwrap());
    fs::remove_dir_all(folder.path("model")).unwrap();
    folder
        .run("run m.plan --input words=words.json --output id=i.json --output price=p.json")
        .done();
    assert_eq!(
        (folder.json("i.json"), folder.json("p.json")),
        (json!([2, -1, 0]), json!([0.0, 0.0, 2.5]))
    );
}

#[test]
fn a_model_that_has_lost_its_vocabulary_makes_no_plan() {
    let folder = with_model("module", &[]);
    fs::remove_dir_all(folder.path("model/assets")).unwrap();
    folder.run("compile model --devices CPU:0 --plan m.plan").refused(&["colours.txt"]);
    assert!(!folder.path("m.plan").exists());
}

#[test]
fn a_plan_is_placed_and_explained_as_its_model_was() {
    let folder = Folder::with(&[]);
    for flags in ["", "--strategy auto --pin hidden/*=GPU:0", "--precision bf16 --no-fold"] {
        let job = format!("$CONFIGS/sentiment/job.toml {flags}");
        folder.run(&format!("compile {job} --plan s.plan --report r.json")).done();
        assert_eq!(folder.json("r.json"), folder.run("place s.plan --format json").done().report());
        for command in ["place PROGRAM --format json", "explain PROGRAM scores/matmul"] {
            let [of_job, of_plan] =
                [&job, "s.plan"].map(|name| folder.run(&command.replace("PROGRAM", name)).done());
            assert_eq!((of_job.stdout, of_plan.stderr), (of_plan.stdout, String::new()));
        }
    }
}

#[test]
fn a_graph_def_keeps_the_nodes_that_were_chosen() {
    let graph = r#"
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
        node { name: "a" op: "Neg" input: "x" attr { key: "T" value { type: DT_INT32 } } }
        node { name: "b" op: "Square" input: "a" attr { key: "T" value { type: DT_INT32 } } }
        node { name: "c" op: "Neg" input: "b" attr { key: "T" value { type: DT_INT32 } } }"#;
    let job = "model = 'g.pbtxt'\ndevices = ['CPU:0']\ninputs.a = 'a.json'\noutputs.b = 'b.json'";
    let folder = Folder::with(&[
        ("g.pbtxt", graph),
        ("j.toml", job),
        ("a.json", "[3]"),
        ("more.json", "[4, 5]"),
    ]);
    folder.run("compile j.toml --strategy tensorflow --plan g.plan").done();
    fs::remove_file(folder.path("g.pbtxt")).unwrap();
    folder.run("run g.plan --input a=more.json --output b=b.json").done();
    assert_eq!(folder.json("b.json"), json!([16, 25]));
    folder.run("run g.plan --input a=a.json --output c=c.json").refused(&["no output `c`"]);
}

#[test]
fn flags_that_contradict_a_plan_are_refused() {
    let folder = Folder::with(&[]);
    folder.run(&format!("{COMPILE} --pin hidden/*=GPU:0")).done();
    let agreeing = "--strategy offload --entry main --devices cpu:0,gpu:0 --pin hidden/*=gpu:0";
    let run = format!("run s.plan {agreeing} --random-inputs --shape words=9x2");
    assert!(folder.run(&run).done().stdout.contains("9x2 f32"));
    for (flags, cause) in [
        ("--strategy auto", "the strategy `offload`"),
        ("--objective throughput", "`latency`"),
        ("--effort 2", "the effort"),
        ("--precision f16", "`f32`"),
        ("--annotations clear", "`keep`"),
        ("--devices CPU:0", "CPU:0, GPU:0"),
        ("--topology $CONFIGS/topologies/nvidia-t4.toml", "another topology"),
        ("--entry other", "`main`"),
        ("--pin hidden/*=CPU:0", "pin"),
        ("--remap GPU:0=CPU:0", "remap"),
        ("--no-fold", "folded"),
    ] {
        folder.run(&format!("run s.plan --random-inputs {flags}")).refused(&["s.plan", cause]);
    }
    folder.run("place s.plan --shape words=9x2").refused(&["`words` as 4x6"]);
    folder.run("place s.plan --emit m.mlir").refused(&["compiled plan"]);
}

#[test]
fn a_report_on_other_sizes_says_that_it_has_those_of_the_plan() {
    let folder = Folder::with(&[]);
    folder.run(COMPILE).done();
    for (shape, warns) in [("4x6", false), ("9x2", true)] {
        let run = format!("run s.plan --random-inputs --shape words={shape} --report r.json");
        assert_eq!(folder.run(&run).done().stderr.contains("for input `words` as 4x6"), warns);
    }
}

#[test]
fn a_damaged_or_newer_plan_is_refused() {
    let folder = Folder::with(&[]);
    folder.run(COMPILE).done();
    let whole = fs::read(folder.path("s.plan")).unwrap();
    let (mut flipped, mut newer) = (whole.clone(), whole.clone());
    flipped[whole.len() - 20] ^= 4;
    newer[8] = 2;
    let checksum = crc32c::crc32c(&newer[..12]);
    newer[12..16].copy_from_slice(&checksum.to_le_bytes());
    for (bytes, cause) in [
        (&whole[..whole.len() / 2], "is cut short"),
        (&flipped, "checksum"),
        (&newer, "has format 2"),
        (b"", "is empty"),
        (b"model = 'a'", "no plan"),
    ] {
        fs::write(folder.path("bad.plan"), bytes).unwrap();
        folder.run("run bad.plan --random-inputs").refused(&["bad.plan", cause]);
    }
}

#[test]
fn a_plan_whose_ops_have_other_names_by_now_is_placed_anew() {
    let folder = Folder::with(&[]);
    let devices = || -> Vec<Value> {
        let ops = folder.json("r.json")["ops"].take();
        ops.as_array().unwrap().iter().map(|op| op["device"].clone()).collect()
    };
    folder.run(&format!("{COMPILE} --report r.json")).done();
    let before = devices();
    rewrite(&folder.path("s.plan"), "hidden/relu", "hidden.relu");
    let outcome = folder.run("run s.plan --random-inputs --report r.json").done();
    assert!(outcome.stderr.contains("has placed s.plan anew"), "{}", outcome.stderr);
    assert_eq!(devices(), before);
}

#[test]
fn devices_that_cannot_run_a_plan_refuse_it() {
    let model = "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %0 = stablehlo.tanh %x : tensor<?xf32> loc(\"squash\")
      return %0 : tensor<?xf32>
    }";
    let topology = |more| format!("[[device]]\nname = 'CPU:0'\n[[device]]\nname = 'GPU:0'\n{more}");
    let (vast, rare) = (topology("max_binding = '1 TiB'"), topology("adapter = 'Abacus'"));
    let folder = Folder::with(&[
        ("m.mlir", model),
        ("vast.toml", &vast),
        ("rare.toml", &rare),
        ("x.json", "[0]"),
    ]);
    let compile = |flags| folder.run(&format!("compile m.mlir --plan m.plan {flags}")).done();
    let run = || folder.command("run m.plan --input 0=x.json");

    compile("--topology vast.toml --strategy offload --shape 0=1200000000");
    Outcome::of(&mut run()).refused(&["`squash` on GPU:0", "cannot run it here"]);
    compile("--topology rare.toml --strategy offload");
    Outcome::of(&mut run()).refused(&["Abacus"]);
    assert!(Outcome::of(run().env("WGPU_BACKEND", "noop")).done().stderr.contains("the CPU does"));
    Outcome::of(run().env("WGPU_BACKEND", "noop").arg("--strict")).refused(&["no GPU adapter"]);
    // A device with no work is not looked for.
    compile("--topology rare.toml --pin *=CPU:0");
    Outcome::of(&mut run()).done();
}

const SUBTRACT: &str = r#"
func.func @main(%a: tensor<2xf32> {tf_saved_model.index_path = ["left", "x"]},
                %b: tensor<2xf32> {tf_saved_model.index_path = ["right", "x"]}) -> tensor<2xf32> {
  %0 = "tf.Sub"(%a, %b) {device = "GPU:7"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}"#;

#[test]
fn a_plan_keeps_its_limits_and_a_flag_overrides_them() {
    let job = "model = 'm.mlir'\ndevices = ['CPU:0']\n[limits]\ntime = '0.001 us'";
    let folder = Folder::with(&[("m.mlir", SUBTRACT), ("job.toml", job)]);
    folder.run("compile job.toml --plan m.plan").done();
    folder.run("run m.plan --random-inputs").refused(&["time limit"]);
    folder.run("run m.plan --random-inputs --time-limit 600s").done();
}

#[test]
fn a_strict_run_keeps_what_compiling_relaxed() {
    let folder = Folder::with(&[("m.mlir", SUBTRACT)]);
    folder.run("compile m.mlir --devices CPU:0 --plan m.plan").done();
    folder.run("run m.plan --random-inputs --strict").done();
}

#[test]
fn inputs_that_share_a_name_go_by_position_and_are_not_written_over() {
    let folder = Folder::with(&[("m.mlir", SUBTRACT), ("a.json", "[5, 7]"), ("b.json", "[1, 2]")]);
    folder.run("run m.mlir --devices CPU:0 --input x=a.json").refused(&["no input `x`", "0, 1"]);
    let run = "run m.mlir --devices CPU:0 --input 0=a.json --input 1=b.json --output";
    folder.run(&format!("{run} 0=new/../a.json")).refused(&["written over"]);
    folder.run(&format!("{run} 0=y.json")).done();
    assert_eq!(folder.json("y.json"), json!([4.0, 5.0]));
}
