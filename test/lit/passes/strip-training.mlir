// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p 'strip-training,remove-control-edges,remove-identities' | FileCheck "%s"

// The switch, the dropout with its placeholder, and the checks.
// CHECK:      %[[X:[^,]+]], {{.*}} name("x")
// CHECK-NEXT: Tanh(%[[X]]) name("y")
// CHECK-NEXT: }
module attributes {tfir.feeds = ["x:0"], tfir.fetches = ["y:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %is_training, %is_training.ctl = Placeholder name("is_training") {dtype = i1} : () -> (tensor<*xi1>)
  %switch:2, %switch.ctl = Switch(%x, %is_training) name("switch") {T = f32} : (tensor<*xf32>, tensor<*xi1>) -> (tensor<*xf32>, tensor<*xf32>)
  %noisy, %noisy.ctl = RandomShuffle(%switch#1) name("noisy") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %merge:2, %merge.ctl = Merge(%switch#0, %noisy) name("merge") {N = 2, T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
  %keep_prob, %keep_prob.ctl = Placeholder name("keep_prob") {dtype = f32} : () -> (tensor<*xf32>)
  %shape, %shape.ctl = Shape(%merge#0) name("shape") {T = f32} : (tensor<*xf32>) -> (tensor<*xi32>)
  %uniform, %uniform.ctl = RandomUniform(%shape) name("uniform") {T = i32, dtype = f32} : (tensor<*xi32>) -> (tensor<*xf32>)
  %shifted, %shifted.ctl = AddV2(%keep_prob, %uniform) name("shifted") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %mask, %mask.ctl = Floor(%shifted) name("mask") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %scaled, %scaled.ctl = RealDiv(%merge#0, %keep_prob) name("scaled") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %dropped, %dropped.ctl = Mul(%scaled, %mask) name("dropped") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %finite, %finite.ctl = IsFinite(%dropped) name("finite") {T = f32} : (tensor<*xf32>) -> (tensor<*xi1>)
  %check.ctl = Assert(%finite, %x) name("check") {T = [f32]} : tensor<*xi1>, tensor<*xf32>
  %checked, %checked.ctl = CheckNumerics(%dropped) [%check.ctl] name("checked") {T = f32, message = ""} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %y.ctl = Tanh(%checked) name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}
}

// -----

// TF2's dropout goes. A mask whose scale does not make up for it is no dropout.
// CHECK: Identity(%Placeholder) name("dropout")
// CHECK: SelectV2({{.*}}) name("masked")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %shape, %shape.ctl = Shape(%x) name("shape") {T = f32} : (tensor<*xf32>) -> (tensor<*xi32>)
  %uniform, %uniform.ctl = RandomUniform(%shape) name("uniform") {T = i32, dtype = f32} : (tensor<*xi32>) -> (tensor<*xf32>)
  %rate, %rate.ctl = Const name("rate") {dtype = f32, value = dense<0.5> : tensor<f32>} : () -> (tensor<*xf32>)
  %zero, %zero.ctl = Const name("zero") {dtype = f32, value = dense<0.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %two, %two.ctl = Const name("two") {dtype = f32, value = dense<2.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %mask, %mask.ctl = GreaterEqual(%uniform, %rate) name("mask") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xi1>)
  %scaled, %scaled.ctl = Mul(%x, %two) name("scaled") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %dropout, %dropout.ctl = SelectV2(%mask, %scaled, %zero) name("dropout") {T = f32} : (tensor<*xi1>, tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %shrunk, %shrunk.ctl = Mul(%x, %rate) name("shrunk") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %masked, %masked.ctl = SelectV2(%mask, %shrunk, %zero) name("masked") {T = f32} : (tensor<*xi1>, tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
}

// -----

// With no fetch declared, the saver and the optimizer go, and what they read stays.
// CHECK:      name("v")
// CHECK-NEXT: name("gradient")
// CHECK-NEXT: }
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %v, %v.ctl = VariableV2 name("v") {dtype = f32, shape = #tf_type.shape<>} : () -> (tensor<*xf32>)
  %gradient, %gradient.ctl = Neg(%v) name("gradient") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %step, %step.ctl = ApplyGradientDescent(%v, %gradient, %gradient) name("step") {T = f32} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %train.ctl = NoOp [%step.ctl] name("train")
  %text, %text.ctl = Const name("text") {dtype = !tf_type.string, value = dense<"v"> : tensor<!tf_type.string>} : () -> (tensor<*x!tf_type.string>)
  %save.ctl = SaveV2(%text, %text, %text, %v) name("save") {dtypes = [f32]} : tensor<*x!tf_type.string>, tensor<*x!tf_type.string>, tensor<*x!tf_type.string>, tensor<*xf32>
}
