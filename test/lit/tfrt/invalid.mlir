// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics

func.func @main() {
  // expected-error @+1 {{is not a value of type i32}}
  %a = tfrt.constant.i32 4294967296
  tfrt.return
}

// -----

func.func @main() {
  // expected-error @+1 {{1.5 is not a value of type i64}}
  %a = tfrt.constant.i64 1.5
  tfrt.return
}

// -----

func.func @main() {
  // expected-error @+1 {{the value must be a number of type i32}}
  %a = "tfrt.constant.i32"() {value = 1 : i64} : () -> i32
  tfrt.return
}

// -----

func.func @main(%a: i64) {
  // expected-error @+1 {{tfrt.add.i32: operand}}
  %b = "tfrt.add.i32"(%a, %a) : (i64, i64) -> i32
  tfrt.return
}

// -----

func.func @same(%a: i32) -> i32 {
  tfrt.return %a : i32
}
func.func @main(%a: i32) {
  // expected-error @+1 {{there is no function @sam; did you mean 'same'?}}
  %b = tfrt.call @sam(%a) : (i32) -> i32
  tfrt.return
}

// -----

func.func @same(%a: i32) -> i32 {
  tfrt.return %a : i32
}
func.func @main(%a: i64) {
  // expected-error @+1 {{the arguments for @same must be (i32), got (i64)}}
  %b = tfrt.call @same(%a) : (i64) -> i32
  tfrt.return
}

// -----

func.func @same(%a: i32) -> i32 {
  tfrt.return %a : i32
}
func.func @main(%a: i32, %p: i1) {
  // expected-error @+1 {{the results from @same must be (i32), got (i32, i1)}}
  %b = tfrt.while %p @same(%a) parallel_iterations(1) : (i32) -> (i32)
  tfrt.return
}

// -----

func.func @same(%a: i32) -> i32 {
  tfrt.return %a : i32
}
func.func @main(%a: i32, %p: i1) {
  // expected-error @+1 {{a loop's results must have the types of its inputs}}
  %b = tfrt.while %p @same(%a) parallel_iterations(1) : (i32) -> (i64)
  tfrt.return
}

// -----

func.func @main(%a: i32) {
  // expected-error @+1 {{there must be at least one branch}}
  tfrt.case %a [] () : () -> ()
  tfrt.return
}

// -----

func.func @main(%a: i32, %p: i1) {
  // expected-error @+1 {{expected 'else', since the 'tfrt.if' has results}}
  %b = tfrt.if %p, %a : (i32) -> i32 { tfrt.return %a : i32 }
  tfrt.return
}

// -----

func.func @main(%a: i32, %p: i1) {
  // expected-error @+1 {{value %a is never defined}}
  tfrt.if %p : () -> () { %b = tfrt.add.i32 %a, %a tfrt.return }
  tfrt.return
}

// -----

func.func @main() {
  // expected-error @+1 {{an operand must be defined earlier}}
  %a = tfrt.add.i32 %a, %a
  tfrt.return
}

// -----

// expected-error @+1 {{the returned values must be (i64), got (i32)}}
func.func @main(%a: i32) -> i64 {
  tfrt.return %a : i32
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{expected 2 operands here, got 1}}
  %ch = corert.executeop.seq(%cpu) "tf.NoOp"()
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{an op may have at most 1048576 results}}
  corert.executeop(%cpu) "tf.NoOp"() : 99999999999
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{op_attrs must be a list of ["name", value] pairs}}
  "corert.executeop"(%cpu) {op_name = "tf.NoOp", op_attrs = [["T"]]} : (!corert.ophandler) -> ()
  tfrt.return
}

// -----

func.func @main(%h: !corert.tensorhandle) {
  // expected-error @+1 {{there must be one result for each operand}}
  tfrt_fallback_async.corert_tensorhandle_to_fallback_tensor %h : (!corert.tensorhandle) -> ()
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{one integer in `indices` for each tensor result}}
  %end = tfrt_fallback_async.get_resource %ch {device = "cpu", indices = [0]} : (!tfrt.chain) -> !tfrt.chain
  tfrt.return
}
