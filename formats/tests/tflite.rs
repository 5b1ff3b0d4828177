//! Models that TensorFlow and LiteRT wrote; see scripts/tflite_fixtures.py.

mod corruption;

use std::path::Path;

use devplace_diagnostic::Source;
use devplace_formats::tflite;
use devplace_ir::{ElementsData, Form, Module, Op, parse, print, verify};
use devplace_tensor::Bytes;

const MODELS: [&str; 4] = ["quantized", "stateful", "stablehlo", "rare"];

fn fixture(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tflite");
    std::fs::read(folder.join(name).with_extension("tflite")).unwrap()
}

fn read(name: &str) -> Module {
    tflite::read(name, fixture(name).into()).unwrap()
}

fn refusal(bytes: Vec<u8>) -> String {
    tflite::read("model", bytes.into()).unwrap_err().message().into()
}

fn assert_prints(name: &str, pieces: &[&str]) {
    let text = print(&read(name), Form::Custom);
    for piece in pieces {
        assert!(text.contains(piece), "`{piece}` is not in\n{text}");
    }
}

fn op_named<'m>(module: &'m Module, name: &str) -> &'m Op {
    let main = module.only_block(&module[module.top_level()[0]].regions[0]).unwrap();
    main.ops.iter().map(|&op| &module[op]).find(|op| op.location.name() == Some(name)).unwrap()
}

#[test]
fn every_model_verifies_and_its_text_parses_back() {
    for name in MODELS {
        assert!(tflite::recognises(&fixture(name)));
        let module = read(name);
        verify(&module).unwrap();
        let parsed = parse(&Source::new(name, print(&module, Form::Custom))).unwrap();
        assert_eq!(print(&parsed, Form::Generic), print(&module, Form::Generic));
    }
}

#[test]
fn options_and_quantisation_are_those_of_the_dialect() {
    assert_prints(
        "quantized",
        &[
            r#"(%arg0: tensor<?x4x4x1xf32> {tf_saved_model.index_path = ["image"]})"#,
            r#"(tensor<?x2x4x2xf32> {tf_saved_model.index_path = ["features"]})"#,
            "qtype = tensor<?x4x4x1x!quant.uniform<i8:f32, 0.0039215688593685627:-128>>",
            "!quant.uniform<i8<-127:127>:f32:0, {0.012373453006148338,0.015748031437397003}>",
            "dense<[[[[-81], [-12]], [[58], [127]]], [[[-36], [18]], [[73], [127]]]]>",
            r#"dilation_w_factor = 1 : i32, fused_activation_function = "RELU6", padding = "SAME""#,
            "stride_h = 2 : i32, stride_w = 1 : i32",
        ],
    );
}

#[test]
fn signatures_are_public_and_what_they_call_is_private() {
    assert_prints(
        "stateful",
        &[
            r#"func.func @count(%arg0: tensor<2x!tf_type.string> {tf_saved_model.index_path = ["words"]})"#,
            r#"tensor<f32> {tf_saved_model.index_path = ["total"]}"#,
            r#"tf_saved_model.exported_names = ["grow"]"#,
            r#""tfl.call_once"() <{session_init_function = "NoOp"}>"#,
            "func.func private @NoOp()",
            r#""tfl.while"(%arg1)"#,
            "func.call @while_cond(%arg2) : (tensor<?xf32>) -> tensor<i1>",
            "\"tfl.if\"(%arg0) ({\n      %2 = func.call @cond_true",
        ],
    );
}

#[test]
fn tables_variables_strings_and_flex_ops_keep_what_they_need() {
    assert_prints(
        "stateful",
        &[
            r#""tfl.hashtable"() <{key_dtype = !tf_type.string, table_id = "#,
            r#"dense<["one", "three"]> : tensor<2x!tf_type.string>"#,
            r#""tfl.var_handle"() <{container = "", shared_name = "Variable"}>"#,
            r#""tf.Erf"("#,
        ],
    );
}

#[test]
fn stablehlo_ops_have_their_records_and_their_bodies() {
    assert_prints(
        "stablehlo",
        &[
            "#stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}>",
            r#""tfl.maximum"(%arg2, %arg3)"#,
            "<{padding = dense<[[1, 0]]> : tensor<1x2xi64>, window_dimensions = array<i64: 2>, window_strides = array<i64: 2>}>",
        ],
    );
}

#[test]
fn rare_tensors_and_ops_lose_nothing() {
    assert_prints(
        "rare",
        &[
            r#"@main(%arg0: tensor<4xf32>) -> tensor<2x2xf32> attributes {tf.entry_function = {inputs = "x", outputs = "y"}}"#,
            r#""tfl.reshape"(%arg0, %0) : (tensor<4xf32>, tensor<2xi32>)"#,
            "dense<[[1, -1], [-8, 7]]> : tensor<2x2xi4>",
            "tfl.block_size = 2 : i32, tfl.scales = dense<[[5.000000e-01], [2.000000e+00]]>",
            "(tensor<2x2xf32>, tensor<2x2x!quant.any<i4:f32>>, none)",
            "segments = [0, 1, 1], indices = [1]>>, value = dense_resource<__elided__>",
            "dense<0.000000e+00> : tensor<2xf32>}> {tfl.is_variable}",
            r#"<group_name = "weights.bin", offset = 16, length = 8, packing = "plain">"#,
            r#""tfl.builtin_999""#,
            r#"{axis = -300 : i64, eps = 5.000000e-01 : f32, mode = {on = true}, names = ["a", 2]}, decomposition = @same}"#,
        ],
    );
}

#[test]
fn ops_are_named_after_their_outputs_and_constants_share_the_file() {
    let file = Bytes::from(fixture("rare"));
    let module = tflite::read("rare", file.clone()).unwrap();
    assert_eq!(&*op_named(&module, "dense").name, "tfl.fully_connected");
    let value = op_named(&module, "outside").attribute("value").unwrap().as_elements().unwrap();
    let ElementsData::Numbers(bytes) = &value.data else { panic!("{value:?}") };
    assert_eq!(bytes.as_ptr_range(), file[file.len() - 16..].as_ptr_range());
    assert_eq!(value.to_tensor().unwrap().as_slice::<f32>(), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn errors_name_the_place_and_the_cause() {
    let mut file = fixture("rare");
    file.pop();
    assert!(refusal(file).contains("tensor `outside`: an offset points past the end"));
    assert!(refusal(b"module {}".to_vec()).contains("lacks the identifier TFL3"));
    assert!(refusal(fixture("endless")).ends_with("reductions nest more than 16 deep"));
}

#[test]
fn no_damage_makes_the_reader_panic() {
    for name in MODELS {
        corruption::survives(tflite::read, &fixture(name));
    }
}
