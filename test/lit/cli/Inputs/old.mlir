tfg.graph #tf_type.version<producer = 1000, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<?x2>} : () -> (tensor<*xf32>)
  %w, %c1 = Const name("w") {dtype = f32, value = dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>} : () -> (tensor<2x2xf32>)
  %m, %c2 = MatMul(%x, %w) name("product") {T = f32, transpose_a = false} : (tensor<*xf32>, tensor<2x2xf32>) -> (tensor<*xf32>)
  %r, %c3 = Relu(%m) name("hidden") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %c4 = PartitionedCall(%r) name("y") {Tin = [f32], Tout = [f32], f = #tf_type.func<@finish, {}>} : (tensor<*xf32>) -> (tensor<*xf32>)
}
tfg.func @finish(%a: tensor<*xf32> {tfg.name = "a"}) -> (tensor<*xf32> {tfg.name = "b"}) {
  %b, %c = Neg(%a) name("last") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  return(%b) : tensor<*xf32>
}
