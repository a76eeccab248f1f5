"""Building, specializing and comparing `tfir.proto.FullTypeDef` messages."""

from tfir.dialects.proto.full_type import TypeId
from tfir.dialects.proto.full_type_messages import (
    arg_or_any,
    arg_or_unset,
    hash_of,
    is_equal,
    is_subtype,
    no_op,
    no_outputs,
    nullary,
    specialize,
    unary,
    unary_generic,
    unary_tensor_container,
    variadic_tensor_container,
)

__all__ = [
    "TypeId",
    "arg_or_any",
    "arg_or_unset",
    "hash_of",
    "is_equal",
    "is_subtype",
    "no_op",
    "no_outputs",
    "nullary",
    "specialize",
    "unary",
    "unary_generic",
    "unary_tensor_container",
    "variadic_tensor_container",
]
