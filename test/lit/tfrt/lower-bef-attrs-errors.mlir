// RUN: tfir-opt "%s" -p lower-bef-attrs --split-input-file --verify-diagnostics

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': unsupported scalar attribute type: i32; write `5 : i64`}}
  corert.executeop(%cpu) "tf.NoOp"() {k = 5 : i32}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': unsupported scalar attribute type: f64; write `1.5 : f32`}}
  corert.executeop(%cpu) "tf.NoOp"() {k = 1.5, fine = 1}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': unsupported scalar attribute type: ui8; write `200 : i64`}}
  corert.executeop(%cpu) "tf.NoOp"() {k = 200 : ui8}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': unsupported scalar attribute type: symbol ref}}
  corert.executeop(%cpu) "tf.NoOp"() {k = @module::@f}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': unsupported array attribute type: i32; write `[1 : i64, ...]`}}
  corert.executeop(%cpu) "tf.NoOp"() {k = [1 : i32, 2 : i32]}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': unsupported array attribute type: f64; write `[1.0e-09 : f32]`}}
  corert.executeop(%cpu) "tf.NoOp"() {k = [1.0e-9]}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': unsupported list attribute type: aggregate of array of i64}}
  corert.executeop(%cpu) "tf.NoOp"() {k = [[1], [2]]}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': unsupported list attribute type: aggregate of i64 and f32}}
  corert.executeop(%cpu) "tf.NoOp"() {k = [1, 2.0 : f32]}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': unsupported list attribute type: aggregate of string and shape}}
  corert.executeop(%cpu) "tf.NoOp"() {k = ["a", #corert.shape<>]}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': unsupported list attribute type: aggregate of i64}}
  corert.executeop(%cpu) "tf.NoOp"() {k = #corert.aggregate<[1]>}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': BEF has no kind of attribute for unit}}
  corert.executeop(%cpu) "tf.NoOp"() {k}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': BEF has no kind of attribute for #tf_type.shape<2>}}
  corert.executeop(%cpu) "tf.NoOp"() {k = #tf_type.shape<2>}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': BEF has no dense attributes of string}}
  corert.executeop(%cpu) "tf.NoOp"() {k = dense<"a"> : tensor<!tf_type.string>}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': a function is named by a string, got i64}}
  corert.executeop(%cpu) "tf.NoOp"() {} {k = 3}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': unsupported list attribute type: aggregate of dense}}
  corert.executeop(%cpu) "tf.NoOp"() {k = [dense<1> : tensor<i32>]}
  tfrt.return
}

// -----

func.func @main(%cpu: !corert.ophandler) {
  // expected-error @+1 {{attribute 'k': the function's name is empty}}
  corert.executeop(%cpu) "tf.NoOp"() {} {k = ""}
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': Failed to set up attribute: i32; write `5 : i64`}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = 5 : i32} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': Failed to set up attribute: f64; write `1.5 : f32`}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = 1.5, fine = 1} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': Failed to set up attribute: ui8; write `200 : i64`}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = 200 : ui8} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': Failed to set up attribute: symbol ref}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = @module::@f} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': Failed to set up list attr: unsupported dtype: i32; write `[1 : i64, ...]`}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = [1 : i32, 2 : i32]} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': Failed to set up list attr: unsupported dtype: f64; write `[1.0e-09 : f32]`}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = [1.0e-9]} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': Failed to set up list attr: aggregate of array of i64}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = [[1], [2]]} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': Failed to set up list attr: aggregate of i64 and f32}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = [1, 2.0 : f32]} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': Failed to set up list attr: aggregate of string and shape}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = ["a", #corert.shape<>]} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': Failed to set up list attr: aggregate of i64}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = #corert.aggregate<[1]>} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': BEF has no kind of attribute for unit}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': BEF has no kind of attribute for #tf_type.shape<2>}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = #tf_type.shape<2>} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': BEF has no dense attributes of string}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = dense<"a"> : tensor<!tf_type.string>} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': a function is named by a string, got i64}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {} {k = 3} num_args(0)
  tfrt.return
}

// -----

func.func @main(%ch: !tfrt.chain) {
  // expected-error @+1 {{attribute 'k': Failed to set up list attr: aggregate of func}}
  tfrt_fallback_async.createop(%ch) key(0) device("cpu") "tf.NoOp"() {k = [#corert.func<"f">]} num_args(0)
  tfrt.return
}
