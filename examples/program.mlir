// Scores two points against three classes, in both of TFRT's ways to run a TensorFlow op.
// It gives each point's best class, [2, 0], and the shape of the scores, [2, 3].

func.func @main(%start: !tfrt.chain) -> (!tfrt_fallback.tf_tensor, !corert.tensorhandle) {
  %points = corert.const_dense_tensor dense<[[1.0, 2.0], [3.0, -1.0]]> : tensor<2x2xf32>
  %weights = corert.const_dense_tensor dense<[[1.0, 0.0], [0.0, -1.0], [0.5, 1.0]]> : tensor<3x2xf32>

  // A corert op carries its own attributes.
  %cpu = corert.get_op_handler %start "cpu"
  %product = corert.executeop(%cpu) "tf.MatMul"(%points, %weights) {T = f32, transpose_b = true} : 1
  %scores = corert.executeop(%cpu) "tf.LeakyRelu"(%product) {T = f32, alpha = 0.25 : f32} : 1
  %checked = corert.executeop(%cpu) "tf.EnsureShape"(%scores) {T = f32, shape = #corert.shape<?x3>} : 1
  %shape = corert.executeop(%cpu) "tf.Shape"(%checked) {T = f32, out_type = i64} : 1

  // A fallback op runs a kernel that was made earlier and filed under a key.
  %ready = tfrt_fallback_async.createop(%start) key(0) device("cpu") "tf.ArgMax"() {T = f32, output_type = i32} num_args(2)
  %tensor = tfrt_fallback_async.corert_tensorhandle_to_fallback_tensor %checked {device = "cpu"} : (!corert.tensorhandle) -> (!tfrt_fallback.tf_tensor)
  %axis = tfrt_fallback_async.const_dense_tensor dense<1> : tensor<i32>
  %end, %best = tfrt_fallback_async.executeop.seq(%ready) key(0) cost(1) device("cpu") "tf.ArgMax"(%tensor, %axis) : 1

  tfrt.return %best, %shape : !tfrt_fallback.tf_tensor, !corert.tensorhandle
}
