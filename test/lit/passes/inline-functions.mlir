// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p inline-functions | FileCheck "%s"

// Nested calls, by attribute and by op name. The fetched call leaves an Identity.
// CHECK:      Placeholder name("x")
// CHECK-NEXT: %[[NEG:[^,]+]], {{.*}} = Neg({{.*}}) name("y/call/neg")
// CHECK-NEXT: Identity(%[[NEG]]) name("y")
// CHECK-NOT:  tfg.func
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %y, %y.ctl = PartitionedCall(%x) name("y") {Tin = [f32], Tout = [f32], f = #tf_type.func<@outer, {}>} : (tensor<*xf32>) -> (tensor<*xf32>)
}
tfg.func @outer(%a: tensor<*xf32> {tfg.name = "a"})
    -> (tensor<*xf32> {tfg.name = "r0"}) {
  %call, %call.ctl = inner(%a) name("call") : (tensor<*xf32>) -> (tensor<*xf32>)
  return(%call) : tensor<*xf32>
}
tfg.func @inner(%a: tensor<*xf32> {tfg.name = "a"})
    -> (tensor<*xf32> {tfg.name = "r0"}) {
  %neg, %neg.ctl = Neg(%a) name("neg") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  return(%neg) : tensor<*xf32>
}

// -----

// The effect starts after the call's control input, and ends before the result is used.
// CHECK:      %[[BEFORE:[^ ]+]] = NoOp name("before")
// CHECK-NEXT: %[[SET:[^ ]+]] = AssignVariableOp({{.*}}) [%[[BEFORE]]] name("y/set")
// CHECK-NEXT: %[[END:[^ ]+]] = NoOp [%[[SET]], %[[BEFORE]]] name("y/end")
// CHECK-NEXT: Identity({{.*}}) [%[[END]]] name("y")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %v, %v.ctl = VarHandleOp name("v") {dtype = f32, shape = #tf_type.shape<>} : () -> (tensor<*x!tf_type.resource>)
  %before.ctl = NoOp name("before")
  %y, %y.ctl = StatefulPartitionedCall(%v, %x) [%before.ctl] name("y") {Tin = [!tf_type.resource, f32], Tout = [f32], f = #tf_type.func<@f, {}>} : (tensor<*x!tf_type.resource>, tensor<*xf32>) -> (tensor<*xf32>)
}
tfg.func @f(%v: tensor<*x!tf_type.resource> {tfg.name = "v"}, %a: tensor<*xf32> {tfg.name = "a"})
    -> (tensor<*xf32> {tfg.name = "r0"}) {
  %set.ctl = AssignVariableOp(%v, %a) name("set") {dtype = f32} : tensor<*x!tf_type.resource>, tensor<*xf32>
  return(%a) [%set.ctl {tfg.name = "set"}] : tensor<*xf32>
}

// -----

// Recursion, a seeded stream that calls share, and `_noinline` are left alone.
// CHECK: PartitionedCall({{.*}}) name("a")
// CHECK: PartitionedCall({{.*}}) name("b")
// CHECK: PartitionedCall({{.*}}) name("c")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %a, %a.ctl = PartitionedCall(%x) name("a") {Tin = [f32], Tout = [f32], f = #tf_type.func<@again, {}>} : (tensor<*xf32>) -> (tensor<*xf32>)
  %b, %b.ctl = StatefulPartitionedCall(%x) name("b") {Tin = [f32], Tout = [f32], f = #tf_type.func<@seeded, {}>} : (tensor<*xf32>) -> (tensor<*xf32>)
  %c, %c.ctl = PartitionedCall(%x) name("c") {Tin = [f32], Tout = [f32], f = #tf_type.func<@marked, {}>} : (tensor<*xf32>) -> (tensor<*xf32>)
}
tfg.func @again(%x: tensor<*xf32> {tfg.name = "x"})
    -> (tensor<*xf32> {tfg.name = "r0"}) {
  %call, %call.ctl = PartitionedCall(%x) name("call") {Tin = [f32], Tout = [f32], f = #tf_type.func<@again, {}>} : (tensor<*xf32>) -> (tensor<*xf32>)
  return(%call) : tensor<*xf32>
}
tfg.func @seeded(%x: tensor<*xf32> {tfg.name = "x"})
    -> (tensor<*xf32> {tfg.name = "r0"}) {
  %shuffled, %shuffled.ctl = RandomShuffle(%x) name("shuffled") {T = f32, seed = 1} : (tensor<*xf32>) -> (tensor<*xf32>)
  return(%shuffled) : tensor<*xf32>
}
tfg.func @marked(%x: tensor<*xf32> {tfg.name = "x"})
    -> (tensor<*xf32> {tfg.name = "r0"}) attributes {tf._noinline = true} {
  return(%x) : tensor<*xf32>
}
