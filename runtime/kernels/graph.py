"""Ops that shape a graph rather than compute: constants, placeholders and identities."""

from collections.abc import Sequence
from typing import Any

from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.op_types import BARE_PLACEHOLDERS
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel

IDENTITIES = (
    "DebugGradientIdentity",
    "DebugGradientRefIdentity",
    "GuaranteeConst",
    "Identity",
    "PlaceholderWithDefault",
    "PreventGradient",
    "RefIdentity",
    "StopGradient",
    "XlaSharding",
)


@kernel("Const", "HostConst")
def const(*, value: Array, dtype: DType) -> Kernel:
    if value.dtype != dtype.numpy:  # TensorFlow, too, loads such a node and refuses to run it
        raise InvalidArgumentError(f"the value must be {dtype}, got {value.dtype}")
    return lambda: value


@kernel(*BARE_PLACEHOLDERS)
def placeholder(*, dtype: DType, shape: shapes.Shape) -> Kernel:
    def run() -> None:
        raise InvalidArgumentError(
            f"the placeholder needs a feed: {dtype}, shape {shapes.describe(shape)}"
        )

    return run


@plain_kernel(*(op for op in IDENTITIES if op != "GuaranteeConst"))
def identity(value: Any) -> Any:
    return value


@kernel("GuaranteeConst")
def guarantee_const(*, T: DType) -> Kernel:
    if T is DType.resource:
        raise InvalidArgumentError("a resource cannot be guaranteed constant")
    return identity


@plain_kernel("IdentityN")
def identity_n(*values: Array) -> Sequence[Array]:
    return values


@plain_kernel("NoOp", "ControlTrigger")
def no_op() -> None:
    pass
