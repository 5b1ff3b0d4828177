use super::*;

fn check(op: &str) -> Result<Module, Diagnostic> {
    let text =
        format!("func.func @main(%f: tensor<f32>, %i: tensor<i32>) {{\n %r = {op}\n return\n}}");
    read_bytes("model.mlir", text)
}

#[test]
fn an_op_must_fit_its_signature() {
    let mixed = r#""tf.AddV2"(%f, %i) : (tensor<f32>, tensor<i32>) -> tensor<f32>"#;
    assert_says(check(mixed), &["model.mlir:2:", "`y`", "i32, not f32"]);
    assert_says(check(r#""tf.Tanh"(%i) : (tensor<i32>) -> tensor<i32>"#), &["i32 is none of"]);
    assert_says(check(r#""tf.AssignAdd"(%f) : (tensor<f32>) -> tensor<f32>"#), &["needs 2"]);
    assert_says(check(r#""tf.MaxPool"(%f) : (tensor<f32>) -> tensor<f32>"#), &["`ksize`"]);
}

#[test]
fn unknown_ops_and_stale_derived_attributes_pass() {
    check(r#""tf.AcmeGate"(%f, %i) : (tensor<f32>, tensor<i32>) -> tensor<i1>"#).unwrap();
    check(r#""tf.AddN"(%f) {N = 2, T = i32} : (tensor<f32>) -> tensor<f32>"#).unwrap();
}
