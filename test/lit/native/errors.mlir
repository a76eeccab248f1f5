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

// -----

// expected-error @unknown {{a fetched placeholder is empty, or has a type without native code}}
tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = complex<f32>, shape = #tf_type.shape<4>} : () -> (tensor<*xcomplex<f32>>)
}

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<4>} : () -> (tensor<*xf32>)
  // expected-error @+1 {{node 'merge' (Merge): TF1 control flow has no native code}}
  %merge:2, %c1 = Merge(%x, %next) name("merge") {N = 2, T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
  %next, %c2 = NextIteration(%merge#0) name("next") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %c3 = Neg(%merge#0) name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}
