//! Each op against the results of TensorFlow and JAX, which `reference/make.py` records.

use devplace_tensor::{DType, Scalar, Tensor};
use serde::Deserialize;

use crate::Bench;

const CASES: &str = include_str!("../reference/cases.jsonl");

#[derive(Deserialize)]
struct Case {
    name: String,
    program: String,
    inputs: Vec<Value>,
    /// None where the framework reports an error.
    outputs: Option<Vec<Value>>,
}

#[derive(Deserialize)]
struct Value {
    r#type: String,
    shape: Vec<usize>,
    data: Data,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Data {
    Hex(String),
    Strings(Vec<String>),
}

impl Value {
    fn tensor(&self) -> Tensor {
        let hex = match &self.data {
            Data::Strings(all) => {
                return Tensor::from_strings(&self.shape, all.iter().map(String::as_bytes));
            }
            Data::Hex(hex) => hex,
        };
        let dtype = match self.r#type.as_str() {
            "f32" => DType::F32,
            "f16" => DType::F16,
            "i64" => DType::I64,
            "i32" => DType::I32,
            "i8" => DType::I8,
            "ui8" => DType::U8,
            "i1" => DType::Bool,
            other => panic!("{other}"),
        };
        let bytes =
            (0..hex.len()).step_by(2).map(|i| u8::from_str_radix(&hex[i..i + 2], 16).unwrap());
        Tensor::from_bytes(dtype, &self.shape, bytes.collect::<Vec<_>>().into())
    }
}

impl Case {
    fn text(&self, ranked: bool) -> String {
        self.inputs.iter().enumerate().fold(self.program.clone(), |text, (i, input)| {
            let sizes = if ranked {
                input.shape.iter().map(|n| format!("{n}x")).collect()
            } else {
                "*x".to_owned()
            };
            text.replace(&format!("${i}"), &format!("tensor<{sizes}{}>", input.r#type))
        })
    }

    /// The number of shaders dispatched, or how the result is wrong.
    fn run(&self, bench: &Bench, ranked: bool) -> Result<usize, String> {
        let inputs: Vec<Tensor> = self.inputs.iter().map(Value::tensor).collect();
        match (
            bench.with_session(&self.text(ranked), &inputs, |session| session.call(&inputs)),
            &self.outputs,
        ) {
            (Ok((outputs, stats)), Some(expected)) => {
                assert!(stats.fallbacks.is_empty() && outputs.len() == expected.len());
                for (position, (got, expected)) in
                    outputs.iter().zip(expected.iter().map(Value::tensor)).enumerate()
                {
                    let same_type =
                        (got.dtype(), got.shape()) == (expected.dtype(), expected.shape());
                    let differs = got
                        .scalars()
                        .zip(expected.scalars())
                        .enumerate()
                        .find(|(_, (a, b))| !is_close(a, b));
                    if !same_type || differs.is_some() {
                        return Err(format!(
                            "output {position} is {got:?}, not {expected:?}: {differs:?}"
                        ));
                    }
                }
                Ok(stats.wgpu_kernels)
            }
            (Err(_), None) => Ok(0),
            (Ok((outputs, _)), None) => Err(format!("gave {outputs:?}, not an error")),
            (Err(error), Some(_)) => Err(error.to_string()),
        }
    }
}

fn is_close(got: &Scalar, expected: &Scalar) -> bool {
    match (got, expected) {
        (Scalar::Float(a), Scalar::Float(b)) if b.is_finite() => {
            (a - b).abs() <= 1e-5 * (1.0 + b.abs())
        }
        (Scalar::Float(a), Scalar::Float(b)) if b.is_nan() => a.is_nan(),
        _ => got == expected,
    }
}

/// Gives the number of cases that dispatched a shader.
fn run_all(devices: &[&str], ranked: bool) -> usize {
    let bench = Bench::new(devices);
    let (mut on_gpu, mut failures) = (0, Vec::new());
    for (line, case) in
        CASES.lines().map(|line| serde_json::from_str::<Case>(line).unwrap()).enumerate()
    {
        match case.run(&bench, ranked) {
            Ok(shaders) => on_gpu += usize::from(shaders > 0),
            Err(why) => failures.push(format!("{} (line {}): {why}", case.name, line + 1)),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    on_gpu
}

#[test]
fn on_the_cpu_with_static_sizes() {
    assert_eq!(run_all(&["CPU:0"], true), 0);
}

#[test]
fn on_the_cpu_with_symbolic_sizes() {
    assert_eq!(run_all(&["CPU:0"], false), 0);
}

#[test]
fn on_the_gpu_with_symbolic_sizes() {
    assert!(run_all(&["CPU:0", "GPU:0"], false) > CASES.lines().count() * 3 / 4);
}

#[test]
fn every_op_with_a_lowering_is_in_a_test() {
    let tests = [CASES, include_str!("state.rs")].concat().replace('\\', "");
    let is_tested =
        |op: &str| [" ", "\"", "("].iter().any(|end| tests.contains(&format!("{op}{end}")));
    let untested: Vec<_> = devplace_lower::supported_ops().filter(|op| !is_tested(op)).collect();
    // Only a GraphDef feeds a placeholder, which the tests of the command line do.
    assert_eq!(untested, ["tf.Placeholder"]);
}
