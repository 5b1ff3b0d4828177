//! The order in which a call sets its devices to work, and its profile.

use std::cell::RefCell;

use devplace_devices::DeviceId;
use devplace_runtime::{Event, Probes, Session, Timed};
use devplace_tensor::Tensor;

use crate::{Bench, floats};

const SIDE: usize = 256;

/// The events of a call, such as `submit 1` for the first GPU. Each line of `ops` is a result's
/// name, a device, an op and its operands, and the last one gives the output.
fn events(ops: &str) -> String {
    let op = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [result, device, op, operands @ ..] = &words[..] else { panic!("{line}") };
        let (types, operands) = (vec!["!m"; operands.len()].join(", "), operands.join(", "));
        format!("{result} = \"tf.{op}\"({operands}) {{device = \"/{device}\"}} : ({types}) -> !m\n")
    };
    let body: String = ops.trim().lines().map(op).collect();
    let text = format!(
        "!m = tensor<{SIDE}x{SIDE}xf32>\nfunc.func @main(%x: !m) -> !m {{\n{body}return %y : !m\n}}"
    );
    watched(&text, &[floats(&[SIDE, SIDE], &[0.5; SIDE * SIDE])])
}

fn watched(text: &str, inputs: &[Tensor]) -> String {
    let events = RefCell::new(Vec::new());
    let watcher = |event| {
        events.borrow_mut().push(match event {
            Event::Submitted(seat) => format!("submit {}", seat.device.0),
            Event::Awaited(seat) => format!("await {}", seat.device.0),
            Event::Computed(_) => "compute".into(),
        });
    };
    let probes = Probes { watcher: Some(&watcher), ..Probes::default() };
    let call = |session: &mut Session| Ok(session.call_with(inputs, probes)?);
    Bench::new(&["CPU:0", "GPU:0", "GPU:1"]).with_session(text, inputs, call).unwrap();
    events.into_inner().join(", ")
}

#[test]
fn an_accelerator_gets_its_work_before_the_cpu_does_its_own() {
    let side_by_side = "
        %own cpu:0 Neg %x
        %far gpu:0 Square %x
        %y cpu:0 AddV2 %own %far";
    assert_eq!(events(side_by_side), "submit 1, compute, await 1, compute");
}

#[test]
fn the_cpu_first_does_only_what_an_accelerator_needs() {
    let after_a_start = "
        %own cpu:0 MatMul %x %x
        %start cpu:0 Neg %x
        %far gpu:0 Square %start
        %y cpu:0 AddV2 %own %far";
    assert_eq!(events(after_a_start), "compute, submit 1, compute, await 1, compute");
}

#[test]
fn replicas_that_visit_the_host_keep_both_accelerators_busy() {
    let replicas = "
        %a0 gpu:0 Square %x
        %b0 cpu:0 Neg %a0
        %c0 gpu:0 Square %b0
        %a1 gpu:1 Square %x
        %b1 cpu:0 Neg %a1
        %c1 gpu:1 Square %b1
        %y cpu:0 AddV2 %c0 %c1";
    let visits = "await 1, compute, submit 1, await 2, compute, submit 2";
    assert_eq!(
        events(replicas),
        format!("submit 1, submit 2, {visits}, await 1, await 2, compute")
    );
}

#[test]
fn partitions_that_can_fault_overlap_too_and_report_their_faults() {
    let text = r#"
    func.func @main(%x: tensor<2xf32>, %at: tensor<1xi32>) -> tensor<1xf32> {
      %0 = "tf.Gather"(%x, %at) {device = "/gpu:0"} : (tensor<2xf32>, tensor<1xi32>) -> tensor<1xf32> loc("first")
      %1 = "tf.Gather"(%x, %at) {device = "/gpu:1"} : (tensor<2xf32>, tensor<1xi32>) -> tensor<1xf32>
      %y = "tf.AddV2"(%0, %1) {device = "/cpu:0"} : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xf32>
      return %y : tensor<1xf32>
    }"#;
    let inputs = |at: i32| [floats(&[2], &[1.0, 2.0]), Tensor::from_vec(&[1], vec![at])];
    let events = watched(text, &inputs(1));
    assert!(events.starts_with("submit 1, submit 2, await"), "{events}");
    let test = |session: &mut Session| {
        let error = session.call(&inputs(2)).unwrap_err();
        assert!(error.message().starts_with("`first`"), "{error}");
        session.gpu(DeviceId(1)).unwrap().destroy();
        session.call(&inputs(1))
    };
    let bench = Bench::new(&["CPU:0", "GPU:0", "GPU:1"]);
    assert_eq!(bench.with_session(text, &inputs(1), test).unwrap().0, [floats(&[1], &[4.0])]);
}

const POWERS: &str = r#"
!i = tensor<i32>
!m = tensor<2x2xf32>
func.func @main(%n: !i, %x: !m) -> !m {
  %zero = stablehlo.constant dense<0> : !i
  %one = stablehlo.constant dense<1> : !i
  %end:2 = stablehlo.while(%i = %zero, %power = %x) : !i, !m cond {
    %more = stablehlo.compare LT, %i, %n : (!i, !i) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : !i
    %product = stablehlo.dot %power, %x : (!m, !m) -> !m
    %size = stablehlo.abs %product : !m
    stablehlo.return %next, %size : !i, !m
  }
  return %end#1 : !m
}"#;

#[test]
fn a_profile_adds_up_the_rounds_of_a_loop() {
    let swap = floats(&[2, 2], &[0.0, 1.0, 1.0, 0.0]);
    let inputs = |rounds: i32| [Tensor::from_vec(&[], vec![rounds]), swap.clone()];
    for devices in [&["CPU:0"][..], &["CPU:0", "GPU:0"]] {
        let test = |session: &mut Session| {
            assert!(session.call(&inputs(2))?.1.profile.is_empty());
            let probes = Probes { profile: true, ..Probes::default() };
            let (_, short) = session.call_with(&inputs(2), probes)?;
            let (outputs, long) = session.call_with(&inputs(30), probes)?;
            assert_eq!(outputs, std::slice::from_ref(&swap));
            assert_eq!(short.profile.len(), long.profile.len());
            Ok(long.profile)
        };
        let profile = Bench::new(devices).with_session(POWERS, &inputs(1), test).unwrap();
        let of_kind = |kind| profile.iter().find(|entry| entry.kind == kind);
        let Some(Timed { device, ops, count, duration, .. }) = of_kind("matmul") else {
            panic!("{profile:?}")
        };
        assert_eq!((device.0, ops.len(), *count), (devices.len() - 1, 2, 30));
        assert!(!duration.is_zero() && profile.is_sorted_by_key(|entry| entry.start));
        assert_eq!(of_kind("transfer").is_some(), devices.len() > 1);
    }
}

#[test]
fn calls_that_change_nothing_do_not_wait_for_each_other() {
    let inputs = [Tensor::from_vec(&[], vec![3]), floats(&[2, 2], &[1.0; 4])];
    let test = |session: &mut Session| {
        // At each of this call's events, a whole other call runs.
        let meanwhile = |_| assert!(session.call(&inputs).is_ok());
        Ok(session.call_with(&inputs, Probes { watcher: Some(&meanwhile), ..Probes::default() })?.0)
    };
    let outputs = Bench::new(&["CPU:0", "GPU:0"]).with_session(POWERS, &inputs, test).unwrap();
    assert_eq!(outputs, [floats(&[2, 2], &[8.0; 4])]);
}
