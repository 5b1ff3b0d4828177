//! Weights that are too large for lowering to fold are laid out when the session opens, or when
//! they are packed. Either way the results are those of the ops as written.

use devplace_tensor::{DType, Scalar, Tensor};

use crate::{Bench, floats};

const BYTES: &str = "!quant.uniform<i8:f32, 0.03125:-7>";
const WEIGHTS: &str = "!quant.uniform<i8:f32, 0.0078125>";
const RESULTS: &str = "!quant.uniform<i8:f32, 2.0:5>";
/// So many that a sum could pass what `f32` holds exactly.
const TERMS: usize = 2500;

const DENSE: &str = r#""tfl.fully_connected"(%x, %w, %none) {keep_num_dims = true}"#;
const CONVOLUTION: &str =
    r#""tfl.conv_2d"(%x, %w, %none) {padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32}"#;

fn layer(op: &str, [input, weights, result]: [&str; 3], values: &[i8]) -> String {
    let shape = if op == DENSE { format!("8x{TERMS}") } else { format!("8x1x1x{TERMS}") };
    let (constant, stored) = if weights == "f32" { ("const", "f32") } else { ("qconst", "i8") };
    let bytes = |&value| match (value, stored) {
        (weight, "f32") => f32::from(weight).to_le_bytes().into(),
        (weight, _) => vec![weight as u8],
    };
    let hex: String = values.iter().flat_map(bytes).map(|byte| format!("{byte:02X}")).collect();
    format!(
        r#"
    !x = tensor<1x1x3x{TERMS}x{input}>
    !w = tensor<{shape}x{weights}>
    !y = tensor<1x1x3x8x{result}>
    func.func @main(%x: !x) -> !y {{
      %w = "tfl.pseudo_{constant}"() {{value = dense<"0x{hex}"> : tensor<{shape}x{stored}>}} : () -> !w
      %none = "tfl.no_value"() {{value}} : () -> none
      %y = {op} : (!x, !w, none) -> !y
      return %y : !y
    }}"#
    )
}

/// Rows of one sign have a large total, which must not cost the sum its last bits.
#[test]
fn a_float_input_is_summed_exactly() {
    let mut random = fastrand::Rng::with_seed(6);
    let weights: Vec<i8> = (0..8 * TERMS).map(|_| random.i8(60..)).collect();
    let text = layer(DENSE, ["f32", WEIGHTS, "f32"], &weights);
    let mut x = vec![0.0; 3 * TERMS];
    (x[0], x[TERMS]) = (255.0, 1e-40);
    let inputs = [floats(&[1, 1, 3, TERMS], &x)];
    let bench = Bench { folds: true, ..Bench::new(&["CPU:0"]) };
    let outputs = bench.with_session(&text, &inputs, |session| session.call(&inputs)).unwrap().0;
    let first = weights.iter().step_by(TERMS).map(|&weight| 255.0 * f32::from(weight) / 128.0);
    assert_eq!(outputs[0].as_slice::<f32>(), first.chain([0.0; 16]).collect::<Vec<_>>());
}

#[test]
fn no_call_lays_them_out() {
    let mut random = fastrand::Rng::with_seed(5);
    let kinds = [["f32"; 3], ["f32", WEIGHTS, "f32"], [BYTES, WEIGHTS, RESULTS]];
    for (op, types) in kinds.into_iter().flat_map(|types| [(DENSE, types), (CONVOLUTION, types)]) {
        let weights: Vec<i8> = (0..8 * TERMS).map(|_| random.i8(..)).collect();
        let text = layer(op, types, &weights);
        let dtype = if types[0] == BYTES { DType::I8 } else { DType::F32 };
        let values = (0..3 * TERMS).map(|_| Scalar::Int(random.i128(-40..50)));
        let inputs = [Tensor::from_scalars(dtype, &[1, 1, 3, TERMS], values)];
        let [as_written, folded] = [false, true].map(|folds| {
            let bench = Bench { folds, ..Bench::new(&["CPU:0"]) };
            let probes = devplace_runtime::Probes { profile: true, ..Default::default() };
            bench
                .with_session(&text, &inputs, |session| Ok(session.call_with(&inputs, probes)?))
                .unwrap()
        });
        assert_eq!(as_written.0, folded.0, "{op} of {types:?}");
        let kinds: Vec<_> = folded.1.profile.iter().map(|kernel| kernel.kind).collect();
        // Only a float input needs element-wise work, to be quantised.
        let is_hybrid = types[0] != BYTES && types[1] == WEIGHTS;
        let has_bytes = devplace_cpu::Cpu::new(None).unwrap().multiplies_bytes();
        if has_bytes && types[1] == WEIGHTS && (op == DENSE || !is_hybrid) {
            assert_eq!(kinds.last(), Some(&"int8 product"), "{op} of {types:?}: {kinds:?}");
        }
        if types[1] == "f32" || (has_bytes && !is_hybrid) {
            assert_eq!(kinds.len(), 1, "{op} of {types:?}: {kinds:?}");
        }
    }
}
