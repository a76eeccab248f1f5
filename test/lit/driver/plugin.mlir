// Stock xdsl-opt reads and prints tfg exactly, whatever the ops are, and runs tfir's passes.
// RUN: xdsl-opt "%s" -p specialize-full-types | FileCheck "%s"

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  // CHECK: Const name("c") {dtype = f32, value = dense<[0x7FC00000, -0.000000e+00]> : tensor<2xf32>}
  %c, %c0 = Const name("c") {dtype = f32, value = dense<[0x7FC00000, -0.0]> : tensor<2xf32>} : () -> (tensor<2xf32>)
  // CHECK: Shape(%Const) name("s") {T = f32, _mlir_fulltype = #tf_type.full_type<product<shape_tensor<int32>>>
  %s, %c1 = Shape(%c) name("s") {T = f32, out_type = i32} : (tensor<2xf32>) -> (tensor<1xi32>)
  // CHECK: MyOwnOp [%ctl] name("mine")
  %c2 = MyOwnOp [%c0] name("mine")
}

// So it does the tensors of a TFRT program.
func.func @main(%start: !tfrt.chain) -> !corert.tensorhandle {
  %cpu = corert.get_op_handler %start "cpu"
  // CHECK: corert.const_dense_tensor dense<[0x7F800000, 1.23456792e+08]> : tensor<2xf32>
  %x = corert.const_dense_tensor dense<[0x7F800000, 0x4CEB79A3]> : tensor<2xf32>
  // CHECK: "tf.Const"() {dtype = f32, value = dense<[0x7FC00000, -0.000000e+00]> : tensor<2xf32>}
  %y = corert.executeop(%cpu) "tf.Const"() {dtype = f32, value = dense<[0x7FC00000, -0.0]> : tensor<2xf32>} : 1
  tfrt.return %y : !corert.tensorhandle
}
