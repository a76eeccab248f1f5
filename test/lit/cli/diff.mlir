// RUN: not tfir diff "%S/Inputs/old.mlir" "%s" | FileCheck %s --match-full-lines
// RUN: tfir diff "%s" "%s"

// A default that is left out, as transpose_a is here, makes no difference.
// CHECK:      ~ node w: value: 1 of 4 values differ, by up to 0.5
// CHECK-NEXT: ~ node product: device (unset) -> "/cpu:0"
// CHECK-NEXT: ~ node product: transpose_b false -> true
// CHECK-NEXT: - node hidden: Relu
// CHECK-NEXT: ~ node y: inputs (hidden) -> (squashed, ^w)
// CHECK-NEXT: + node squashed: Tanh
// CHECK-NEXT: ~ node last in function finish: op Neg -> Abs
tfg.graph #tf_type.version<producer = 1000, min_consumer = 0> {
  %w, %c1 = Const name("w") {dtype = f32, value = dense<[[1.0, 2.5], [3.0, 4.0]]> : tensor<2x2xf32>} : () -> (tensor<2x2xf32>)
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<?x2>} : () -> (tensor<*xf32>)
  %m, %c2 = MatMul(%x, %w) device("/cpu:0") name("product") {T = f32, transpose_b = true} : (tensor<*xf32>, tensor<2x2xf32>) -> (tensor<*xf32>)
  %r, %c3 = Tanh(%m) name("squashed") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %c4 = PartitionedCall(%r) [%c1] name("y") {Tin = [f32], Tout = [f32], f = #tf_type.func<@finish, {}>} : (tensor<*xf32>) -> (tensor<*xf32>)
}
tfg.func @finish(%a: tensor<*xf32> {tfg.name = "a"}) -> (tensor<*xf32> {tfg.name = "b"}) {
  %b, %c = Abs(%a) name("last") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  return(%b) : tensor<*xf32>
}
