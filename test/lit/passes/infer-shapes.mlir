// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p infer-shapes | FileCheck "%s"

// CHECK: name("image") {{.*}} -> (tensor<?x8x8x3xf32>)
// CHECK: name("conv") {{.*}} -> (tensor<?x4x4x5xf32>)
// CHECK: name("again") {{.*}} -> (tensor<?x4x4x5xf32>)
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %image, %image.ctl = Placeholder name("image") {dtype = f32, shape = #tf_type.shape<?x8x8x3>} : () -> (tensor<*xf32>)
  %filter, %filter.ctl = Const name("filter") {dtype = f32, value = dense<1.0> : tensor<3x3x3x5xf32>} : () -> (tensor<*xf32>)
  %conv, %conv.ctl = Conv2D(%image, %filter) name("conv") {T = f32, padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %shape, %shape.ctl = Shape(%conv) name("shape") {T = f32} : (tensor<*xf32>) -> (tensor<*xi32>)
  %any, %any.ctl = Placeholder name("any") {dtype = f32} : () -> (tensor<*xf32>)
  %again, %again.ctl = Reshape(%any, %shape) name("again") {T = f32, Tshape = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
}

// -----

// A function's types hold for both of its callers, and a loop's for every iteration.
// CHECK: name("a") {{.*}} -> (tensor<2x3xf32>)
// CHECK: name("loop") {{.*}} -> (tensor<?x3xf32>)
// CHECK: tfg.func @negate(%x: tensor<?x3xf32>
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %two, %two.ctl = Placeholder name("two") {dtype = f32, shape = #tf_type.shape<2x3>} : () -> (tensor<*xf32>)
  %five, %five.ctl = Placeholder name("five") {dtype = f32, shape = #tf_type.shape<5x3>} : () -> (tensor<*xf32>)
  %a, %a.ctl = PartitionedCall(%two) name("a") {Tin = [f32], Tout = [f32], f = #tf_type.func<@negate, {}>} : (tensor<*xf32>) -> (tensor<*xf32>)
  %b, %b.ctl = PartitionedCall(%five) name("b") {Tin = [f32], Tout = [f32], f = #tf_type.func<@negate, {}>} : (tensor<*xf32>) -> (tensor<*xf32>)
  %loop, %loop.ctl = While(%two) name("loop") {T = [f32], body = #tf_type.func<@grow, {}>, cond = #tf_type.func<@negate, {}>, parallel_iterations = 1} : (tensor<*xf32>) -> (tensor<*xf32>)
}
tfg.func @negate(%x: tensor<*xf32> {tfg.name = "x"})
    -> (tensor<*xf32> {tfg.name = "r0"}) {
  %neg, %neg.ctl = Neg(%x) name("neg") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  return(%neg) : tensor<*xf32>
}
tfg.func @grow(%x: tensor<*xf32> {tfg.name = "x"})
    -> (tensor<*xf32> {tfg.name = "r0"}) {
  %axis, %axis.ctl = Const name("axis") {dtype = i32, value = dense<0> : tensor<i32>} : () -> (tensor<*xi32>)
  %twice, %twice.ctl = ConcatV2(%x, %x, %axis) name("twice") {N = 2, T = f32, Tidx = i32} : (tensor<*xf32>, tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  return(%twice) : tensor<*xf32>
}

// -----

tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %a, %a.ctl = Placeholder name("a") {dtype = f32, shape = #tf_type.shape<8x128>} : () -> (tensor<*xf32>)
  %b, %b.ctl = Placeholder name("b") {dtype = f32, shape = #tf_type.shape<64x10>} : () -> (tensor<*xf32>)
  // expected-error @+1 {{inner dimensions must match, got [8, 128] and [64, 10]}}
  %product, %product.ctl = MatMul(%a, %b) name("product") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
}
