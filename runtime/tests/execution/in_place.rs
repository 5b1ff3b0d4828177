//! A loop updates its table where it is, and never one that something else still reads.

use std::time::Duration;

use devplace_runtime::Probes;
use devplace_tensor::Tensor;

use crate::{Bench, floats};

const DEVICES: [&[&str]; 2] = [&["CPU:0"], &["CPU:0", "GPU:0"]];

/// Writes `%x` to each row of `%start` in turn. `%kept` is what `keep` was in the last round.
fn filling(start: &str, keep: &str, results: &str) -> String {
    format!(
        r#"
    !i = tensor<i32>
    !t = tensor<4x1xf32>
    func.func @main(%x: tensor<1x1xf32>, %given: !t) -> (!t, !t) {{
      %zero = stablehlo.constant dense<0> : !i
      %one = stablehlo.constant dense<1> : !i
      %rows = stablehlo.constant dense<4> : !i
      %made = stablehlo.negate %given : !t
      %i_end, %full, %kept = stablehlo.while(%i = %zero, %old = {start}, %other = %given) : !i, !t, !t cond {{
        %more = stablehlo.compare LT, %i, %rows : (!i, !i) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      }} do {{
        %new = stablehlo.dynamic_update_slice %old, %x, %i, %zero : (!t, tensor<1x1xf32>, !i, !i) -> !t
        %next = stablehlo.add %i, %one : !i
        %change = stablehlo.subtract %new, %old : !t
        stablehlo.return %next, %new, {keep} : !i, !t, !t
      }}
      return {results} : !t, !t
    }}"#
    )
}

fn inputs() -> [Tensor; 2] {
    [floats(&[1, 1], &[9.0]), floats(&[4, 1], &[1.0, 2.0, 3.0, 4.0])]
}

#[test]
fn a_table_that_is_read_again_keeps_its_values() {
    for (start, keep, second, expected) in [
        ("%made", "%other", "%made", [-1.0, -2.0, -3.0, -4.0]),
        ("%given", "%other", "%kept", [1.0, 2.0, 3.0, 4.0]),
        ("%made", "%old", "%kept", [9.0, 9.0, 9.0, -4.0]),
        ("%made", "%change", "%kept", [0.0, 0.0, 0.0, 13.0]),
        ("%made", "%new", "%kept", [9.0; 4]),
    ] {
        let text = filling(start, keep, &format!("%full, {second}"));
        for devices in DEVICES {
            let calls = Bench::new(devices).with_session(&text, &inputs(), |session| {
                let first = session.call(&inputs())?.0;
                // One call's result is the next one's input, and the caller still has it.
                session.call(&[floats(&[1, 1], &[0.0]), first[0].clone()])?;
                Ok(first)
            });
            let expected = [floats(&[4, 1], &[9.0; 4]), floats(&[4, 1], &expected)];
            assert_eq!(calls.unwrap(), expected, "{start}, {keep} on {devices:?}");
        }
    }
}

#[test]
fn a_loop_copies_only_a_table_that_is_read_again() {
    for (keep, is_copied) in [("%other", false), ("%old", true)] {
        let text = filling("%made", keep, "%full, %kept");
        for devices in DEVICES {
            let stats = Bench::new(devices).with_session(&text, &inputs(), |session| {
                let probes = Probes { profile: true, ..Probes::default() };
                Ok(session.call_with(&inputs(), probes)?.1)
            });
            let kernels = stats.unwrap().profile;
            let scatter = kernels.iter().position(|kernel| kernel.kind == "scatter").unwrap();
            let copy = &kernels[scatter - 1];
            assert_eq!((copy.kind, copy.count), ("copy", 4));
            // A kernel that was left out has no time at all.
            assert_eq!(copy.duration != Duration::ZERO, is_copied, "{keep} on {devices:?}");
        }
    }
}
