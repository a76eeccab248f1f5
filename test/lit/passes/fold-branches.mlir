// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p fold-branches | FileCheck "%s"

// CHECK:      Placeholder name("x")
// CHECK-NEXT: Identity({{.*}}) name("switch")
// CHECK-NEXT: Neg({{.*}}) name("taken")
// CHECK-NEXT: Identity({{.*}}) name("y")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %p, %p.ctl = Const name("p") {dtype = i1, value = dense<true> : tensor<i1>} : () -> (tensor<*xi1>)
  %switch:2, %switch.ctl = Switch(%x, %p) name("switch") {T = f32} : (tensor<*xf32>, tensor<*xi1>) -> (tensor<*xf32>, tensor<*xf32>)
  %untaken, %untaken.ctl = Tanh(%switch#0) name("untaken") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %taken, %taken.ctl = Neg(%switch#1) name("taken") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y:2, %y.ctl = Merge(%untaken, %taken) name("y") {N = 2, T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
}

// -----

// An index that is out of range takes the last branch.
// CHECK:     PartitionedCall({{.*}}) name("y") {{.*}}f = #tf_type.func<@last
// CHECK-NOT: @first
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %index, %index.ctl = Const name("index") {dtype = i32, value = dense<9> : tensor<i32>} : () -> (tensor<*xi32>)
  %y, %y.ctl = Case(%index, %x) name("y") {Tin = [f32], Tout = [f32], branches = [#tf_type.func<@first, {}>, #tf_type.func<@last, {}>]} : (tensor<*xi32>, tensor<*xf32>) -> (tensor<*xf32>)
}
tfg.func @first(%x: tensor<*xf32> {tfg.name = "x"})
    -> (tensor<*xf32> {tfg.name = "r0"}) {
  return(%x) : tensor<*xf32>
}
tfg.func @last(%x: tensor<*xf32> {tfg.name = "x"})
    -> (tensor<*xf32> {tfg.name = "r0"}) {
  return(%x) : tensor<*xf32>
}

// -----

// Fetching the side that is not taken must go on failing.
// CHECK: Switch({{.*}}) name("kept")
module attributes {tfir.fetches = ["untaken:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %p, %p.ctl = Const name("p") {dtype = i1, value = dense<true> : tensor<i1>} : () -> (tensor<*xi1>)
  %kept:2, %kept.ctl = Switch(%x, %p) name("kept") {T = f32} : (tensor<*xf32>, tensor<*xi1>) -> (tensor<*xf32>, tensor<*xf32>)
  %untaken, %untaken.ctl = Tanh(%kept#0) name("untaken") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}
}
