// RUN: tfir-opt "%s" -p lower-tfrt-to-tfg --split-input-file | FileCheck "%s"

// Arguments become placeholders, typed by their uses. Types and lengths may be left out.
// CHECK:      tfir.feeds = ["x:0", "n:0"], tfir.fetches = ["result0:0", "result1:0"]
// CHECK:      %[[X:[^,]+]], {{.*}}Placeholder name("x") {dtype = f64, shape = #tf_type.shape<*>}
// CHECK-NEXT: Placeholder name("n") {dtype = i32, shape = #tf_type.shape<>}
// CHECK-NEXT: Pack(%[[X]], %[[X]]) name("pair") {N = 2 : i64, T = f64, axis = 0 : i64}
// CHECK-NEXT: Neg({{.*}}) device("/CPU:0") name("negated") {T = f64}
func.func @main(%cpu: !corert.ophandler, %x: !corert.tensorhandle, %n: i32) -> (!corert.tensorhandle, i32) {
  %pair = corert.executeop(%cpu) "tf.Pack"(%x, %x) : 1
  %negated = corert.executeop(%cpu) "tf.Neg"(%pair) {T = f64, device = "/CPU:0"} : 1
  tfrt.return %negated, %n : !corert.tensorhandle, i32
}

// -----

// A fallback op has the attributes of its createop. The only function that computes is the entry.
// CHECK:     tfir.feeds = ["image:0"], tfir.fetches = ["square:0"]
// CHECK:     Placeholder name("image") {dtype = f32, shape = #tf_type.shape<?x2>}
// CHECK:     MatMul{{.*}} name("square") {T = f32, {{.*}}transpose_a = true
// CHECK-NOT: tfg.func
func.func @init(%ch: !tfrt.chain) -> !tfrt.chain {
  %a = tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.PlaceholderWithDefault"() {dtype = f32, shape = #corert.shape<?x2>} num_args(1)
  %b = tfrt_fallback_async.createop(%a) key(1) device("cpu") "tf.MatMul"() {T = f32, transpose_a = true} num_args(2)
  tfrt.return %b : !tfrt.chain
}
func.func @serve(%t: !tfrt_fallback.tf_tensor) -> !tfrt_fallback.tf_tensor {
  %x = tfrt_fallback_async.executeop key(0) cost(1) device("cpu") "tf.PlaceholderWithDefault"(%t) {_node_name = "image"} : 1
  %y = tfrt_fallback_async.executeop key(1) cost(1) device("cpu") "tf.MatMul"(%x, %x) {_node_name = "square", transpose_a = false} : 1
  tfrt.return %y : !tfrt_fallback.tf_tensor
}

// -----

// Chains become control edges, and a result waits for every effect, returned or not.
// CHECK-LABEL: tfir.feeds = ["v:0", "value:0"]
// CHECK:       %[[FIRST:[^ ]+]] = AssignVariableOp
// CHECK-NEXT:  %[[SECOND:[^ ]+]] = AssignAddVariableOp({{.*}}) [%[[FIRST]]]
// CHECK-NEXT:  %[[BOTH:[^ ]+]] = NoOp [%[[FIRST]], %[[SECOND]]]
// CHECK-NEXT:  , %[[READ:[^ ]+]] = ReadVariableOp({{.*}}) [%[[BOTH]]]
// CHECK-NEXT:  Identity({{.*}}) [%[[READ]]] name("result0")
func.func @main(%ch: !tfrt.chain, %cpu: !corert.ophandler, %v: !corert.tensorhandle, %value: !corert.tensorhandle) -> !corert.tensorhandle {
  %a = corert.executeop.seq(%cpu, %ch) "tf.AssignVariableOp"(%v, %value) {dtype = f32}
  %b = corert.executeop.seq(%cpu, %a) "tf.AssignAddVariableOp"(%v, %value)
  %c = tfrt.merge.chains %a, %b, %ch : !tfrt.chain, !tfrt.chain, !tfrt.chain
  %d, %read = corert.executeop.seq(%cpu, %c) "tf.ReadVariableOp"(%v) {dtype = f32} : 1
  tfrt.return %value : !corert.tensorhandle
}

// -----

// Functions lose their chains, and their effects become control results.
// CHECK-LABEL: tfir.feeds = ["p:0", "a:0"]
// CHECK:       If({{.*}}else_branch = #tf_type.func<@show, {}>
// CHECK-NEXT:  Case({{.*}}branches = [#tf_type.func<@show, {}>]
// CHECK:       tfg.func @show(%{{[^ ]+}}: tensor<*xi32> {tfg.name = "arg0"})
// CHECK:       is_stateful
// CHECK:       %[[PRINT:[^ ]+]] = PrintV2
// CHECK-NEXT:  return [%[[PRINT]] {tfg.name = "PrintV2"}]
// CHECK-NOT:   @unused
func.func @show(%ch: !tfrt.chain, %a: i32) -> !tfrt.chain {
  %end = tfrt.print.i32 %a, %ch
  tfrt.return %end : !tfrt.chain
}
func.func @unused() {
  tfrt.return
}
func.func @main(%ch: !tfrt.chain, %p: i1, %a: i32) -> !tfrt.chain {
  %next = tfrt.cond %p @show @show(%ch, %a) : (!tfrt.chain, i32) -> (!tfrt.chain)
  %end = tfrt.case %a [@show] (%next, %a) : (!tfrt.chain, i32) -> (!tfrt.chain)
  tfrt.return %end : !tfrt.chain
}
