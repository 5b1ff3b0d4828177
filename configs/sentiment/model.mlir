// Written by train.py. It takes any number of reviews, padded with "" to one length.
module {
  func.func @main(%words: tensor<?x?x!tf_type.string>) -> tensor<?x2xf32> attributes {tf.entry_function = {inputs = "words", outputs = "scores"}} {
    %keys = "tf.Const"() {value = dense<["awful", "bad", "boring", "clumsy", "dull", "hated", "poor", "slow", "tedious", "weak", "charming", "clever", "fine", "fun", "good", "great", "loved", "moving", "wonderful", "a", "acting", "and", "ending", "film", "i", "plot", "story", "the", "was"]> : tensor<29x!tf_type.string>} : () -> tensor<29x!tf_type.string> loc("vocabulary/keys")
    %rows = "tf.Const"() {value = dense<[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29]> : tensor<29xi32>} : () -> tensor<29xi32> loc("vocabulary/rows")
    %other = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32> loc("vocabulary/other")
    %table = "tf.HashTableV2"() {key_dtype = !tf_type.string, value_dtype = i32, shared_name = "vocabulary"} : () -> tensor<!tf_type.resource> loc("vocabulary/table")
    "tf.LookupTableImportV2"(%table, %keys, %rows) : (tensor<!tf_type.resource>, tensor<29x!tf_type.string>, tensor<29xi32>) -> () loc("vocabulary/fill")
    %lower = "tf.StringLower"(%words) : (tensor<?x?x!tf_type.string>) -> tensor<?x?x!tf_type.string> loc("vocabulary/lower")
    %ids = "tf.LookupTableFindV2"(%table, %lower, %other) : (tensor<!tf_type.resource>, tensor<?x?x!tf_type.string>, tensor<i32>) -> tensor<?x?xi32> loc("vocabulary/find")

    %embedding = "tf.Const"() {value = dense<[[0.0, 0.0, 0.0, 0.0], [0.199, 0.439, 0.195, -0.175], [0.028, 0.496, 0.612, -0.157], [0.085, 0.512, 0.172, 0.263], [0.013, 0.713, 0.131, 0.233], [0.335, -0.393, 0.287, 0.194], [0.578, 0.07, -0.154, -0.443], [0.375, 0.319, -0.113, -0.157], [0.241, -0.247, 0.234, 0.269], [0.365, -0.071, 0.123, 0.373], [0.779, 0.211, -0.14, -0.613], [-0.841, -0.193, -0.132, -0.017], [-0.408, -0.609, -0.728, -0.03], [-0.592, 0.303, -0.75, 0.487], [-0.711, -0.174, -0.209, -0.196], [-0.975, -0.342, 0.328, -0.503], [-0.845, -0.205, -0.284, -0.481], [-0.551, -0.293, -0.326, -0.001], [-0.511, -0.262, -0.344, 0.485], [-0.095, -1.116, -0.321, -0.599], [-0.155, 0.252, -0.006, -0.149], [0.298, -0.355, -0.156, 0.053], [0.063, -0.203, -0.051, 0.176], [0.007, 0.107, -0.036, -0.046], [-0.068, 0.101, 0.161, -0.843], [0.137, 0.084, -0.336, -0.293], [-0.062, 0.198, -0.109, 0.225], [0.137, -0.131, -0.161, -0.042], [0.018, 0.136, -0.145, -0.06], [0.026, 0.279, -0.222, 0.06]]> : tensor<30x4xf32>} : () -> tensor<30x4xf32> loc("embedding/weights")
    %row_axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32> loc("embedding/row_axis")
    %vectors = "tf.GatherV2"(%embedding, %ids, %row_axis) : (tensor<30x4xf32>, tensor<?x?xi32>, tensor<i32>) -> tensor<*xf32> loc("embedding/gather")
    %word_axis = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32> loc("embedding/word_axis")
    %review = "tf.Sum"(%vectors, %word_axis) : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32> loc("embedding/sum")

    %w1 = "tf.Const"() {value = dense<[[-1.002, -0.006, -0.562, 1.033, -1.108, 0.329, 0.235, 0.009], [-0.268, -0.313, -0.174, 0.796, -0.492, 0.604, -0.14, 0.238], [-0.66, 0.108, -0.751, 0.197, -0.458, -0.204, -0.064, 0.29], [-0.276, -0.338, 0.006, -0.191, -0.342, 0.253, -0.155, 0.097]]> : tensor<4x8xf32>} : () -> tensor<4x8xf32> loc("hidden/weights")
    %b1 = "tf.Const"() {value = dense<[0.327, -0.149, 0.162, 1.207, 0.365, -0.402, -0.337, -0.461]> : tensor<8xf32>} : () -> tensor<8xf32> loc("hidden/bias")
    %product = "tf.MatMul"(%review, %w1) : (tensor<*xf32>, tensor<4x8xf32>) -> tensor<*xf32> loc("hidden/matmul")
    %biased = "tf.BiasAdd"(%product, %b1) : (tensor<*xf32>, tensor<8xf32>) -> tensor<*xf32> loc("hidden/add")
    %hidden = "tf.Relu"(%biased) : (tensor<*xf32>) -> tensor<*xf32> loc("hidden/relu")

    %w2 = "tf.Const"() {value = dense<[[-1.289, 0.266], [-0.26, -0.012], [-0.856, 0.72], [1.542, -0.849], [-0.806, 0.726], [-0.135, 0.316], [-0.356, -0.162], [0.428, 0.746]]> : tensor<8x2xf32>} : () -> tensor<8x2xf32> loc("scores/weights")
    %logits = "tf.MatMul"(%hidden, %w2) : (tensor<*xf32>, tensor<8x2xf32>) -> tensor<*xf32> loc("scores/matmul")
    %scores = "tf.Softmax"(%logits) : (tensor<*xf32>) -> tensor<?x2xf32> loc("scores/softmax")
    return %scores : tensor<?x2xf32>
  }
}
