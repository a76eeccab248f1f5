"""Functional control flow: calls, conditionals and loops over library functions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.op_types import CALLS, LOOPS
from tfir.dialects.proto.shapes import Shape
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import elements
from tfir.runtime.kernels.arguments import require, scalar, zeros
from tfir.runtime.kernels.context import Context, FunctionRef
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel


def is_true(x: Array) -> bool:
    """A scalar is true if it is not zero or empty; any other tensor, if it has elements."""
    return bool(x.size if x.ndim else x.item())


@plain_kernel("ToBool")
def to_bool(x: Array) -> np.bool_:
    return np.bool_(is_true(x))


@kernel(*CALLS, "BatchFunction")
def call(*, f: FunctionRef, context: Context) -> Kernel:
    """A BatchFunction may run any requests together, so it may also run each alone."""
    return context.function(f)


@kernel("RemoteCall")
def remote_call(*, f: FunctionRef, context: Context) -> Kernel:
    """Every device is this one."""
    function = context.function(f)
    return lambda device, *inputs: function(*inputs)


@kernel("DeviceIndex")
def device_index(*, device_names: Sequence[str]) -> Kernel:
    index = np.int32((*device_names, "CPU").index("CPU"))
    return lambda: index


@kernel("FakeParam")
def fake_param(*, dtype: DType, shape: Shape) -> Kernel:
    """Stands in for an output that only the other branch of a conditional computes."""
    return lambda: zeros((size or 0 for size in shape or ()), dtype.numpy)


@kernel("If", "StatelessIf", "_If")
def if_(*, then_branch: FunctionRef, else_branch: FunctionRef, context: Context) -> Kernel:
    then, otherwise = context.function(then_branch), context.function(else_branch)
    return lambda condition, *inputs: (then if is_true(condition) else otherwise)(*inputs)


@kernel("Case", "StatelessCase")
def case(*, branches: Sequence[FunctionRef], context: Context) -> Kernel:
    functions = [context.function(branch) for branch in branches]

    def run(index: Array, *inputs: Array) -> Sequence[Array]:
        taken = scalar(index, "the branch index")
        return functions[taken if 0 <= taken < len(functions) else -1](*inputs)

    return run


@kernel(*LOOPS, "_While")
def while_(*, cond: FunctionRef, body: FunctionRef, context: Context) -> Kernel:
    test, step = context.function(cond), context.function(body)

    def run(*initial: Array) -> Sequence[Array]:
        values: Sequence[Array] = initial
        while True:
            condition = test(*values)
            require(len(condition) == 1, "the condition must return one value")
            if not is_true(condition[0]):
                return values
            values = step(*values)

    return run


@kernel("MapDefun")
def map_defun(
    *, f: FunctionRef, context: Context, attrs: Mapping[str, Any], Targuments: Sequence[DType]
) -> Kernel:
    """A call for each row of the arguments. The inputs after them are passed whole."""
    function = context.function(f)
    declared = list(zip(attrs["output_types"], attrs["output_shapes"], strict=True))

    def run(*inputs: Array) -> list[Array]:
        mapped, captured = inputs[: len(Targuments)], inputs[len(Targuments) :]
        columns = [*map(elements.unstack, mapped)]
        require(len(set(map(len, columns))) == 1, "the arguments must have one length")
        rows = [function(*row, *captured) for row in zip(*columns, strict=True)]
        if not rows:
            why = "there are no rows"
            return [zeros((0, *elements.known(shape, why)), each.numpy) for each, shape in declared]
        results = []
        for items, (dtype, shape) in zip(zip(*rows, strict=True), declared, strict=True):
            require(items[0].dtype == dtype.numpy, f"the function must give {dtype}")
            elements.require_fit(items[0].shape, shape)
            results.append(elements.stack(items, dtype.numpy))
        return results

    return run


@kernel("For")
def for_(*, body: FunctionRef, context: Context) -> Kernel:
    step = context.function(body)

    def run(start: Array, limit: Array, delta: Array, *initial: Array) -> Sequence[Array]:
        first, end, stride = scalar(start, "start"), scalar(limit, "limit"), scalar(delta, "delta")
        if first != end and (end - first) * stride <= 0:
            raise InvalidArgumentError(f"a loop from {first} by {stride} never reaches {end}")
        values: Sequence[Array] = initial
        for index in range(first, end, stride or 1):
            values = step(np.array(index, np.int32), *values)
        return values

    return run
