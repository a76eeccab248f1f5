// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p remove-control-edges | FileCheck "%s"

// CHECK:      %[[X:[^,]+]], {{.*}} name("x")
// CHECK-NEXT: %[[A:[^,]+]], {{.*}} = Neg(%[[X]]) name("a")
// CHECK-NEXT: %[[B:[^,]+]], {{.*}} = Tanh(%[[A]]) name("b")
// CHECK-NEXT: Abs(%[[B]]) name("y")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %weight, %weight.ctl = Const name("weight") {dtype = f32, value = dense<1.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %read, %read.ctl = Identity(%weight) name("read") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %reads.ctl = NoOp [%read.ctl] name("reads")
  %a, %a.ctl = Neg(%x) [%reads.ctl] name("a") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %b, %b.ctl = Tanh(%a) [%a.ctl] name("b") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %y.ctl = Abs(%b) [%a.ctl] name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}

// -----

// An edge from an effect stays, without the NoOp that passed it on.
// CHECK:      %[[CHECK:[^ ]+]] = Assert
// CHECK-NEXT: Neg({{.*}}) [%[[CHECK]]] name("y")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %p, %p.ctl = Placeholder name("p") {dtype = i1} : () -> (tensor<*xi1>)
  %check.ctl = Assert(%p, %x) name("check") {T = [f32]} : tensor<*xi1>, tensor<*xf32>
  %group.ctl = NoOp [%check.ctl] name("group")
  %y, %y.ctl = Neg(%x) [%group.ctl] name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}
