// Each op prints as it is written here, and its generic form reads back to the same.
// RUN: tfir-opt "%s" | FileCheck "%s"
// RUN: tfir-opt "%s" --print-op-generic | tfir-opt | FileCheck "%s"

// CHECK: func.func @execute(%ch: !tfrt.chain, %t: !tfrt_fallback.tf_tensor, %pool: !tfrt_fallback.tf_allocator) {
func.func @execute(%ch: !tfrt.chain, %t: !tfrt_fallback.tf_tensor, %pool: !tfrt_fallback.tf_allocator) {
  // CHECK-NEXT: %made = tfrt_fallback_async.createop(%ch) key(0) device("/CPU:0") "tf.AddV2"() {T = i32} num_args(2)
  %made = tfrt_fallback_async.createop(%ch) key(0) device("/CPU:0") "tf.AddV2"() {T = i32} num_args(2)
  // CHECK-NEXT: %a = tfrt_fallback_async.executeop key(0) cost(5) device("/CPU:0") "tf.AddV2"(%t, %t) {T = i32} : 1
  %a = tfrt_fallback_async.executeop key(0) cost(5) device("/CPU:0") "tf.AddV2"(%t, %t) {T = i32} : 1
  // CHECK-NEXT: %after, %b = tfrt_fallback_async.executeop.seq(%made) key(1) cost(1) device("/CPU:0") "tf.PartitionedCall"(%a) {Tin = [i32]} {f = "same"} : 1
  %after, %b = tfrt_fallback_async.executeop.seq(%made) key(1) cost(1) device("/CPU:0") "tf.PartitionedCall"(%a) {Tin = [i32]} {f = "same"} : 1
  // CHECK-NEXT: %c = tfrt_fallback_async.executeop.allocator(%pool) key(0) cost(1) device("cpu") "tf.AddV2"(%t, %t) : 1
  %c = tfrt_fallback_async.executeop.allocator(%pool) key(0) cost(1) device("cpu") "tf.AddV2"(%t, %t) : 1
  // CHECK-NEXT: %end = tfrt_fallback_async.executeop.seq.allocator(%ch, %pool) key(2) cost(1) device("cpu") "tf.NoOp"()
  %end = tfrt_fallback_async.executeop.seq.allocator(%ch, %pool) key(2) cost(1) device("cpu") "tf.NoOp"()
  // CHECK-NEXT: %d = tfrt_fallback_async.batch_function device("cpu") @same(%t) {max_batch_size = 8 : i64} : 1
  %d = tfrt_fallback_async.batch_function device("cpu") @same(%t) {max_batch_size = 8 : i64} : 1
  // CHECK-NEXT: tfrt.return
  tfrt.return
// CHECK-NEXT: }
}

// CHECK: func.func @same(%ch: !tfrt.chain, %t: !tfrt_fallback.tf_tensor) -> (!tfrt.chain, !tfrt_fallback.tf_tensor) {
func.func @same(%ch: !tfrt.chain, %t: !tfrt_fallback.tf_tensor) -> (!tfrt.chain, !tfrt_fallback.tf_tensor) {
  // CHECK-NEXT: %dense = tfrt_fallback_async.const_dense_tensor dense<true> : tensor<i1>
  %dense = tfrt_fallback_async.const_dense_tensor dense<true> : tensor<i1>
  // CHECK-NEXT: %strings = tfrt_fallback_async.const_string_tensor {shape = [], value = ["a"]}
  %strings = tfrt_fallback_async.const_string_tensor {shape = [], value = ["a"]}
  // CHECK-NEXT: %proto = tfrt_fallback_async.const_tensor_proto "\08\01\FF"
  %proto = tfrt_fallback_async.const_tensor_proto "\08\01\FF"
  // CHECK-NEXT: %p = tfrt_fallback_async.predicate %t {device = "cpu"}
  %p = tfrt_fallback_async.predicate %t {device = "cpu"}
  // CHECK-NEXT: %h = tfrt_fallback_async.fallback_tensor_to_corert_tensorhandle %t {device = "cpu"} : (!tfrt_fallback.tf_tensor) -> (!corert.tensorhandle)
  %h = tfrt_fallback_async.fallback_tensor_to_corert_tensorhandle %t {device = "cpu"} : (!tfrt_fallback.tf_tensor) -> (!corert.tensorhandle)
  // CHECK-NEXT: %back = tfrt_fallback_async.corert_tensorhandle_to_fallback_tensor %h {device = "cpu"} : (!corert.tensorhandle) -> (!tfrt_fallback.tf_tensor)
  %back = tfrt_fallback_async.corert_tensorhandle_to_fallback_tensor %h {device = "cpu"} : (!corert.tensorhandle) -> (!tfrt_fallback.tf_tensor)
  // CHECK-NEXT: %copy, %twin = tfrt_fallback_async.copy_if_small %t : (!tfrt_fallback.tf_tensor) -> (!tfrt_fallback.tf_tensor, !tfrt_fallback.tf_tensor)
  %copy, %twin = tfrt_fallback_async.copy_if_small %t : (!tfrt_fallback.tf_tensor) -> (!tfrt_fallback.tf_tensor, !tfrt_fallback.tf_tensor)
  // CHECK-NEXT: %stored = tfrt_fallback_async.set_resource %ch, %t {device = "cpu", index = 0 : i64}
  %stored = tfrt_fallback_async.set_resource %ch, %t {device = "cpu", index = 0 : i64}
  // CHECK-NEXT: %end, %loaded = tfrt_fallback_async.get_resource %stored {device = "cpu", indices = [0]} : (!tfrt.chain) -> (!tfrt.chain, !tfrt_fallback.tf_tensor)
  %end, %loaded = tfrt_fallback_async.get_resource %stored {device = "cpu", indices = [0]} : (!tfrt.chain) -> (!tfrt.chain, !tfrt_fallback.tf_tensor)
  // CHECK-NEXT: tfrt.return %end, %loaded : !tfrt.chain, !tfrt_fallback.tf_tensor
  tfrt.return %end, %loaded : !tfrt.chain, !tfrt_fallback.tf_tensor
// CHECK-NEXT: }
}
