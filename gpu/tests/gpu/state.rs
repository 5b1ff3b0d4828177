//! What a device keeps between calls, and what it refuses.

use std::slice::from_ref;

use devplace_conformance::NUMERIC_TYPES;
use devplace_gpu::{Counters, DeviceTensor, GpuError};
use devplace_prim::{
    Binary, ByZero, Dim, Fault, FaultKind, NodeId, OutOfRange, Prim, Reduction, ScalarOp, Sizes,
    Symbol, Unary,
};
use devplace_tensor::{DType, Scalar, Tensor};

use crate::{ADAPTER, FULL, MASKED, Model, apply, run};

const NEGATE: Prim = Prim::Map(ScalarOp::Unary(Unary::Neg));

fn ones(shape: &[usize]) -> Tensor {
    Tensor::from_vec(shape, vec![1_f32; shape.iter().product()])
}

/// `-(x · weights)`, for any number of rows.
fn layer(weights: &Tensor) -> (Model, NodeId) {
    let mut model = Model::default();
    let input =
        model.input(DType::F32, &[Dim::from(1), Symbol(0).into(), weights.shape()[1].into()]);
    let weights = model.graph.constant(weights.clone());
    let product = model.add(Prim::MatMul, &[input, weights]);
    let output = model.add(NEGATE, &[product]);
    (model, output)
}

#[test]
fn a_run_is_one_submission_and_compiles_and_uploads_nothing() {
    let gpu = ADAPTER.open().unwrap();
    let (model, output) = layer(&ones(&[1, 2048, 40]));
    let mut program = model.compile(&gpu, output).unwrap();
    assert_eq!(gpu.counters().uploaded_bytes, 2048 * 40 * 4);
    for rows in [1, 1, 70, 3, 70] {
        let input = gpu.upload(&ones(&[1, rows, 2048])).unwrap();
        let before = gpu.counters();
        let outputs = program.run(&[input], &Sizes(vec![rows])).unwrap();
        let Counters { buffers, bind_groups, .. } = gpu.counters();
        let submissions = before.submissions + 1;
        assert_eq!(gpu.counters(), Counters { submissions, buffers, bind_groups, ..before });
        let got = gpu.download(&[&outputs[0]]).unwrap();
        assert_eq!(got[0].as_slice::<f32>(), vec![-2048.0; rows * 40]);
    }
}

/// Looks rows up, which can fault, and hands them to a layer.
fn embedding() -> (Model, NodeId) {
    let mut model = Model::default();
    let indices = model.input(DType::I32, &[Dim::from(1), Symbol(0).into()]);
    let [table, weights] = [&[9, 16][..], &[1, 16, 40]].map(|x| model.graph.constant(ones(x)));
    let take = Prim::Take { axis: 0, out_of_range: OutOfRange::Fault };
    let rows = model.add(take, &[table, indices]);
    let output = model.add(Prim::MatMul, &[rows, weights]);
    (model, output)
}

#[test]
fn a_warm_call_creates_nothing_and_reads_back_once() {
    let indices = Tensor::from_vec(&[1, 5], vec![3_i32; 5]);
    let cases = [(layer(&ones(&[1, 16, 40])), ones(&[1, 5, 16])), (embedding(), indices)];
    for ((model, output), input) in cases {
        let gpu = ADAPTER.open().unwrap();
        let mut program = model.compile(&gpu, output).unwrap();
        let mut call = || run(&gpu, &mut program, from_ref(&input), &Sizes(vec![5])).unwrap();
        let (first, before) = (call(), gpu.counters());
        assert_eq!(call(), first);
        let Counters { submissions, uploaded_bytes, .. } = gpu.counters();
        let readbacks = before.readbacks + 1;
        assert_eq!(gpu.counters(), Counters { submissions, uploaded_bytes, readbacks, ..before });
    }
}

#[test]
fn a_result_that_feeds_the_next_run_takes_turns_in_two_buffers() {
    let gpu = ADAPTER.open().unwrap();
    let (model, output) = layer(&ones(&[1, 1, 1]));
    let mut program = model.compile(&gpu, output).unwrap();
    let mut state = vec![gpu.upload(&ones(&[1, 1, 1])).unwrap()];
    let mut created_after = |runs| {
        (0..runs).for_each(|_| state = program.run(&state, &Sizes(vec![1])).unwrap());
        (gpu.counters().buffers, gpu.counters().bind_groups)
    };
    assert_eq!(created_after(2), created_after(5));
    assert_eq!(gpu.download(&[&state[0]]).unwrap()[0].as_slice::<f32>(), [-1.0]);
}

#[test]
fn a_timed_run_gives_the_results_and_a_time_for_each_kernel() {
    for gpu in [&*FULL, &*MASKED] {
        let (model, output) = embedding();
        let mut program = model.compile(gpu, output).unwrap();
        let mut call = |index: i32| {
            let indices = gpu.upload(&Tensor::from_vec(&[1, 1], vec![index])).unwrap();
            program.run_timed(&[indices], &[], &Sizes(vec![1]))
        };
        assert!(matches!(call(9), Err(GpuError::Fault(_))));
        let (outputs, times) = call(8).unwrap();
        assert_eq!(gpu.download(&[&outputs[0]]).unwrap()[0].as_slice::<f32>(), [16.0; 40]);
        assert_eq!((times.len(), program.kernels().len()), (2, 2));
        assert!(times.iter().all(|time| !time.is_zero()), "{times:?}");
    }
}

#[test]
fn a_lost_device_fails_every_call() {
    let gpu = ADAPTER.open().unwrap();
    let (model, output) = layer(&ones(&[1, 2, 2]));
    let mut program = model.compile(&gpu, output).unwrap();
    let (inputs, sizes) = ([gpu.upload(&ones(&[1, 1, 2])).unwrap()], Sizes(vec![1]));
    let outputs = program.run(&inputs, &sizes).unwrap();

    gpu.destroy();
    let messages = [
        refusal(gpu.download(&[&outputs[0]])),
        refusal(program.run(&inputs, &sizes)),
        refusal(program.run_timed(&inputs, &[], &sizes)),
        refusal(gpu.upload(&ones(&[1]))),
        refusal(model.compile(&gpu, output).map(drop)),
    ];
    assert!(messages.iter().all(|message| message.contains("lost")), "{messages:?}");
}

#[test]
fn programs_share_pipelines_and_weights() {
    let gpu = ADAPTER.open().unwrap();
    let (model, output) = layer(&ones(&[1, 50, 40]));
    let mut first = model.compile(&gpu, output).unwrap();
    let before = gpu.counters();
    model.compile(&gpu, output).unwrap();
    assert_eq!(gpu.counters(), before);
    let (wider, output) = layer(&ones(&[1, 62, 92]));
    wider.compile(&gpu, output).unwrap();
    assert_eq!(gpu.counters().pipelines, before.pipelines);

    run(&gpu, &mut first, &[ones(&[1, 9, 50])], &Sizes(vec![9])).unwrap();
    assert_eq!(first.dispatch_count(), 1);
}

#[test]
fn results_outlive_later_runs_and_their_program() {
    let mut model = Model::default();
    let input = model.input(DType::I32, &[1]);
    let doubled = model.add(Prim::Map(ScalarOp::Binary(Binary::Add)), &[input, input]);
    let mut program = model.compile(&MASKED, doubled).unwrap();
    let mut held = vec![MASKED.upload(&Tensor::from_vec(&[1], vec![1_i32])).unwrap()];
    for step in 0..4 {
        // The first result is dropped, so the second may take its buffer.
        program.run(&held[..1], &Sizes::default()).unwrap();
        held.extend(program.run(&held[step..], &Sizes::default()).unwrap());
    }
    drop(program);
    let got = MASKED.download(&held.iter().collect::<Vec<_>>()).unwrap();
    assert_eq!(got.iter().map(|x| x.as_slice::<i32>()[0]).collect::<Vec<_>>(), [1, 2, 4, 8, 16]);
}

#[test]
fn tensors_come_back_as_they_went() {
    for dtype in NUMERIC_TYPES.into_iter().filter(|&dtype| dtype != DType::F64) {
        let values = [0, 1, -1, 100, -30_000, (1 << 40) + 1].map(Scalar::Int);
        let tensors = [
            Tensor::from_scalars(dtype, &[2, 3], values),
            Tensor::from_scalars(dtype, &[0, 2], []),
        ];
        let uploaded = tensors.each_ref().map(|tensor| MASKED.upload(tensor).unwrap());
        assert_eq!(MASKED.download(&uploaded.each_ref()).unwrap(), tensors);
    }
}

#[test]
fn threads_share_a_device() {
    let work = |value: i32| {
        for _ in 0..20 {
            let negated = apply(NEGATE, &[Tensor::from_vec(&[1000], vec![value; 1000])]).unwrap();
            assert_eq!(negated.as_slice::<i32>(), [-value; 1000]);
        }
    };
    std::thread::scope(|scope| (1..5).for_each(|value| drop(scope.spawn(move || work(value)))));
}

#[test]
fn the_first_bad_index_is_reported() {
    let mut indices: Vec<i64> = (0..100_000).collect();
    indices[..70_000].fill(2);
    indices[70_000] = -(1 << 40);
    let take = Prim::Take { axis: 0, out_of_range: OutOfRange::Fault };
    let result = apply(take, &[ones(&[3, 2]), Tensor::from_vec(&[100_000], indices)]);
    let Err(GpuError::Fault(Fault { kind, .. })) = result else { panic!("{result:?}") };
    assert_eq!(kind, FaultKind::IndexOutOfRange { index: -(1 << 40), length: 3 });
}

#[test]
fn only_a_literal_divisor_of_zero_faults() {
    for (divisor, faults) in [(2_i32, false), (0, true)] {
        let mut model = Model::default();
        let input = model.input(DType::I32, &[0_usize; 0]);
        let divisor = model.graph.constant(Tensor::from_vec(&[], vec![divisor]));
        let divide = Prim::Map(ScalarOp::Binary(Binary::Div(ByZero::Fault)));
        let node = model.add(divide, &[input, divisor]);
        let mut program = model.compile(&MASKED, node).unwrap();
        let result =
            run(&MASKED, &mut program, &[Tensor::from_vec(&[], vec![7_i32])], &Sizes::default());
        let fault = GpuError::Fault(Fault { node, kind: FaultKind::DivisionByZero });
        assert_eq!(
            result,
            if faults { Err(fault) } else { Ok(vec![Tensor::from_vec(&[], vec![3_i32])]) }
        );
    }
}

#[test]
fn too_large_is_found_before_anything_is_submitted() {
    let adapter = ADAPTER.masked();
    let (gpu, limit) = (adapter.open().unwrap(), adapter.max_binding());
    let elements = limit as usize / 4 + 1;
    let too_large = GpuError::TooLarge { bytes: limit + 4, limit };
    let bytes = Tensor::from_vec(&[elements], vec![0_u8; elements]);
    assert_eq!(gpu.upload(&bytes).unwrap_err(), too_large);

    let mut model = Model::default();
    let counted = model.graph.iota(DType::I32, Symbol(0).into()).unwrap();
    let sum = model.add(Prim::Reduce { reduction: Reduction::Sum, axes: vec![0] }, &[counted]);
    let mut program = model.compile(&gpu, counted).unwrap();
    assert_eq!(program.run(&[], &Sizes(vec![elements])).unwrap_err(), too_large);
    // No buffer holds these terms, but 32 bits cannot count them.
    let result = model.compile(&gpu, sum).unwrap().run(&[], &Sizes(vec![(1 << 32) + 1]));
    assert!(matches!(result, Err(GpuError::TooLarge { .. })), "{result:?}");
    assert_eq!(gpu.counters().submissions, 0);

    assert_eq!(run(&gpu, &mut program, &[], &Sizes(vec![2])).unwrap()[0].as_slice::<i32>(), [0, 1]);
}

fn refusal<T: std::fmt::Debug>(result: Result<T, GpuError>) -> String {
    match result {
        Err(GpuError::Device(message)) => message,
        other => panic!("{other:?}"),
    }
}

#[test]
fn unsupported_types_are_refused() {
    let doubles = Tensor::from_vec(&[1], vec![1_f64]);
    assert_eq!(refusal(apply(NEGATE, from_ref(&doubles))), "it cannot hold f64 elements");
    assert_eq!(refusal(MASKED.upload(&doubles)), "it cannot hold f64 elements");
    let text = Tensor::from_strings(&[], [&b"text"[..]]);
    assert_eq!(refusal(MASKED.upload(&text)), "it cannot hold string elements");
    let wide = Tensor::from_vec(&[1], vec![1_i64]);
    assert_eq!(refusal(apply(NEGATE, &[wide])), "it cannot compute with i64 elements");
}

#[test]
fn wrong_inputs_are_refused() {
    let mut model = Model::default();
    let input = model.input(DType::F32, &[2]);
    let output = model.add(NEGATE, &[input]);
    let mut program = model.compile(&MASKED, output).unwrap();
    let mut refuse = |inputs: &[DeviceTensor]| refusal(program.run(inputs, &Sizes::default()));
    let foreign = ADAPTER.open().unwrap().upload(&ones(&[2])).unwrap();
    assert_eq!(refuse(from_ref(&foreign)), "the tensor 2 f32 is on another device");
    assert_eq!(refusal(MASKED.download(&[&foreign])), "the tensor 2 f32 is on another device");
    assert_eq!(refuse(&[]), "input 0 must have 2 elements of f32, but is missing");
    let short = MASKED.upload(&ones(&[1])).unwrap();
    assert_eq!(refuse(&[short]), "input 0 must have 2 elements of f32, but is 1 f32");
}
