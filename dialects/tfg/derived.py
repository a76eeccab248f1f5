"""The attributes of a node that follow from the types of its inputs and outputs."""

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.ir import Attribute

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message
from tfir.dialects.tf_type import dtype_of


def derived_attrs(
    args: Sequence[Message], types: Sequence[Attribute], lengths: Mapping[str, int]
) -> dict[str, Any]:
    """The type and length attributes that one side of an `OpDef` takes from its values.

    `lengths` gives those of lists that are known, by argument. The other lists must be equally long.
    """
    lists = [arg for arg in args if arg.number_attr or arg.type_list_attr]
    open_lists = [arg for arg in lists if arg.name not in lengths]
    if len({arg.number_attr or arg.type_list_attr for arg in open_lists}) > 1:
        raise InvalidArgumentError("the lengths of the op's lists are not given")
    spare = len(types) - len(args) + len(lists) - sum(lengths.get(arg.name, 0) for arg in lists)
    found: dict[str, Any] = {}
    rest = [dtype_of(type) for type in types]
    for arg in args:
        count = 1
        if arg in lists:
            count = lengths.get(arg.name, max(spare, 0) // max(len(open_lists), 1))
        group, rest = rest[:count], rest[count:]
        if arg.number_attr:
            found[arg.number_attr] = count
        if arg.type_list_attr and all(group):
            found[arg.type_list_attr] = group
        if arg.type_attr and group and group[0]:
            found.setdefault(arg.type_attr, group[0])
    return found
