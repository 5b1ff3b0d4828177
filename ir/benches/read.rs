//! Times the parser on kinds of text, each at two sizes: `cargo bench -p devplace-ir`.

use std::time::{Duration, Instant};

use devplace_diagnostic::Source;
use devplace_ir::{Form, parse, print, verify};

const TENSOR: &str = "tensor<8x128xf32>";

/// Makes text whose size is in proportion to the count.
type Generator = fn(usize) -> String;

fn main() {
    let kinds: [(&str, Generator); 7] = [
        ("stablehlo", stablehlo),
        ("tf", tensorflow),
        ("tf_executor", executor),
        ("functions", functions),
        ("attributes", attributes),
        ("decimals", decimals),
        ("hexadecimal", hexadecimal),
    ];
    println!(
        "{:12}{:>8}{:>12}{:>12}{:>12}",
        "text", "MB", "read MB/s", "verify MB/s", "print MB/s"
    );
    for (name, generate) in kinds {
        for count in [10_000, 200_000] {
            let source = Source::new(name, generate(count));
            let megabytes = source.text().len() as f64 / 1e6;
            let module = parse(&source).expect("the text is valid");
            let times = [
                best_time(|| parse(&source)),
                best_time(|| verify(&module).expect("the module is valid")),
                best_time(|| print(&module, Form::Custom)),
            ];
            let [read, verify, print] = times.map(|time| megabytes / time.as_secs_f64());
            println!("{name:12}{megabytes:>8.1}{read:>12.0}{verify:>12.0}{print:>12.0}");
        }
    }
}

fn best_time<T>(run: impl Fn() -> T) -> Duration {
    let time = |_| {
        let start = Instant::now();
        let _result = std::hint::black_box(run());
        start.elapsed()
    };
    (0..5).map(time).min().unwrap_or_default()
}

/// A function in which each op turns `%(index - 1)` into `%index`.
fn chain(count: usize, op: impl Fn(usize, usize) -> String) -> String {
    let ops: String = (1..=count).map(|index| format!("    {}\n", op(index - 1, index))).collect();
    format!(
        "func.func @main(%0: {TENSOR}) -> {TENSOR} {{\n{ops}    return %{count} : {TENSOR}\n}}\n"
    )
}

fn stablehlo(count: usize) -> String {
    chain(count, |input, output| match output % 3 {
        0 => format!("%{output} = stablehlo.add %{input}, %0 : {TENSOR}"),
        1 => format!(
            "%{output} = stablehlo.transpose %{input}, dims = [0, 1] : ({TENSOR}) -> {TENSOR}"
        ),
        _ => format!(
            "%{output} = stablehlo.dot_general %{input}, %0, contracting_dims = [1] x [0], \
             precision = [DEFAULT, DEFAULT] : ({TENSOR}, {TENSOR}) -> {TENSOR}"
        ),
    })
}

fn matmul(input: usize) -> String {
    format!(
        "\"tf.MatMul\"(%{input}, %0) <{{transpose_a = false, transpose_b = true}}> \
         {{device = \"/device:GPU:0\"}} : ({TENSOR}, {TENSOR}) -> {TENSOR}"
    )
}

fn tensorflow(count: usize) -> String {
    chain(count, |input, output| format!("%{output} = {} loc(\"layer_{output}\")", matmul(input)))
}

fn executor(count: usize) -> String {
    let island =
        |index| format!("%{index}, %c{index} = tf_executor.island wraps {}\n", matmul(index - 1));
    let islands: String = (1..=count).map(island).collect();
    format!("func.func @main(%0: {TENSOR}) {{\ntf_executor.graph {{\n{islands}}}\nreturn\n}}\n")
}

fn functions(count: usize) -> String {
    let function = tensorflow(1);
    (0..count / 2).map(|index| function.replace("@main", &format!("@f{index}"))).collect()
}

/// One dictionary, in falling order of name.
fn attributes(count: usize) -> String {
    let entries: Vec<_> =
        (0..count).rev().map(|index| format!("key_{index:09} = {index} : i32")).collect();
    format!("module attributes {{{}}} {{}}", entries.join(", "))
}

fn constant(count: usize, values: &str) -> String {
    format!("%0 = stablehlo.constant dense<{values}> : tensor<{count}xf32>")
}

fn decimals(count: usize) -> String {
    let values: Vec<_> =
        (0..count * 5).map(|index| format!("{:.9}", (index as f32).sin())).collect();
    constant(values.len(), &format!("[{}]", values.join(", ")))
}

fn hexadecimal(count: usize) -> String {
    let digits: String = (0..count * 10).map(|index| format!("{index:08X}")).collect();
    constant(count * 10, &format!("\"0x{digits}\""))
}
