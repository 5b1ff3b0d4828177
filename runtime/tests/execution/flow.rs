//! Variables in branches and loops, what is hoisted, and calls from several threads.

use std::thread;

use devplace_runtime::Session;
use devplace_tensor::Tensor;

use crate::Bench;

fn scalar<T: devplace_tensor::Element>(value: T) -> Tensor {
    Tensor::from_vec(&[], vec![value])
}

/// The first result of each call, which takes one integer, on both back ends.
fn results(text: &str, inputs: &[i32]) -> Vec<i32> {
    let calls = |session: &mut Session| {
        let call = |&input| Ok(session.call(&[scalar(input)])?.0[0].as_slice::<i32>()[0]);
        inputs.iter().map(call).collect::<Result<Vec<_>, _>>()
    };
    let text =
        format!("!i = tensor<i32>\n!b = tensor<i1>\n!v = tensor<!tf_type.resource<!i>>\n{text}");
    let [on_cpu, on_gpu] = [&["CPU:0"][..], &["CPU:0", "GPU:0"]]
        .map(|devices| Bench::new(devices).with_session(&text, &[scalar(0)], calls).unwrap());
    assert_eq!(on_cpu, on_gpu);
    on_cpu
}

#[test]
fn a_global_that_a_branch_in_a_loop_stores_lasts_between_calls() {
    // Adds the odd numbers below its input.
    let text = r#"
    ml_program.global private mutable @total(dense<100> : !i) : !i
    ml_program.global private @one(dense<1> : !i) : !i
    func.func @main(%n: !i) -> !i {
      %one = ml_program.global_load_const @one : !i
      %zero = stablehlo.constant dense<0> : !i
      %end = stablehlo.while(%i = %zero) : !i cond {
        %more = stablehlo.compare LT, %i, %n : (!i, !i) -> !b
        stablehlo.return %more : !b
      } do {
        %odd = stablehlo.and %i, %one : !i
        "stablehlo.case"(%odd) ({
          stablehlo.return
        }, {
          %old = ml_program.global_load @total : !i
          %new = stablehlo.add %old, %i : !i
          ml_program.global_store @total = %new : !i
          stablehlo.return
        }) : (!i) -> ()
        %next = stablehlo.add %i, %one : !i
        stablehlo.return %next : !i
      }
      %total = ml_program.global_load @total : !i
      return %total : !i
    }"#;
    assert_eq!(results(text, &[6, 0, 4]), [109, 109, 113]);
}

#[test]
fn a_variable_that_a_loop_is_the_first_to_read_lasts_for_every_round() {
    let text = r#"
    ml_program.global private mutable @step(dense<2> : !i) : !i
    func.func @main(%n: !i) -> !i {
      %zero = stablehlo.constant dense<0> : !i
      %end = stablehlo.while(%i = %zero) : !i cond {
        %more = stablehlo.compare LT, %i, %n : (!i, !i) -> !b
        stablehlo.return %more : !b
      } do {
        %step = ml_program.global_load @step : !i
        %next = stablehlo.add %i, %step : !i
        stablehlo.return %next : !i
      }
      ml_program.global_store @step = %end : !i
      return %end : !i
    }"#;
    assert_eq!(results(text, &[5, 13]), [6, 18]);
}

#[test]
fn an_indexed_switch_takes_its_last_arm_for_any_other_index() {
    let text = r#"
    func.func @main(%n: !i) -> !i {
      %y = tf_executor.graph {
        %arms:2, %c0 = tf_executor._SwitchN %n, %n of 2 : !i
        %negated, %c1 = tf_executor.island wraps "tf.Neg"(%arms#1) : (!i) -> !i
        %merged, %which, %c2 = tf_executor.Merge %negated, %arms#0 : !i
        tf_executor.fetch %merged : !i
      }
      return %y : !i
    }"#;
    assert_eq!(results(text, &[0, 1, 5, -2]), [0, -1, -5, 2]);
}

#[test]
fn an_initialiser_runs_once() {
    let text = r#"
    func.func @main(%x: !i) -> !i {
      "tfl.call_once"() {session_init_function = "start"} : () -> ()
      %v = "tfl.var_handle"() {container = "", shared_name = "v"} : () -> tensor<!tf_type.resource>
      %old = "tfl.read_variable"(%v) : (tensor<!tf_type.resource>) -> !i
      %new = stablehlo.add %old, %x : !i
      "tfl.assign_variable"(%v, %new) : (tensor<!tf_type.resource>, !i) -> ()
      return %new : !i
    }
    func.func private @start() {
      %v = "tfl.var_handle"() {container = "", shared_name = "v"} : () -> tensor<!tf_type.resource>
      %ten = "tfl.pseudo_const"() {value = dense<10> : !i} : () -> !i
      "tfl.assign_variable"(%v, %ten) : (tensor<!tf_type.resource>, !i) -> ()
      return
    }"#;
    assert_eq!(results(text, &[1, 2]), [11, 13]);
}

#[test]
fn a_reference_stands_for_the_latest_value() {
    let text = r#"
    !r = tensor<!tf_type.int32ref>
    func.func @main(%x: !i) -> !i {
      %v = "tf.VariableV2"() {container = "", shape = #tf_type.shape<>, shared_name = ""} : () -> !r
      %set = "tf.Assign"(%v, %x) : (!r, !i) -> !r
      %twice = "tf.AssignAdd"(%set, %v) : (!r, !r) -> !r
      %square = "tf.Mul"(%twice, %v) : (!r, !r) -> !i
      %less = "tf.AssignSub"(%v, %square) : (!r, !i) -> !r
      %is_set = "tf.IsVariableInitialized"(%v) : (!r) -> !b
      %result = "tf.SelectV2"(%is_set, %less, %x) : (!b, !r, !i) -> !i
      return %result : !i
    }"#;
    assert_eq!(results(text, &[3]), [6 - 36]);
}

#[test]
fn an_ifrt_call_gets_the_variables_behind_its_keys() {
    let text = r#"
    func.func @main(%x: !i) -> (!i, !b, tensor<0xi32>) {
      %v = "tf.VarHandleOp"() {container = "", shared_name = "v"} : () -> !v
      "tf.AssignVariableOp"(%v, %x) : (!v, !i) -> ()
      %key, %value = "tf.IfrtLoadVariable"(%v) : (!v) -> (tensor<!tf_type.string>, !i)
      %y = "tf.IfrtCall"(%key, %x) {program_id = 7 : i64, variable_arg_indices = [0 : i32]} : (tensor<!tf_type.string>, !i) -> !i
      %is_set = "tf.VarIsInitializedOp"(%v) : (!v) -> !b
      %shape = "tf.VariableShape"(%v) : (!v) -> tensor<0xi32>
      return %y, %is_set, %shape : !i, !b, tensor<0xi32>
    }
    func.func private @program(%a: !i, %b: !i) -> !i attributes {tfrt_ifrt_serving.program_id = 7 : i64} {
      %y = "tf.Mul"(%a, %b) : (!i, !i) -> !i
      return %y : !i
    }"#;
    assert_eq!(results(text, &[5]), [25]);
}

#[test]
fn an_arm_that_does_not_suit_its_operands_fails_only_when_it_is_taken() {
    let text = r#"
    func.func @main(%n: tensor<i32>, %x: tensor<3xf32>) -> tensor<*xf32> {
      %y = "tf.IfRegion"(%n) ({
        %shape = "tf.Const"() {value = dense<2> : tensor<1xi32>} : () -> tensor<1xi32>
        %bad = "tf.Reshape"(%x, %shape) : (tensor<3xf32>, tensor<1xi32>) -> tensor<*xf32>
        "tf.Yield"(%bad) : (tensor<*xf32>) -> ()
      }, {
        "tf.Yield"(%x) : (tensor<3xf32>) -> ()
      }) {is_stateless = true} : (tensor<i32>) -> tensor<*xf32>
      return %y : tensor<*xf32>
    }"#;
    let x = Tensor::from_vec(&[3], vec![1.0_f32; 3]);
    let test = |session: &mut Session| {
        assert_eq!(session.call(&[scalar(0), x.clone()])?.0[0], x);
        let error = session.call(&[scalar(1), x.clone()]).unwrap_err();
        assert!(error.message().contains("tf.Reshape"), "{error}");
        Ok(())
    };
    Bench::new(&["CPU:0"]).with_session(text, &[scalar(0), x.clone()], test).unwrap();
}

#[test]
fn work_on_a_variable_that_no_call_assigns_is_done_once() {
    let text = r#"
    !t = tensor<2x2xf32>
    ml_program.global private @w(dense<[[1.0, 2.0], [3.0, 4.0]]> : !t) : !t
    func.func @main(%x: !t) -> !t {
      %w = ml_program.global_load @w : !t
      %square = stablehlo.dot %w, %w : (!t, !t) -> !t
      %y = stablehlo.dot %x, %square : (!t, !t) -> !t
      return %y : !t
    }"#;
    let identity = [Tensor::from_vec(&[2, 2], vec![1.0_f32, 0.0, 0.0, 1.0])];
    let bench = Bench { folds: true, ..Bench::new(&["CPU:0"]) };
    let (outputs, stats) =
        bench.with_session(text, &identity, |session| session.call(&identity)).unwrap();
    assert_eq!(
        (outputs[0].as_slice::<f32>(), stats.cpu_kernels),
        (&[7.0, 10.0, 15.0, 22.0][..], 1)
    );
}

/// Each row has the sum of its batch added. The time-out is a minute, so only a full batch runs.
const BATCHED_SUM: &str = r#"
    !t = tensor<?x?xi32>
    func.func @main(%x: !t) -> !t {
      %y = "tf.BatchFunction"(%x) {f = @sum, max_batch_size = 4 : i64, batch_timeout_micros = 60000000 : i64,
        max_enqueued_batches = 1 : i64, num_batch_threads = 1 : i64, operandSegmentSizes = array<i32: 1, 0>} : (!t) -> !t
      return %y : !t
    }
    func.func private @sum(%x: !t) -> !t {
      %rows = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
      %sum = "tf.Sum"(%x, %rows) : (!t, tensor<i32>) -> tensor<?xi32>
      %y = "tf.AddV2"(%x, %sum) : (!t, tensor<?xi32>) -> !t
      return %y : !t
    }"#;

fn column(values: &[i32]) -> [Tensor; 1] {
    [Tensor::from_vec(&[values.len(), 1], values.to_vec())]
}

#[test]
fn concurrent_calls_share_a_batch() {
    let test = |session: &mut Session| {
        let session = &*session;
        thread::scope(|scope| {
            let calls = [&[1][..], &[10, 100], &[1000]]
                .map(|rows| scope.spawn(move || session.call(&column(rows))));
            let results = calls.map(|call| call.join().unwrap().unwrap().0);
            assert_eq!(results, [column(&[1112]), column(&[1121, 1211]), column(&[2111])]);
        });
        Ok(())
    };
    Bench::new(&["CPU:0", "GPU:0"]).with_session(BATCHED_SUM, &column(&[1]), test).unwrap();
}

#[test]
fn a_full_queue_refuses_a_call() {
    let test = |session: &mut Session| {
        let session = &*session;
        thread::scope(|scope| {
            // They do not fit one batch, so whichever comes second finds the queue full.
            let calls = [(); 2].map(|()| {
                scope.spawn(move || {
                    let refusal = session.call(&column(&[1; 3])).err()?;
                    session.call(&column(&[1])).unwrap();
                    Some(refusal.message().contains("max_enqueued_batches"))
                })
            });
            let refusals: Vec<bool> =
                calls.into_iter().filter_map(|call| call.join().unwrap()).collect();
            assert_eq!(refusals, [true]);
        });
        Ok(())
    };
    Bench::new(&["CPU:0"]).with_session(BATCHED_SUM, &column(&[1]), test).unwrap();
}

#[test]
fn a_comparison_with_the_cpu_names_the_first_op_that_differs() {
    // Rounding makes this sum depend on its order, which is not the same on the two back ends.
    let text = r#"
    func.func @main(%x: tensor<?xf32>) -> tensor<f32> {
      %all = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
      %negated = "tf.Neg"(%x) : (tensor<?xf32>) -> tensor<?xf32>
      %sum = "tf.Sum"(%negated, %all) : (tensor<?xf32>, tensor<i32>) -> tensor<f32>
      %y = "tf.Square"(%sum) : (tensor<f32>) -> tensor<f32>
      return %y : tensor<f32>
    }"#;
    let input = |size: f32| {
        let elements = (0..3003).map(|i| [size, 1.0, -size][i % 3]);
        [Tensor::from_vec(&[3003], elements.collect())]
    };
    let test = |session: &mut Session| {
        session.compare_with_cpu();
        session.call(&input(2.0))?;
        let error = session.call(&input(1e9)).unwrap_err();
        assert!(error.message().contains("(tf.Sum): GPU:0 and the CPU differ"), "{error}");
        Ok(())
    };
    Bench::new(&["CPU:0", "GPU:0"]).with_session(text, &input(1.0), test).unwrap();
}
