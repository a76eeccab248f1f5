"""The executor: one loop that calls kernels on numbered slots."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any, NamedTuple

import attrs
import numpy as np

from tfir.dialects.proto.errors import (
    InvalidArgumentError,
    OpError,
    ResourceExhaustedError,
    UnimplementedError,
)
from tfir.runtime.kernels.arguments import box
from tfir.runtime.kernels.context import CURRENT_RUN
from tfir.runtime.kernels.registry import Kernel, Reference

DEAD: Any = object()
"""What a TF1 Switch sends down the branch that it did not take."""

_NUMPY = (np.generic, np.ndarray)

# What NumPy raises when it is given arguments that a kernel did not check itself.
_COMPLAINTS = (ArithmeticError, LookupError, TypeError, ValueError)
KERNEL_FAILURES = (OpError, ModuleNotFoundError, MemoryError, RuntimeError, *_COMPLAINTS)
"""What `as_op_error` makes sense of."""

# glibc hands each large array back to the system, so that the next call faults its pages in again,
# until it has once freed a larger one. See M_MMAP_THRESHOLD in mallopt(3).
np.empty(4 << 20, np.uint8)


class Step(NamedTuple):
    kernel: Kernel
    inputs: Sequence[int]
    outputs: int | Sequence[int]
    """A slot if the kernel returns a value; slots if it returns a sequence, or nothing."""
    expired: list[int]
    """Slots that no later step reads."""
    locate: Callable[[OpError], OpError]


@attrs.frozen
class Plan:
    """A callable from arguments, which fill the first slots, to a list of results."""

    arity: int
    initial: list[Any]
    """The other slots, with the constants in place."""
    steps: Sequence[Step]
    results: Sequence[int]

    def __call__(self, *arguments: Any) -> list[Any]:
        if len(arguments) != self.arity:
            raise InvalidArgumentError(f"expected {self.arity} arguments, got {len(arguments)}")
        slots = [*arguments, *self.initial]
        read, array = slots.__getitem__, np.ndarray
        run = CURRENT_RUN.get()
        steps = self.steps if run.deadline == inf else run.within_deadline(self.steps)
        try:
            for kernel, inputs, outputs, expired, locate in steps:  # noqa: B007
                result = kernel(*map(read, inputs))
                if isinstance(outputs, int):
                    slots[outputs] = result if type(result) is array else as_value(result)
                elif outputs:
                    for slot, value in zip(outputs, result, strict=True):
                        slots[slot] = value if type(value) is array else as_value(value)
                for slot in expired:
                    slots[slot] = result = None  # A variable's read must not outlive its use.
        except KERNEL_FAILURES as error:
            raise locate(as_op_error(error)) from None
        return [*map(read, self.results)]


def as_value(result: Any) -> Any:
    """What a kernel returned, as it is passed on."""
    if result is DEAD:
        return result
    if isinstance(result, _NUMPY):
        return np.asarray(result)
    return result if isinstance(result, Reference) else box(result)


def dereference(value: Any) -> Any:
    return value.read() if isinstance(value, Reference) else value


def alias(value: Any) -> Any:
    return value.alias() if isinstance(value, Reference) else value


def as_op_error(error: Exception) -> OpError:
    if isinstance(error, OpError):
        return error
    if isinstance(error, ModuleNotFoundError):  # a slim install
        return UnimplementedError(f"it needs the module {error.name!r}, which is not installed")
    if isinstance(error, RecursionError):
        return ResourceExhaustedError("function calls are nested too deeply")
    if isinstance(error, MemoryError):
        return ResourceExhaustedError(str(error) or "out of memory")
    if isinstance(error, RuntimeError):  # Parts of NumPy stop at rank 32.
        return UnimplementedError(str(error))
    return InvalidArgumentError(str(error) or type(error).__name__)
