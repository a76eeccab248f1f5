// RUN: tfir-opt "%s" -p lower-tfg-to-tfrt | FileCheck "%s"
// RUN: tfir-opt "%s" -o "%t.bef"
// RUN: tfir-opt "%t.bef" | FileCheck "%s"
// RUN: tfir-opt "%t.bef" -p lower-tfrt-to-tfg | FileCheck "%s" --check-prefix=BACK

// CHECK-LABEL: func.func @_tfrt_fallback_init
// CHECK-NEXT:  key(0) device("/device:CPU:0") "tf.PlaceholderWithDefault"() {dtype = f32, shape = #corert.shape<?x2>} num_args(1)
// CHECK-NEXT:  key(1) device("/CPU:1") "tf.Neg"() {T = f32} num_args(1)

// CHECK-LABEL: func.func @main
// CHECK-SAME:  -> (!tfrt_fallback.tf_tensor, !tfrt.chain)
// CHECK-NEXT:  "tf.PlaceholderWithDefault"({{.*}}) {_node_name = "in/x"} : 1
// CHECK-NEXT:  const_string_tensor {shape = [], value = ["yes"]}
// Nodes that are alike share a kernel.
// CHECK-NEXT:  executeop key(1) {{.*}} {_node_name = "a"} : 1
// CHECK-NEXT:  executeop key(1) {{.*}} {_node_name = "b"} : 1
// CHECK-NEXT:  predicate
// CHECK-NEXT:  tfrt.cond {{.*}} @same @same(
// CHECK-NEXT:  "tf.Identity"({{.*}}) {_node_name = "out"} : 1
// A large splat is not spelled out.
// CHECK-NEXT:  const_tensor_proto
// CHECK-NEXT:  %[[READY:[^ ]+]] = tfrt.merge.chains
// CHECK-NEXT:  executeop.seq(%[[READY]]) {{.*}} "tf.NoOp"() {_node_name = "target"}

// CHECK-LABEL: func.func @same
// CHECK-NEXT:  tfrt.return {{.*}} : !tfrt.chain, !tfrt_fallback.tf_tensor

// BACK: tfir.feeds = ["in/x:0"], tfir.fetches = ["out:0", "target"]
// BACK: Placeholder name("in/x") {dtype = f32, shape = #tf_type.shape<?x2>}
tfg.graph #tf_type.version<producer = 1, min_consumer = 0> {
  %x, %c0 = Placeholder name("in/x") {dtype = f32, shape = #tf_type.shape<?x2>} : () -> (tensor<*xf32>)
  %a, %c1 = Neg(%x) device("/CPU:1") name("a") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %b, %c2 = Neg(%a) device("/CPU:1") name("b") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %p, %c3 = Const name("p") {dtype = !tf_type.string, value = dense<"yes"> : tensor<!tf_type.string>} : () -> (tensor<!tf_type.string>)
  %out, %c4 = StatelessIf(%p, %b) name("out") {Tcond = !tf_type.string, Tin = [f32], Tout = [f32], then_branch = #tf_type.func<@same, {}>, else_branch = #tf_type.func<@same, {}>} : (tensor<!tf_type.string>, tensor<*xf32>) -> (tensor<*xf32>)
  %big, %c5 = Const name("big") {dtype = f32, value = dense<1.0> : tensor<100000x100000xf32>} : () -> (tensor<*xf32>)
  %c6 = NoOp [%c5] name("target")
}
tfg.func @same(%a: tensor<*xf32> {tfg.name = "a"}) -> (tensor<*xf32> {tfg.name = "r"}) {
  return(%a) : tensor<*xf32>
}
