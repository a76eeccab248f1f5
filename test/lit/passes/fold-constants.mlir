// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p 'fold-constants{max_bytes=64}' | FileCheck "%s"

// The result takes the name of the node, and waits for what its inputs waited for.
// CHECK:      %[[FIRST:[^ ]+]] = NoOp name("first")
// CHECK-NEXT: Const [%[[FIRST]]] name("y") {dtype = i32, value = dense<-6>
// CHECK-NEXT: }
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %first.ctl = NoOp name("first")
  %two, %two.ctl = Const [%first.ctl] name("two") {dtype = i32, value = dense<2> : tensor<i32>} : () -> (tensor<*xi32>)
  %three, %three.ctl = Const name("three") {dtype = i32, value = dense<3> : tensor<i32>} : () -> (tensor<*xi32>)
  %product, %product.ctl = Mul(%two, %three) name("product") {T = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*xi32>)
  %y, %y.ctl = Neg(%product) name("y") {T = i32} : (tensor<*xi32>) -> (tensor<*xi32>)
}

// -----

// A known part of a shape folds; the unknown part does not.
// CHECK: Gather({{.*}}) name("batch")
// CHECK: Const name("width") {dtype = i32, value = dense<7>
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<?x7>} : () -> (tensor<*xf32>)
  %shape, %shape.ctl = Shape(%x) name("shape") {T = f32} : (tensor<*xf32>) -> (tensor<*xi32>)
  %zero, %zero.ctl = Const name("zero") {dtype = i32, value = dense<0> : tensor<i32>} : () -> (tensor<*xi32>)
  %one, %one.ctl = Const name("one") {dtype = i32, value = dense<1> : tensor<i32>} : () -> (tensor<*xi32>)
  %batch, %batch.ctl = Gather(%shape, %zero) name("batch") {Tindices = i32, Tparams = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*xi32>)
  %width, %width.ctl = Gather(%shape, %one) name("width") {Tindices = i32, Tparams = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*xi32>)
}

// -----

// Too large, failing, random and fed.
// CHECK: Fill({{.*}}) name("large")
// CHECK: FloorDiv({{.*}}) name("fails")
// CHECK: RandomUniform({{.*}}) name("random")
// CHECK: Neg({{.*}}) name("from_feed")
module attributes {tfir.feeds = ["fed:0"]} {
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %size, %size.ctl = Const name("size") {dtype = i32, value = dense<100> : tensor<1xi32>} : () -> (tensor<*xi32>)
  %zero, %zero.ctl = Const name("zero") {dtype = i32, value = dense<0> : tensor<i32>} : () -> (tensor<*xi32>)
  %large, %large.ctl = Fill(%size, %zero) name("large") {T = i32, index_type = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*xi32>)
  %fails, %fails.ctl = FloorDiv(%size, %zero) name("fails") {T = i32} : (tensor<*xi32>, tensor<*xi32>) -> (tensor<*xi32>)
  %random, %random.ctl = RandomUniform(%size) name("random") {T = i32, dtype = f32} : (tensor<*xi32>) -> (tensor<*xf32>)
  %fed, %fed.ctl = Const name("fed") {dtype = i32, value = dense<1> : tensor<i32>} : () -> (tensor<*xi32>)
  %from_feed, %from_feed.ctl = Neg(%fed) name("from_feed") {T = i32} : (tensor<*xi32>) -> (tensor<*xi32>)
}
}
