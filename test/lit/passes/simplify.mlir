// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p simplify | FileCheck "%s"

// CHECK:      %[[X:[^,]+]], {{.*}} name("x")
// CHECK-NEXT: Tanh(%[[X]]) name("y")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<?x3>} : () -> (tensor<*xf32>)
  %ones, %ones.ctl = Const name("ones") {dtype = f32, value = dense<1.0> : tensor<3xf32>} : () -> (tensor<*xf32>)
  %zero, %zero.ctl = Const name("zero") {dtype = f32, value = dense<0.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %times, %times.ctl = Mul(%ones, %x) name("times") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %minus, %minus.ctl = Sub(%times, %zero) name("minus") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %neg, %neg.ctl = Neg(%minus) name("neg") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %again, %again.ctl = Neg(%neg) name("again") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %cast, %cast.ctl = Cast(%again) name("cast") {SrcT = f32, DstT = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %shape, %shape.ctl = Const name("shape") {dtype = i32, value = dense<[-1, 3]> : tensor<2xi32>} : () -> (tensor<*xi32>)
  %same, %same.ctl = Reshape(%cast, %shape) name("same") {T = f32, Tshape = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  %none, %none.ctl = Const name("none") {dtype = i32, value = dense<0> : tensor<2x2xi32>} : () -> (tensor<*xi32>)
  %padded, %padded.ctl = Pad(%same, %none) name("padded") {T = f32, Tpaddings = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  %flip, %flip.ctl = Const name("flip") {dtype = i32, value = dense<[1, 0]> : tensor<2xi32>} : () -> (tensor<*xi32>)
  %there, %there.ctl = Transpose(%padded, %flip) name("there") {T = f32, Tperm = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  %back, %back.ctl = Transpose(%there, %flip) name("back") {T = f32, Tperm = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  %y, %y.ctl = Tanh(%back) name("y") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}

// -----

// CHECK: MatMul({{.*}}) name("product") {{.*}}transpose_a = true
// CHECK: SquaredDifference({{.*}}) name("distance")
// CHECK: Sub({{.*}}) name("sum")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %a, %a.ctl = Placeholder name("a") {dtype = f32} : () -> (tensor<*xf32>)
  %b, %b.ctl = Placeholder name("b") {dtype = f32} : () -> (tensor<*xf32>)
  %flip, %flip.ctl = Const name("flip") {dtype = i32, value = dense<[1, 0]> : tensor<2xi32>} : () -> (tensor<*xi32>)
  %flipped, %flipped.ctl = Transpose(%a, %flip) name("flipped") {T = f32, Tperm = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  %product, %product.ctl = MatMul(%flipped, %b) name("product") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %difference, %difference.ctl = Sub(%a, %b) name("difference") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %distance, %distance.ctl = Square(%difference) name("distance") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %neg, %neg.ctl = Neg(%b) name("neg") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %sum, %sum.ctl = AddV2(%a, %neg) name("sum") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
}

// -----

// NaN * 0 is NaN, -0 + 0 is 0, ones may broadcast, and the first Reshape may fail.
// CHECK: Mul({{.*}}) name("times_zero")
// CHECK: AddV2({{.*}}) name("plus_zero")
// CHECK: Mul({{.*}}) name("broadcast")
// CHECK: Reshape({{.*}}) name("checked")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %zero, %zero.ctl = Const name("zero") {dtype = f32, value = dense<0.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %ones, %ones.ctl = Const name("ones") {dtype = f32, value = dense<1.0> : tensor<3xf32>} : () -> (tensor<*xf32>)
  %times_zero, %times_zero.ctl = Mul(%x, %zero) name("times_zero") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %plus_zero, %plus_zero.ctl = AddV2(%x, %zero) name("plus_zero") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %broadcast, %broadcast.ctl = Mul(%x, %ones) name("broadcast") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %six, %six.ctl = Const name("six") {dtype = i32, value = dense<6> : tensor<1xi32>} : () -> (tensor<*xi32>)
  %flat, %flat.ctl = Const name("flat") {dtype = i32, value = dense<-1> : tensor<1xi32>} : () -> (tensor<*xi32>)
  %checked, %checked.ctl = Reshape(%x, %six) name("checked") {T = f32, Tshape = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
  %y, %y.ctl = Reshape(%checked, %flat) name("y") {T = f32, Tshape = i32} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>)
}
