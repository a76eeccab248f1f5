// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p infer-full-types | FileCheck "%s"

// A type goes around a loop, and the narrowest input of a Merge wins.
tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %n, %c0 = Placeholder name("n") {dtype = i32} : () -> (tensor<*xi32>)
  %p, %c1 = Placeholder name("p") {dtype = i1} : () -> (tensor<*xi1>)
  // CHECK:      name("untyped") {T = i32}
  %u, %c2 = Identity(%n) name("untyped") {T = i32} : (tensor<*xi32>) -> (tensor<*xi32>)
  %l, %c3 = EmptyTensorList(%n, %n) name("list") {element_dtype = f32, shape_type = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*x!tf_type.variant>)
  %e, %c4 = Enter(%l) name("enter") {T = !tf_type.variant, frame_name = "f"} : (tensor<*x!tf_type.variant>) -> (tensor<*x!tf_type.variant>)
  // CHECK:      name("merge") {{.*}}full_type<product<array<tensor<float>>, tensor<int32>>>
  %m:2, %c5 = Merge(%e, %next) name("merge") {N = 2, T = !tf_type.variant} : (tensor<*x!tf_type.variant>, tensor<*x!tf_type.variant>) -> (tensor<*x!tf_type.variant>, tensor<*xi32>)
  // CHECK:      name("switch") {{.*}}full_type<product<array<tensor<float>>, array<tensor<float>>>>
  %s:2, %c6 = Switch(%m#0, %p) name("switch") {T = !tf_type.variant} : (tensor<*x!tf_type.variant>, tensor<*xi1>) -> (tensor<*x!tf_type.variant>, tensor<*x!tf_type.variant>)
  // CHECK:      name("next") {{.*}}full_type<product<array<tensor<float>>>>
  %next, %c7 = NextIteration(%s#1) name("next") {T = !tf_type.variant, _mlir_fulltype = #tf_type.full_type<product<array>>} : (tensor<*x!tf_type.variant>) -> (tensor<*x!tf_type.variant>)
  // CHECK:      name("exit") {{.*}}full_type<product<array<tensor<float>>>>
  %x, %c8 = Exit(%s#0) name("exit") {T = !tf_type.variant} : (tensor<*x!tf_type.variant>) -> (tensor<*x!tf_type.variant>)
}

// -----

// A dataset is encoded and decoded, and its type flows backwards to its iterator.
tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  // CHECK:      name("iterator") {{.*}}full_type<product<iterator<product<tensor<int64>>>>>
  %it, %c0 = Placeholder name("iterator") {dtype = !tf_type.resource} : () -> (tensor<*x!tf_type.resource>)
  %i, %c1 = Placeholder name("i") {dtype = i64} : () -> (tensor<*xi64>)
  // CHECK:      name("alias") {{.*}}full_type<product<iterator<product<tensor<int64>>>>>
  %alias, %c2 = Identity(%it) name("alias") {T = !tf_type.resource} : (tensor<*x!tf_type.resource>) -> (tensor<*x!tf_type.resource>)
  %d, %c3 = RangeDataset(%i, %i, %i) name("range") {output_shapes = [#tf_type.shape<>], output_types = [i64]} : (tensor<*xi64>, tensor<*xi64>, tensor<*xi64>) -> (tensor<*x!tf_type.variant>)
  // CHECK:      name("encoded") {{.*}}full_type<product<encoded<dataset<product<tensor<int64>>>, string>>>
  %g, %c4 = DatasetToGraphV2(%d) name("encoded") : (tensor<*x!tf_type.variant>) -> (tensor<*x!tf_type.string>)
  // CHECK:      name("decoded") {{.*}}full_type<product<dataset<product<tensor<int64>>>>>
  %back, %c5 = DatasetFromGraph(%g) name("decoded") : (tensor<*x!tf_type.string>) -> (tensor<*x!tf_type.variant>)
  %c6 = MakeIterator(%back, %it) name("make") : tensor<*x!tf_type.variant>, tensor<*x!tf_type.resource>
}

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %n, %c0 = Placeholder name("n") {dtype = i32} : () -> (tensor<*xi32>)
  %a, %c1 = EmptyTensorList(%n, %n) name("a") {element_dtype = f32, shape_type = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*x!tf_type.variant>)
  %b, %c2 = EmptyTensorList(%n, %n) name("b") {element_dtype = i32, shape_type = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*x!tf_type.variant>)
  // expected-error @+1 {{node 'm' (Merge): full types array<tensor<int32>> and array<tensor<float>> are incompatible}}
  %m:2, %c3 = Merge(%a, %b) name("m") {N = 2, T = !tf_type.variant} : (tensor<*x!tf_type.variant>, tensor<*x!tf_type.variant>) -> (tensor<*x!tf_type.variant>, tensor<*xi32>)
}

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %n, %c0 = Placeholder name("n") {dtype = i32} : () -> (tensor<*xi32>)
  %x, %c1 = Placeholder name("x") {dtype = f32, _mlir_fulltype = #tf_type.full_type<product<tensor<int32>>>} : () -> (tensor<*xf32>)
  %l, %c2 = EmptyTensorList(%n, %n) name("l") {element_dtype = f32, shape_type = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*x!tf_type.variant>)
  // expected-error @+1 {{a list of tensor<float> cannot hold tensor<int32>}}
  %s, %c3 = TensorListSetItem(%l, %n, %x) name("set") {element_dtype = f32} : (tensor<*x!tf_type.variant>, tensor<*xi32>, tensor<*xf32>) -> (tensor<*x!tf_type.variant>)
}

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  // expected-error @+1 {{'tensr' is not a full type id}}
  %c = NoOp name("n") {_mlir_fulltype = #tf_type.full_type<product<tensr>>}
}
