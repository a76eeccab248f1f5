// Each op prints as it is written here, and its generic form reads back to the same.
// RUN: tfir-opt "%s" | FileCheck "%s"
// RUN: tfir-opt "%s" --print-op-generic | tfir-opt | FileCheck "%s"

// CHECK: func.func @scalars(%ch: !tfrt.chain, %a: i32, %x: f32, %p: i1) {
func.func @scalars(%ch: !tfrt.chain, %a: i32, %x: f32, %p: i1) {
  // CHECK-NEXT: %yes = tfrt.constant.i1 true
  %yes = tfrt.constant.i1 true
  // CHECK-NEXT: %low = tfrt.constant.i32 -2147483648
  %low = tfrt.constant.i32 -2147483648
  // CHECK-NEXT: %high = tfrt.constant.ui64 18446744073709551615 {note = "kept"}
  %high = tfrt.constant.ui64 18446744073709551615 {note = "kept"}
  // CHECK-NEXT: %half = tfrt.constant.bf16 5.000000e-01
  %half = tfrt.constant.bf16 5.000000e-01
  // CHECK-NEXT: %inf = tfrt.constant.f32 0x7{{[Ff]}}800000
  %inf = tfrt.constant.f32 0x7F800000
  // CHECK-NEXT: %z = tfrt.constant.complex64 1.000000e+00, -2.000000e+00
  %z = tfrt.constant.complex64 1.000000e+00, -2.000000e+00
  // CHECK-NEXT: %sum = tfrt.add.f32 %x, %x
  %sum = tfrt.add.f32 %x, %x
  // CHECK-NEXT: %product = tfrt.mul.i32 %a, %a
  %product = tfrt.mul.i32 %a, %a
  // CHECK-NEXT: %same = tfrt.equal.i32 %a, %a
  %same = tfrt.equal.i32 %a, %a
  // CHECK-NEXT: %quotient, %remainder = tfrt.div.i32 %a, %a
  %quotient, %remainder = tfrt.div.i32 %a, %a
  // CHECK-NEXT: %both = tfrt.and.i1 %p, %p
  %both = tfrt.and.i1 %p, %p
  // CHECK-NEXT: %least = "tfrt.minimum.f32"(%x, %x) : (f32, f32) -> f32
  %least = "tfrt.minimum.f32"(%x, %x) : (f32, f32) -> f32
  // CHECK-NEXT: %new = tfrt.new.chain
  %new = tfrt.new.chain
  // CHECK-NEXT: %printed = tfrt.print.i32 %a, %ch
  %printed = tfrt.print.i32 %a, %ch
  // CHECK-NEXT: %merged = tfrt.merge.chains %new, %printed, %a : !tfrt.chain, !tfrt.chain, i32
  %merged = tfrt.merge.chains %new, %printed, %a : !tfrt.chain, !tfrt.chain, i32
  // CHECK-NEXT: %device = tfrt.get_device %ch {device_name = "CPU:0"}
  %device = tfrt.get_device %ch {device_name = "CPU:0"}
  // CHECK-NEXT: tfrt.return
  tfrt.return
// CHECK-NEXT: }
}

// CHECK: func.func @step(%a: i32) -> (i32, i1) {
func.func @step(%a: i32) -> (i32, i1) {
  // CHECK-NEXT: %go = tfrt.constant.i1 false
  %go = tfrt.constant.i1 false
  // CHECK-NEXT: tfrt.return %a, %go : i32, i1
  tfrt.return %a, %go : i32, i1
// CHECK-NEXT: }
}

// CHECK: func.func @calls(%a: i32, %p: i1) -> i32 {
func.func @calls(%a: i32, %p: i1) -> i32 {
  // CHECK-NEXT: %called = tfrt.call @calls(%a, %p) : (i32, i1) -> i32
  %called = tfrt.call @calls(%a, %p) : (i32, i1) -> i32
  // CHECK-NEXT: %once = tfrt.once @calls(%a, %p) : (i32, i1) -> (i32)
  %once = tfrt.once @calls(%a, %p) : (i32, i1) -> (i32)
  // CHECK-NEXT: %either = tfrt.cond %p @calls @calls(%a, %p) : (i32, i1) -> (i32)
  %either = tfrt.cond %p @calls @calls(%a, %p) : (i32, i1) -> (i32)
  // CHECK-NEXT: %any = tfrt.case %a [@calls, @calls](%a, %p) : (i32, i1) -> (i32)
  %any = tfrt.case %a [@calls, @calls](%a, %p) : (i32, i1) -> (i32)
  // CHECK-NEXT: %last = tfrt.while %p @step(%a) parallel_iterations(4) : (i32) -> (i32)
  %last = tfrt.while %p @step(%a) parallel_iterations(4) : (i32) -> (i32)
  // CHECK-NEXT: tfrt.return %last : i32
  tfrt.return %last : i32
// CHECK-NEXT: }
}

// CHECK: func.func @regions(%a: i32, %b: i32, %p: i1) {
func.func @regions(%a: i32, %b: i32, %p: i1) {
  // CHECK-NEXT: %chosen = tfrt.if %p, %a, %b : (i32, i32) -> i32 {
  %chosen = tfrt.if %p, %a, %b : (i32, i32) -> i32 {
    // CHECK-NEXT: tfrt.return %a : i32
    tfrt.return %a : i32
  // CHECK-NEXT: } else {
  } else {
    // CHECK-NEXT: tfrt.return %b : i32
    tfrt.return %b : i32
  // CHECK-NEXT: }
  }
  // CHECK-NEXT: tfrt.if %p attributes {note = "no else"} : () -> () {
  tfrt.if %p attributes {note = "no else"} : () -> () {
    // CHECK-NEXT: tfrt.return
    tfrt.return
  // CHECK-NEXT: }
  }
  // CHECK-NEXT: %repeated = tfrt.repeat.i32 %a, %b : i32 {
  %repeated = tfrt.repeat.i32 %a, %b : i32 {
    // CHECK-NEXT: %twice = tfrt.add.i32 %b, %b
    %twice = tfrt.add.i32 %b, %b
    // CHECK-NEXT: tfrt.return %twice : i32
    tfrt.return %twice : i32
  // CHECK-NEXT: }
  }
  // A value that is passed twice cannot lend its name to both arguments.
  // CHECK-NEXT: %one, %other = tfrt.repeat.i32 %a, %b, %b : i32, i32 {
  %one, %other = tfrt.repeat.i32 %a, %b, %b : i32, i32 {
  // CHECK-NEXT: ^bb0(%left: i32, %right: i32):
  ^bb0(%left: i32, %right: i32):
    // CHECK-NEXT: tfrt.return %right, %left : i32, i32
    tfrt.return %right, %left : i32, i32
  // CHECK-NEXT: }
  }
  // CHECK-NEXT: tfrt.return
  tfrt.return
// CHECK-NEXT: }
}
