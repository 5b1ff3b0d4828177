//! Products on cooperative matrices. These fail on an adapter that has none.

use devplace_gpu::Gpu;
use devplace_prim::Dim;
use devplace_tensor::{DType, Scalar, Tensor};

use crate::ADAPTER;
use crate::products::{convolution, opened, product};
use crate::sizes::{check_at, check_with, symbols};

/// Every adapter with cooperative matrices has those of `f16`, and some have those of `f32`.
/// The smallest tile comes first.
fn variants(subgroup: usize) -> Vec<(DType, Gpu)> {
    let of_type = |dtype| {
        let gpus = opened(&ADAPTER.cooperative_variants(dtype, subgroup));
        gpus.into_iter().map(move |gpu| (dtype, gpu))
    };
    let variants: Vec<_> = of_type(DType::F16).chain(of_type(DType::F32)).collect();
    assert!(!variants.is_empty(), "{} has no cooperative matrices", ADAPTER.name());
    variants
}

#[test]
#[ignore = "needs an adapter with cooperative matrices: scripts/test-cooperative"]
fn products_whatever_the_size_of_a_subgroup() {
    let sizes = [
        [2, 65, 33, 63],
        [1, 133, 3, 130],
        [1, 1, 9, 40],
        [1, 7, 1100, 9],
        [1, 9, 0, 9],
        [0, 9, 9, 9],
    ];
    // With too small a guess there are fewer subgroups than blocks, and with too large a one, more.
    let too_small =
        variants(ADAPTER.subgroup_sizes().map_or(0, |[_, most]| most / 2)).into_iter().take(1);
    for (index, (dtype, gpu)) in too_small.chain(variants(32)).enumerate() {
        let (model, output) = product(dtype, symbols(), index % 2 == 1);
        check_at(&gpu, model, output, &sizes);
    }
}

#[test]
#[ignore = "needs an adapter with cooperative matrices: scripts/test-cooperative"]
fn products_that_are_narrow_aligned_or_long() {
    for (dtype, gpu) in variants(32) {
        for sizes in [[2, 130, 64, 24], [1, 5, 70_001, 5]] {
            let (model, output) = product(dtype, sizes.map(Dim::from), false);
            check_at(&gpu, model, output, &[[]]);
        }
    }
}

#[test]
#[ignore = "needs an adapter with cooperative matrices: scripts/test-cooperative"]
fn convolutions() {
    for (dtype, gpu) in variants(32) {
        for (groups, depth, outputs) in [(2, 12, 20), (1, 3, 70)] {
            let (model, output) = convolution(dtype, groups, depth, outputs);
            check_at(&gpu, model, output, &[[2, 11, 16], [1, 1, 5]]);
        }
    }
}

/// The product of two matrices whose rows all are `terms` and whose columns all are ones, but for
/// the second row, which starts with `stray`.
fn check_sum(gpu: &Gpu, dtype: DType, terms: [f64; 5], stray: f64) {
    let (model, output) = product(dtype, [1, 6, 5, 6].map(Dim::from), false);
    let tensor = |shape: &[usize], values: Vec<f64>| {
        Tensor::from_scalars(dtype, shape, values.into_iter().map(Scalar::Float))
    };
    let mut lhs = terms.repeat(6);
    lhs[5] = stray;
    let inputs = vec![
        tensor(&[1, 6, 5], lhs),
        tensor(&[1, 5, 6], vec![1.0; 30]),
        tensor(&[6], vec![0.0; 6]),
    ];
    check_with(gpu, model, output, inputs);
}

#[test]
#[ignore = "needs an adapter with cooperative matrices: scripts/test-cooperative"]
fn no_precision_is_lost() {
    for (_, gpu) in variants(32) {
        // In `f16`, this sum would overflow on its way.
        for stray in [f64::NAN, f64::INFINITY] {
            check_sum(&gpu, DType::F16, [6e4, 6e4, 1.0, -6e4, -6e4], stray);
        }
        for dtype in [DType::F32, DType::BF16, DType::I32] {
            check_sum(&gpu, dtype, [1_000_001.0, 4097.0, 1.0, 2.0, 3.0], 0.0);
        }
    }
}
