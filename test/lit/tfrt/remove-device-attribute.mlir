// RUN: tfir-opt "%s" -p tfrt-remove-device-attribute | FileCheck "%s"

func.func @main(%ch: !tfrt.chain, %cpu: !corert.ophandler, %x: !corert.tensorhandle) {
  // CHECK:      "tf.Neg"(%x) {T = f32} : 1
  %a = corert.executeop(%cpu) "tf.Neg"(%x) {device = "cpu", T = f32} : 1
  // CHECK-NEXT: "tf.Abs"(%x) : 1
  %end, %b = corert.executeop.seq(%cpu, %ch) "tf.Abs"(%x) {device = "cpu"} : 1
  // CHECK-NEXT: "tf.Exp"(%x) attr_values {T = f32} : 1
  %c = corert.executeop(%cpu) "tf.Exp"(%x) attr_values {T = f32, device = "cpu"} : 1
  // CHECK-NEXT: device("cpu") "tf.NoOp"() {device = "cpu"}
  %made = tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {device = "cpu"} num_args(0)
  tfrt.return
}
