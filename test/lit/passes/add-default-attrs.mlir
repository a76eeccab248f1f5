// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p add-default-attrs | FileCheck "%s"

// CHECK: name("y") {T = f32, grad_a = false, grad_b = false, transpose_a = false, transpose_b = true}
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %y, %y.ctl = MatMul(%x, %x) name("y") {T = f32, transpose_b = true} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
}
