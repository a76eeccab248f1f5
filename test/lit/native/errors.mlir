// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p lower-tfg-to-prim

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<4>} : () -> (tensor<*xf32>)
  // expected-error @+1 {{node 'y' (Unique): the op has no native code}}
  %y:2, %c1 = Unique(%x) name("y") {T = f32, out_idx = i32} : (tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
}

// -----

// expected-error @+1 {{the shape of 'x' is not fully known}}
tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<?>} : () -> (tensor<*xf32>)
  %y, %c1 = Neg(%x) name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}
