// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p 'freeze-variables{checkpoint="absent"}' | FileCheck "%s"

// Without variables, the checkpoint is not read. What fills the table is kept under one name.
// CHECK:     %[[FILL:[^ ]+]] = InitializeTableV2
// CHECK-NOT: name("unused")
// CHECK:     NoOp [%[[FILL]]] name("init_all_tables")
module attributes {tfir.fetches = ["y:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %keys, %keys.ctl = Const name("keys") {dtype = i64, value = dense<[1, 2]> : tensor<2xi64>} : () -> (tensor<*xi64>)
  %table, %table.ctl = HashTableV2 name("table") {key_dtype = i64, value_dtype = i64} : () -> (tensor<*x!tf_type.resource>)
  %fill.ctl = InitializeTableV2(%table, %keys, %keys) name("fill") {Tkey = i64, Tval = i64} : tensor<*x!tf_type.resource>, tensor<*xi64>, tensor<*xi64>
  %y, %y.ctl = LookupTableSizeV2(%table) name("y") : (tensor<*x!tf_type.resource>) -> (tensor<*xi64>)
  %unused, %unused.ctl = VarHandleOp name("unused") {dtype = f32, shape = #tf_type.shape<>} : () -> (tensor<*x!tf_type.resource>)
}
}

// -----

module attributes {tfir.fetches = ["y:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  // expected-error @+1 {{its contents cannot be frozen}}
  %table, %table.ctl = MutableHashTableV2 name("table") {key_dtype = i64, value_dtype = i64} : () -> (tensor<*x!tf_type.resource>)
  %y, %y.ctl = LookupTableSizeV2(%table) name("y") : (tensor<*x!tf_type.resource>) -> (tensor<*xi64>)
}
}
