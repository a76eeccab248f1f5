// RUN: not tfir run "%s" --timeout 0.05 2>&1 | FileCheck %s

// CHECK: error: {{.*}}the run did not finish within its timeout
tfg.graph #tf_type.version<producer = 1000, min_consumer = 0> {
  %x, %c0 = Const name("x") {dtype = i1, value = dense<true> : tensor<i1>} : () -> (tensor<i1>)
  %y, %c1 = While(%x) name("y") {T = [i1], body = #tf_type.func<@same, {}>, cond = #tf_type.func<@same, {}>} : (tensor<i1>) -> (tensor<*xi1>)
}
tfg.func @same(%a: tensor<*xi1> {tfg.name = "a"}) -> (tensor<*xi1> {tfg.name = "b"}) {
  return(%a) : tensor<*xi1>
}
