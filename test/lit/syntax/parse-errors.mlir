// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics

// expected-error @+1 {{expected #tf_type.version<producer = N, min_consumer = N>}}
tfg.graph {
}

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %c = NoOp name("a")
  // expected-error @+1 {{value %missing is never defined}}
  %d = NoOp [%missing] name("b")
}

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %c = NoOp name("a")
  // expected-error @+1 {{value %c is already defined}}
  %c = NoOp name("b")
}

// -----

// A function sees no value of another.
tfg.func @f() {
  return [%c] // expected-error {{value %c is never defined}}
}
tfg.func @g() {
  %c = NoOp name("a")
  return
}

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  // expected-error @+1 {{value %x is used as tensor<i32>, but is tensor<f32>}}
  %c = Custom(%x) name("a") : tensor<i32>
  %x, %d = Custom name("x") : () -> (tensor<f32>)
}

// -----

tfg.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{there are 2 inputs but 1 input types}}
  %c = Custom(%x, %x) name("a") : tensor<f32>
  return
}

// -----

tfg.func @f() {
  // expected-error @+1 {{has 2 results, but was given 1 to bind}}
  %x = Custom name("a") : () -> (tensor<f32>)
  return
}

// -----

tfg.func @f() {
  // expected-error @+1 {{expected an operation or '}'}}
  %c = NoOp name("a") ]
}

// -----

// expected-error @+1 {{there is no op 'nonsense.op'}}
"nonsense.op"() : () -> ()

// -----

// expected-error @+1 {{the string is not closed}}
module attributes {a = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa} {}

// -----

// expected-error @+1 {{the elements do not form a float32 [2, 2]}}
module attributes {a = dense<[[1.0, 2.0, 3.0], [4.0]]> : tensor<2x2xf32>} {}

// -----

// expected-error @+1 {{expected 8 bytes, got 6}}
module attributes {a = dense<"0x010203040506"> : tensor<2xf32>} {}

// -----

// expected-error @+1 {{256 is out of range for uint8}}
module attributes {a = dense<[1, 256]> : tensor<2xui8>} {}

// -----

// expected-error @+1 {{expected an integer, got 1.5}}
module attributes {a = dense<1.5> : tensor<i32>} {}

// -----

// expected-error @+1 {{a constant needs a fully known shape}}
module attributes {a = dense<1> : tensor<?xi32>} {}

// -----

// expected-error @+1 {{expected a shape, such as <2x?>}}
module attributes {a = #tf_type.shape<2xx3>} {}

// -----

// expected-error @+1 {{the nesting is deeper than the limit of 48}}
module attributes {a = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[} {}

// -----

#a = ["xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"]
#b = [#a, #a, #a, #a, #a, #a, #a, #a, #a, #a, #a, #a, #a, #a, #a, #a, #a, #a, #a, #a]
#c = [#b, #b, #b, #b, #b, #b, #b, #b, #b, #b, #b, #b, #b, #b, #b, #b, #b, #b, #b, #b]
#d = [#c, #c, #c, #c, #c, #c, #c, #c, #c, #c, #c, #c, #c, #c, #c, #c, #c, #c, #c, #c]
// expected-error @+1 {{the aliases expand past the limit}}
#e = [#d, #d, #d, #d, #d, #d, #d, #d, #d, #d, #d, #d, #d, #d, #d, #d, #d, #d, #d, #d]

// -----

// expected-error @+1 {{an integer type may have at most 1024 bits}}
module attributes {a = 1 : i1099511627776} {}

// -----

// expected-error @+1 {{a splat of index may have 4096 elements}}
module attributes {a = dense<1> : tensor<1000000000000xindex>} {}

// -----

// expected-error @+1 {{a float may have at most 64 bits}}
module attributes {a = 2.0 : f80} {}

// -----

// expected-error @+1 {{a module must have one region of one block}}
"builtin.module"() : () -> ()
