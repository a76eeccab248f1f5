// RUN: tfir-opt "%s" --split-input-file --verify-diagnostics

// expected-error @+1 {{a region must end with prim.yield}}
prim.func "f" {
^bb0(%x: !prim.array<float32[4]>):
  %b = prim.buffer : !prim.array<float32[4]>
}

// -----

prim.func "f" {
^bb0(%x: !prim.array<float32[4]>):
  // expected-error @+1 {{each input needs a layout}}
  prim.yield(%x) <> : !prim.array<float32[4]>
}

// -----

prim.func "f" {
^bb0(%x: !prim.array<float32[4]>):
  // expected-error @+1 {{a view leaves its array}}
  prim.yield(%x) <[4] by [1] + 1> : !prim.array<float32[4]>
}

// -----

prim.func "f" {
^bb0(%x: !prim.array<float32[4]>):
  // expected-error @+1 {{a layout needs a stride for each dimension}}
  prim.yield(%x) <[2, 2] by [1] + 0> : !prim.array<float32[4]>
}

// -----

prim.func "f" {
^bb0(%x: !prim.array<float32[4]>):
  // expected-error @+1 {{its views do not have the shapes that it needs}}
  %y = prim.map "negative"(%x) <[2] by [1] + 0> : (!prim.array<float32[4]>) -> !prim.array<float32[4]>
  prim.yield(%y) <[4] by [1] + 0> : !prim.array<float32[4]>
}

// -----

prim.func "f" {
^bb0(%x: !prim.array<float32[4]>):
  // expected-error @+1 {{each load and store needs a buffer and an offset}}
  prim.launch(%x) <[0]> <[4] over []
    t0 = load float32() by [1]
    t1 = store float32(t0) by [1]
  > : !prim.array<float32[4]>
  prim.yield(%x) <[4] by [1] + 0> : !prim.array<float32[4]>
}

// -----

prim.func "f" {
^bb0(%x: !prim.array<float32[]>):
  // expected-error @+1 {{its condition must be a bool}}
  prim.check(%x) <[] by [] + 0> : !prim.array<float32[]>
  prim.yield(%x) <[] by [] + 0> : !prim.array<float32[]>
}

// -----

prim.func "f" {
^bb0(%x: !prim.array<int32[]>):
  // expected-error @+1 {{the number of its inputs must be 2}}
  %y = prim.map "add"(%x) <[] by [] + 0> : (!prim.array<int32[]>) -> !prim.array<int32[]>
  prim.yield(%y) <[] by [] + 0> : !prim.array<int32[]>
}
