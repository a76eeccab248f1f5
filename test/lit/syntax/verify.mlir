// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics

// Every node is checked against its OpDef, and every fault is reported.
tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %i, %c1 = Placeholder name("i") {dtype = i32} : () -> (tensor<*xi32>)
  // expected-error @+1 {{node 'a' (Neg): attribute 'T' is missing}}
  %a, %c2 = Neg(%x) name("a") : (tensor<*xf32>) -> (tensor<*xf32>)
  // expected-error @+1 {{node 'b' (Neg): attribute 'T': expected type, got int}}
  %b, %c3 = Neg(%x) name("b") {T = 1 : i64} : (tensor<*xf32>) -> (tensor<*xf32>)
  // expected-error-re @+1 {{expected one of {{.*}}; got int32}}
  %c, %c4 = Sqrt(%i) name("c") {T = i32} : (tensor<*xi32>) -> (tensor<*xi32>)
  // expected-error @below {{input 'y' must be float32, got int32}}
  %d, %c5 = AddV2(%x, %i) name("d") {T = f32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  %e, %c6 = AddV2(%x) name("e") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  // expected-error @above {{expected 2 inputs, got 1}}
  // expected-error @+1 {{output 'y' must be float32, got int32}}
  %f, %c7 = Neg(%x) name("f") {T = f32} : (tensor<*xf32>) -> (tensor<*xi32>)
  // expected-error @+1 {{another node has the same name}}
  %c8 = NoOp name("x")
  // expected-error @+1 {{the constant's value was elided}}
  %g, %c9 = Const name("g") {dtype = f32, value = dense_resource<__elided__> : tensor<9xf32>} : () -> (tensor<9xf32>)
  // A custom op passes unchecked.
  %h, %c10 = Custom(%x, %i) name("h") {T = 1 : i64} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
}

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %a = NoOp [%b] name("a") // expected-error {{the node depends on itself: 'a' <- 'b' <- 'a'}}
  %b = NoOp [%a] name("b")
}

// -----

tfg.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{control inputs must come after the data inputs}}
  %c = "tfg.Custom"(%x.ctl, %x) : (!tf_type.control, tensor<f32>) -> !tf_type.control
  // expected-error @+1 {{the results must be the data and then one control token}}
  %y = "tfg.Custom"() : () -> tensor<f32>
  return
}

// -----

tfg.func @f(%x: tensor<f32>) -> (tensor<i32>) {
  return(%x) : tensor<f32> // expected-error {{expected tensor<i32> among the results, got tensor<f32>}}
}

// -----

// expected-error @+1 {{a function must end with return}}
tfg.func @f() {
  %c = NoOp
}

// -----

tfg.func @f() {
  return
}
// expected-error @+1 {{the module already has a function 'f'}}
tfg.func @f() {
  return
}

// -----

tfg.func @f(%p: tensor<i1>) {
  // expected-error @+1 {{an input is out of scope}}
  %c = NoOp [%inner]
  %d = IfRegion %p then {
    %inner = NoOp
    yield
  } else {
    yield
  } : (tensor<i1>) -> ()
  return
}

// -----

// expected-error @+1 {{attribute 'tfir.feeds' must be a list of names}}
module attributes {tfir.feeds = 3} {}
