module {
  func.func private @declared(i32 {unit.marker}, (f32) -> f32) -> (index, none)
  func.func @branches(%arg0: i32, %arg1: tensor<?xf32>) -> i32 {
    %c-7_i32 = arith.constant -7 : i32
    %c0 = arith.constant 0 : index
    %true = arith.constant true
    %cst = arith.constant dense<[[true, false], [false, false]]> : tensor<2x2xi1>
    %0 = arith.cmpi slt, %arg0, %c-7_i32 : i32
    %1 = arith.addf %arg1, %arg1 fastmath<fast> : tensor<?xf32>
    %2 = arith.index_cast %c0 : index to i32
    %3 = arith.select %0, %2, %arg0 : i32
    cf.assert %true, "never"
    cf.cond_br %0, ^bb1(%3 : i32), ^bb2
  ^bb1(%4: i32):  // 2 preds: ^bb0, ^bb2
    return %4 : i32
  ^bb2:  // pred: ^bb0
    %f = constant @branches : (i32, tensor<?xf32>) -> i32
    %5 = call_indirect %f(%2, %1) : (i32, tensor<?xf32>) -> i32
    cf.br ^bb1(%5 : i32)
  }
  func.func @shapes(%arg0: tensor<?x3xf32>, %arg1: index) {
    %0 = shape.shape_of %arg0 : tensor<?x3xf32> -> tensor<2xindex>
    %1 = shape.const_shape [1, 3] : tensor<2xindex>
    %2 = shape.broadcast %0, %1 : tensor<2xindex>, tensor<2xindex> -> tensor<2xindex>
    %extracted = tensor.extract %2[%arg1] : tensor<2xindex>
    %dim = tensor.dim %arg0, %arg1 : tensor<?x3xf32>
    %from_elements = tensor.from_elements %extracted, %dim : tensor<2xindex>
    %cast = tensor.cast %from_elements : tensor<2xindex> to tensor<?xindex>
    %3 = builtin.unrealized_conversion_cast %cast : tensor<?xindex> to !acme.list<i3, "a>b">
    "acme.print"(%3) <{style = #acme.style<(bold) -> [wide]>}> : (!acme.list<i3, "a>b">) -> ()
    return
  }
}
