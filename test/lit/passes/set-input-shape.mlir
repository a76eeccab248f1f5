// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p 'infer-shapes,set-input-shape{input=x shape=-1,3},infer-shapes{annotate=true}' | FileCheck "%s"

// CHECK: name("x") {{.*}}shape = #tf_type.shape<{{\?|-1}}x3>
// CHECK: name("y") {{.*}}_output_shapes = [#tf_type.shape<{{\?|-1}}x3>]{{.*}} -> (tensor<?x3xf32>)
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<1x2>} : () -> (tensor<*xf32>)
  %y, %y.ctl = Neg(%x) name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}

// -----

tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  // expected-error @+1 {{it is not a placeholder}}
  %x, %x.ctl = Const name("x") {dtype = f32, value = dense<1.0> : tensor<f32>} : () -> (tensor<*xf32>)
}
