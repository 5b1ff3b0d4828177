//! Matrix products and convolutions in each variant, and the tuning that chooses among those.

use std::fs;
use std::sync::LazyLock;

use devplace_gpu::{Adapter, Gpu};
use devplace_prim::{Dim, NodeId, Prim, ScalarOp, Sizes};
use devplace_tensor::{DType, Scalar, Tensor};

use crate::sizes::{biased, check_at, check_with, symbols, window};
use crate::{ADAPTER, FULL, MASKED, Model, run};

static VARIANTS: LazyLock<Vec<Gpu>> = LazyLock::new(|| opened(&ADAPTER.variants(DType::F32)));

pub fn opened(adapters: &[Adapter]) -> Vec<Gpu> {
    adapters.iter().map(|adapter| adapter.open().unwrap()).collect()
}

pub fn product(dtype: DType, [batch, m, k, n]: [Dim; 4], transposed: bool) -> (Model, NodeId) {
    let mut model = Model::default();
    let operands = [[&batch, &m, &k], [&batch, &k, &n]].map(|[batch, rows, columns]| {
        if !transposed {
            return model.input(dtype, &[batch, rows, columns]);
        }
        let input = model.input(dtype, &[batch, columns, rows]);
        model.add(Prim::Transpose(vec![0, 2, 1]), &[input])
    });
    let product = model.add(Prim::MatMul, &operands);
    let output = biased(&mut model, product);
    (model, output)
}

#[test]
fn products_across_tiles() {
    let sizes = [
        [1, 64, 16, 64],
        [2, 65, 17, 63],
        [1, 129, 3, 130],
        [3, 1, 70, 130],
        [2, 70, 33, 1],
        [1, 5, 1100, 7],
        [1, 9, 0, 9],
        [1, 2, 0, 2],
        [0, 9, 9, 9],
    ];
    for (dtype, transposed) in [(DType::F32, false), (DType::F32, true), (DType::I8, false)] {
        let (model, output) = product(dtype, symbols(), transposed);
        check_at(&MASKED, model, output, &sizes);
    }
    if ADAPTER.has_i64() {
        let (model, output) = product(DType::I64, symbols(), false);
        check_at(&FULL, model, output, &sizes);
    }
}

#[test]
fn products_read_four_at_a_time() {
    for transposed in [false, true] {
        let (model, output) = product(DType::F32, symbols().map(|size| size * 4), transposed);
        check_at(&MASKED, model, output, &[[1, 9, 5, 17], [1, 2, 280, 2]]);
    }
}

#[test]
fn products_in_each_shape_of_tile() {
    for (index, [m, n]) in [[31, 32], [130, 15], [130, 31], [15, 130], [31, 130]].iter().enumerate()
    {
        let (model, output) = product(DType::F32, [2, *m, 35, *n].map(Dim::from), index % 2 == 1);
        check_at(&MASKED, model, output, &[[]]);
    }
}

#[test]
fn products_longer_than_a_loop_may_run() {
    let (model, output) = product(DType::F32, symbols(), false);
    check_at(&MASKED, model, output, &[[1, 1, 140_000, 2], [1, 5, 70_001, 5]]);
}

/// Each group has `depth` inputs and `outputs` outputs.
pub fn convolution(dtype: DType, groups: usize, depth: usize, outputs: usize) -> (Model, NodeId) {
    let mut model = Model::default();
    let [batch, height, width] = symbols();
    let input = model.input(dtype, &[&batch, &height, &width, &(groups * depth).into()]);
    let filter = model.input(dtype, &[3, 3, depth, groups * outputs]);
    let window = vec![window(&height, [3, 1, 2], 2), window(&width, [3, 2, 1], -1)];
    let convolved = model.add(Prim::Conv { window, groups }, &[input, filter]);
    let output = biased(&mut model, convolved);
    (model, output)
}

#[test]
fn convolutions_across_tiles() {
    let layers = [(1, 3, 70), (2, 5, 9), (6, 1, 2), (12, 1, 1), (1, 130, 6), (1, 130, 1)];
    for (groups, depth, outputs) in layers {
        let (model, output) = convolution(DType::F32, groups, depth, outputs);
        check_at(&MASKED, model, output, &[[2, 11, 16], [1, 1, 5]]);
    }
}

#[test]
fn every_variant_multiplies() {
    let [batch, m, k, n] = symbols();
    let sizes = [[2, 35, 5, 17], [1, 133, 3, 34], [1, 1, 9, 40], [1, 7, 100, 2], [1, 9, 0, 9]];
    for gpu in &*VARIANTS {
        let shape = [batch.clone(), m.clone(), k.clone(), n.clone()];
        let (model, output) = product(DType::F32, shape, true);
        check_at(gpu, model, output, &sizes);
    }
}

#[test]
fn every_variant_convolves() {
    for gpu in &*VARIANTS {
        let (model, output) = convolution(DType::F32, 2, 12, 20);
        check_at(gpu, model, output, &[[2, 11, 16]]);
    }
}

/// A tile reads on past the end of a row, into the next.
#[test]
fn a_nan_stays_in_its_own_row_and_column() {
    let (model, output) = product(DType::F32, [1, 6, 5, 6].map(Dim::from), true);
    let mut values = vec![1_f32; 30];
    values[6] = f32::NAN;
    let lhs = Tensor::from_vec(&[1, 5, 6], values.clone());
    values.swap(5, 6);
    let inputs =
        [lhs, Tensor::from_vec(&[1, 6, 5], values), Tensor::from_vec(&[6], vec![0_f32; 6])];
    let mut program = model.compile(&MASKED, output).unwrap();
    let got = run(&MASKED, &mut program, &inputs, &Sizes::default()).unwrap();
    let is_nan = got[0].as_slice::<f32>().iter().map(|x| x.is_nan());
    assert!(is_nan.eq((0..36).map(|at| at / 6 == 0 || at % 6 == 1)), "{got:?}");
}

#[test]
fn half_weights_take_half_the_memory_where_the_device_has_them() {
    for (adapter, columns) in [(ADAPTER.clone(), 8), (ADAPTER.clone(), 7), (ADAPTER.masked(), 8)] {
        let (gpu, mut model) = (adapter.open().unwrap(), Model::default());
        let input = model.input(DType::F16, &[1.into(), symbols::<1>()[0].clone(), 10.into()]);
        let values = (0..10 * columns).map(|at| Scalar::Float(at as f64 / 4.0 - 9.0));
        let weights = Tensor::from_scalars(DType::F16, &[1, 10, columns], values);
        let weights = model.graph.constant(weights);
        let output = model.add(Prim::MatMul, &[input, weights]);
        model.compile(&gpu, output).unwrap();
        let each = if adapter.has_f16() { 2 } else { 4 };
        assert_eq!(gpu.counters().uploaded_bytes as usize, 10 * columns * each);
        check_at(&gpu, model, output, &[[1], [9]]);
    }
}

#[test]
fn every_variant_multiplies_halves() {
    for gpu in opened(&ADAPTER.variants(DType::F16)) {
        let (model, output) = product(DType::F16, symbols(), false);
        check_at(&gpu, model, output, &[[2, 35, 37, 17], [1, 1, 9, 40]]);
    }
}

/// As under `--precision f16`: each product reads what the kernel before it has rounded, which is
/// held in 16 bits on a device that can, also when that kernel is split.
#[test]
fn halves_pass_from_product_to_product() {
    for gpu in [&*FULL, &*MASKED] {
        let (mut model, [rows, length, width]) = (Model::default(), symbols());
        let mut output = model.input(DType::F32, &[&1.into(), &rows, &length]);
        for [terms, columns] in [[length, &width * 4], [&width * 4, 5.into()], [5.into(), 1.into()]]
        {
            let weights = model.input(DType::F16, &[1.into(), terms, columns]);
            let rounded = model.add(Prim::Map(ScalarOp::Convert(DType::F16)), &[output]);
            let product = model.add(Prim::MatMul, &[rounded, weights]);
            output = model.add(Prim::Map(ScalarOp::Convert(DType::F32)), &[product]);
        }
        check_at(gpu, model, output, &[[9, 7, 3], [7, 1100, 2], [1, 9000, 2]]);
    }
}

#[test]
fn halves_keep_their_extremes_on_the_way_to_a_product() {
    let values = [65_504.0, 1e6, -1e6, f32::NAN, 2_f32.powi(-14), 0.1];
    let mut model = Model::default();
    let input = model.input(DType::F32, &[1, values.len(), 1]);
    let rounded = model.add(Prim::Map(ScalarOp::Convert(DType::F16)), &[input]);
    let factors = [1.0, -1.0, 2.0, 4.0, 8.0].map(Scalar::Float);
    let factors = model.graph.constant(Tensor::from_scalars(DType::F16, &[1, 1, 5], factors));
    let output = model.add(Prim::MatMul, &[rounded, factors]);
    check_with(&FULL, model, output, vec![Tensor::from_vec(&[1, values.len(), 1], values.into())]);
}

/// The pipelines that a new device compiles for a product of one row.
fn pipelines_for(columns: usize, cache: &std::path::Path) -> u64 {
    let gpu = ADAPTER.with_cache(cache).open().unwrap();
    let (model, output) = product(DType::F32, [1, 1, 256, columns].map(Dim::from), false);
    model.compile(&gpu, output).unwrap();
    gpu.counters().pipelines
}

#[test]
fn only_heavy_products_are_tuned_and_only_once() {
    let (folder, heavy) = (tempfile::tempdir().unwrap(), 1 << 16);
    let files =
        || fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path()).collect::<Vec<_>>();
    assert_eq!((pipelines_for(100, folder.path()), files().len()), (1, 0));
    let with_tuning = pipelines_for(heavy, folder.path());
    assert!(with_tuning > 2);
    assert_eq!(pipelines_for(heavy, folder.path()), 1);

    let [file] = &files()[..] else { panic!("{:?}", files()) };
    fs::write(file, b"\xff damaged").unwrap();
    assert_eq!(pipelines_for(heavy, folder.path()), with_tuning);
    assert_eq!(pipelines_for(heavy, folder.path()), 1);
    // A file is no folder to write to.
    assert_eq!(pipelines_for(heavy, file), with_tuning);
}
