"""Variables, of the reference kind and the resource kind, and the ops that read and write them."""

import sys
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import attrs
import numpy as np

from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import (
    AlreadyExistsError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    OpError,
    OutOfRangeError,
)
from tfir.dialects.proto.op_types import VARIABLES
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import gather, resources, scatter, slicing, variants
from tfir.runtime.kernels.arguments import require, require_rank, scalar, zeros
from tfir.runtime.kernels.context import CURRENT_RUN, Context
from tfir.runtime.kernels.registry import Kernel, Reference, kernel, plain_kernel
from tfir.runtime.kernels.resources import Handle, Resource, resource_of

R = TypeVar("R")


@attrs.define(eq=False)
class _Storage(Reference):
    """A variable's memory. TF1 hands it out as a tensor, which sees writes of the same shape."""

    array: Array
    lock: "threading.RLock"

    def read(self) -> Array:
        with self.lock:
            view = self.array.view()
        view.flags.writeable = False
        return view

    def writable(self) -> Array:
        """The array, copied first if it is borrowed or a read of it is still in use."""
        # Every view refers to the array that owns its memory. With none, there are two references:
        # the attribute and the argument.
        if self.array.base is not None or sys.getrefcount(self.array) > 2:
            self.array = self.array.copy()
        self.array.flags.writeable = True
        return self.array


class Variable(Resource):
    """A mutable tensor. What `read` gives never changes: a write copies it first if need be."""

    kind = "variable"

    def __init__(
        self, context: Context, name: str, shape: shapes.Shape, is_reference: bool
    ) -> None:
        super().__init__(name)
        self.version = 0
        """Goes up after each change."""
        self.lock = threading.RLock()
        self._context = context
        self._declared_shape = shape
        self._is_reference = is_reference
        self._storage: _Storage | None = None

    @property
    def is_initialized(self) -> bool:
        return self._storage is not None

    def read(self) -> Array:
        return self.alias().read()

    def alias(self) -> _Storage:
        return self._initialized(FailedPreconditionError)

    def inspect(self, function: Callable[[Array], R], dtype: DType | None = None) -> R:
        """Compute something new from the value, without making other threads' writes copy it."""
        with self.lock:
            return function(self._checked(dtype and dtype.numpy).array)

    def update(self, function: Callable[[Array], R], dtype: np.dtype[Any]) -> R:
        """Let `function` change the value in place. No other thread reads or writes meanwhile."""
        with self.lock:
            storage = self._checked(dtype)
            try:
                return function(storage.writable())
            finally:
                self._note_change()

    def assign(self, value: Array, validate_shape: bool = False) -> None:
        value = variants.kept(value)
        with self.lock:
            storage = self._storage and self._checked(value.dtype)
            shape = storage.array.shape if storage else self._declared_shape
            if validate_shape and not shapes.compatible(shape, value.shape):
                raise InvalidArgumentError(
                    f"cannot assign shape {list(value.shape)} to variable {self.name!r} of shape "
                    f"{shapes.describe(shape)}"
                )
            if storage and shape == value.shape:
                storage.array = value
            else:
                self._storage = _Storage(value, self.lock)
            self._note_change()

    def destroy(self, *, must_exist: bool) -> None:
        with self.lock:
            if must_exist:
                self._checked(None)
            self._storage = None
            self._note_change()

    def _note_change(self) -> None:
        self.version += 1
        self._context.note_change()

    def _initialized(self, error: type[OpError]) -> _Storage:
        storage = self._storage
        if storage is None:
            raise error(
                f"variable {self.name!r} is not initialized; run its initializer or restore op"
            )
        return storage

    def _checked(self, dtype: np.dtype[Any] | None) -> _Storage:
        # To TensorFlow a resource variable does not exist before its first assignment.
        storage = self._initialized(
            FailedPreconditionError if self._is_reference else NotFoundError
        )
        if dtype is not None and storage.array.dtype != dtype:
            raise _wrong_dtype(self, storage.array.dtype, dtype)
        return storage


def variable_of(value: object) -> Variable | None:
    """The variable behind what a VarHandleOp or VariableV2 gives; None for anything else."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "O" and value.size == 1:
        value = value.item()
    return value if isinstance(value, Variable) else None


def _wrong_dtype(variable: Variable, held: np.dtype[Any], wanted: np.dtype[Any]) -> OpError:
    return InvalidArgumentError(f"variable {variable.name!r} holds {held}, not {wanted}")


@kernel(*VARIABLES)
def variable(*, op: str, node_name: str, attrs: Mapping[str, Any], context: Context) -> Kernel:
    is_reference = op != "VarHandleOp"
    # Only VariableV2 binds the first assignment: Variable wrote an unknown shape as a scalar's.
    shape = attrs["shape"] if op == "VariableV2" else None
    name = attrs["shared_name"] or node_name
    if name == resources.ANONYMOUS:
        return lambda: Variable(context, node_name, shape, is_reference).handle(is_reference)
    # Unnamed reference variables are told apart by their nodes; unnamed resource ones are not.
    shared_name = name if is_reference else attrs["shared_name"]
    key = Variable, is_reference, attrs["container"], shared_name
    return resources.shared(
        context, key, lambda: Variable(context, name, shape, is_reference), is_reference
    )


@kernel("TemporaryVariable")
def temporary_variable(
    *, node_name: str, var_name: str, shape: shapes.Shape, dtype: DType, context: Context
) -> Kernel:
    name = var_name or node_name

    def run() -> Variable:
        live = CURRENT_RUN.get().resources
        if (Variable, name) in live:
            raise AlreadyExistsError(f"temporary variable {name!r} already exists")
        temporary = live[Variable, name] = Variable(context, name, shape, is_reference=True)
        temporary.assign(zeros((size or 0 for size in shape or ()), dtype.numpy))
        return temporary

    return run


@kernel("DestroyTemporaryVariable")
def destroy_temporary_variable(*, var_name: str) -> Kernel:
    def run(ref: Reference) -> Array:
        if CURRENT_RUN.get().resources.pop((Variable, var_name), None) is None:
            raise NotFoundError(f"there is no temporary variable {var_name!r}")
        return ref.read()

    return run


@kernel("DestroyResourceOp")
def destroy_resource(*, ignore_lookup_error: bool) -> Kernel:
    def run(handle: Array) -> None:
        resource_of(handle, Resource).destroy(must_exist=not ignore_lookup_error)

    return run


@plain_kernel("IsVariableInitialized", "VarIsInitializedOp")
def is_initialized(handle: Handle) -> np.bool_:
    return np.bool_(resource_of(handle, Variable).is_initialized)


@plain_kernel("DisableCopyOnRead")
def disable_copy_on_read(handle: Array) -> None:
    """A read never copies."""


@kernel("ReadVariableOp")
def read_variable(*, dtype: DType) -> Kernel:
    wanted = dtype.numpy

    def run(handle: Array) -> Array:
        source = resource_of(handle, Variable)
        value = source.read()
        if value.dtype != wanted:
            raise _wrong_dtype(source, value.dtype, wanted)
        return value

    return run


@kernel("_ReadVariablesOp")
def read_variables(*, dtypes: tuple[DType, ...]) -> Kernel:
    reads = [read_variable(dtype=dtype) for dtype in dtypes]
    return lambda *handles: [read(handle) for read, handle in zip(reads, handles, strict=True)]


@kernel("VariableShape")
def variable_shape(*, out_type: DType) -> Kernel:
    return lambda handle: np.array(resource_of(handle, Variable).inspect(np.shape), out_type.numpy)


@kernel("ResourceGather")
def resource_gather(*, dtype: DType, batch_dims: int) -> Kernel:
    def run(handle: Array, indices: Array) -> Array:
        axis = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
        source = resource_of(handle, Variable)
        return source.inspect(lambda params: gather.gather(params, indices, axis, axis), dtype)

    return run


@kernel("ResourceGatherNd")
def resource_gather_nd(*, dtype: DType) -> Kernel:
    return lambda handle, indices: resource_of(handle, Variable).inspect(
        lambda params: gather.gather_nd(params, indices), dtype
    )


@plain_kernel("RefSelect")
def ref_select(index: Array, *inputs: Reference) -> Reference:
    chosen: int = scalar(index, "the index")
    require(0 <= chosen < len(inputs), f"index {chosen} is not in [0, {len(inputs)})")
    return inputs[chosen]


@kernel("Assign", "AssignVariableOp")
def assign(*, validate_shape: bool) -> Kernel:
    def run(handle: Handle, value: Array) -> Variable:
        target = resource_of(handle, Variable)
        target.assign(value, validate_shape)
        return target

    return run


def _in_place(write: Callable[..., object]) -> Kernel:
    """The kernel that calls `write(array, *inputs)`. Its last input is what is written.

    It returns the variable, which is the output of a reference op. A resource op has no output.
    """

    def run(handle: Handle, *inputs: Array) -> Variable:
        target, updates = resource_of(handle, Variable), inputs[-1]
        if updates.dtype.kind == "O":
            updates = variants.kept(updates)
        target.update(lambda array: write(array, *inputs[:-1], updates), updates.dtype)
        return target

    return run


@kernel("AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp")
def accumulate(*, op: str) -> Kernel:
    combine = np.add if op.startswith("AssignAdd") else np.subtract

    def write(array: Array, value: Array) -> None:
        if array.shape != value.shape:
            raise InvalidArgumentError(
                f"cannot update shape {list(array.shape)} with shape {list(value.shape)}"
            )
        combine(array, value, out=array)

    return _in_place(write)


_SCATTERS = {
    f"{kind}Scatter{mode.title()}": mode for kind in ("", "Resource") for mode in scatter.MODES
}
_ND_SCATTERS = {
    op.replace("Scatter", "ScatterNd"): mode
    for op, mode in _SCATTERS.items()
    if mode not in ("mul", "div")
}


@kernel(*_SCATTERS)
def scatter_rows(*, op: str) -> Kernel:
    return _in_place(partial(scatter.scatter_rows, mode=_SCATTERS[op]))


@kernel(*_ND_SCATTERS)
def scatter_nd(*, op: str, bad_indices_policy: str) -> Kernel:
    ignore_bad = gather.ignores_bad_indices(bad_indices_policy)
    return _in_place(partial(scatter.scatter_nd, mode=_ND_SCATTERS[op], ignore_bad=ignore_bad))


@kernel("StridedSliceAssign", "ResourceStridedSliceAssign")
def strided_slice_assign(*, attrs: Mapping[str, Any]) -> Kernel:
    view = slicing.strided_view(attrs)

    def write(array: Array, begin: Array, end: Array, strides: Array, value: Array) -> None:
        scatter.assign_slice(view(array, begin, end, strides), value)

    return _in_place(write)


@kernel("CountUpTo", "ResourceCountUpTo")
def count_up_to(*, limit: int, T: DType) -> Kernel:
    def increment(count: Array) -> Array:
        require_rank(count, 0, "the counter")
        if count >= limit:
            raise OutOfRangeError(f"the counter has reached its limit of {limit}")
        before = count.copy()
        count += 1
        return before

    return lambda handle: resource_of(handle, Variable).update(increment, T.numpy)
