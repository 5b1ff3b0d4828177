//! Devices that fail, and calls that pass their limits.

use std::time::Duration;

use devplace_devices::DeviceId;
use devplace_gpu::Request;
use devplace_runtime::{CallStats, Event, Failure, FailureKind, Limits, Probes, Session};
use devplace_tensor::Tensor;

use crate::{Bench, floats};

const GPU: DeviceId = DeviceId(1);

/// Adds its input to a variable, and gives `-(total²)`. `MIDDLE` runs between two GPU partitions.
const COUNTER: &str = r#"
!f = tensor<2xf32>
!handle = tensor<!tf_type.resource<!f>>
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "total", type = !f, value = dense<0.0> : !f} : () -> ()
  func.func @step(%x: !f {tf_saved_model.index_path = ["x"]}, %total: !handle {tf_saved_model.bound_input = @total})
      -> (!f {tf_saved_model.index_path = ["y"]}) attributes {tf_saved_model.exported_names = ["step"]} {
    "tf.AssignAddVariableOp"(%total, %x) {device = "HOME"} : (!handle, !f) -> ()
    %now = "tf.ReadVariableOp"(%total) : (!handle) -> !f
    %square = "tf.Square"(%now) {device = "/gpu:0"} : (!f) -> !f
    %size = "tf.Abs"(%square) {device = "/cpu:0"} : (!f) -> !f
    MIDDLE
    %y = "tf.Neg"(%size) {device = "/gpu:0"} : (!f) -> !f
    return %y : !f
  }
}"#;

fn with_counter(home: &str, middle: &str, test: impl FnOnce(&Session)) {
    let text = COUNTER.replace("HOME", home).replace("MIDDLE", middle);
    let test = |session: &mut Session| {
        test(session);
        Ok(())
    };
    Bench::new(&["CPU:0", "GPU:0"]).with_session(&text, &[ones()], test).unwrap();
}

fn ones() -> Tensor {
    floats(&[2], &[1.0, 1.0])
}

/// A call in which the GPU is destroyed after this many events.
fn losing(session: &Session, events: usize) -> Result<(f32, CallStats), Failure> {
    let seen = std::cell::Cell::new(0);
    let watcher = |_: Event| {
        if seen.replace(seen.get() + 1) == events {
            session.gpu(GPU).unwrap().destroy();
        }
    };
    let probes = Probes { watcher: Some(&watcher), ..Probes::default() };
    let (outputs, stats) = session.call_with(&[ones()], probes)?;
    Ok((outputs[0].as_slice::<f32>()[0], stats))
}

#[test]
fn whenever_the_device_is_lost_the_cpu_stands_in_and_a_variable_changes_once() {
    // Computed, submitted, awaited, computed, submitted.
    for events in 0..5 {
        with_counter("/cpu:0", "", |session| {
            assert_eq!(losing(session, usize::MAX).unwrap().1.warnings.len(), 0);
            for expected in [-4.0, -9.0] {
                let (y, stats) = losing(session, events).unwrap();
                assert_eq!(y, expected, "after {events} events");
                let [warning] = &stats.warnings[..] else { panic!("{stats:?}") };
                let text = warning.message();
                assert!(text.starts_with("partition ") && text.contains("GPU:0"), "{text}");
                assert!(!stats.fallbacks.is_empty());
            }
        });
    }
}

#[test]
fn a_variable_whose_new_value_is_lost_is_computed_again() {
    // Submitted, awaited, computed, submitted.
    for events in 0..4 {
        with_counter("/gpu:0", "", |session| {
            let results = [(); 2].map(|()| losing(session, events).unwrap().0);
            assert_eq!(results, [-1.0, -4.0], "after {events} events");
        });
    }
}

#[test]
fn whichever_buffer_or_shader_is_refused_a_variable_changes_once() {
    for (home, request) in
        ["/cpu:0", "/gpu:0"].into_iter().flat_map(|x| [(x, Request::Buffer), (x, Request::Shader)])
    {
        let is_enough = |&granted: &usize| {
            let mut warnings = Vec::new();
            with_counter(home, "", |session| {
                let call = || losing(session, usize::MAX).unwrap();
                session.gpu(GPU).unwrap().ration(Some((request, granted)));
                let (first, stats) = call();
                session.gpu(GPU).unwrap().ration(None);
                let (second, later) = call();
                assert_eq!([first, second], [-1.0, -4.0], "{request:?} {granted} on {home}");
                assert_eq!(later.fallbacks.len(), 0, "the next call has the device again");
                warnings = stats.warnings;
            });
            assert!(warnings.iter().all(|warning| warning.message().starts_with("partition ")));
            warnings.is_empty()
        };
        assert!((0..100).find(is_enough) > Some(1), "{request:?} on {home}");
    }
}

#[test]
fn a_variable_that_only_the_lost_device_had_fails_every_call() {
    with_counter("/gpu:0", "", |session| {
        losing(session, usize::MAX).unwrap();
        for _ in 0..2 {
            let Failure { kind, diagnostic } = losing(session, 0).unwrap_err();
            let text = diagnostic.to_string();
            assert_eq!(kind, FailureKind::Device);
            assert!(text.contains("partition 0") && text.contains("variable `total`"), "{text}");
        }
    });
}

#[test]
fn a_call_that_has_changed_a_table_is_not_redone() {
    let insert = r#"
    %key = "tf.Const"() {value = dense<[1, 2]> : tensor<2xi64>} : () -> tensor<2xi64>
    %table = "tf.MutableHashTableV2"() {key_dtype = i64, value_dtype = f32} : () -> tensor<!tf_type.resource>
    "tf.LookupTableInsertV2"(%table, %key, %x) : (tensor<!tf_type.resource>, tensor<2xi64>, !f) -> () loc("insert")"#;
    with_counter("/gpu:0", insert, |session| {
        let text = losing(session, 1).unwrap_err().diagnostic.to_string();
        assert!(text.contains("GPU:0") && text.contains("`insert` would take effect"), "{text}");
        assert_eq!(losing(session, 0).unwrap().0, -1.0);
    });
}

const OUTER_PRODUCT: &str = r#"
func.func @main(%x: tensor<?x1xf32>) -> tensor<f32> {
  %axes = "tf.Const"() {value = dense<[0, 1]> : tensor<2xi32>} : () -> tensor<2xi32>
  %all = "tf.MatMul"(%x, %x) {transpose_b = true} : (tensor<?x1xf32>, tensor<?x1xf32>) -> tensor<?x?xf32> loc("outer")
  %most = "tf.Max"(%all, %axes) : (tensor<?x?xf32>, tensor<2xi32>) -> tensor<f32>
  return %most : tensor<f32>
}"#;

fn column(rows: usize) -> [Tensor; 1] {
    [floats(&[rows, 1], &vec![3.0; rows])]
}

#[test]
fn a_tensor_past_a_masked_limit_is_computed_by_the_cpu() {
    let mut bench = Bench::new(&["CPU:0", "GPU:0"]);
    bench.machine.mask(&mut bench.topology);
    let test = |session: &mut Session| {
        // 144 MB, where WebGPU promises 128 MiB.
        for (rows, falls_back) in [(6000, true), (2, false)] {
            let (outputs, stats) = session.call(&column(rows))?;
            assert_eq!(outputs, [floats(&[], &[9.0])]);
            assert_eq!(stats.fallbacks.is_empty(), !falls_back);
        }
        Ok(())
    };
    bench.with_session(OUTER_PRODUCT, &column(2), test).unwrap();
}

fn limited(limits: Limits) -> Bench {
    let mut bench = Bench::new(&["CPU:0"]);
    bench.machine.limits = limits;
    bench
}

/// The text of a call's refusal for passing a limit.
fn refusal(session: &Session, inputs: &[Tensor]) -> String {
    let failure = session.call_with(inputs, Probes::default()).unwrap_err();
    assert_eq!(failure.kind, FailureKind::Limit, "{}", failure.diagnostic);
    failure.diagnostic.to_string()
}

#[test]
fn an_arena_past_the_memory_limit_is_refused_and_the_session_goes_on() {
    let test = |session: &mut Session| {
        let text = refusal(session, &column(1000));
        assert!(text.contains("`outer`") && text.contains("limits.memory"), "{text}");
        session.call(&column(100))
    };
    let bench = limited(Limits { memory: Some(1 << 20), time: None });
    assert_eq!(
        bench.with_session(OUTER_PRODUCT, &column(2), test).unwrap().0,
        [floats(&[], &[9.0])]
    );
}

#[test]
fn a_cpu_that_has_no_room_to_stand_in_names_the_partition() {
    let mut bench = Bench::new(&["CPU:0", "GPU:0"]);
    bench.machine.limits.memory = Some(1 << 20);
    let test = |session: &mut Session| {
        session.gpu(GPU).unwrap().ration(Some((Request::Buffer, 0)));
        Ok(refusal(session, &column(1000)))
    };
    let text = bench.with_session(OUTER_PRODUCT, &column(2), test).unwrap();
    assert!(text.contains("limits.memory") && text.contains("partition 0"), "{text}");
}

#[test]
fn more_than_any_machine_has_is_refused() {
    // Each is within the limit on one tensor, and together they are 7.2 TB.
    let product = |i| {
        format!("%p{i} = stablehlo.dot %x, %y : (tensor<?x1xf32>, tensor<1x?xf32>) -> !square\n")
    };
    let names: Vec<String> = (0..500).map(|i| format!("%p{i}")).collect();
    let types = vec!["!square"; names.len()].join(", ");
    let text = format!(
        "!square = tensor<?x?xf32>\nfunc.func @main(%x: tensor<?x1xf32>, %y: tensor<1x?xf32>) -> ({types}) {{\n{}return {} : {types}\n}}",
        (0..names.len()).map(product).collect::<String>(),
        names.join(", ")
    );
    let [x] = column(60_000);
    let inputs = [x.clone(), x.reshaped(&[1, 60_000])];
    let test = |session: &mut Session| Ok(refusal(session, &inputs));
    let text = Bench::new(&["CPU:0"]).with_session(&text, &inputs, test).unwrap();
    assert!(text.contains("more than this machine has"), "{text}");
}

/// Pushes its input onto a list for as long as the input is positive.
const ENDLESS: &str = r#"
!list = tensor<!tf_type.variant<tensor<f32>>>
func.func @main(%x: tensor<f32>) -> tensor<i32> {
  %none = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %zero = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %empty = "tf.EmptyTensorList"(%none, %none) : (tensor<i32>, tensor<i32>) -> !list
  %full = "tf.WhileRegion"(%empty) ({
  ^bb0(%list: !list):
    %more = "tf.Greater"(%x, %zero) : (tensor<f32>, tensor<f32>) -> tensor<i1>
    "tf.Yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%list: !list):
    %longer = "tf.TensorListPushBack"(%list, %x) : (!list, tensor<f32>) -> !list
    "tf.Yield"(%longer) : (!list) -> ()
  }) {is_stateless = true} : (!list) -> !list loc("spin")
  %length = "tf.TensorListLength"(%full) : (!list) -> tensor<i32>
  return %length : tensor<i32>
}"#;

#[test]
fn an_endless_loop_ends_at_either_limit_and_is_named() {
    let time = Limits { time: Some(Duration::from_millis(200)), memory: None };
    let memory = Limits { time: None, memory: Some(100_000) };
    for (limits, key) in [(time, "limits.time"), (memory, "limits.memory")] {
        let inputs = [floats(&[], &[1.0])];
        let test = |session: &mut Session| Ok(refusal(session, &inputs));
        let text = limited(limits).with_session(ENDLESS, &inputs, test).unwrap();
        assert!(text.contains("the loop `spin`") && text.contains(key), "{text}");
    }
}
