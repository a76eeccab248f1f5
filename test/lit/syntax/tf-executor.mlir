// The tf and tf_executor forms are read into tfg.
// RUN: tfir-opt "%s" --split-input-file --strict | FileCheck "%s"

// CHECK-LABEL: tfg.graph #tf_type.version<producer = 27, min_consumer = 0> {
// CHECK-NEXT:    %[[NEXT:[^,]*]], {{.*}} = NextIteration(%[[SUM:[^)]*]]) name("NextIteration") {T = i32}
// CHECK-NEXT:    Const device("/CPU:0") name("one") {dtype = i32, value = dense<1> : tensor<i32>}
// CHECK-NEXT:    %[[ENTER:[^,]*]], {{.*}} = Enter({{.*}}frame_name = "loop", parallel_iterations = 3 : i64}
// CHECK-NEXT:    %Merge:2, %[[MERGED:[^ ]*]] = Merge(%[[ENTER]], %[[NEXT]]) name("Merge") {N = 2 : i64, T = i32}
// CHECK-NEXT:    Less(%Merge#0, %Merge#0) [%[[MERGED]]] name("Less") {T = i32}
// CHECK-NEXT:    LoopCond(%Less)
// CHECK-NEXT:    Switch(%Merge#0, %LoopCond)
// CHECK-NEXT:    Exit(%Switch#0)
// CHECK-NEXT:    %[[SUM]], {{.*}} = AddN(%Switch#1, %Switch#1) name("AddN") {N = 2 : i64, T = i32}
module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 27 : i32}} {
  func.func @main() {
    tf_executor.graph {
      %next, %token, %c0 = tf_executor.NextIteration.Source : tensor<*xi32>
      %one, %c1 = tf_executor.island wraps "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = "/CPU:0"} : () -> tensor<i32> loc(#named)
      %in, %c2 = tf_executor.Enter %one frame "loop" parallel_iterations 3 : (tensor<i32>) -> (tensor<*xi32>, !tf_executor.control)
      %i, %index, %c3 = tf_executor.Merge %in, %next : tensor<*xi32> {device = ""}
      %less, %c4 = tf_executor.island(%c3) wraps "tf.Less"(%i, %i) : (tensor<*xi32>, tensor<*xi32>) -> tensor<i1>
      %go, %c5 = tf_executor.LoopCond %less : tensor<i1>
      %done, %more, %c6 = tf_executor.Switch %i, %go : tensor<*xi32>
      %out, %c7 = tf_executor.Exit %done : tensor<*xi32>
      %sum, %c8 = tf_executor.island {
        %0 = "tf.AddN"(%more, %more) : (tensor<*xi32>, tensor<*xi32>) -> tensor<*xi32>
        tf_executor.yield %0 : tensor<*xi32>
      }
      tf_executor.NextIteration.Sink[%token] %sum : tensor<*xi32>
      tf_executor.fetch
    }
    return
  }
}
#type = loc("Const:")
#named = loc(fused[#type, "one@main"])

// -----

// Without an executor graph, effects keep the order of the text, and the results wait for them.
// CHECK-LABEL: module attributes {tfir.feeds = ["x"], tfir.fetches = ["y"]}
// CHECK:         Placeholder name("x") {dtype = f32, shape = #tf_type.shape<2>}
// CHECK-NEXT:    VarHandleOp name("VarHandleOp") {dtype = f32, shape = #tf_type.shape<2>, shared_name = "v"}
// CHECK-NEXT:    %[[SET:[^ ]*]] = AssignVariableOp(%VarHandleOp, %Placeholder)
// CHECK-NEXT:    %[[GET:ctl[^ ]*]] = ReadVariableOp(%VarHandleOp) [%[[SET]]]
// CHECK-NEXT:    twice(%ReadVariableOp) [%[[GET]]]
// CHECK-NEXT:    Identity(%twice) [{{.*}}] name("y")
// CHECK:       tfg.func @twice(%arg0: tensor<2xf32> {tfg.name = "arg0"})
!handle = tensor<!tf_type.resource<tensor<2xf32>>>
func.func @entry(%x: tensor<2xf32>) -> tensor<2xf32>
    attributes {tf.entry_function = {inputs = "x", outputs = "y:0"}} {
  %v = "tf.VarHandleOp"() <{shared_name = "v"}> : () -> !handle
  "tf.AssignVariableOp"(%v, %x) : (!handle, tensor<2xf32>) -> ()
  %0 = "tf.ReadVariableOp"(%v) : (!handle) -> tensor<2xf32>
  %1 = "tf.LegacyCall"(%0) <{f = @twice}> : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
func.func private @twice(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.AddV2"(%x, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
