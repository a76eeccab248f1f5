// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p optimize | FileCheck "%s"

// The branch is chosen, inlined and folded into the weights. Only the fetch's nodes are left.
// CHECK:      tfg.graph
// CHECK-NEXT: Placeholder name("x")
// CHECK-NEXT: Const {{.*}}dense<-6.000000e+00>
// CHECK-NEXT: MatMul({{.*}}) name("y")
// CHECK-NEXT: }
// CHECK-NOT:  tfg.func
module attributes {tfir.feeds = ["x:0"], tfir.fetches = ["y:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<?x1>} : () -> (tensor<*xf32>)
  %w, %w.ctl = Const name("w") {dtype = f32, value = dense<2.0> : tensor<1x1xf32>} : () -> (tensor<*xf32>)
  %read, %read.ctl = Identity(%w) name("read") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %product, %product.ctl = MatMul(%x, %read) name("product") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %rank, %rank.ctl = Rank(%x) name("rank") {T = f32} : (tensor<*xf32>) -> (tensor<*xi32>)
  %choice, %choice.ctl = If(%rank, %product) name("choice") {Tcond = i32, Tin = [f32], Tout = [f32], else_branch = #tf_type.func<@same, {}>, then_branch = #tf_type.func<@scale, {}>} : (tensor<*xi32>, tensor<*xf32>) -> (tensor<*xf32>)
  %y, %y.ctl = Identity(%choice) [%read.ctl] name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %unused, %unused.ctl = Tanh(%y) name("unused") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}
tfg.func @scale(%a: tensor<*xf32> {tfg.name = "a"})
    -> (tensor<*xf32> {tfg.name = "r0"}) {
  %three, %three.ctl = Const name("three") {dtype = f32, value = dense<3.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %factor, %factor.ctl = Neg(%three) name("factor") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %scaled, %scaled.ctl = Mul(%a, %factor) name("scaled") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  return(%scaled) : tensor<*xf32>
}
tfg.func @same(%a: tensor<*xf32> {tfg.name = "a"})
    -> (tensor<*xf32> {tfg.name = "r0"}) {
  return(%a) : tensor<*xf32>
}
}

// -----

// A colocation with a node that is gone would make TensorFlow refuse the graph.
// CHECK: name("y") {T = f32}
module attributes {tfir.fetches = ["y:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %copy, %copy.ctl = Identity(%x) name("copy") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %y.ctl = Neg(%copy) name("y") {T = f32, _class = ["loc:@copy"]} : (tensor<*xf32>) -> (tensor<*xf32>)
}
}
