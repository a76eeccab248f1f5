// RUN: tfir show "%s" | FileCheck %s
// RUN: not tfir run "%s" --feed x=1 2>&1 | FileCheck %s --check-prefix=ERROR

// CHECK:      Inputs
// CHECK-NEXT:   x:0 float32 []
// CHECK:      Outputs, likeliest first
// CHECK-NEXT:   y:0 float32
// CHECK:      Ops without kernels
// CHECK-NEXT:   Bend node 'bend' needed
// CHECK-NEXT:   Log4 node 'log' not needed by the outputs
// CHECK-NEXT:   Twist node 'y' needed

// ERROR: missing-kernels.mlir: error: no kernel for Bend (node 'bend'), Twist (node 'y')
tfg.graph #tf_type.version<producer = 1000, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<>} : () -> (tensor<*xf32>)
  %b, %c1 = Bend(%x) name("bend") : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %c2 = Twist(%b) name("y") : (tensor<*xf32>) -> (tensor<*xf32>)
  %c3 = Log4(%x) name("log") : tensor<*xf32>
}
