// RUN: tfir-opt "%s" --split-input-file | tfir-opt --split-input-file | FileCheck "%s"
// RUN: tfir-opt "%s" --split-input-file --print-op-generic | tfir-opt --split-input-file | FileCheck "%s"

// CHECK: tfg.graph #tf_type.version<producer = 1882, min_consumer = 12, bad_consumers = [3, 5]> {
tfg.graph #tf_type.version<producer = 1882, min_consumer = 12, bad_consumers = [3, 5]> {
  // A value may be used before it is defined.
  // CHECK-NEXT: %ctl = _Retval(%Unique#1) name("r") {T = i32, index = 0 : i64} : tensor<*xi32>
  tfg._Retval(%u#1) name("r") {index = 0, T = i32} : tensor<*xi32>
  // CHECK-NEXT: %Placeholder, %ctl_0 = Placeholder device("/CPU:0") name("\C3\A9") {dtype = f32, shape = #tf_type.shape<?x2>} : () -> (tensor<*xf32>)
  %x, %c = Placeholder device("/CPU:0") name("é")
      {dtype = f32, shape = #tf_type.shape<?x2>} : () -> tensor<*xf32>
  // CHECK-NEXT: %Unique:2, %ctl_1 = Unique(%Placeholder) [%ctl_0] name("u") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
  %u:3 = Unique(%x) [%c] name("u") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
  // CHECK-NEXT: %Neg, %ctl_2 = Neg(%Placeholder) [%ctl_1] name("y") {T = f32}
  %y, %d = "tfg.Neg"(%x, %u#2) {T = f32, _mlir_name = "y"}
      : (tensor<*xf32>, !tf_type.control) -> (tensor<*xf32>, !tf_type.control)
  // CHECK-NEXT: %ctl_3 = "tfg.Addons>Mish"() : () -> !tf_type.control
  %e = "tfg.Addons>Mish"() : () -> !tf_type.control
  // CHECK-NEXT: %ctl_4 = NoOp name("moved") {{.*}}
  NoOp name("moved") {_note} loc(#origin)
}
#origin = loc(fused["old@f", "older"])

// -----

// CHECK-LABEL: name("attributes")
// CHECK-SAME: {"a b" = "\00\FF\22\\", f = 0x7f800000 : f32, func = #tf_type.func<@"f g", {T = f16}>,
// CHECK-SAME: list = [1, 2 : i32, 1.500000e+00, true, unit], no_func = #tf_type.func<"", {}>,
// CHECK-SAME: shapes = [#tf_type.shape<>, #tf_type.shape<*>, #tf_type.shape<-1x0x2>],
// CHECK-SAME: types = [!tf_type.f32ref, !tf_type.qint8, !tf_type.variant, !tf_type.resource<tensor<2xf32>>], unset}
tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  Custom name("attributes") {
    unset,
    "a b" = "\00\FF\"\\",
    f = 0x7F800000 : f32,
    func = #tf_type.func<@"f g", {T = f16}>,
    no_func = #tf_type.func<"", {}>,
    list = [1 : i64, 2 : i32, 1.5, true, unit],
    shapes = [#tf_type.shape<>, #tf_type.shape<*>, #tf_type.shape<-1x0x2>],
    types = [!tf_type.f32ref, !tf_type.qint8, !tf_type.variant, !tf_type.resource<tensor<2xf32>>]
  }
}

// -----

// CHECK-LABEL: tfg.func private @twice(%a_b: tensor<*xf32> {tfg.name = "a/b"}) -> (tensor<*xf32> {tfg.name = "r"}) attributes {gradient = @square, is_stateful} {
// CHECK-NEXT:    %AddV2, %ctl = AddV2(%a_b, %a_b) [%a_b.ctl] name("add")
// CHECK-NEXT:    return(%AddV2) [%ctl {tfg.name = "done"}] : tensor<*xf32>
tfg.func private @twice(%a: tensor<*xf32> {tfg.name = "a/b"}) -> (tensor<*xf32> {tfg.name = "r"})
    attributes {is_stateful, gradient = @square} {
  %sum, %c = AddV2(%a, %a) [%a.ctl] name("add") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  return(%sum) [%c {tfg.name = "done"}] : tensor<*xf32>
}
// CHECK-LABEL: tfg.func generic @square
// CHECK-NEXT:    %Square, %ctl = Square(%a) name("sq") {T = #tf_type.placeholder<"T">}
// CHECK-NEXT:    %y = get_result(%Square) "y" : 0
tfg.func generic @square(%a: !tf_type.tensor {tfg.name = "a", tfg.type_attr = "T"})
    -> (!tf_type.tensor {tfg.name = "r", tfg.type_attr = "T"})
    attributes {tfg.func_attrs = {T = {function_type = "type"}}} {
  %sq, %c = Square(%a) name("sq") {T = #tf_type.placeholder<"T">} : (!tf_type.tensor) -> (!tf_type.tensor)
  %y = get_result(%sq) "y" : 0
  return(%y) : !tf_type.tensor
}

// -----

// CHECK-LABEL: tfg.func @regions(%arg0: tensor<i1>, %arg1: tensor<i32>, %arg2: tensor<f32>)
tfg.func @regions(%p: tensor<i1>, %i: tensor<i32>, %x: tensor<f32>) -> (tensor<f32>) {
  // CHECK-NEXT: %IfRegion:2, %ctl = IfRegion %arg0 [%arg1.ctl] then {
  // CHECK-NEXT:   yield(%arg2, %arg1) : tensor<f32>, tensor<i32>
  // CHECK-NEXT: } else {
  // CHECK-NEXT:   yield(%arg2, %arg1) [%arg2.ctl] : tensor<f32>, tensor<i32>
  // CHECK-NEXT: } {then_region_attrs = #tfg.region_attrs<{sym_name = "then"} [] [{}, {}]>} : (tensor<i1>) -> (tensor<f32>, tensor<i32>)
  %a:2, %c0 = IfRegion %p [%i.ctl] then {
    yield(%x, %i) : tensor<f32>, tensor<i32>
  } else {
    yield(%x, %i) [%x.ctl] : tensor<f32>, tensor<i32>
  } {then_region_attrs = #tfg.region_attrs<{sym_name = "then"} [] [{}, {}]>}
    : (tensor<i1>) -> (tensor<f32>, tensor<i32>)
  // CHECK-NEXT: StatelessCaseRegion %arg1 {
  // CHECK:      }, {
  %c1 = StatelessCaseRegion %i {
    yield
  }, {
    yield [%c0]
  } : (tensor<i32>) -> ()
  // CHECK:      WhileRegion(%IfRegion#0) [%ctl_0] {
  // CHECK-NEXT: ^bb0(%[[V:.*]]: tensor<f32>, %{{.*}}: !tf_type.control):
  // CHECK-NEXT:   condition %arg0 : tensor<i1> (%[[V]]) [%{{.*}}] : tensor<f32>
  // CHECK-NEXT: } do {
  %w, %c2 = WhileRegion(%a#0) [%c1] {
  ^bb0(%v: tensor<f32>, %vc: !tf_type.control):
    condition %p : tensor<i1> (%v) [%vc] : tensor<f32>
  } do {
  ^bb0(%v: tensor<f32>, %vc: !tf_type.control):
    yield(%v) : tensor<f32>
  } {parallel_iterations = 10 : i64} : (tensor<f32>) -> tensor<f32>
  // CHECK:      ForRegion(%WhileRegion) from %arg1 to %arg1 by %arg1 {
  %r, %c3 = ForRegion(%w) from %i to %i by %i {
  ^bb0(%k: tensor<i32>, %v: tensor<f32>, %kc: !tf_type.control, %vc: !tf_type.control):
    yield(%v) : tensor<f32>
  } : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<f32>) -> (tensor<f32>)
  return(%r) : tensor<f32>
}
