//! Programs and machines that are past a limit.

use super::{Case, RUN, case, chain_of_calls, function, lines};

const AS_TENSORFLOW: &str = "place $FILE --devices CPU:0 --strategy tensorflow";
const ON_A_TPU: &str = "place $FILE --devices CPU:0,TPU:0";

pub fn all() -> Vec<Case> {
    let depth = "Depth of calls and regions";
    let cluster = r#""tf.TPUReplicateMetadata"() {_tpu_replicate = "step", num_replicas = 4097} : () -> ()
        %y = "tf.Neg"(%a) {_tpu_replicate = "step"} : (tensor<f32>) -> tensor<f32>"#;
    let replicas = "func.func @main() {\n".to_owned()
        + &"tf_device.replicate {n = 1024 : i32} {\n".repeat(2)
        + "tf_device.return\n}\ntf_device.return\n}\nreturn\n}";
    let devices = lines(4097, |number| format!("[[device]]\nname = 'CPU:{number}'"));
    vec![
        case(depth, "place $FILE --devices CPU:0", "m.pbtxt", chain_of_calls(129, 1)),
        case(depth, AS_TENSORFLOW, "tensorflow.pbtxt", chain_of_calls(129, 1)),
        case("Ops, with calls opened up", RUN, "m.pbtxt", chain_of_calls(30, 2)),
        case(
            "Ops in called functions, under `--strategy tensorflow`",
            AS_TENSORFLOW,
            "m.pbtxt",
            chain_of_calls(3, 200),
        ),
        case("Replicas of a TPU cluster", ON_A_TPU, "m.mlir", function(&["f32"], "f32", cluster)),
        case("Ops in all replicas", ON_A_TPU, "m.mlir", replicas),
        case("Devices", "place identity.mlir --topology $FILE", "t.toml", devices),
        case("Threads", "run $FILE --threads 1025", "m.mlir", ""),
    ]
}
