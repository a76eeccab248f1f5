"""Tables of single-op cases, for kernel tests."""

import numpy as np
import pytest

from ops import as_tensor, assert_tensor, run_op


def i64(values):
    return np.array(values, np.int64)


def shaped(values, shape):
    return as_tensor(values).reshape(shape)


def ramp(*shape):
    """Small whole numbers in no order, so that sums of their products are exact."""
    return (np.arange(np.prod(shape), dtype=np.float32) * 7 % 11 - 4).reshape(shape)


def case(op_type, inputs, expected, **attrs):
    """`expected` is an error class, a tuple of the outputs, or the only output."""
    return pytest.param(op_type, inputs, expected, attrs, id=op_type)


def cases(*rows):
    return pytest.mark.parametrize(("op_type", "inputs", "expected", "attrs"), rows)


def check(op_type, inputs, expected, attrs):
    """The inputs are read-only, so a kernel that writes to one fails."""
    arrays = [as_tensor(value).copy() for value in inputs]
    for array in arrays:
        array.flags.writeable = False
    if isinstance(expected, type):
        with pytest.raises(expected):
            run_op(op_type, *arrays, **attrs)
    elif isinstance(expected, tuple):
        for actual, wanted in zip(run_op(op_type, *arrays, **attrs), expected, strict=True):
            assert_tensor(actual, wanted)
    else:
        assert_tensor(run_op(op_type, *arrays, **attrs), expected)
