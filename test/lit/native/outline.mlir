// RUN: tfir-opt "%s" -p outline-native-regions | FileCheck "%s"

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<?>} : () -> (tensor<*xf32>)
  %two, %c1 = Const name("two") {dtype = f32, value = dense<2.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %doubled, %c2 = Mul(%x, %two) name("doubled") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %rounded, %c3 = Floor(%doubled) name("rounded") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %distinct:2, %c4 = Unique(%rounded) name("distinct") {T = f32, out_idx = i32} : (tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
  %y, %c5 = RealDiv(%distinct#0, %two) name("y") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
}

// Unique has no native code, so there is a region on each side of it. Both get the constant.
// CHECK:      tfg.func @main(%x: tensor<?xf32>
// CHECK-NEXT:   StatefulPartitionedCall(%x) name("native_0")
// CHECK-NEXT:   Unique
// CHECK-NEXT:   StatefulPartitionedCall(%Unique#0) name("native_1")
// CHECK-NEXT:   return
// CHECK:      tfg.func @native_0
// CHECK-NEXT:   Const name("two")
// CHECK-NEXT:   Mul
// CHECK-NEXT:   Floor
// CHECK:      tfg.func @native_1
// CHECK-NEXT:   Const name("two")
// CHECK-NEXT:   RealDiv
