// RUN: tfir-opt "%s" -p lower-tfrt-to-tfg --split-input-file --verify-diagnostics

// expected-error @unknown {{no @main and no other evident entry; it has @a, @b}}
func.func @a() {
  tfrt.return
}
func.func @b() {
  tfrt.return
}

// -----

func.func @main() {
  // expected-error @+1 {{tfrt.launch: the op has no counterpart in tfg}}
  "tfrt.launch"() : () -> ()
  tfrt.return
}

// -----

func.func @main(%a: i64) {
  // expected-error @+1 {{the op's type must be (i32, i32) -> (i1)}}
  %p = "tfrt.lessequal.i32"(%a, %a) : (i64, i64) -> i1
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{'tf.Matmul' is not a TensorFlow op; did you mean 'MatMul'?}}
  corert.executeop(%cpu) "tf.Matmul"()
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{VariableV2 has reference inputs or outputs}}
  %v = corert.executeop(%cpu) "tf.VariableV2"() {dtype = f32, shape = #corert.shape<>} : 1
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler, %x: !corert.tensorhandle) {
  // expected-error @+1 {{AddV2 has 2 inputs, got 1}}
  %y = corert.executeop(%cpu) "tf.AddV2"(%x) {T = f32} : 1
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler, %x: !corert.tensorhandle) {
  // expected-error @+1 {{Neg has 1 output, got 2}}
  %y:2 = corert.executeop(%cpu) "tf.Neg"(%x) {T = f32} : 2
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  %one = corert.const_dense_tensor dense<1> : tensor<i32>
  // expected-error @+1 {{input 'x' of Neg must be float32, got int32}}
  %y = corert.executeop(%cpu) "tf.Neg"(%one) {T = f32} : 1
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler, %x: !corert.tensorhandle) {
  // expected-error @+1 {{attribute 'T': expected a type, got 1}}
  %y = corert.executeop(%cpu) "tf.Neg"(%x) {T = 1} : 1
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler, %x: !corert.tensorhandle) {
  // expected-error @+1 {{node 'y' (MaxPool): attribute 'ksize' is missing}}
  %y = corert.executeop(%cpu) "tf.MaxPool"(%x) {T = f32} : 1
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler, %x: !corert.tensorhandle) {
  // expected-error @+1 {{attribute 'axis': unsupported scalar attribute type: i32}}
  %y = corert.executeop(%cpu) "tf.Pack"(%x) {T = f32, axis = 0 : i32} : 1
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{there is no function @gone}}
  corert.executeop(%cpu) "tf.PartitionedCall"() {} {f = "gone"}
  tfrt.return
}

// -----

func.func private @native()
func.func @main() {
  // expected-error @+1 {{@native has no body to lower}}
  tfrt.call @native() : () -> ()
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  %made = tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.Neg"() {T = f32} num_args(1)
  // expected-error @+1 {{key 0 is already taken, at}}
  %again = tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  %made = tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.Neg"() {T = f32} num_args(1)
  // expected-error @+1 {{no createop makes a kernel with key 1}}
  tfrt_fallback_async.executeop key(1) cost(1) device("cpu") "tf.NoOp"()
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  %made = tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.Neg"() {T = f32} num_args(1)
  // expected-error @+1 {{kernel 0 takes 1 inputs, got 0}}
  %y = tfrt_fallback_async.executeop key(0) cost(1) device("cpu") "tf.Neg"() : 1
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{no set_resource that runs stores index 3}}
  %end, %t = tfrt_fallback_async.get_resource %ch {device = "cpu", indices = [3]} : (!tfrt.chain) -> (!tfrt.chain, !tfrt_fallback.tf_tensor)
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  corert.executeop(%cpu) "tf.NoOp"() {_node_name = "n"}
  // expected-error @+1 {{another op already has the node name 'n'}}
  corert.executeop(%cpu) "tf.NoOp"() {_node_name = "n"}
  tfrt.return
}

// -----

func.func @main() {
  // expected-error @+1 {{the string is not a serialized TensorProto}}
  %t = tfrt_fallback_async.const_tensor_proto "not one"
  tfrt.return
}

// -----

func.func @main() {
  // expected-error @+1 {{shape [3] needs 3 values, got 2}}
  %t = corert.const_string_tensor {shape = [3], value = ["a", "b"]}
  tfrt.return
}

// -----

func.func @main() {
  // expected-error @+1 {{the values must be of type i32}}
  %t = corert.create_dense_tensor.i32 {shape = [1], value = [1]}
  tfrt.return
}

// -----

// expected-error @+1 {{nothing tells the dtype of argument 0}}
func.func @main(%x: !corert.tensorhandle) -> !corert.tensorhandle {
  tfrt.return %x : !corert.tensorhandle
}

// -----

// expected-error @+1 {{values of type index have no form in tfg}}
func.func @main(%x: index) {
  tfrt.return
}

// -----

func.func @any(%x: !corert.tensorhandle) {
  tfrt.return
}
func.func @main() {
  %one = corert.const_dense_tensor dense<1> : tensor<i32>
  %yes = corert.const_dense_tensor dense<true> : tensor<i1>
  tfrt.call @any(%one) : (!corert.tensorhandle) -> ()
  // expected-error @+1 {{function argument 0 must be int32, got bool}}
  tfrt.call @any(%yes) : (!corert.tensorhandle) -> ()
  tfrt.return
}
