//! Tensors and files that are past a limit.

use super::binary::{bytecode, shared_op_codes};
use super::{Case, OPT, RUN, case, chain_of_calls, constant, function, lines, one_op};

const INPUT: &str = "run identity.mlir --devices CPU:0 --input 0=$FILE";

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inner, &close.repeat(depth)].concat()
}

fn graph_constant(sizes: &[usize], values: &str) -> String {
    let sizes = lines(sizes.len(), |axis| format!("dim {{ size: {} }}", sizes[axis]));
    format!(
        "node {{ name: 'c' op: 'Const' attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} attr {{ key: 'value'
        value {{ tensor {{ dtype: DT_FLOAT tensor_shape {{ {sizes} }} float_val: [{values}] }} }} }} }}"
    )
}

pub fn tensors() -> Vec<Case> {
    let (axes, size) = ("Axes of a tensor", "One tensor that is read or computed");
    let ones = ["1"; 65].join(",");
    let npy = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({ones})}}");
    let safe = format!(r#"{{"0": {{"dtype": "F32", "shape": [{ones}], "data_offsets": [0, 4]}}}}"#);
    let splat = |ty: &str| function(&[], ty, &constant("%y", "1.0", ty));
    let negate = |ty: &str| one_op("tf.Neg", &[ty], "", ty);
    let reshape = constant("%s", "1", "65xi32")
        + r#"%y = "tf.Reshape"(%a, %s) : (tensor<f32>, tensor<65xi32>) -> tensor<*xf32>"#;
    vec![
        case(axes, OPT, "m.mlir", splat(&("1x".repeat(65) + "f32"))),
        case(axes, RUN, "reshape.mlir", function(&["f32"], "*xf32", &reshape)),
        case(axes, OPT, "m.pbtxt", graph_constant(&[1; 65], "1")),
        case(axes, OPT, "m.mlirbc", bytecode("op", &[[&[20, 65][..], &[2; 66]].concat()])),
        case(axes, INPUT, "x.json", nested("[", "1", "]", 65)),
        case(
            axes,
            INPUT,
            "x.npy",
            [&b"\x93NUMPY\x01\0"[..], &[npy.len() as u8, 0], npy.as_bytes(), &[0; 4]].concat(),
        ),
        case(
            axes,
            INPUT,
            "x.safetensors",
            [&(safe.len() as u64).to_le_bytes(), safe.as_bytes(), &[0; 4]].concat(),
        ),
        case(size, RUN, "constant.mlir", splat("4294967297xf32")),
        case(size, RUN, "input.mlir", negate("4294967297xf32")),
        case(size, OPT, "m.pbtxt", graph_constant(&[(1 << 32) + 1], "1")),
        case(
            "Elements of a tensor that is only placed",
            "place $FILE --devices CPU:0",
            "m.mlir",
            negate("16777216x16777217xf32"),
        ),
        case(
            "Elements or lists of an output in JSON",
            "run $FILE --devices CPU:0 --output 0=y.json",
            "m.mlir",
            splat("268435457x0xf32"),
        ),
    ]
}

pub fn mlir() -> Vec<Case> {
    let nesting = "Nesting in MLIR text and bytecode";
    let doubling =
        |count| "#a0 = 1\n".to_owned() + &lines(count, |n| format!("#a{} = [#a{n}, #a{n}]", n + 1));
    let uses =
        |attribute: &str| lines(9000, |_| format!(r#""a.b"() {{x = {attribute}}} : () -> ()"#));
    let blob = format!(
        "{{-# dialect_resources: {{builtin: {{blob: \"0x{}\"}}}} #-}}",
        "01".repeat(500_004)
    );
    let all_uses = "All uses of MLIR aliases and resources, written out";
    let counting = |op: &str, times| function(&["i32"], "i32", &lines(times, |_| op.into()));
    let switch = |count| format!("tf_executor._SwitchN %a, %a of {count} : tensor<i32>");
    let counted = "Results that one MLIR op counts and does not list";
    let tuples = (1..60).map(|next| vec![23, 2, next, next]).chain([vec![9]]);
    let future = [vec![42, 1, 1], [&[23, 200][..], &[2; 200]].concat(), vec![9]];
    vec![
        case(nesting, OPT, "m.mlir", nested("module {", "", "}", 129)),
        case(nesting, OPT, "m.mlirbc", bytecode("op", &[vec![23, 1, 0]])),
        case("An MLIR alias, written out", OPT, "m.mlir", doubling(60)),
        case(all_uses, OPT, "aliases.mlir", doubling(15) + &uses("#b.c<#a15>")),
        case(
            all_uses,
            OPT,
            "resources.mlir",
            uses("dense_resource<blob> : tensor<500000xi1>") + &blob,
        ),
        case(counted, OPT, "switch.mlir", counting(&switch(1_048_577), 1)),
        case(
            counted,
            OPT,
            "replicate.mlir",
            counting(
                "tf_device.replicate {n = 1048577 : i32} { tf_device.return %a : tensor<i32> }",
                1,
            ),
        ),
        case(
            "Inputs and outputs that a model counts and does not list",
            OPT,
            "m.mlir",
            counting(&switch(60_000), 9000),
        ),
        case(
            "Shared attributes and types of bytecode, written out",
            OPT,
            "m.mlirbc",
            bytecode("op", &tuples.collect::<Vec<_>>()),
        ),
        case("The name of an op in bytecode", OPT, "m.mlirbc", bytecode(&"x".repeat(257), &[])),
        case(
            "A type inside a buffer or a future in bytecode",
            OPT,
            "m.mlirbc",
            bytecode("op", &future),
        ),
    ]
}

pub fn others() -> Vec<Case> {
    let unpack =
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
        node { name: 'y' op: 'Unpack' input: 'x' attr { key: 'T' value { type: DT_FLOAT } }
        attr { key: 'num' value { i: 2000000000 } } }";
    let generic = format!(
        "node {{ name: 'call' op: 'f' attr {{ key: 'a' value {{ s: '{}' }} }} }}
        library {{ function {{ signature {{ name: 'f' attr {{ name: 'a' type: 'string' }} }} }} }}",
        "x".repeat(2049)
    );
    let restoring = |depth, width| {
        format!(
            "meta_graphs {{ meta_info_def {{ tags: 'serve' }} graph_def {{ {} }}
            saver_def {{ restore_op_name: 'call' }} signature_def {{ key: 'main' value {{}} }} }}",
            chain_of_calls(depth, width)
        )
    };
    let endless = include_bytes!("../../../formats/tests/tflite/endless.tflite");
    vec![
        case("Nesting in a protocol buffer", OPT, "m.pbtxt", nested("a {", "", "}", 101)),
        // Each byte opens a group of an unknown field.
        case("Nesting in a protocol buffer", OPT, "m.pb", [0x7b; 102]).saying("recursion limit"),
        case("Nesting in JSON", INPUT, "x.json", nested("[", "1", "]", 128))
            .saying("recursion limit"),
        case(
            "Nesting in TOML",
            "place $FILE",
            "job.toml",
            format!("model = {}", nested("[", "1", "]", 81)),
        )
        .saying("max recursion depth"),
        case("Inputs and outputs that a model counts and does not list", OPT, "m.pbtxt", unpack),
        case(
            "TensorFlow constants that repeat their last value",
            OPT,
            "m.pbtxt",
            graph_constant(&[(1 << 26) + 3], "1, 2"),
        ),
        case("Attributes given to a generic TensorFlow function", OPT, "m.pbtxt", generic),
        case("Calls in a SavedModel's restore op", OPT, "saved_model.pbtxt", restoring(15, 5)),
        case(
            "Depth of calls in a SavedModel's restore op",
            OPT,
            "saved_model.pbtxt",
            restoring(16, 1),
        ),
        case(
            "Shared tables of a TFLite file, written out",
            OPT,
            "m.tflite",
            shared_op_codes(10_000),
        ),
        case("Nesting of reductions in a TFLite file", OPT, "m.tflite", endless),
    ]
}
