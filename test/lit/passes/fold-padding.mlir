// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p fold-padding | FileCheck "%s"
// RUN: tfir-opt "%s" -p 'fold-padding{explicit=false}' | FileCheck "%s" --check-prefix=PLAIN

// CHECK:      Conv2D(%Placeholder, {{.*}}) name("same") {{.*}}padding = "SAME"
// CHECK:      Conv2D(%Placeholder, {{.*}}) name("strided") {{.*}}explicit_paddings = [0, 0, 1, 1, 1, 1, 0, 0]
// CHECK:      Conv2D(%Pad, {{.*}}) name("batch")
// PLAIN:      name("same") {{.*}}padding = "SAME"
// PLAIN:      name("strided") {{.*}}padding = "VALID"
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<?x8x8x1>} : () -> (tensor<*xf32>)
  %w, %w.ctl = Const name("w") {dtype = f32, value = dense<1.0> : tensor<3x3x1x1xf32>} : () -> (tensor<*xf32>)
  %around, %around.ctl = Const name("around") {dtype = i32, value = dense<[[0, 0], [1, 1], [1, 1], [0, 0]]> : tensor<4x2xi32>} : () -> (tensor<*xi32>)
  %padded, %padded.ctl = Pad(%x, %around) name("padded") {T = f32, Tpaddings = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  %same, %same.ctl = Conv2D(%padded, %w) name("same") {T = f32, padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %strided, %strided.ctl = Conv2D(%padded, %w) name("strided") {T = f32, padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %before, %before.ctl = Const name("before") {dtype = i32, value = dense<[[1, 0], [0, 0], [0, 0], [0, 0]]> : tensor<4x2xi32>} : () -> (tensor<*xi32>)
  %longer, %longer.ctl = Pad(%x, %before) name("longer") {T = f32, Tpaddings = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  %batch, %batch.ctl = Conv2D(%longer, %w) name("batch") {T = f32, padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
}
