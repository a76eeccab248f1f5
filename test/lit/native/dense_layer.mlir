// RUN: tfir-opt "%s" -p lower-tfg-to-prim | FileCheck "%s" --check-prefix=PRIM
// RUN: tfir-opt "%s" -p lower-tfg-to-prim,fuse-prim,fuse-prim,elide-prim-copies \
// RUN:   | FileCheck "%s" --check-prefix=FUSED
// RUN: tfir-opt "%s" -p lower-tfg-to-prim | tfir-opt -p fuse-prim | tfir-opt -p elide-prim-copies \
// RUN:   | FileCheck "%s" --check-prefix=FUSED

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<4x2>} : () -> (tensor<*xf32>)
  %w, %c1 = Const name("w") {dtype = f32, value = dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>} : () -> (tensor<*xf32>)
  %b, %c2 = Const name("b") {dtype = f32, value = dense<[1.0, 2.0, 3.0]> : tensor<3xf32>} : () -> (tensor<*xf32>)
  %pads, %c3 = Const name("pads") {dtype = i32, value = dense<[[0, 0], [0, 1]]> : tensor<2x2xi32>} : () -> (tensor<*xi32>)
  %negated, %c4 = Neg(%b) name("negated") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %product, %c5 = MatMul(%x, %w) name("product") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %biased, %c6 = BiasAdd(%product, %negated) name("biased") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %relu, %c7 = Relu(%biased) name("relu") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %c8 = Pad(%relu, %pads) name("y") {T = f32, Tpaddings = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
}

// The constant is folded, MatMul is a sum of products, and the padding is a piece of its own.
// PRIM:      prim.func "main"
// PRIM:      %[[PRODUCT:.*]] = prim.reduce "sum"({{.*}}) <[4, 3, 2] by [2, 0, 1] + 0, [4, 3, 2] by [0, 1, 3] + 0>
// PRIM-NEXT: %[[BIAS:.*]] = "prim.constant"() <{value = dense<[-1.000000e+00, -2.000000e+00, -3.000000e+00]>
// PRIM-NEXT: prim.map "add"(%[[PRODUCT]], %[[BIAS]]) <[4, 3] by [3, 1] + 0, [4, 3] by [0, 1] + 0>
// PRIM:      prim.map "maximum"
// PRIM-NEXT: prim.assemble({{.*}} into <[4, 3] by [4, 1] + 0, [4, 1] by [4, 0] + 3>

// One kernel does the whole layer, and writes straight into the padded result.
// FUSED:      %[[Y:.*]] = prim.buffer : !prim.array<float32[4, 4]>
// FUSED-NOT:  prim.buffer
// FUSED:      prim.launch({{.*}}, %[[Y]]) <[0, 0, 0, 0]> <[4, 3] over [2]
// FUSED-NEXT:   t0 = load float32() by [2, 0, 1]
// FUSED-NEXT:   t1 = load float32() by [0, 1, 3]
// FUSED-NEXT:   t2 = sum float32(t0, t1)
// FUSED-NEXT:   t3 = load float32() by [0, 1, 0]
// FUSED-NEXT:   t4 = add float32(t2, t3)
// FUSED-NEXT:   t5 = literal float32() "0.0"
// FUSED-NEXT:   t6 = maximum float32(t4, t5)
// FUSED-NEXT:   t7 = store float32(t6) by [4, 1, 0]
// FUSED:      prim.launch(%[[Y]]) <[3]> <[4] over []
// FUSED-NOT:  prim.launch
// FUSED:      prim.yield(%[[Y]])
