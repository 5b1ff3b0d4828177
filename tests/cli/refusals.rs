//! Bad input gets exit status 1, and a message with the cause and the place.

use crate::Folder;
use crate::jobs::NEGATE;

#[track_caller]
fn assert_model_refused(text: &str, words: &[&str]) {
    Folder::with(&[("m.mlir", text)])
        .run("run m.mlir --devices CPU:0 --random-inputs")
        .refused(words);
}

/// A function of a 2x3 `%x` that returns `%y`, which `op` on line 3 defines.
fn model(op: &str, result: &str) -> String {
    format!(
        "!t = tensor<2x3xf32>\nfunc.func @main(%x: !t) -> {result} {{\n%y = {op} -> {result}\nreturn %y : {result}\n}}"
    )
}

#[test]
fn broken_models() {
    assert_model_refused(&model(r#""tf.Neg"(%z) : (!t)"#, "!t"), &["m.mlir:3:", "%z"]);
    assert_model_refused(&NEGATE[..80], &["m.mlir:2:"]);
    assert_model_refused("", &["m.mlir"]);
    assert_model_refused(
        &model(r#""tf.Frob"(%x) : (!t)"#, "!t"),
        &["m.mlir:3:", "tf.Frob", "no lowering"],
    );
    let product = model(r#""tf.MatMul"(%x, %x) : (!t, !t)"#, "tensor<*xf32>");
    assert_model_refused(
        &product,
        &["m.mlir:3:6", r#"3 | %y = "tf.MatMul""#, "3 is not 2", "2x3 f32"],
    );
    assert_model_refused(
        &model(r#""tf.Neg"(%x) : (!t)"#, "tensor<3x2xf32>"),
        &["m.mlir:3:", "declared"],
    );
    let huge = "tensor<1000000x1000000xf32>";
    assert_model_refused(
        &model(&format!(r#""tf.Const"() {{value = dense<1.0> : {huge}}} : ()"#), huge),
        &["16 GiB"],
    );
}

#[test]
fn calls_that_never_end_or_multiply_without_bound() {
    assert_model_refused(&model("call @main(%x) : (!t)", "!t"), &["`main` calls itself"]);
    let level = |i: usize| {
        format!(
            "func.func private @f{i}() {{\ncall @f{0}() : () -> ()\ncall @f{0}() : () -> ()\nreturn\n}}\n",
            i + 1
        )
    };
    let doubling: String = (0..40).map(level).collect();
    let text = format!(
        "func.func @main() {{\ncall @f0() : () -> ()\nreturn\n}}\n{doubling}func.func private @f40() {{\nreturn\n}}"
    );
    assert_model_refused(&text, &["5000000 ops"]);
}

#[test]
fn arithmetic_on_sizes_that_overflows() {
    let text = r#"func.func @main(%x: tensor<?xf32>) -> tensor<1xi32> {
      %big = "tf.Const"() {value = dense<1073741824> : tensor<i32>} : () -> tensor<i32>
      %shape = "tf.Shape"(%x) : (tensor<?xf32>) -> tensor<1xi32>
      %y = "tf.Mul"(%shape, %big) : (tensor<1xi32>, tensor<i32>) -> tensor<1xi32>
      return %y : tensor<1xi32>
    }"#;
    let folder = Folder::with(&[("m.mlir", text)]);
    let run = |size: usize| {
        folder.run(&format!("run m.mlir --devices CPU:0 --random-inputs --shape 0={size}"))
    };
    assert!(run(1).done().stdout.contains("1073741824"));
    run(2).refused(&["m.mlir:4:", "overflow"]);
}

#[test]
fn wrong_inputs() {
    let folder = Folder::with(&[
        ("m.mlir", NEGATE),
        ("wide.json", "[[1, 2, 3]]"),
        ("big.json", "[[1, 4294967296]]"),
        ("cut.json", "[\n[1,"),
    ]);
    for (flags, words) in [
        ("", &["input `0`", "--input 0=FILE"][..]),
        ("--input 0=wide.json", &["1x3", "tensor<?x2xi32>", "m.mlir:1:"]),
        ("--input 0=big.json", &["big.json", "4294967296", "i32"]),
        ("--input 0=cut.json", &["cut.json:2:"]),
        ("--input 0=absent.npy", &["absent.npy"]),
        ("--input x=wide.json", &["no input `x`"]),
        ("--input 0=wide.json --input 0=big.json", &["twice"]),
        ("--random-inputs --entry mian", &["did you mean `main`"]),
        ("--random-inputs --output 0=y.csv", &["y.csv", ".npy"]),
        ("--random-inputs --devices GPU:0,gpu:0", &["twice"]),
    ] {
        folder.run(&format!("run m.mlir --devices CPU:0 {flags}")).refused(words);
    }
    assert_eq!(folder.run("run m.mlir --repeat 0").status, 2);
}

#[test]
fn a_misspelt_key_gets_the_nearest_one() {
    let folder = Folder::with(&[("job.toml", "model = 'm.mlir'\n\n[placement]\nstirct = true\n")]);
    folder.run("place job.toml").refused(&[
        "job.toml:4:1",
        "4 | stirct = true",
        "did you mean `strict`",
    ]);
}

#[test]
fn a_refusal_leaves_every_file_as_it_was() {
    let both = "func.func @main(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
      %0 = stablehlo.log %x : tensor<f32>
      return %x, %0 : tensor<f32>, tensor<f32>
    }";
    let folder = Folder::with(&[("m.mlir", both), ("x.json", "-1"), ("a.json", "7")]);
    let run =
        |flags: &str| folder.run(&format!("run m.mlir --devices CPU:0 --input 0=x.json {flags}"));
    run("--output 0=a.json --output 1=b.json").refused(&["NaN"]);
    run("--report ./x.json").refused(&["x.json", "written over"]);
    run("--output 0=a.json --report a.json").refused(&["a.json", "written over"]);
    assert_eq!((folder.json("a.json"), folder.json("x.json")), (7.into(), (-1).into()));
    assert_eq!(folder.path("").read_dir().unwrap().count(), 3);
}
