// RUN: tfir-opt "%s" --split-input-file -p lower-tfg-to-prim,fuse-prim,elide-prim-copies,band-prim \
// RUN:   | tfir-opt --split-input-file | FileCheck "%s"

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<512x1024>} : () -> (tensor<*xf32>)
  %y, %c1 = Softmax(%x) name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<8x16>} : () -> (tensor<*xf32>)
  %y, %c1 = Softmax(%x) name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}

// Each band takes 64 rows of the large softmax through all four kernels.
// CHECK:      prim.fork {
// CHECK-NEXT:   prim.buffer : !prim.array<float32[65536]>
// CHECK:        <[0, 0]> <[64] over [1024]
// CHECK:          greatest
// CHECK:          exp
// CHECK:          sum
// CHECK:          multiply
// CHECK:      }, {
// CHECK:        <[65536, 0]> <[64] over [1024]

// The small one fits the cache as it is.
// CHECK:      !prim.array<float32[8, 16]>
// CHECK-NOT:  prim.fork
