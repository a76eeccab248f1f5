"""A plan as a caller sees it: its arrays stay the caller's, and its results become the caller's."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.executor import as_op_error
from tfir.runtime.kernels.context import CURRENT_RUN, Run


def execute(
    plan: Callable[..., Sequence[Array]], feeds: Sequence[Array], deadline: float = math.inf
) -> list[Any]:
    """Run a plan. No feed is written to, and no result shares memory with anything else.

    As in TensorFlow, a result of rank 0 is a NumPy scalar or `bytes`.
    """
    lent = [_read_only(feed) for feed in feeds]
    token = CURRENT_RUN.set(run := Run(lent, deadline))
    try:
        with np.errstate(all="ignore"):
            results = plan(*lent)
        given: set[int] = set()
        return [_hand_over(result, given) for result in results]
    except MemoryError as error:  # for native code's buffers, or the copy of a broadcast
        raise as_op_error(error) from None
    finally:
        CURRENT_RUN.reset(token)
        for cleanup in run.cleanups:
            cleanup()


def as_array(result: Any) -> Array:
    """A result of `execute` as an array, even if it has rank 0."""
    return np.asarray(result, object if isinstance(result, bytes) else None)


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _hand_over(array: Array, given: set[int]) -> Any:
    """Constants, feeds and state are all read-only, so what is writable was made by this run."""
    if not array.ndim:
        return array[()]
    owner = array if array.base is None else array.base
    is_whole = isinstance(owner, np.ndarray) and owner.nbytes == array.nbytes
    if is_whole and array.flags.writeable and array.flags.c_contiguous and id(owner) not in given:
        given.add(id(owner))
        return array
    return np.array(array, order="C")
