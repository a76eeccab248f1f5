// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics -p fold-scales | FileCheck "%s"

// (x @ w + 1) * [2, 4]
// CHECK:      name("product/weights") {{.*}}dense<{{\[\[}}2.000000e+00, 8.000000e+00]]>
// CHECK-NEXT: name("product/bias") {{.*}}dense<[2.000000e+00, 4.000000e+00]>
// CHECK-NEXT: MatMul({{.*}}) name("product")
// CHECK-NEXT: BiasAdd({{.*}}) name("y")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %w, %w.ctl = Const name("w") {dtype = f32, value = dense<[[1.0, 2.0]]> : tensor<1x2xf32>} : () -> (tensor<*xf32>)
  %one, %one.ctl = Const name("one") {dtype = f32, value = dense<1.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %scale, %scale.ctl = Const name("scale") {dtype = f32, value = dense<[2.0, 4.0]> : tensor<2xf32>} : () -> (tensor<*xf32>)
  %product, %product.ctl = MatMul(%x, %w) name("product") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %shifted, %shifted.ctl = AddV2(%product, %one) name("shifted") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %y, %y.ctl = Mul(%shifted, %scale) name("y") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
}

// -----

// A scale for each row, one that is not finite, and a product that something else reads.
// CHECK: Mul({{.*}}) name("by_row")
// CHECK: RealDiv({{.*}}) name("infinite")
// CHECK: Mul({{.*}}) name("shared")
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {
  %x, %x.ctl = Placeholder name("x") {dtype = f32} : () -> (tensor<*xf32>)
  %w, %w.ctl = Const name("w") {dtype = f32, value = dense<[[1.0, 2.0]]> : tensor<1x2xf32>} : () -> (tensor<*xf32>)
  %rows, %rows.ctl = Const name("rows") {dtype = f32, value = dense<[[2.0], [4.0]]> : tensor<2x1xf32>} : () -> (tensor<*xf32>)
  %zero, %zero.ctl = Const name("zero") {dtype = f32, value = dense<0.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %two, %two.ctl = Const name("two") {dtype = f32, value = dense<2.0> : tensor<f32>} : () -> (tensor<*xf32>)
  %a, %a.ctl = MatMul(%x, %w) name("a") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %by_row, %by_row.ctl = Mul(%a, %rows) name("by_row") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %b, %b.ctl = MatMul(%x, %w) name("b") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %infinite, %infinite.ctl = RealDiv(%b, %zero) name("infinite") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %c, %c.ctl = MatMul(%x, %w) name("c") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %shared, %shared.ctl = Mul(%c, %two) name("shared") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %other, %other.ctl = Neg(%c) name("other") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
}
