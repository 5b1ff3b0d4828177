//! A model is untrusted: it reads nothing outside its folder unless a job allows that, and it
//! writes nothing.

use std::fs;

use serde_json::json;

use crate::Folder;

const TYPES: &str = "!s = tensor<!tf_type.string>\n!table = tensor<!tf_type.resource>\n";

/// Fills a table from the file `%name`.
const FILL: &str = r#"
  %table = "tf.HashTableV2"() {shared_name = "words", key_dtype = !tf_type.string, value_dtype = i64} : () -> !table
  "tf.InitializeTableFromTextFileV2"(%table, %name) {key_index = -2, value_index = -1} : (!table, !s) -> () loc("fill")"#;

const FIND: &str = r#"
  %same = "tf.HashTableV2"() {shared_name = "words", key_dtype = !tf_type.string, value_dtype = i64} : () -> !table
  %none = "tf.Const"() {value = dense<-1> : tensor<i64>} : () -> tensor<i64>
  %id = "tf.LookupTableFindV2"(%same, %word, %none) : (!table, !s, tensor<i64>) -> tensor<i64>
  return %id : tensor<i64>"#;

fn constant(result: &str, text: &str) -> String {
    format!("{result} = \"tf.Const\"() {{value = dense<{text:?}> : !s}} : () -> !s\n")
}

fn computed(name: &str) -> String {
    let (head, tail) = name.split_at(3);
    let join = "%name = \"tf.StringJoin\"(%head, %tail) : (!s, !s) -> !s";
    constant("%head", head) + &constant("%tail", tail) + join
}

/// The folder `model` has `m.mlir` and `inside.json`, and `private` has `outside.txt`.
fn folder() -> Folder {
    let job = "model = 'model/m.mlir'\nreadable = ['private']";
    let folder = Folder::with(&[("word.json", "\"b\""), ("job.toml", job)]);
    for (inner, file) in [("model", "model/inside.json"), ("private", "private/outside.txt")] {
        fs::create_dir(folder.path(inner)).unwrap();
        fs::write(folder.path(file), "a\nb\n").unwrap();
    }
    folder
}

impl Folder {
    /// `naming` gives `%name`. The table is filled by an initialiser, or else by the call.
    fn write_lookup(&self, naming: &str, at_load: bool) {
        let fill = format!("{naming}{FILL}");
        let (first, each) = if at_load { (&fill[..], "") } else { ("", &fill[..]) };
        let text = format!(
            r#"{TYPES}module attributes {{tf_saved_model.semantics}} {{
            "tf_saved_model.session_initializer"() {{initializers = [@start]}} : () -> ()
            func.func @start() attributes {{tf_saved_model.exported_names = ["start"], tf_saved_model.initializer_type = "init_op"}} {{
              {first}
              return
            }}
            func.func @main(%word: !s {{tf_saved_model.index_path = ["word"]}})
                -> (tensor<i64> {{tf_saved_model.index_path = ["id"]}})
                attributes {{tf_saved_model.exported_names = ["main"]}} {{ {each}{FIND} }} }}"#
        );
        fs::write(self.path("model/m.mlir"), text).unwrap();
    }

    fn look_up(&self, program: &str) -> crate::Outcome {
        self.run(&format!(
            "run {program} --devices CPU:0 --input word=word.json --output id=id.json"
        ))
    }

    fn assert_finds(&self, program: &str) {
        self.look_up(program).done();
        assert_eq!(self.json("id.json"), json!(1));
    }
}

#[test]
#[cfg(unix)]
fn a_vocabulary_outside_the_folder_is_read_only_if_the_job_allows_it() {
    use std::os::unix::fs::symlink;
    let folder = folder();
    symlink("../private/outside.txt", folder.path("model/link.txt")).unwrap();
    symlink("../private", folder.path("model/linked")).unwrap();
    let absolute = folder.path("private/outside.txt").display().to_string();
    for name in ["../private/outside.txt", &absolute, "link.txt", "linked/outside.txt"] {
        for naming in [computed(name), constant("%name", name)] {
            folder.write_lookup(&naming, true);
            folder.look_up("model/m.mlir").refused(&[
                name,
                "outside the model's folder",
                "`readable`",
            ]);
            folder.assert_finds("job.toml");
        }
        folder.run("compile model/m.mlir --devices CPU:0 --plan m.plan").refused(&["outside"]);
        folder.run("compile job.toml --devices CPU:0 --plan m.plan").done();
        folder.assert_finds("m.plan");
    }
    folder.write_lookup(&constant("%name", "../word.json"), true);
    folder.look_up("job.toml").refused(&["outside the model's folder"]);
    folder.write_lookup(&constant("%name", "linked"), true);
    folder.look_up("job.toml").refused(&["not a regular file"]);
}

#[test]
#[cfg(unix)]
fn no_part_of_a_saved_model_links_out_of_it_unless_the_job_allows_it() {
    let shard = "variables/variables.data-00000-of-00001";
    for part in ["variables", "variables/variables.index", shard, "assets", "assets/colours.txt"] {
        let folder = Folder::with_fixture("module");
        let (inside, outside) = (folder.path("module").join(part), folder.path("elsewhere"));
        fs::rename(&inside, &outside).unwrap();
        std::os::unix::fs::symlink(outside, inside).unwrap();
        fs::write(folder.path("job.toml"), "model = 'module'\nreadable = ['elsewhere']").unwrap();
        for flags in ["run --random-inputs", "place --strategy tensorflow --emit out"] {
            let run = |program| folder.run(&format!("{flags} --devices CPU:0 {program}"));
            run("module").refused(&[part, "outside the model's folder"]);
            run("job.toml").done();
        }
        folder.run("opt module --readable elsewhere").done();
        folder.run("init module --readable elsewhere --job new.toml").done();
        folder.run("place new.toml --devices CPU:0").done();
    }
}

#[test]
#[cfg(unix)]
fn a_model_in_a_download_cache_is_all_links_to_one_folder() {
    let folder = Folder::with_fixture("module");
    fs::create_dir(folder.path("blobs")).unwrap();
    let parts = folder.contents().into_keys().filter(|path| path.is_file());
    for (number, part) in parts.enumerate() {
        let blob = folder.path(&format!("blobs/{number}"));
        fs::rename(&part, &blob).unwrap();
        std::os::unix::fs::symlink(blob, part).unwrap();
    }
    folder.run("run module --devices CPU:0 --random-inputs").done();
}

#[test]
fn a_plan_that_would_lack_its_vocabulary_is_not_written() {
    let folder = folder();
    let compile = || folder.run("compile model/m.mlir --devices CPU:0 --plan m.plan");
    for at_load in [true, false] {
        folder.write_lookup(&computed("inside.json"), at_load);
        folder.assert_finds("model/m.mlir");
        compile().refused(&["fill", "constant"]);
        folder.write_lookup(&constant("%name", "absent.txt"), at_load);
        compile().refused(&["fill"]);
        folder.write_lookup(&constant("%name", "inside.json"), at_load);
        compile().done();
        folder.assert_finds("m.plan");
    }
}

#[test]
fn no_command_writes_over_a_vocabulary() {
    let folder = folder();
    folder.write_lookup(&constant("%name", "inside.json"), true);
    let before = folder.contents();
    for line in [
        "place model/m.mlir --report model/inside.json",
        "place model/m.mlir --strategy tensorflow --report model/inside.json",
        "compile model/m.mlir --report model/inside.json",
        "run model/m.mlir --random-inputs --output id=model/inside.json",
    ] {
        folder.run(&format!("{line} --devices CPU:0")).refused(&["inside.json", "written over"]);
    }
    assert!(folder.contents() == before);
    for _ in 0..2 {
        folder.run("place model/m.mlir --devices CPU:0 --report model/report.json").done();
    }
}

#[test]
fn an_op_that_would_open_another_file_is_refused_before_anything_runs() {
    let folder = folder();
    let stream = format!("file://{}", folder.path("printed.txt").display());
    for op in [
        &format!(r#""tf.PrintV2"(%name) {{output_stream = {stream:?}}} : (!s) -> ()"#),
        r#""tf.WriteFile"(%name, %name) : (!s, !s) -> ()"#,
        r#""tf.SaveV2"(%name, %name, %name, %name) : (!s, !s, !s, !s) -> ()"#,
        r#""tf.MergeV2Checkpoints"(%name, %name) : (!s, !s) -> ()"#,
        r#"%0 = "tf.ReadFile"(%name) : (!s) -> !s"#,
        r#"%0 = "tf.RestoreV2"(%name, %name, %name) : (!s, !s, !s) -> !s"#,
        r#"%0 = "tf.MatchingFiles"(%name) : (!s) -> tensor<?x!tf_type.string>"#,
    ] {
        let result = if op.starts_with("%0 = ") && op.ends_with("!s") { "%0" } else { "%name" };
        let name = constant("%name", "model/inside.json");
        let text =
            format!("{TYPES}func.func @main() -> !s {{\n{name}{op}\nreturn {result} : !s\n}}");
        fs::write(folder.path("model/m.mlir"), text).unwrap();
        let (before, kind) = (folder.contents(), op.split('"').nth(1).unwrap());
        folder.run("run model/m.mlir --devices CPU:0").refused(&[kind]);
        assert!(folder.contents() == before, "{kind}");
    }
}

#[test]
#[cfg(unix)]
fn a_link_that_is_never_read_does_no_harm() {
    let folder = Folder::with_fixture("module");
    fs::write(folder.path("notes"), "").unwrap();
    std::os::unix::fs::symlink(folder.path("notes"), folder.path("module/variables/notes"))
        .unwrap();
    folder.run("run module --random-inputs --devices CPU:0").done();
}

#[test]
#[cfg(unix)]
fn private_weights_stay_private_when_they_are_copied() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, index) = (Folder::with_fixture("module"), "variables/variables.index");
    fs::set_permissions(folder.path("module").join(index), fs::Permissions::from_mode(0o600))
        .unwrap();
    folder.run("place module --devices CPU:0 --emit out").done();
    assert_eq!(
        folder.path("out").join(index).metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}
