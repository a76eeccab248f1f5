// RUN: tfir-opt "%s" -p tfg-region-to-functional --split-input-file --verify-diagnostics | FileCheck "%s"

// Outer values become arguments, and an outer control token moves to the node.
// CHECK-LABEL: tfg.func @branch
// CHECK:         If(%p, %x) [%x.ctl] {Tcond = i1, Tin = [f32], Tout = [f32], else_branch = #tf_type.func<@if_else, {}>
// CHECK-SAME:    then_branch = #tf_type.func<@negate, {}>
// CHECK:       tfg.func @negate(%arg0: tensor<f32> {{.*}} attributes {tf._noinline = true} {
// CHECK-NEXT:    Neg(%arg0) {T = f32}
tfg.func @branch(%p: tensor<i1> {tfg.name = "p"}, %x: tensor<f32> {tfg.name = "x"}) -> (tensor<f32>) {
  %y, %c = IfRegion %p then {
    %n, %d = Neg(%x) [%x.ctl] {T = f32} : (tensor<f32>) -> (tensor<f32>)
    yield(%n) : tensor<f32>
  } else {
    yield(%x) : tensor<f32>
  } {then_region_attrs = #tfg.region_attrs<{sym_name = "negate", tf._noinline = true} [] [{}]>}
    : (tensor<i1>) -> tensor<f32>
  return(%y) : tensor<f32>
}

// -----

// A loop carries the outer values along.
// CHECK-LABEL: tfg.func @loop
// CHECK:         %While:2, {{.*}} = While(%x, %p) {T = [f32, i1]
// CHECK-NEXT:    return(%While#0)
// CHECK:       tfg.func @while_cond
// CHECK-NEXT:    return(%arg1) : tensor<i1>
// CHECK:       tfg.func @while_body
// CHECK-NEXT:    return(%arg0, %arg1) : tensor<f32>, tensor<i1>
tfg.func @loop(%p: tensor<i1> {tfg.name = "p"}, %x: tensor<f32> {tfg.name = "x"}) -> (tensor<f32>) {
  %y, %c = WhileRegion(%x) {
  ^bb0(%v: tensor<f32>, %vc: !tf_type.control):
    condition %p : tensor<i1> (%v) : tensor<f32>
  } do {
  ^bb0(%v: tensor<f32>, %vc: !tf_type.control):
    yield(%v) : tensor<f32>
  } {parallel_iterations = 10 : i64} : (tensor<f32>) -> tensor<f32>
  return(%y) : tensor<f32>
}

// -----

tfg.func @changes(%p: tensor<i1>, %x: tensor<f32>) {
  // expected-error @+1 {{the condition must pass on its arguments as they are}}
  %y, %c = WhileRegion(%x) {
  ^bb0(%v: tensor<f32>, %vc: !tf_type.control):
    condition %p : tensor<i1> (%x) : tensor<f32>
  } do {
  ^bb0(%v: tensor<f32>, %vc: !tf_type.control):
    yield(%v) : tensor<f32>
  } {parallel_iterations = 10 : i64} : (tensor<f32>) -> tensor<f32>
  return
}
