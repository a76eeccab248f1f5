// RUN: tfir-opt "%s" | FileCheck "%s" --check-prefix=BEFORE
// RUN: tfir-opt "%s" -p lower-bef-attrs,lower-bef-attrs | FileCheck "%s" --check-prefix=AFTER

// BEFORE-LABEL: @corert
// AFTER-LABEL: @corert
func.func @corert(%cpu: !corert.ophandler) {
  // Scalars.
  // BEFORE-NEXT: "tf.NoOp"() {b = true, f = 1.500000e+00 : f32, i = -3 : i64, signed = 4 : si64}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {b = true, f = 1.500000e+00 : f32, i = -3 : i64, signed = 4 : i64}
  corert.executeop(%cpu) "tf.NoOp"() {b = true, f = 1.500000e+00 : f32, i = -3 : i64, signed = 4 : si64}

  // Strings.
  // BEFORE-NEXT: "tf.NoOp"() {empty = "", raw = "\FF\00", s = "SAME"}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {empty = "", raw = "\FF\00", s = "SAME"}
  corert.executeop(%cpu) "tf.NoOp"() {empty = "", raw = "\FF\00", s = "SAME"}

  // Types.
  // BEFORE-NEXT: "tf.NoOp"() {a = f32, b = si32, c = !corert.string, d = !corert.quint8, e = !corert.resource}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {a = f32, b = i32, c = !tf_type.string, d = !tf_type.quint8, e = !tf_type.resource}
  corert.executeop(%cpu) "tf.NoOp"() {a = f32, b = si32, c = !corert.string, d = !corert.quint8, e = !corert.resource}

  // Shapes.
  // BEFORE-NEXT: "tf.NoOp"() {ranked = #corert.shape<2x?x3>, scalar = #corert.shape<>, unranked = #corert.shape<*>}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {ranked = #tf_type.shape<2x?x3>, scalar = #tf_type.shape<>, unranked = #tf_type.shape<*>}
  corert.executeop(%cpu) "tf.NoOp"() {ranked = #corert.shape<2x?x3>, scalar = #corert.shape<>, unranked = #corert.shape<*>}

  // Dense tensors.
  // BEFORE-NEXT: "tf.NoOp"() {many = dense<[1, 2]> : tensor<2xi32>, none = dense<> : tensor<0xf32>, one = dense<7> : tensor<i32>}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {many = dense<[1, 2]> : tensor<2xi32>, none = dense<> : tensor<0xf32>, one = dense<7> : tensor<i32>}
  corert.executeop(%cpu) "tf.NoOp"() {many = dense<[1, 2]> : tensor<2xi32>, none = dense<> : tensor<0xf32>, one = dense<7> : tensor<i32>}

  // Empty lists of every kind.
  // BEFORE-NEXT: "tf.NoOp"() {a = [], b = #corert.empty_array<f64>, c = #corert.empty_array<>, d = #corert.aggregate<[]>}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {a = [], b = [], c = [], d = []}
  corert.executeop(%cpu) "tf.NoOp"() {a = [], b = #corert.empty_array<f64>, c = #corert.empty_array<>, d = #corert.aggregate<[]>}

  // Arrays.
  // BEFORE-NEXT: "tf.NoOp"() {b = [true, false], f = [5.000000e-01 : f32], i = [1, 2], t = [i1, !corert.variant]}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {b = [true, false], f = [5.000000e-01 : f32], i = [1, 2], t = [i1, !tf_type.variant]}
  corert.executeop(%cpu) "tf.NoOp"() {b = [true, false], f = [5.000000e-01 : f32], i = [1, 2], t = [i1, !corert.variant]}

  // Aggregates.
  // BEFORE-NEXT: "tf.NoOp"() {s = ["a", ""], shapes = [#corert.shape<*>, #corert.shape<1>]}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {s = ["a", ""], shapes = [#tf_type.shape<*>, #tf_type.shape<1>]}
  corert.executeop(%cpu) "tf.NoOp"() {s = ["a", ""], shapes = [#corert.shape<*>, #corert.shape<1>]}

  // Functions.
  // BEFORE-NEXT: "tf.NoOp"() {g = #corert.func<"other">} {f = "callee"}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {f = #tf_type.func<@callee, {}>, g = #tf_type.func<@other, {}>}
  corert.executeop(%cpu) "tf.NoOp"() {g = #corert.func<"other">} {f = "callee"}

  // Unused names are skipped unread, but not in MLIR's newer spelling.
  // BEFORE-NEXT: "tf.NoOp"() {x_operand_segment_sizes_y = [1 : i32], result_segment_sizes = 2 : i8, operandSegmentSizes = [1]} {my_tf_data_function = 3 : i32}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {operandSegmentSizes = [1]}
  corert.executeop(%cpu) "tf.NoOp"() {x_operand_segment_sizes_y = [1 : i32], result_segment_sizes = 2 : i8, operandSegmentSizes = [1]} {my_tf_data_function = 3 : i32}

  // A device is kept.
  // BEFORE-NEXT: "tf.NoOp"() {device = "cpu"}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {device = "cpu"}
  corert.executeop(%cpu) "tf.NoOp"() {device = "cpu"}

  // An aggregate of functions.
  // BEFORE-NEXT: "tf.NoOp"() {branches = [#corert.func<"a">, #corert.func<"b">]}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {branches = [#tf_type.func<@a, {}>, #tf_type.func<@b, {}>]}
  corert.executeop(%cpu) "tf.NoOp"() {branches = [#corert.func<"a">, #corert.func<"b">]}

  // The ordinary attribute wins.
  // BEFORE-NEXT: "tf.NoOp"() {f = "text"} {f = "callee"}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {f = "text"}
  corert.executeop(%cpu) "tf.NoOp"() {f = "text"} {f = "callee"}

  tfrt.return
}

// BEFORE-LABEL: @fallback
// AFTER-LABEL: @fallback
func.func @fallback(%ch: !tfrt.chain) {
  // Scalars.
  // BEFORE-NEXT: "tf.NoOp"() {b = true, f = 1.500000e+00 : f32, i = -3 : i64, signed = 4 : si64}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {b = true, f = 1.500000e+00 : f32, i = -3 : i64, signed = 4 : i64}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {b = true, f = 1.500000e+00 : f32, i = -3 : i64, signed = 4 : si64} num_args(0)

  // Strings.
  // BEFORE-NEXT: "tf.NoOp"() {empty = "", raw = "\FF\00", s = "SAME"}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {empty = "", raw = "\FF\00", s = "SAME"}
  tfrt_fallback_async.createop(%ch) key(1) device("cpu") "tf.NoOp"() {empty = "", raw = "\FF\00", s = "SAME"} num_args(0)

  // Types.
  // BEFORE-NEXT: "tf.NoOp"() {a = f32, b = si32, c = !corert.string, d = !corert.quint8, e = !corert.resource}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {a = f32, b = i32, c = !tf_type.string, d = !tf_type.quint8, e = !tf_type.resource}
  tfrt_fallback_async.createop(%ch) key(2) device("cpu") "tf.NoOp"() {a = f32, b = si32, c = !corert.string, d = !corert.quint8, e = !corert.resource} num_args(0)

  // Shapes.
  // BEFORE-NEXT: "tf.NoOp"() {ranked = #corert.shape<2x?x3>, scalar = #corert.shape<>, unranked = #corert.shape<*>}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {ranked = #tf_type.shape<2x?x3>, scalar = #tf_type.shape<>, unranked = #tf_type.shape<*>}
  tfrt_fallback_async.createop(%ch) key(3) device("cpu") "tf.NoOp"() {ranked = #corert.shape<2x?x3>, scalar = #corert.shape<>, unranked = #corert.shape<*>} num_args(0)

  // Dense tensors.
  // BEFORE-NEXT: "tf.NoOp"() {many = dense<[1, 2]> : tensor<2xi32>, none = dense<> : tensor<0xf32>, one = dense<7> : tensor<i32>}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {many = dense<[1, 2]> : tensor<2xi32>, none = dense<> : tensor<0xf32>, one = dense<7> : tensor<i32>}
  tfrt_fallback_async.createop(%ch) key(4) device("cpu") "tf.NoOp"() {many = dense<[1, 2]> : tensor<2xi32>, none = dense<> : tensor<0xf32>, one = dense<7> : tensor<i32>} num_args(0)

  // Empty lists of every kind.
  // BEFORE-NEXT: "tf.NoOp"() {a = [], b = #corert.empty_array<f64>, c = #corert.empty_array<>, d = #corert.aggregate<[]>}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {a = [], b = [], c = [], d = []}
  tfrt_fallback_async.createop(%ch) key(5) device("cpu") "tf.NoOp"() {a = [], b = #corert.empty_array<f64>, c = #corert.empty_array<>, d = #corert.aggregate<[]>} num_args(0)

  // Arrays.
  // BEFORE-NEXT: "tf.NoOp"() {b = [true, false], f = [5.000000e-01 : f32], i = [1, 2], t = [i1, !corert.variant]}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {b = [true, false], f = [5.000000e-01 : f32], i = [1, 2], t = [i1, !tf_type.variant]}
  tfrt_fallback_async.createop(%ch) key(6) device("cpu") "tf.NoOp"() {b = [true, false], f = [5.000000e-01 : f32], i = [1, 2], t = [i1, !corert.variant]} num_args(0)

  // Aggregates.
  // BEFORE-NEXT: "tf.NoOp"() {s = ["a", ""], shapes = [#corert.shape<*>, #corert.shape<1>]}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {s = ["a", ""], shapes = [#tf_type.shape<*>, #tf_type.shape<1>]}
  tfrt_fallback_async.createop(%ch) key(7) device("cpu") "tf.NoOp"() {s = ["a", ""], shapes = [#corert.shape<*>, #corert.shape<1>]} num_args(0)

  // Functions.
  // BEFORE-NEXT: "tf.NoOp"() {g = #corert.func<"other">} {f = "callee"}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {f = #tf_type.func<@callee, {}>, g = #tf_type.func<@other, {}>}
  tfrt_fallback_async.createop(%ch) key(8) device("cpu") "tf.NoOp"() {g = #corert.func<"other">} {f = "callee"} num_args(0)

  // Unused names are skipped unread, but not in MLIR's newer spelling.
  // BEFORE-NEXT: "tf.NoOp"() {x_operand_segment_sizes_y = [1 : i32], result_segment_sizes = 2 : i8, operandSegmentSizes = [1]} {my_tf_data_function = 3 : i32}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {operandSegmentSizes = [1]}
  tfrt_fallback_async.createop(%ch) key(9) device("cpu") "tf.NoOp"() {x_operand_segment_sizes_y = [1 : i32], result_segment_sizes = 2 : i8, operandSegmentSizes = [1]} {my_tf_data_function = 3 : i32} num_args(0)

  // A device is kept.
  // BEFORE-NEXT: "tf.NoOp"() {device = "cpu"}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {device = "cpu"}
  tfrt_fallback_async.createop(%ch) key(10) device("cpu") "tf.NoOp"() {device = "cpu"} num_args(0)

  // An aggregate of dense tensors.
  // BEFORE-NEXT: "tf.NoOp"() {all = [dense<1> : tensor<i8>, dense<[2, 3]> : tensor<2xi64>]}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {all = [dense<1> : tensor<i8>, dense<[2, 3]> : tensor<2xi64>]}
  tfrt_fallback_async.createop(%ch) key(11) device("cpu") "tf.NoOp"() {all = [dense<1> : tensor<i8>, dense<[2, 3]> : tensor<2xi64>]} num_args(0)

  // The function attribute wins.
  // BEFORE-NEXT: "tf.NoOp"() {f = "text"} {f = "callee"}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {f = #tf_type.func<@callee, {}>}
  tfrt_fallback_async.createop(%ch) key(12) device("cpu") "tf.NoOp"() {f = "text"} {f = "callee"} num_args(0)

  // A function may have no name.
  // BEFORE-NEXT: "tf.NoOp"() {} {f = ""}
  // AFTER-NEXT:  "tf.NoOp"() attr_values {f = #tf_type.func<"", {}>}
  tfrt_fallback_async.createop(%ch) key(13) device("cpu") "tf.NoOp"() {} {f = ""} num_args(0)

  tfrt.return
}

// AFTER-LABEL: @others
func.func @others(%t: !tfrt_fallback.tf_tensor) -> !tfrt_fallback.tf_tensor {
  // AFTER-NEXT: @others(%t) attr_values {Tin = [!tf_type.string]} : 1
  %a = tfrt_fallback_async.batch_function device("cpu") @others(%t) {Tin = [!corert.string]} : 1
  // Nothing reads these attributes, so they are neither lowered nor refused.
  // AFTER-NEXT: "tf.NoOp"() {ignored = 1 : i32}
  tfrt_fallback_async.executeop key(0) cost(1) device("cpu") "tf.NoOp"() {ignored = 1 : i32}
  tfrt.return %a : !tfrt_fallback.tf_tensor
}
