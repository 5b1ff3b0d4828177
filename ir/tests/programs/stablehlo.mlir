module @sampler attributes {mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<1x8x8x3xf32> {mhlo.sharding = "{replicated}"}, %arg1: tensor<2x2x3x4xf32>) -> (tensor<1x4xf32> {jax.result_info = "pooled"}) {
    %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %cst_0 = stablehlo.constant dense<[1.500000e+00, -0.333333343, 9.99999997E-7, 1.23456799E+10]> : tensor<4xf32>
    %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 2], pad = [[0, 1], [0, 1]], rhs_dilate = [1, 1], reverse = [false, true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x8x8x3xf32>, tensor<2x2x3x4xf32>) -> tensor<1x4x4x4xf32>
    %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.maximum across dimensions = [1, 2] : (tensor<1x4x4x4xf32>, tensor<f32>) -> tensor<1x4xf32>
    %2 = stablehlo.broadcast_in_dim %cst_0, dims = [1] : (tensor<4xf32>) -> tensor<1x4xf32>
    %3 = stablehlo.compare GE, %1, %2, FLOAT : (tensor<1x4xf32>, tensor<1x4xf32>) -> tensor<1x4xi1>
    %4 = stablehlo.select %3, %1, %2 : tensor<1x4xi1>, tensor<1x4xf32>
    return %4 : tensor<1x4xf32>
  }
  func.func private @layout(%arg0: tensor<2x6xf32>, %arg1: tensor<f32>, %arg2: tensor<i32>, %arg3: tensor<3x1xi32>) {
    %0 = stablehlo.slice %arg0 [0:2, 1:6:2] : (tensor<2x6xf32>) -> tensor<2x3xf32>
    %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
    %2 = stablehlo.dot_general %0, %1, batching_dims = [0] x [1], contracting_dims = [1] x [0], precision = [HIGH, DEFAULT] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2xf32>
    %3 = stablehlo.pad %2, %arg1, low = [-1], high = [2], interior = [1] : (tensor<2xf32>, tensor<f32>) -> tensor<4xf32>
    %4 = stablehlo.concatenate %2, %3, dim = 0 : (tensor<2xf32>, tensor<4xf32>) -> tensor<6xf32>
    %5 = stablehlo.dynamic_slice %4, %arg2, sizes = [2] : (tensor<6xf32>, tensor<i32>) -> tensor<2xf32>
    %6 = stablehlo.reverse %5, dims = [0] : tensor<2xf32>
    %7 = stablehlo.iota dim = 0 : tensor<2xf32>
    %8 = stablehlo.complex %6, %7 : tensor<2xcomplex<f32>>
    %9 = stablehlo.fft %8, type = IFFT, length = [2] : (tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>>
    %10 = stablehlo.abs %9 : (tensor<2xcomplex<f32>>) -> tensor<2xf32>
    %11 = stablehlo.reduce_precision %10, format = e5m10 : tensor<2xf32>
    %12 = stablehlo.tuple %11, %arg2 : tuple<tensor<2xf32>, tensor<i32>>
    %13 = stablehlo.get_tuple_element %12[1] : (tuple<tensor<2xf32>, tensor<i32>>) -> tensor<i32>
    %14:2 = stablehlo.optimization_barrier %11, %13 : tensor<2xf32>, tensor<i32>
    %15 = "stablehlo.gather"(%4, %arg3) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>}> : (tensor<6xf32>, tensor<3x1xi32>) -> tensor<3xf32>
    %16 = stablehlo.uniform_quantize %15 : (tensor<3xf32>) -> tensor<3x!quant.uniform<i8:f32:0, {5.000000e-01,2.500000e-01,1.000000e+00}>>
    %17 = chlo.erf %14#0 : tensor<2xf32> -> tensor<2xf32>
    %values, %indices = chlo.top_k(%15, k = 2) : tensor<3xf32> -> (tensor<2xf32>, tensor<2xi32>)
    stablehlo.custom_call @"log values"(%values) {has_side_effect = true} : (tensor<2xf32>) -> ()
    return
  }
  func.func private @loops(%arg0: tensor<5xf32>, %arg1: tensor<5xi32>, %arg2: tensor<f32>) -> tensor<i32> {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0:2 = stablehlo.reduce(%arg0 init: %arg2), (%arg1 init: %c) across dimensions = [0] : (tensor<5xf32>, tensor<5xi32>, tensor<f32>, tensor<i32>) -> (tensor<f32>, tensor<i32>)
     reducer(%arg3: tensor<f32>, %arg5: tensor<f32>) (%arg4: tensor<i32>, %arg6: tensor<i32>)  {
      %2 = stablehlo.add %arg3, %arg5 : tensor<f32>
      %3 = stablehlo.xor %arg4, %arg6 : tensor<i32>
      stablehlo.return %2, %3 : tensor<f32>, tensor<i32>
    }
    %1:2 = stablehlo.while(%iterArg = %c, %iterArg_0 = %0#0) : tensor<i32>, tensor<f32>
    cond {
      %2 = stablehlo.compare LT, %iterArg, %0#1 : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %2 : tensor<i1>
    } do {
      %2 = func.call @loops(%arg0, %arg1, %iterArg_0) : (tensor<5xf32>, tensor<5xi32>, tensor<f32>) -> tensor<i32>
      stablehlo.return %2, %iterArg_0 : tensor<i32>, tensor<f32>
    }
    return %1#0 : tensor<i32>
  }
  func.func private @older(%arg0: tensor<3xf32>) -> tensor<f32> {
    %0 = mhlo.constant dense<1.000000e+00> : tensor<f32>
    %1 = mhlo.reduce(%arg0 init: %0) applies mhlo.multiply across dimensions = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
    return %1 : tensor<f32>
  }
}
