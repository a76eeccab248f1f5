// RUN: tfir-opt "%s" -p lower-tfg-to-tfrt --split-input-file --verify-diagnostics

tfg.graph #tf_type.version<producer = 1, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = i1, shape = #tf_type.shape<>} : () -> (tensor<i1>)
  // expected-error @+1 {{node 's' (Switch): TFRT has no TF1 control flow; run functionalize-control-flow first}}
  %s:2, %c1 = Switch(%x, %x) name("s") {T = i1} : (tensor<i1>, tensor<i1>) -> (tensor<i1>, tensor<i1>)
}

// -----

tfg.graph #tf_type.version<producer = 1, min_consumer = 0> {
  // expected-error @+1 {{TFRT has no reference variables}}
  %v, %c = VariableV2 name("v") {dtype = f32, shape = #tf_type.shape<>} : () -> (tensor<f32>)
}

// -----

tfg.graph #tf_type.version<producer = 1, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = i1, shape = #tf_type.shape<>} : () -> (tensor<i1>)
  // expected-error @+1 {{attribute 'DstT': dtype int4 is not one that TFRT and TensorFlow share}}
  %y, %c1 = Cast(%x) name("y") {SrcT = i1, DstT = si4} : (tensor<i1>) -> (tensor<si4>)
}

// -----

tfg.graph #tf_type.version<producer = 1, min_consumer = 0> {
  // expected-error @+1 {{function 'gone' is not in the library}}
  %c = PartitionedCall name("call") {Tin = [], Tout = [], f = #tf_type.func<@gone, {}>}
}

// -----

module attributes {tfir.fetches = ["y"]} {
// expected-error @+1 {{'y' is not in the graph}}
tfg.graph #tf_type.version<producer = 1, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = i1, shape = #tf_type.shape<>} : () -> (tensor<i1>)
}
}
