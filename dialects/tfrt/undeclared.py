"""The signatures of common kernels that no dialect declares. They are not checked on parsing."""

from typing import NamedTuple

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute

from tfir.dialects.tfrt.core import SUFFIXES
from tfir.dialects.tfrt.types import CHAIN, OP_HANDLER, TENSOR_HANDLE, TF_TENSOR


class Signature(NamedTuple):
    family: str
    """What the kernel does, whatever its types: `minimum` for `tfrt.minimum.f32`."""
    inputs: tuple[Attribute, ...]
    outputs: tuple[Attribute, ...]
    string_attrs: tuple[str, ...] = ()


_ARITHMETIC = ("add", "async_add", "minus", "multiply", "div", "minimum", "maximum")
_COMPARISONS = ("equal", "lessequal")
_NUMBERS = {suffix: SUFFIXES[suffix] for suffix in ("i32", "i64", "f32", "f64")}

SIGNATURES = {
    **{
        f"tfrt.{family}.{suffix}": Signature(family, (t, t), (i1 if family in _COMPARISONS else t,))
        for family in (*_ARITHMETIC, *_COMPARISONS)
        for suffix, t in _NUMBERS.items()
    },
    **{
        f"tfrt.cast.{source}_to_{target}": Signature("cast", (s,), (t,))
        for source, s in _NUMBERS.items()
        for target, t in _NUMBERS.items()
    },
    "corert.print_tensorhandle": Signature("print", (TENSOR_HANDLE, CHAIN), (CHAIN,)),
    "tfrt_fallback_async.print_tensor": Signature("print", (TF_TENSOR, CHAIN), (CHAIN,)),
    "corert.create_null_op_handler": Signature("handler", (), (OP_HANDLER,)),
    "corert.create_cpu_op_handler": Signature("handler", (OP_HANDLER,), (OP_HANDLER,)),
    "corert.create_kernel_fallback_op_handler": Signature("handler", (), (OP_HANDLER,)),
    "corert.create_runtime_fallback_op_handler": Signature(
        "handler", (), (OP_HANDLER,), ("tf_device_name",)
    ),
}
