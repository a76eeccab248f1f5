// RUN: tfir-opt "%s" -p lower-tfg-to-prim,hoist-prim | FileCheck "%s" --check-prefix=HOISTED
// RUN: tfir-opt "%s" -p lower-tfg-to-prim,hoist-prim,fuse-prim,elide-prim-copies | tfir-opt \
// RUN:   | FileCheck "%s" --check-prefix=FUSED

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %xs, %c0 = Placeholder name("xs") {dtype = f32, shape = #tf_type.shape<10x1x4>} : () -> (tensor<*xf32>)
  %w, %c1 = Placeholder name("w") {dtype = f32, shape = #tf_type.shape<4x4>} : () -> (tensor<*xf32>)
  %h, %c2 = Placeholder name("h") {dtype = f32, shape = #tf_type.shape<1x4>} : () -> (tensor<*xf32>)
  %zero, %c3 = Const name("zero") {dtype = i32, value = dense<0> : tensor<i32>} : () -> (tensor<*xi32>)
  %loop:4, %c4 = StatelessWhile(%zero, %h, %xs, %w) name("loop") {T = [i32, f32, f32, f32], cond = #tf_type.func<@cond, {}>, body = #tf_type.func<@body, {}>, parallel_iterations = 1 : i64} : (tensor<*xi32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> (tensor<*xi32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
  %y, %c5 = Identity(%loop#1) name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}
tfg.func @cond(%i: tensor<*xi32>, %h: tensor<*xf32>, %xs: tensor<*xf32>, %w: tensor<*xf32>) -> (tensor<*xi1>) {
  %ten, %c0 = Const name("ten") {dtype = i32, value = dense<10> : tensor<i32>} : () -> (tensor<*xi32>)
  %more, %c1 = Less(%i, %ten) name("more") {T = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*xi1>)
  return(%more) : tensor<*xi1>
}
tfg.func @body(%i: tensor<*xi32>, %h: tensor<*xf32>, %xs: tensor<*xf32>, %w: tensor<*xf32>) -> (tensor<*xi32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) {
  %one, %c0 = Const name("one") {dtype = i32, value = dense<1> : tensor<i32>} : () -> (tensor<*xi32>)
  %next, %c1 = AddV2(%i, %one) name("next") {T = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*xi32>)
  %x, %c2 = Gather(%xs, %i) name("x") {Tparams = f32, Tindices = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  %fixed, %c3 = Tanh(%w) name("fixed") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %input, %c4 = MatMul(%x, %fixed) name("input") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %state, %c5 = MatMul(%h, %w) name("state") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %sum, %c6 = AddV2(%input, %state) name("sum") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  return(%next, %sum, %xs, %w) : tensor<*xi32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
}

// The Tanh leaves the loop, and all ten inputs are multiplied at once. The state's product stays.
// HOISTED:      %[[FIXED:.*]] = prim.map "tanh"
// HOISTED-NEXT: %[[ALL:.*]] = prim.reduce "sum"({{.*}}, %[[FIXED]]) {{.*}} -> !prim.array<float32[10, 1, 4]>
// HOISTED-NEXT: prim.while
// HOISTED:        prim.check
// HOISTED:        prim.take(%[[ALL]],
// HOISTED-NEXT:   prim.reduce "sum"
// HOISTED-NOT:    prim.reduce
// HOISTED:        prim.yield

// The new state is copied at the end, since its kernel reads the old one.
// FUSED:      prim.repeat %{{[0-9]+}} at_most 10 {
// FUSED:        prim.check
// FUSED:        prim.launch({{.*}}, %[[NEW:[0-9]+]]) <[0, 0, 0, 0, 0]> <[4] over [4]
// FUSED:          load float32(t0) by [1, 0] rows [10, 4]
// FUSED:        prim.launch(%[[NEW]], %[[STATE:[0-9]+]])
// FUSED:      prim.yield(%[[STATE]])
