// Each op prints as it is written here, and its generic form reads back to the same.
// RUN: tfir-opt "%s" | FileCheck "%s"
// RUN: tfir-opt "%s" --print-op-generic | tfir-opt | FileCheck "%s"

// CHECK: func.func @execute(%ch: !tfrt.chain, %h: !corert.tensorhandle) {
func.func @execute(%ch: !tfrt.chain, %h: !corert.tensorhandle) {
  // CHECK-NEXT: %cpu = corert.get_op_handler %ch "cpu"
  %cpu = corert.get_op_handler %ch "cpu"
  // CHECK-NEXT: %registered = corert.register_op_handler %cpu "other"
  %registered = corert.register_op_handler %cpu "other"
  // CHECK-NEXT: %null = "corert.create_null_op_handler"() : () -> !corert.ophandler
  %null = "corert.create_null_op_handler"() : () -> !corert.ophandler
  // Attributes keep the order in which they are written.
  // CHECK-NEXT: %a = corert.executeop(%cpu) "tf.MatMul"(%h, %h) {transpose_a = false, T = f32, "odd name" = "x"} : 1
  %a = corert.executeop(%cpu) "tf.MatMul"(%h, %h) {transpose_a = false, T = f32, "odd name" = "x"} : 1
  // CHECK-NEXT: %read, %b = corert.executeop.seq(%cpu, %ch) "tf.ReadVariableOp"(%h) {dtype = f32} : 1
  %read, %b = corert.executeop.seq(%cpu, %ch) "tf.ReadVariableOp"(%h) {dtype = f32} : 1
  // CHECK-NEXT: corert.executeop(%cpu) "tf.NoOp"()
  corert.executeop(%cpu) "tf.NoOp"()
  // The empty first dictionary keeps `f` a function.
  // CHECK-NEXT: %c = corert.executeop(%cpu) "tf.PartitionedCall"() {} {f = "callee"} : 1
  %c = corert.executeop(%cpu) "tf.PartitionedCall"() {} {f = "callee"} : 1
  // CHECK-NEXT: %d = corert.executeop(%cpu) "tf.Neg"(%h) attr_values {T = f32} attributes {note = "kept"} : 1
  %d = corert.executeop(%cpu) "tf.Neg"(%h) attr_values {T = f32} attributes {note = "kept"} : 1
  // CHECK-NEXT: tfrt.return
  tfrt.return
// CHECK-NEXT: }
}

// CHECK: func.func @tensors(%h: !corert.tensorhandle, %device: !tfrt.device) {
func.func @tensors(%h: !corert.tensorhandle, %device: !tfrt.device) {
  // CHECK-NEXT: %dense = corert.const_dense_tensor dense<[1, 2]> : tensor<2xi32>
  %dense = corert.const_dense_tensor dense<[1, 2]> : tensor<2xi32>
  // CHECK-NEXT: %strings = corert.const_string_tensor {shape = [2], value = ["a", "b"]}
  %strings = corert.const_string_tensor {shape = [2], value = ["a", "b"]}
  // CHECK-NEXT: %listed = corert.create_dense_tensor.i32 {shape = [1], value = [1 : i32]}
  %listed = corert.create_dense_tensor.i32 {shape = [1], value = [1 : i32]}
  // CHECK-NEXT: %type = corert.get_dst_tensor_type %h, %device
  %type = corert.get_dst_tensor_type %h, %device
  // CHECK-NEXT: %moved = corert.transfer %h, %device, %type
  %moved = corert.transfer %h, %device, %type
  // CHECK-NEXT: %index = corert.tensorhandle_to_int32 %h
  %index = corert.tensorhandle_to_int32 %h
  // CHECK-NEXT: tfrt.return
  tfrt.return
// CHECK-NEXT: }
}

// CHECK: func.func @flow(%ch: !tfrt.chain, %h: !corert.tensorhandle) -> (!tfrt.chain, !corert.tensorhandle) {
func.func @flow(%ch: !tfrt.chain, %h: !corert.tensorhandle) -> (!tfrt.chain, !corert.tensorhandle) {
  // CHECK-NEXT: %after, %a = corert.cond %h @flow @flow(%ch, %h) : (!corert.tensorhandle) -> (!corert.tensorhandle)
  %after, %a = corert.cond %h @flow @flow(%ch, %h) : (!corert.tensorhandle) -> (!corert.tensorhandle)
  // CHECK-NEXT: %end, %b = corert.while @flow @flow(%after, %a) : (!corert.tensorhandle) -> (!corert.tensorhandle)
  %end, %b = corert.while @flow @flow(%after, %a) : (!corert.tensorhandle) -> (!corert.tensorhandle)
  // CHECK-NEXT: tfrt.return %end, %b : !tfrt.chain, !corert.tensorhandle
  tfrt.return %end, %b : !tfrt.chain, !corert.tensorhandle
// CHECK-NEXT: }
}
