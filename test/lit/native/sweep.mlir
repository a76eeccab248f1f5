// RUN: tfir-opt "%s" -p lower-tfg-to-prim | FileCheck "%s" --check-prefix=PRIM
// RUN: tfir-opt "%s" -p lower-tfg-to-prim | tfir-opt -p fuse-prim | FileCheck "%s" --check-prefix=FUSED

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<5x8>} : () -> (tensor<*xf32>)
  %axis, %c1 = Const name("axis") {dtype = i32, value = dense<0> : tensor<i32>} : () -> (tensor<*xi32>)
  %negated, %c2 = Neg(%x) name("negated") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %c3 = Cumsum(%negated, %axis) name("y") {T = f32, Tidx = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
}

// The table has a row of zeros before the five totals.
// PRIM: prim.sweep "add"({{.*}}) <[6, 8] by [0, 0] + 0, [8, 5] by [1, 8] + 0, {{.*}} -> !prim.array<float32[6, 8]>

// The negation joins the sweep, which reads one row of the table and writes another.
// FUSED:      <[8] over [5]
// FUSED:        [[ITEM:t[0-9]]] = negate
// FUSED:        [[EARLIER:t[0-9]]] = load float32({{.*}}) by [1, 0] rows [6, 8]
// FUSED-NEXT:   [[TOTAL:t[0-9]]] = add float32([[EARLIER]], [[ITEM]])
// FUSED-NEXT:   store float32([[TOTAL]], {{.*}}) by [1, 0] rows [6, 8]
