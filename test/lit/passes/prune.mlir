// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p prune | FileCheck "%s"

// The graph is cut at the feed, which keeps its name and its shape.
// CHECK:      tfg.graph
// CHECK-NEXT: Placeholder name("mid") {dtype = f32, shape = #tf_type.shape<2>}
// CHECK-NEXT: Neg({{.*}}) name("y")
// CHECK-NEXT: }
// CHECK-NOT:  tfg.func
module attributes {tfir.feeds = ["mid:0"], tfir.fetches = ["y:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<2>} : () -> (tensor<*xf32>)
  %mid, %mid.ctl = Tanh(%x) name("mid") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %y.ctl = Neg(%mid) name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %unused, %unused.ctl = PartitionedCall(%y) name("unused") {Tin = [f32], Tout = [f32], f = #tf_type.func<@f, {}>} : (tensor<*xf32>) -> (tensor<*xf32>)
}
tfg.func @f(%a: tensor<*xf32> {tfg.name = "a"})
    -> (tensor<*xf32> {tfg.name = "r0"}) {
  return(%a) : tensor<*xf32>
}
}

// -----

// A fed second output keeps its name through an IdentityN.
// CHECK-LABEL: name("parts/output_0")
// CHECK-NEXT:  Placeholder name("parts/output_1")
// CHECK-NEXT:  IdentityN({{.*}}) name("parts")
module attributes {tfir.feeds = ["parts:1"], tfir.fetches = ["y:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %parts:2, %parts.ctl = Unpack(%x) name("parts") {T = f32, num = 2} : (tensor<*xf32>) -> (tensor<*xf32>, tensor<*xf32>)
  %y, %y.ctl = Neg(%parts#1) name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}
}

// -----

// What fills a needed table stays, and so does an effect in a function.
// CHECK:      name("fill")
// CHECK-NEXT: name("init_all_tables")
// CHECK:      tfg.func @f
// CHECK-NEXT: name("effect")
// CHECK-NEXT: return
module attributes {tfir.fetches = ["y:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %keys, %keys.ctl = Const name("keys") {dtype = i64, value = dense<[1, 2]> : tensor<2xi64>} : () -> (tensor<*xi64>)
  %table, %table.ctl = HashTableV2 name("table") {key_dtype = i64, value_dtype = i64} : () -> (tensor<*x!tf_type.resource>)
  %fill.ctl = InitializeTableV2(%table, %keys, %keys) name("fill") {Tkey = i64, Tval = i64} : tensor<*x!tf_type.resource>, tensor<*xi64>, tensor<*xi64>
  %init_all_tables.ctl = NoOp [%fill.ctl] name("init_all_tables")
  %size, %size.ctl = LookupTableSizeV2(%table) name("size") : (tensor<*x!tf_type.resource>) -> (tensor<*xi64>)
  %y, %y.ctl = StatefulPartitionedCall(%size) name("y") {Tin = [i64], Tout = [i64], f = #tf_type.func<@f, {}>} : (tensor<*xi64>) -> (tensor<*xi64>)
}
tfg.func @f(%a: tensor<*xi64> {tfg.name = "a"})
    -> (tensor<*xi64> {tfg.name = "r0"}) {
  %unused, %unused.ctl = Neg(%a) name("unused") {T = i64} : (tensor<*xi64>) -> (tensor<*xi64>)
  %effect, %effect.ctl = RandomShuffle(%a) name("effect") {T = i64} : (tensor<*xi64>) -> (tensor<*xi64>)
  return(%a) : tensor<*xi64>
}
}
