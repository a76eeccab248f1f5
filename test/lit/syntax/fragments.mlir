// Text that is only reprinted may be incomplete in the ways that TensorFlow's own tests are.
// RUN: tfir-opt "%s" -o "%t" 2>&1 | FileCheck "%s"

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  // CHECK: fragments.mlir:6:3: warning: node 'x' (Placeholder): attribute 'dtype' is missing
  %x, %c0 = Placeholder name("x") : () -> (tensor<*xf32>)
  // CHECK-NEXT: fragments.mlir:8:3: warning: node 'y' (Neg): input 'x' must be int32, got float32
  %y, %c1 = Neg(%x) name("y") {T = i32} : (tensor<*xf32>) -> (tensor<*xf32>)
  // CHECK-NEXT: fragments.mlir:10:3: warning: Conv2D: attribute 'T' is missing
  %z, %c2 = Conv2D(%x) : (tensor<*xf32>) -> (tensor<*xf32>)
}
