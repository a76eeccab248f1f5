// RUN: tfir-opt "%s" --split-input-file \
// RUN:   -p lower-tfg-to-prim,fuse-prim,elide-prim-copies,postpone-prim-checks,partition-prim \
// RUN:   | tfir-opt --split-input-file | FileCheck "%s"

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %ids, %c0 = Placeholder name("ids") {dtype = i32, shape = #tf_type.shape<64>} : () -> (tensor<*xi32>)
  %w, %c1 = Placeholder name("w") {dtype = f32, shape = #tf_type.shape<128x128>} : () -> (tensor<*xf32>)
  %x, %c2 = Gather(%w, %ids) name("x") {Tparams = f32, Tindices = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  %a, %c3 = MatMul(%x, %w) name("a") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %b, %c4 = MatMul(%a, %w) name("b") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %c, %c5 = MatMul(%b, %w) name("c") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
}

// Each part takes 32 examples through all the layers, in buffers of its own. The check comes last.
// CHECK:         prim.fork {
// CHECK-COUNT-3:   prim.buffer : !prim.array<float32[4096]>
// CHECK:           <[0, 0, 0]> <[32, 128]
// CHECK-COUNT-3:   <[32, 128] over [128]
// CHECK:         }, {
// CHECK:           <[32, 0, 0]> <[32, 128]
// CHECK:           <[0, 0, 4096]> <[32, 128] over [128]
// CHECK:         <[] over [64]
// CHECK:         prim.check
// CHECK-NEXT:    prim.yield

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<128x128>} : () -> (tensor<*xf32>)
  %a, %c1 = MatMul(%x, %x) name("a") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %b, %c2 = MatMul(%a, %a) name("b") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %c, %c3 = MatMul(%b, %b) name("c") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
}

// Every row of a square needs all rows of the one before.
// CHECK:     prim.func
// CHECK-NOT: prim.fork
