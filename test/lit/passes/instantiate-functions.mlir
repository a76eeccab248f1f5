// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p instantiate-functions | FileCheck "%s"

// Calls by op type, by func attribute and through a default share one instance for each dtype.
tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %n, %c1 = Placeholder name("n") {dtype = i32} : () -> (tensor<*xi32>)
  // CHECK:      square_float(%{{.*}}) name("a") :
  %a, %c2 = square(%x) name("a") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  // CHECK:      name("b") {{.*}}f = #tf_type.func<@square_float, {}>
  %b, %c3 = PartitionedCall(%a) name("b") {Tin = [f32], Tout = [f32], f = #tf_type.func<@square, {}>} : (tensor<*xf32>) -> (tensor<*xf32>)
  // CHECK:      sum_of_squares_2_int32(%{{.*}}) name("c")
  %c, %c4 = sum_of_squares(%n, %n) name("c") {N = 2, T = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*xi32>)
}
// CHECK-NOT:   generic
// CHECK-LABEL: tfg.func @square_float(%a: tensor<*xf32>
// CHECK:       Square(%a) name("sq") {T = f32}
tfg.func generic @square(%a: !tf_type.tensor {tfg.name = "a", tfg.type_attr = "T"}) -> (!tf_type.tensor {tfg.name = "r", tfg.type_attr = "T"})
 attributes {tfg.func_attrs = {T = {default_value = f32, function_type = "type"}}} {
  %sq, %ctl = Square(%a) name("sq") {T = #tf_type.placeholder<"T">} : (!tf_type.tensor) -> (!tf_type.tensor)
  %0 = get_result(%sq) "y" : 0
  return(%0) : !tf_type.tensor
}
// A list argument becomes its tensors, and a nested call is instantiated in turn.
// CHECK-LABEL: tfg.func @sum_of_squares_2_int32(%xs_0: tensor<*xi32>
// CHECK:       %[[SUM:[^,]+]], {{.*}}AddN(%xs_0, %xs_1) name("sum") {N = 2 : i64, T = i32}
// CHECK-NEXT:  square_int32(%[[SUM]])
// CHECK-LABEL: tfg.func @square_int32(
tfg.func generic @sum_of_squares(%xs: !tf_type.tensor {tfg.name = "xs", tfg.number_attr = "N", tfg.type_attr = "T"}) -> (!tf_type.tensor {tfg.name = "r", tfg.type_attr = "T"})
 attributes {tfg.func_attrs = {N = {function_type = "int"}, T = {function_type = "type"}}} {
  %sum, %c0 = AddN(%xs) name("sum") {N = #tf_type.placeholder<"N">, T = #tf_type.placeholder<"T">} : (!tf_type.tensor) -> (!tf_type.tensor)
  %0 = get_result(%sum) "sum" : 0
  %sq, %c1 = square(%0) name("sq") {T = #tf_type.placeholder<"T">} : (!tf_type.tensor) -> (!tf_type.tensor)
  %1 = get_result(%sq) "r" : 0
  return(%1) : !tf_type.tensor
}

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  // expected-error @+1 {{node 'call' (PartitionedCall): attribute 'T': expected one of float32; got int32 (in function 'f')}}
  %c = PartitionedCall name("call") {Tin = [], Tout = [], f = #tf_type.func<@f, {T = i32}>}
}
tfg.func generic @f() attributes {tfg.func_attrs = {T = {allowed_values = [f32], type = "type"}}} {
  return
}

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %c = PartitionedCall name("call") {Tin = [], Tout = [], f = #tf_type.func<@f, {}>}
}
tfg.func generic @f() {
  // expected-error @+1 {{node 'x' (Placeholder): placeholder $T has no value}}
  %x, %c = Placeholder name("x") {dtype = #tf_type.placeholder<"T">} : () -> (!tf_type.tensor)
  return
}

// -----

tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %c = PartitionedCall name("call") {Tin = [], Tout = [], f = #tf_type.func<@f, {G = #tf_type.func<@g, {}>}>}
}
tfg.func generic @f() attributes {tfg.func_attrs = {G = {function_type = "func"}}} {
  // expected-error @+1 {{'f' has no end of instances}}
  %r, %c = PartitionedCall name("again") {Tin = [], Tout = [], f = #tf_type.func<@f, {G = #tf_type.func<@g, {G = #tf_type.placeholder<"G">}>}>} : () -> (!tf_type.tensor)
  return
}
