"""The `prim` dialect: the few primitives that native code is generated for.

Every shape is static. A function starts out on values (`map`, `reduce`, `take`, `assemble`,
`update`, `while`), and fusion turns those into kernels that read and write buffers.
"""

from xdsl.ir import Dialect

from tfir.dialects.prim import attributes, ops

Prim = Dialect(
    "prim",
    [
        ops.AssembleOp,
        ops.BufferOp,
        ops.CheckOp,
        ops.ConstantOp,
        ops.ForkOp,
        ops.FuncOp,
        ops.IfOp,
        ops.LaunchOp,
        ops.MapOp,
        ops.ReduceOp,
        ops.RepeatOp,
        ops.SweepOp,
        ops.TakeOp,
        ops.UpdateOp,
        ops.WhileOp,
        ops.YieldOp,
    ],
    [attributes.ArrayType, attributes.KernelAttr, attributes.LayoutsAttr, attributes.OffsetsAttr],
)
