// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p merge-duplicates | FileCheck "%s"

// CHECK:      name("one")
// CHECK-NEXT: AddV2({{.*}}) name("a")
// CHECK-NEXT: Sub(%AddV2, %AddV2) name("y")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %one, %one.ctl = Const name("one") {dtype = f32, value = dense<1.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %again, %again.ctl = Const name("again") {dtype = f32, value = dense<1.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %a, %a.ctl = AddV2(%x, %one) name("a") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %b, %b.ctl = AddV2(%again, %x) name("b") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %y, %y.ctl = Sub(%a, %b) name("y") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
}

// -----

// Zeros of two signs, placeholders, random ops and nodes that wait for different things.
// CHECK: name("zero")
// CHECK: name("minus_zero")
// CHECK: name("other")
// CHECK: name("shuffled_again")
// CHECK: name("late")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %zero, %zero.ctl = Const name("zero") {dtype = f32, value = dense<0.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %minus_zero, %minus_zero.ctl = Const name("minus_zero") {dtype = f32, value = dense<-0.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %other, %other.ctl = Placeholder name("other") {dtype = f32} : () -> (tensor<*xf32>)
  %shuffled, %shuffled.ctl = RandomShuffle(%x) name("shuffled") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %shuffled_again, %shuffled_again.ctl = RandomShuffle(%x) name("shuffled_again") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %early, %early.ctl = Neg(%x) name("early") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %late, %late.ctl = Neg(%x) [%shuffled.ctl] name("late") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %y.ctl = AddN(%zero, %minus_zero, %other, %shuffled, %shuffled_again, %early, %late) name("y") {N = 7, T = f32} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
}
