// RUN: tfir-opt "%s" --split-input-file -p specialize-full-types | FileCheck "%s"

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %n, %c0 = Placeholder name("n") {dtype = i32} : () -> (tensor<*xi32>)
  %i, %c1 = Placeholder name("i") {dtype = i64} : () -> (tensor<*xi64>)
  // An op without a template gets no type.
  // CHECK:      name("neg") {T = i32}
  %neg, %c2 = Neg(%n) name("neg") {T = i32} : (tensor<*xi32>) -> (tensor<*xi32>)
  // The attribute's default binds the variable.
  // CHECK:      name("shape") {{.*}}#tf_type.full_type<product<shape_tensor<int32>>>
  %s, %c3 = Shape(%n) name("shape") {T = i32} : (tensor<*xi32>) -> (tensor<*xi32>)
  // CHECK:      name("floats") {{.*}}#tf_type.full_type<product<array<tensor<float>>>>
  %a, %c4 = EmptyTensorList(%n, %n) name("floats") {element_dtype = f32, shape_type = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*x!tf_type.variant>)
  // Nothing is known of what a variant holds.
  // CHECK:      name("variants") {{.*}}#tf_type.full_type<product<array>>
  %b, %c5 = EmptyTensorList(%n, %n) name("variants") {element_dtype = !tf_type.variant, shape_type = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*x!tf_type.variant>)
  // CHECK:      name("range") {{.*}}#tf_type.full_type<product<dataset<product<tensor<int64>, tensor<string>>>>>
  %d, %c6 = RangeDataset(%i, %i, %i) name("range") {output_shapes = [#tf_type.shape<>, #tf_type.shape<>], output_types = [i64, !tf_type.string]} : (tensor<*xi64>, tensor<*xi64>, tensor<*xi64>) -> (tensor<*x!tf_type.variant>)
  // A type that is there stays, with its literals.
  // CHECK:      name("typed") {{.*}}#tf_type.full_type<product<named<literal<int32> -3 : i64> "k\C3\A9">>
  %t, %c7 = Shape(%n) name("typed") {T = i32, _mlir_fulltype = #tf_type.full_type<product<named<literal<int32> -3> "k\C3\A9">>} : (tensor<*xi32>) -> (tensor<*xi32>)
}

// -----

// CHECK-LABEL: tfg.func @plain
// CHECK:       #tf_type.full_type<product<shape_tensor<int64>>>
tfg.func @plain(%x: tensor<*xf32> {tfg.name = "x"}) -> (tensor<*xi64> {tfg.name = "r"}) {
  %s, %c = Shape(%x) name("s") {T = f32, out_type = i64} : (tensor<*xf32>) -> (tensor<*xi64>)
  return(%s) : tensor<*xi64>
}
// CHECK-LABEL: tfg.func generic @any
// CHECK-NOT:   full_type
tfg.func generic @any(%x: !tf_type.tensor {tfg.name = "x", tfg.type = f32}) -> (!tf_type.tensor {tfg.name = "r", tfg.type_attr = "T"})
 attributes {tfg.func_attrs = {T = {function_type = "type"}}} {
  %s, %c = Shape(%x) name("s") {T = f32, out_type = #tf_type.placeholder<"T">} : (!tf_type.tensor) -> (!tf_type.tensor)
  %0 = get_result(%s) "output" : 0
  return(%0) : !tf_type.tensor
}
