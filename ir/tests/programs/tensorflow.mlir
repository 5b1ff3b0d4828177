module attributes {tf.versions = {producer = 1 : i32}} {
  func.func @graph(%arg0: tensor<f32>, %arg1: tensor<i1>, %arg2: tensor<i32>) -> tensor<f32> {
    %0 = tf_executor.graph {
      %outputs, %control = tf_executor.island wraps "tf.Neg"(%arg0) {device = "/device:GPU:0"} : (tensor<f32>) -> tensor<f32>
      %control_0 = tf_executor.island(%control) {
        "tf.NoOp"() : () -> ()
        "tf.NoOp"() : () -> ()
        tf_executor.yield
      }
      %output, %control_1 = tf_executor.Enter %outputs, %control_0 frame "loop" parallel_iterations 4 constant : tensor<f32>
      %output_2, %token, %control_3 = tf_executor.NextIteration.Source : tensor<f32>
      %output_4, %value_index, %control_5 = tf_executor.Merge %output, %output_2 : tensor<f32>
      %output_6, %control_7 = tf_executor.LoopCond %arg1 : tensor<i1>
      %falseOutput, %trueOutput, %control_8 = tf_executor.Switch %output_4, %output_6 : (tensor<f32>, tensor<i1>) -> (tensor<f32>, tensor<*xf32>, !tf_executor.control)
      %outputs_9:2, %control_10 = tf_executor._SwitchN %falseOutput, %arg2 of 2 (%control_8) : tensor<f32>
      tf_executor.NextIteration.Sink[%token] %outputs_9#1 : tensor<f32>
      %output_11, %control_12 = tf_executor.Exit %outputs_9#0 : tensor<f32> {T = f32}
      %1 = tf_executor.ControlTrigger %control_10, %control_12
      %2 = tf_executor.ControlTrigger {}
      tf_executor.fetch %output_11, %1 : tensor<f32>, !tf_executor.control
    }
    return %0 : tensor<f32>
  }
  func.func @devices(%arg0: tensor<?x!tf_type.string>, %arg1: tensor<!tf_type.resource<tensor<2xf32>>>) {
    %cst = "tf.Const"() <{value = dense<["a\0Ab", "\22\FF\\"]> : tensor<2x!tf_type.string>}> : () -> tensor<2x!tf_type.string>
    %0:2 = tf_device.replicate([%arg0, %arg0] as %arg2: tensor<?x!tf_type.string>, %arg1 as %arg3: tensor<!tf_type.resource<tensor<2xf32>>>) {n = 2 : i32} {
      %2 = "tf_device.launch"() <{device = "TPU_REPLICATED_CORE_0"}> ({
        %3 = "tf.ReadVariableOp"(%arg3) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
        tf_device.return %3 : tensor<2xf32>
      }) : () -> tensor<2xf32>
      tf_device.return %2 : tensor<2xf32>
    }
    %y, %idx = "tf.Unique"(%0#1) {hint = #tf_type.func<@graph, {depth = 2 : i64}>, shapes = [#tf_type.shape<?x2>, 7, 2.500000e+00]} : (tensor<2xf32>) -> (tensor<?xf32>, tensor<2xi32>)
    tf_device.send %y "key" "/job:worker" : tensor<?xf32>
    %1 = tf_device.receive "reply" "/job:worker" : tensor<!tf_type.variant<tensor<*xi8>>>
    return
  }
}
