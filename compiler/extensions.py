"""Ops and kernels of the user's own."""

from collections.abc import Callable
from typing import Any, TypeVar

from tfir.dialects.proto import messages, op_defs
from tfir.dialects.proto.errors import ArgumentValueError
from tfir.dialects.tfg import signature
from tfir.runtime.kernels import registry

F = TypeVar("F", bound=registry.Factory)


def register_op(op_def: Any) -> None:
    """Declare a custom op by its `OpDef`, as a message or in text format.

    Its nodes can then be built, and are checked and typed when a graph is loaded.
    """
    from google.protobuf import text_format

    try:
        if isinstance(op_def, str):
            definition = text_format.Parse(op_def, messages.OpDef())
        else:
            definition = messages.OpDef.FromString(op_def.SerializeToString())
    except text_format.ParseError as error:
        raise ArgumentValueError(f"not an OpDef: {error}") from None
    declared = {attr.name for attr in definition.attr}
    for arg in (*definition.input_arg, *definition.output_arg):
        used = {arg.type_attr, arg.number_attr, arg.type_list_attr} - {""}
        if not used <= declared or not (arg.type or arg.type_attr or arg.type_list_attr):
            raise ArgumentValueError(f"argument {arg.name!r} needs a type or a declared attribute")
    if op_defs.register(definition) != definition:
        raise ArgumentValueError(f"{definition.name!r} is registered with another signature")
    signature.find.cache_clear()


def register_kernel(*op_types: str) -> Callable[[F], F]:
    """Decorate a kernel factory, to run these ops in the sessions that are opened afterwards.

    The factory is called once for each node, with the attributes that it names as keywords. It
    gives a function from the input arrays to the output array, or to a sequence of them::

        @tfir.register_kernel("Scale")
        def scale(*, factor):
            return lambda x: x * x.dtype.type(factor)
    """

    def register(factory: F) -> F:
        for op_type in op_types:
            registry.replace_kernel(op_type, factory)
        return factory

    return register
