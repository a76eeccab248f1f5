// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p remove-identities | FileCheck "%s"

// Control edges move on, and the last node takes the fetched name.
// CHECK:      %[[X:[^,]+]], {{.*}} name("x")
// CHECK-NEXT: %[[FIRST:[^ ]+]] = NoOp name("first")
// CHECK-NEXT: Neg(%[[X]]) [%[[FIRST]]] name("y")
// CHECK-NEXT: }
module attributes {tfir.fetches = ["y:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %first.ctl = NoOp name("first")
  %waits, %waits.ctl = Identity(%x) [%first.ctl] name("waits") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %stop, %stop.ctl = StopGradient(%waits) name("stop") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %neg, %neg.ctl = Neg(%stop) name("neg") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %y.ctl = Identity(%neg) name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}
}

// -----

// The read of a TF1 variable, the pivot of a branch, and a fed Identity.
// CHECK: name("read")
// CHECK: name("pivot")
// CHECK: name("fed")
module attributes {tfir.feeds = ["fed:0"], tfir.fetches = ["y:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %v, %v.ctl = VariableV2 name("v") {dtype = f32, shape = #tf_type.shape<>} : () -> (tensor<*xf32>)
  %read, %read.ctl = Identity(%v) name("read") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %p, %p.ctl = Placeholder name("p") {dtype = i1} : () -> (tensor<*xi1>)
  %switch:2, %switch.ctl = Switch(%p, %p) name("switch") {T = i1} : (tensor<*xi1>, tensor<*xi1>) -> (tensor<*xi1>, tensor<*xi1>)
  %pivot, %pivot.ctl = Identity(%switch#1) name("pivot") {T = i1} : (tensor<*xi1>) -> (tensor<*xi1>)
  %fed, %fed.ctl = Identity(%read) name("fed") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %y.ctl = Neg(%fed) [%pivot.ctl] name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}
}
