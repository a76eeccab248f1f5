// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p functionalize-control-flow | FileCheck "%s"

// CHECK:      %[[IF:[^,]+]], {{.*}} = StatelessIf({{.*}}) name("cond/If")
// CHECK-NEXT: Identity(%[[IF]]) name("y")
// CHECK:      tfg.func @cond_then
// CHECK-NEXT: name("neg")
// CHECK:      tfg.func @cond_else
// CHECK-NEXT: return(%input0)
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %p, %p.ctl = Placeholder name("p") {dtype = i1} : () -> (tensor<*xi1>)
  %switch:2, %switch.ctl = Switch(%x, %p) name("switch") {T = f32} : (tensor<*xf32>, tensor<*xi1>) -> (tensor<*xf32>, tensor<*xf32>)
  %neg, %neg.ctl = Neg(%switch#1) name("neg") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y:2, %y.ctl = Merge(%switch#0, %neg) name("y") {N = 2, T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
}

// -----

// The invariant becomes an operand that the body hands back.
// CHECK:      %[[WHILE:[^:]+]]:2, {{.*}} = StatelessWhile({{.*}}) name("while/While")
// CHECK-NEXT: Identity(%[[WHILE]]#0) name("y")
// CHECK:      tfg.func @while_cond
// CHECK-NEXT: Less(%input0, %input1) name("less")
// CHECK:      tfg.func @while_body
// CHECK-NEXT: %[[NEXT:[^,]+]], {{.*}} = Square(%input0)
// CHECK-NEXT: return(%[[NEXT]], %input1)
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %n, %n.ctl = Placeholder name("n") {dtype = f32} : () -> (tensor<*xf32>)
  %enter, %enter.ctl = Enter(%x) name("enter") {T = f32, frame_name = "loop"} : (tensor<*xf32>) -> (tensor<*xf32>)
  %limit, %limit.ctl = Enter(%n) name("limit") {T = f32, frame_name = "loop", is_constant = true} : (tensor<*xf32>) -> (tensor<*xf32>)
  %merge:2, %merge.ctl = Merge(%enter, %next) name("merge") {N = 2, T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
  %less, %less.ctl = Less(%merge#0, %limit) name("less") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xi1>)
  %test, %test.ctl = LoopCond(%less) name("test") : (tensor<*xi1>) -> (tensor<*xi1>)
  %switch:2, %switch.ctl = Switch(%merge#0, %test) name("switch") {T = f32} : (tensor<*xf32>, tensor<*xi1>) -> (tensor<*xf32>, tensor<*xf32>)
  %square, %square.ctl = Square(%switch#1) name("square") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %next, %next.ctl = NextIteration(%square) name("next") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %y.ctl = Exit(%switch#0) name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}

// -----

// A fetch from inside a branch keeps the conditional as it is.
// CHECK: Merge({{.*}}) name("entered")
module attributes {tfir.fetches = ["entered:0", "neg:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %p, %p.ctl = Placeholder name("p") {dtype = i1} : () -> (tensor<*xi1>)
  %switch:2, %switch.ctl = Switch(%x, %p) name("switch") {T = f32} : (tensor<*xf32>, tensor<*xi1>) -> (tensor<*xf32>, tensor<*xf32>)
  %neg, %neg.ctl = Neg(%switch#1) name("neg") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %entered:2, %entered.ctl = Merge(%switch#0, %neg) name("entered") {N = 2, T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
}
}

// -----

// As one If, fetching `pure` would also draw the random numbers.
// CHECK: Merge({{.*}}) name("pure")
module attributes {tfir.fetches = ["pure:0", "random:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %p, %p.ctl = Placeholder name("p") {dtype = i1} : () -> (tensor<*xi1>)
  %switch:2, %switch.ctl = Switch(%x, %p) name("switch") {T = f32} : (tensor<*xf32>, tensor<*xi1>) -> (tensor<*xf32>, tensor<*xf32>)
  %shuffled, %shuffled.ctl = RandomShuffle(%switch#1) name("shuffled") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %pure:2, %pure.ctl = Merge(%switch#0, %switch#1) name("pure") {N = 2, T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
  %random:2, %random.ctl = Merge(%switch#0, %shuffled) name("random") {N = 2, T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
}
}
