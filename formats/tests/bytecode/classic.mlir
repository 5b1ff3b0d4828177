// Only what StableHLO 0.9 had, with no attribute at its default.
module @classic attributes {mhlo.num_replicas = 2 : i32, note.flags = array<i32: -1, 7>, note.scale = 0.5 : bf16, note.shape = affine_map<(d0) -> (d0)>} {
  func.func public @main(%image: tensor<1x8x8x2xf32> {jax.arg_info = "image"}, %filter: tensor<3x3x2x4xf32>, %ids: tensor<3x1xi32>) -> (tensor<f32> {jax.result_info = "sum"}) {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %table = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.5]]> : tensor<3x2xf32>
    %conv = stablehlo.convolution(%image, %filter) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 2], pad = [[0, 1], [0, 1]], reverse = [true, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x8x8x2xf32>, tensor<3x3x2x4xf32>) -> tensor<1x4x4x4xf32>
    %pool = "stablehlo.reduce_window"(%conv, %zero) <{window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %most = stablehlo.maximum %a, %b : tensor<f32>
      stablehlo.return %most : tensor<f32>
    }) : (tensor<1x4x4x4xf32>, tensor<f32>) -> tensor<1x2x2x4xf32>
    %rows = "stablehlo.gather"(%table, %ids) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<3x2xf32>, tensor<3x1xi32>) -> tensor<3x2xf32>
    %put = "stablehlo.scatter"(%table, %ids, %rows) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>, unique_indices = true}> ({
    ^bb0(%old: tensor<f32>, %new: tensor<f32>):
      stablehlo.return %new : tensor<f32>
    }) : (tensor<3x2xf32>, tensor<3x1xi32>, tensor<3x2xf32>) -> tensor<3x2xf32>
    %dot = stablehlo.dot_general %put, %table, contracting_dims = [0] x [0], precision = [HIGHEST, DEFAULT] : (tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
    %part = stablehlo.slice %dot [0:2, 1:2] : (tensor<2x2xf32>) -> tensor<2x1xf32>
    %sum = stablehlo.reduce(%part init: %zero) applies stablehlo.add across dimensions = [0, 1] : (tensor<2x1xf32>, tensor<f32>) -> tensor<f32>
    %grown = call @grow(%sum, %zero) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    return %grown : tensor<f32>
  }

  func.func private @grow(%start: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
    %end = stablehlo.while(%x = %start) : tensor<f32>
    cond {
      %more = stablehlo.compare LT, %x, %limit, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %next = stablehlo.exponential %x : tensor<f32>
      stablehlo.return %next : tensor<f32>
    }
    return %end : tensor<f32>
  }

  func.func private @constants() {
    %0 = stablehlo.constant dense<[true, false, true, true, false, false, false, false, true]> : tensor<9xi1>
    %1 = stablehlo.constant dense<true> : tensor<20xi1>
    %2 = stablehlo.constant dense<[true, false]> : tensor<2xi1>
    %3 = stablehlo.constant dense<[-8, 7]> : tensor<2xi4>
    %4 = stablehlo.constant dense<[18446744073709551615, 1]> : tensor<2xui64>
    %5 = stablehlo.constant dense<(1.0, -2.0)> : tensor<3xcomplex<f64>>
    %6 = stablehlo.constant dense<[0.5, -3.0]> : tensor<2xf8E4M3FN>
    %7 = stablehlo.constant dense<> : tensor<0x2xf16>
    return
  }

  func.func private @others(%x: tensor<4x4xf32>, %bounded: tensor<?x2xf32, #stablehlo.bounds<4, ?>>, %state: tensor<2xui64>, %token: !stablehlo.token) {
    %0 = stablehlo.custom_call @kernel(%x) {api_version = 2 : i32, backend_config = "\00\FF", called_computations = [@grow], has_side_effect = true, note.low = -3 : i8, note.high = 65535 : ui16, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 0, operand_tuple_indices = []>], result_layouts = [dense<[0, 1]> : tensor<2xindex>]} : (tensor<4x4xf32>) -> tensor<4x4xf32>
    %1 = "stablehlo.all_gather"(%x) <{all_gather_dim = 0 : i64, channel_handle = #stablehlo.channel_handle<handle = 3, type = 0>, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>, use_global_device_ids}> : (tensor<4x4xf32>) -> tensor<8x4xf32>
    %2 = "stablehlo.send"(%x, %token) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 2>, is_host_transfer = true}> : (tensor<4x4xf32>, !stablehlo.token) -> !stablehlo.token
    %3 = "stablehlo.outfeed"(%x, %token) : (tensor<4x4xf32>, !stablehlo.token) -> !stablehlo.token
    %4 = stablehlo.fft %x, type = RFFT, length = [4] : (tensor<4x4xf32>) -> tensor<4x3xcomplex<f32>>
    %5 = "stablehlo.triangular_solve"(%x, %x) <{left_side = true, lower = false, transpose_a = #stablehlo<transpose ADJOINT>, unit_diagonal = false}> : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    %6 = stablehlo.cholesky %x : tensor<4x4xf32>
    %7:2 = stablehlo.rng_bit_generator %state, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, tensor<4xui32>)
    %8 = stablehlo.tuple %x, %token : tuple<tensor<4x4xf32>, !stablehlo.token>
    %9 = stablehlo.get_tuple_element %8[0] : (tuple<tensor<4x4xf32>, !stablehlo.token>) -> tensor<4x4xf32>
    %10 = stablehlo.uniform_quantize %x : (tensor<4x4xf32>) -> tensor<4x4x!quant.uniform<u8:f32, 0.25:128>>
    return
  }
}
