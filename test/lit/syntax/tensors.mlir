// Every value prints back exactly, and printing is a fixed point.
// RUN: tfir-opt "%s" | tfir-opt | FileCheck "%s"

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  // CHECK: dense<[0x7FC00001, 0xFF800000, 1.23456792e+08, 0.333333343]> : tensor<4xf32>
  Custom {v = dense<[0x7FC00001, 0xFF800000, 0x4CEB79A3, 0.333333343]> : tensor<4xf32>}
  // CHECK: dense<[0.000000e+00, -0.000000e+00]> : tensor<2xf64>
  Custom {v = dense<[0.0, -0.0]> : tensor<2xf64>}
  // CHECK: dense<[(0x7F800000,1.000000e+00), (0.000000e+00,-2.500000e+00)]> : tensor<2xcomplex<f32>>
  Custom {v = dense<[(0x7F800000, 1.0), (0.0, -2.5)]> : tensor<2xcomplex<f32>>}
  // CHECK: {a = dense<[1.500000e+00, 0x7C00]> : tensor<2xf16>, b = dense<0x7FC1> : tensor<bf16>
  // CHECK-SAME: c = dense<[1.000000e+00, 0x7F]> : tensor<2xf8E4M3FN>}
  Custom {a = dense<[1.5, 0x7C00]> : tensor<2xf16>, b = dense<0x7FC1> : tensor<bf16>,
          c = dense<[1.0, 0x7F]> : tensor<2xf8E4M3FN>}
  // CHECK: {a = dense<[-9223372036854775808, 1]> : tensor<2xi64>
  // CHECK-SAME: b = dense<18446744073709551615> : tensor<ui64>, c = dense<-1> : tensor<2xi8>
  // CHECK-SAME: d = dense<[1, -2]> : tensor<2xsi4>}
  Custom {a = dense<[-9223372036854775808, 1]> : tensor<2xi64>,
          b = dense<18446744073709551615> : tensor<ui64>, c = dense<[255, -1]> : tensor<2xi8>,
          d = dense<"0x01FE"> : tensor<2xsi4>}
  // CHECK: {a = dense<[true, false, true]> : tensor<3xi1>, b = dense<true> : tensor<2xi1>}
  Custom {a = dense<"0x010001"> : tensor<3xi1>, b = dense<[1, 1]> : tensor<2xi1>}
  // CHECK: {a = dense<["a\00", "\C3\A9>\22"]> : tensor<2x!tf_type.string>
  // CHECK-SAME: b = dense<"0x41"> : tensor<!tf_type.string>}
  Custom {a = dense<["a\00", "é>\""]> : tensor<2x!tf_type.string>,
          b = dense<"0x41"> : tensor<!tf_type.string>}
  // CHECK: {a = dense<> : tensor<2x0xf32>, b = dense<[1, 2]> : tensor<2xi32>}
  Custom {a = dense<[[], []]> : tensor<2x0xf32>, b = dense<"0x0100000002000000"> : tensor<2xi32>}
  // CHECK: array<f32: 0x7f800000, 1.500000e+00>
  Custom {v = array<f32: 0x7F800000, 1.5>}
  // A splat is never expanded.
  // CHECK: dense<7> : tensor<1000000x1000000xi32>
  Custom {v = dense<7> : tensor<1000000x1000000xi32>}
  // CHECK: #tf_type<tensor_proto : "0x746674656E736F722464747970653A2044545F5155494E543820696E745F76616C3A2037"> : tensor<!tf_type.quint8>
  Custom {v = #tf_type<tensor_proto : "0x746674656E736F722464747970653A2044545F5155494E543820696E745F76616C3A2037"> : tensor<!tf_type.quint8>}
}
