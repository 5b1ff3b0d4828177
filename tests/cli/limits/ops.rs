//! Ops that are past a limit.

use super::{Case, RUN, case, constant, function, lines, one_op};

const STRING: &str = "!tf_type.string";
const LIST: &str = "tensor<!tf_type.variant>";

/// The start of a grey image of 30,000 by 30,000 pixels.
const PNG: &str = r#""\89PNG\0D\0A\1A\0A\00\00\00\0DIHDR\00\00u0\00\00u0\08\00\00\00\00CL\A7f\00\00\00\00IDAT5\AF\06\1E""#;

pub fn all() -> Vec<Case> {
    let programs = tensorflow().into_iter().chain(stablehlo());
    programs.map(|(row, program)| case(row, RUN, "m.mlir", program)).collect()
}

/// A program that makes an empty list `%l0` with `length` places, and gives the length of `%l{last}`.
fn lists(length: usize, ops: &str, last: usize) -> String {
    let body = constant("%n", &length.to_string(), "i32")
        + &constant("%any", "-1", "i32")
        + &format!(
            r#"%l0 = "tf.TensorListReserve"(%any, %n) {{element_dtype = f32}} : (tensor<i32>, tensor<i32>) -> {LIST}
            {ops} %y = "tf.TensorListLength"(%l{last}) : ({LIST}) -> tensor<i32>"#
        );
    function(&[], "i32", &body)
}

fn tensorflow() -> Vec<(&'static str, String)> {
    let wrap = |n: usize| {
        format!(
            r#"%e{n} = "tf.EmptyTensorList"(%any, %any) {{element_dtype = !tf_type.variant}} : (tensor<i32>, tensor<i32>) -> {LIST}
            %l{} = "tf.TensorListPushBack"(%e{n}, %l{n}) : ({LIST}, {LIST}) -> {LIST}"#,
            n + 1
        )
    };
    let image = constant("%png", PNG, STRING)
        + &format!(r#"%y = "tf.DecodePng"(%png) : (tensor<{STRING}>) -> tensor<*xui8>"#);
    let (steps, weights) = (
        "4097x1x1xf32",
        "tensor<2x4xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<4xf32>",
    );
    let lstm = format!(
        r#"%y, %others:6 = "tf.BlockLSTM"(%a, %b, %c, %c, %d, %e, %e, %e, %f) :
        (tensor<i64>, tensor<{steps}>, tensor<1x1xf32>, tensor<1x1xf32>, {weights}) -> ({})"#,
        ["tensor<*xf32>"; 7].join(", ")
    );
    let pool = r#"{ksize = [1, 4097, 4097, 1], strides = [1, 1, 1, 1], padding = "SAME"}"#;
    vec![
        ("A window's taps, stride or reach", one_op("tf.MaxPool", &["1x2x2x1xf32"], pool, "*xf32")),
        (
            "Elements of an operand whose data gives a shape, bounds or axes",
            one_op("tf.Sum", &["2x2xf32", "257xi32"], "", "*xf32"),
        ),
        ("Elements of a tensor list", lists((1 << 26) + 1, "", 0)),
        ("Kinds of tensor and list inside one element of a list", lists(1, &lines(257, wrap), 257)),
        ("Samples of a decoded image", function(&[], "*xui8", &image)),
        (
            "Filters of `Mfcc`",
            one_op("tf.Mfcc", &["1x1x9xf32", "i32"], "{filterbank_channel_count = 1025}", "*xf32"),
        ),
        (
            "Steps of a fused LSTM",
            function(&["i64", steps, "1x1xf32", "2x4xf32", "1xf32", "4xf32"], "*xf32", &lstm),
        ),
        (
            "Steps of a fused LSTM",
            one_op("tfl.unidirectional_sequence_lstm", &[steps], "{time_major = true}", steps),
        ),
        (
            "Width and precision of `AsString`",
            one_op("tf.AsString", &["f32"], "{width = 4097}", STRING),
        ),
        (
            "A repeat count in a pattern, as in RE2",
            one_op("tf.StaticRegexFullMatch", &[STRING], r#"{pattern = "a{1001}"}"#, "i1"),
        ),
    ]
}

/// A region of the scalars `%v0` and `%v1`, which subtracts `steps` times and then does `last` to `%d`.
fn body(steps: usize, last: &str) -> String {
    let step = |n| format!("%v{} = stablehlo.subtract %v{}, %v0 : tensor<f32>", n + 2, n + 1);
    let last = last.replace("%d", &format!("%v{}", steps + 1));
    format!("({{\n^bb0(%v0: tensor<f32>, %v1: tensor<f32>):\n{}{last}\n}})", lines(steps, step))
}

fn stablehlo() -> Vec<(&'static str, String)> {
    let merging = |steps| body(steps, "stablehlo.return %d : tensor<f32>");
    let scatter = merging(2)
        + "{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
        scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}";
    let comparator = body(
        1,
        "%less = stablehlo.compare LT, %v0, %d : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1>",
    );
    let transform = "{fft_type = #stablehlo<fft_type RFFT>, fft_length = array<i64: 4194305>}";
    vec![
        (
            "Length of a Fourier transform",
            one_op("stablehlo.fft", &["4194305xf32"], transform, "2097153xcomplex<f32>"),
        ),
        (
            "Rows for StableHLO's `cholesky` and `triangular_solve`",
            one_op("stablehlo.cholesky", &["4097x4097xf32"], "", "4097x4097xf32"),
        ),
        (
            "Ops in the body of a StableHLO reduction, sort or scatter",
            one_op(
                "stablehlo.reduce",
                &["2xf32", "f32"],
                &(merging(5001) + "{dimensions = array<i64: 0>}"),
                "f32",
            ),
        ),
        (
            "Indices that may repeat, in a scatter whose body is no plain reduction",
            one_op("stablehlo.scatter", &["2xf32", "257x1xi32", "257xf32"], &scatter, "2xf32"),
        ),
        (
            "Elements of a sort whose comparator does not compare keys",
            one_op("stablehlo.sort", &["4097xf32"], &(comparator + "{dimension = 0}"), "4097xf32"),
        ),
    ]
}
