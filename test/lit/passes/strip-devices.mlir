// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p strip-devices | FileCheck "%s"

// CHECK: Placeholder name("x")
// CHECK: Neg(%Placeholder) name("y") {T = f32}
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder device("/GPU:0") name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %y, %y.ctl = Neg(%x) device("/GPU:1") name("y") {T = f32, _class = ["loc:@x"]} : (tensor<*xf32>) -> (tensor<*xf32>)
}
