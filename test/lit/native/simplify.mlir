// RUN: tfir-opt "%s" --split-input-file -p lower-tfg-to-prim,simplify-prim \
// RUN:   | tfir-opt --split-input-file | FileCheck "%s"

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<6x4>} : () -> (tensor<*xf32>)
  %a, %c1 = Tanh(%x) name("a") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %b, %c2 = Tanh(%x) name("b") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %sum, %c3 = AddV2(%a, %b) name("sum") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %last, %c4 = Const name("last") {dtype = i32, value = dense<5> : tensor<i32>} : () -> (tensor<*xi32>)
  %y, %c5 = Gather(%sum, %last) name("y") {Tparams = f32, Tindices = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
}

// There is one Tanh, of the one row that is read.
// CHECK:      %[[T:.*]] = prim.map "tanh"({{.*}}) <[1, 4] by [0, 1] + 20>
// CHECK-NEXT: prim.map "add"(%[[T]], %[[T]]) {{.*}} -> !prim.array<float32[1, 4]>
// CHECK-NEXT: prim.yield

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %table, %c0 = Placeholder name("table") {dtype = f32, shape = #tf_type.shape<2>} : () -> (tensor<*xf32>)
  %flags, %c1 = Placeholder name("flags") {dtype = i1, shape = #tf_type.shape<5>} : () -> (tensor<*xi1>)
  %any, %c2 = Placeholder name("any") {dtype = i32, shape = #tf_type.shape<7>} : () -> (tensor<*xi32>)
  %bit, %c3 = Cast(%flags) name("bit") {SrcT = i1, DstT = i32} : (tensor<*xi1>) -> (tensor<*xi32>)
  %safe, %c4 = Gather(%table, %bit) name("safe") {Tparams = f32, Tindices = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  %unsafe, %c5 = Gather(%table, %any) name("unsafe") {Tparams = f32, Tindices = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
}

// A boolean is always an index of the table. Only the integers are checked.
// CHECK:     prim.func
// CHECK-NOT: prim.check
// CHECK:     prim.take{{.*}} -> !prim.array<float32[5]>
// CHECK:     prim.check
// CHECK:     prim.take{{.*}} -> !prim.array<float32[7]>
