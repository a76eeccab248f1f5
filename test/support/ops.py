"""Run one op on arrays, through the planner and the executor."""

import numpy as np

from tfir.dialects import tfg
from tfir.dialects.proto.dtypes import as_dtype
from tfir.runtime.handover import execute
from tfir.runtime.planner import Planner

_NARROWER = {"float64": "float32", "int64": "int32", "complex128": "complex64"}


def as_tensor(value):
    """NumPy values keep their dtype. Python's become float32, int32, complex64, bool or string."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "SU":
        return np.asarray(value)
    array = np.asarray(value)
    if array.dtype.kind in "SU":
        encode = np.frompyfunc(lambda s: s.encode() if isinstance(s, str) else s, 1, 1)
        return np.asarray(encode(np.array(value, object)), object)
    return array.astype(_NARROWER.get(array.dtype.name, array.dtype))


def op_runner(op_type, *inputs, **attrs):
    """A function that runs the same node at each call, for ops that keep state."""
    arrays = [as_tensor(value) for value in inputs]
    feeds = [
        tfg.create_node("Placeholder", f"x{i}", (), {"dtype": as_dtype(array.dtype)}).outputs[0]
        for i, array in enumerate(arrays)
    ]
    node = tfg.create_node(op_type, "node", feeds, attrs)
    plan = Planner(lambda callee: None).plan(feeds, node.outputs, [node])

    def run():
        results = execute(plan, arrays)
        return results[0] if len(results) == 1 else results

    return run


def run_op(op_type, *inputs, **attrs):
    """The op's only output, or a list of them. List inputs are passed flattened.

    Attributes that follow from the inputs may be left out; a type attribute is a `DType`.
    """
    return op_runner(op_type, *inputs, **attrs)()


def assert_tensor(actual, expected, rtol=1e-5, atol=0.0):
    """Dtype and shape are those of `as_tensor(expected)`; only floats may differ, and a little."""
    actual, expected = as_tensor(actual), as_tensor(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "fcV":
        wide = np.complex128 if expected.dtype.kind == "c" else np.float64
        np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), rtol, atol)
    else:
        np.testing.assert_array_equal(actual, expected)
