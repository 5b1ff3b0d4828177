//! Text as editors save it gives the clean file's result, or a message that names the cause.

use serde_json::json;

use crate::Folder;
use crate::jobs::NEGATE;

const LOOKUP: &str = r#"!table = tensor<!tf_type.resource>
!string = tensor<!tf_type.string>
func.func @main(%word: !string) -> tensor<i64> {
  %table = "tf.HashTableV2"() {key_dtype = !tf_type.string, value_dtype = i64} : () -> !table
  %file = "tf.Const"() {value = dense<"words.txt"> : !string} : () -> !string
  %other = "tf.Const"() {value = dense<-1> : tensor<i64>} : () -> tensor<i64>
  "tf.InitializeTableFromTextFileV2"(%table, %file) {key_index = -2, value_index = -1} : (!table, !string) -> ()
  %0 = "tf.LookupTableFindV2"(%table, %word, %other) : (!table, !string, tensor<i64>) -> tensor<i64>
  return %0 : tensor<i64>
}"#;

#[test]
fn a_comment_ends_at_any_line_end() {
    let resource = "\"a.b\"() {x = dense_resource<b> : tensor<i8>} : () -> ()
        {-# dialect_resources: {builtin: {b: \"0x0100000007\"}} #-}";
    for (name, text, printed) in [
        ("m.mlir", format!("// Negates.\n{NEGATE}\n// -----\n{resource}"), "dense<7>"),
        ("m.pbtxt", "# Does nothing.\nnode { name: 'n' op: 'NoOp' }".into(), "tf.NoOp"),
    ] {
        let split = if name == "m.mlir" { "--split-input-file" } else { "" };
        let [clean, others @ ..] = ["\n", "\r\n", "\r"].map(|end| {
            let folder = Folder::with(&[(name, &text.replace('\n', end))]);
            folder.run(&format!("opt {name} {split}")).done().stdout
        });
        assert!(clean.contains(printed), "{clean}");
        assert_eq!(others, [clean.clone(), clean]);
    }
}

#[test]
fn a_character_that_cannot_be_seen_is_named() {
    for (name, text, cause) in [
        ("job.toml", "model =\u{a0}'m.mlir'", "U+00A0, which only looks like a space"),
        ("job.toml", "model = “m.mlir”", "U+201C, a typographic quote"),
        ("m.mlir", "module {}\n\u{feff}module {}", "U+FEFF, which is invisible"),
        ("m.mlir", "\u{1b}[32mmodule {}", "colour code"),
        ("m.pbtxt", "n\0o\0d\0e\0", "if it is UTF-16"),
    ] {
        Folder::with(&[(name, text)]).run(&format!("place {name}")).refused(&[name, cause]);
    }
}

#[test]
fn what_python_and_editors_add_to_json_is_named() {
    for (text, cause) in [
        ("[[1,\n NaN]]", "no NaN"),
        ("[[1, -Infinity]]", "no NaN or infinity"),
        ("// Exported.\n[[1, 2]]", "no comments"),
    ] {
        let folder = Folder::with(&[("m.mlir", NEGATE), ("x.json", text)]);
        folder.run("run m.mlir --devices CPU:0 --input 0=x.json").refused(&["x.json:", cause]);
    }
}

#[test]
fn a_vocabulary_that_no_word_could_match_is_refused() {
    let folder = Folder::with(&[("m.mlir", LOOKUP), ("x.json", "\"b\"")]);
    let run = |words: &[u8]| {
        std::fs::write(folder.path("words.txt"), words).unwrap();
        folder.run("run m.mlir --devices CPU:0 --input 0=x.json --output 0=y.json")
    };
    run(b"a\r\nb\r").done();
    assert_eq!(folder.json("y.json"), json!(1));
    run(b"a\rb\r").refused(&["words.txt", "carriage returns alone"]);
    run(b"\xff\xfea\0\n\0b\0").refused(&["words.txt", "UTF-16"]);
    run(b"a\nb\n\n").refused(&["line 3", "remove the empty line"]);
}
