"""How full types flow through the ops that pass them on. No `OpDef` records these rules.

A rule maps the types of a node's inputs to the node's type, and gives `UNSET` if it cannot tell.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.full_type import UNSET, FullType, TypeId, is_subtype, of

Rule: TypeAlias = Callable[[Sequence[FullType]], FullType]


def narrower(a: FullType, b: FullType) -> FullType:
    """The one that is a subtype of the other; `a`, if each is."""
    if is_subtype(a, b) or a == b:  # An encoded type is no subtype of itself.
        return a
    if is_subtype(b, a):
        return b
    raise InvalidArgumentError(f"full types {a} and {b} are incompatible")


def _product(*outputs: FullType) -> FullType:
    return of(TypeId.PRODUCT, *outputs)


def _from_first(output: Callable[[FullType], FullType], copies: int = 1) -> Rule:
    """The rule of an op whose outputs follow from its first input, if that has a type."""
    return lambda inputs: _product(*[output(inputs[0])] * copies) if inputs[0].is_set else UNSET


def _require(found: FullType, wanted: TypeId, what: str) -> None:
    if found.id is not wanted:
        raise InvalidArgumentError(f"{what} must be of full type {of(wanted)}, got {found}")


def _merge(inputs: Sequence[FullType]) -> FullType:
    merged = UNSET
    for each in inputs:
        if each.is_set:
            merged = narrower(each, merged)
    return _product(merged, of(TypeId.TENSOR, of(TypeId.INT32))) if merged.is_set else UNSET


def _decode(encoded: FullType) -> FullType:
    if (carrier := encoded.arg_or_unset(1)).is_set:
        _require(carrier, TypeId.STRING, "the encoding")
    return encoded.arg_or_unset(0)


def _set_item(inputs: Sequence[FullType]) -> FullType:
    container, item = inputs[0] if inputs[0].is_set else of(TypeId.ARRAY), inputs[2]
    _require(container, TypeId.ARRAY, "the list")
    element = container.arg_or_unset(0)
    if item.is_set and not element.is_set:
        return _product(of(TypeId.ARRAY, item))
    if item.is_set and not is_subtype(item, element):
        raise InvalidArgumentError(f"a list of {element} cannot hold {item}")
    return _product(container)


def _same_elements(dataset: FullType) -> FullType:
    _require(dataset, TypeId.DATASET, "the input")
    element = dataset.arg_or_unset(0)
    if not element.is_set:
        return of(TypeId.DATASET)
    _require(element, TypeId.PRODUCT, "the dataset's element")
    return of(TypeId.DATASET, element)


def _relabel(old: TypeId, new: TypeId) -> Rule:
    def output(container: FullType) -> FullType:
        _require(container, old, "the input")
        return of(new, *container.args)

    return _from_first(output)


FORWARD: dict[str, Rule] = {
    **dict.fromkeys(("Identity", "Enter", "Exit", "NextIteration"), _from_first(lambda t: t)),
    "Switch": _from_first(lambda t: t, copies=2),
    "Merge": _merge,
    **dict.fromkeys(
        ("DatasetToGraphV2", "MultiDeviceIteratorToStringHandle"),
        _from_first(lambda t: of(TypeId.ENCODED, t, of(TypeId.STRING))),
    ),
    **dict.fromkeys(
        ("DatasetFromGraph", "MultiDeviceIteratorFromStringHandle"), _from_first(_decode)
    ),
    "TensorListFromTensor": lambda inputs: _product(of(TypeId.ARRAY, inputs[0])),
    "TensorListSetItem": _set_item,
    "TensorSliceDataset": lambda inputs: _product(of(TypeId.DATASET, _product(*inputs))),
    **dict.fromkeys(
        ("BatchDatasetV2", "RebatchDataset", "RebatchDatasetV2", "AutoShardDataset"),
        _from_first(_same_elements),
    ),
    "IteratorGetNextAsOptional": _relabel(TypeId.ITERATOR, TypeId.OPTIONAL),
}

REVERSE: dict[str, tuple[int, Rule]] = {
    "MakeIterator": (1, _relabel(TypeId.DATASET, TypeId.ITERATOR)),
}
"""These give the type not of the node, but of the node that makes its input at that index."""
