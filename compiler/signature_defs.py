"""What a `SignatureDef` says of a model's inputs and outputs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tfir.compiler.composites import RaggedTensor, SparseTensor
from tfir.dialects.proto import attr_tensors, dtypes, shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.messages import Message


class TensorInfo(NamedTuple):
    """An input or an output of a signature."""

    kind: str
    """`dense`, `sparse`, `ragged`, `composite` (a tuple of its parts) or `op` (no value)."""
    dtype: DType | None
    shape: shapes.Shape
    names: tuple[str, ...]
    """The graph's tensors that it is made of."""

    @property
    def key(self) -> Any:
        """What stands for it in `Session.run`, as a feed or a fetch."""
        if self.kind == "sparse":
            return SparseTensor(*self.names)
        if self.kind == "ragged":
            ragged: Any = self.names[0]
            for row_splits in reversed(self.names[1:]):
                ragged = RaggedTensor(ragged, row_splits)
            return ragged
        return self.names if self.kind == "composite" else self.names[0]

    def __str__(self) -> str:
        if self.kind in ("op", "composite"):
            return self.kind
        kind = "" if self.kind == "dense" else f"{self.kind} "
        return f"{kind}{self.dtype}{shapes.describe(self.shape)}"


def describe(info: Message) -> TensorInfo:
    """A `TensorInfo` message, whichever of its encodings it has."""
    dtype = dtypes.from_number(info.dtype) if info.dtype else None
    shape = shapes.from_proto(info.tensor_shape) if info.HasField("tensor_shape") else None
    if info.HasField("coo_sparse"):
        parts = info.coo_sparse
        names = parts.indices_tensor_name, parts.values_tensor_name, parts.dense_shape_tensor_name
        return TensorInfo("sparse", dtype, shape, names)
    if info.HasField("composite_tensor"):
        return _describe_composite(info.composite_tensor)
    if dtype is None and ":" not in info.name:
        return TensorInfo("op", None, None, (info.name,))
    return TensorInfo("dense", dtype, shape, (full_name(info.name),))


def _describe_composite(composite: Message) -> TensorInfo:
    spec = composite.type_spec
    names = tuple(name for part in composite.components for name in describe(part).names)
    state = spec.type_state.tuple_value.values
    is_sparse = spec.type_spec_class == spec.SPARSE_TENSOR_SPEC and len(names) == 3
    is_ragged = spec.type_spec_class == spec.RAGGED_TENSOR_SPEC and names
    if len(state) < 2 or not (is_sparse or is_ragged):
        return TensorInfo("composite", None, None, names)
    # The state of either spec starts with the shape and the dtype.
    shape = shapes.from_proto(state[0].tensor_shape_value)
    dtype = dtypes.from_number(state[1].tensor_dtype_value)
    return TensorInfo("sparse" if is_sparse else "ragged", dtype, shape, names)


def full_name(name: str) -> str:
    """A tensor's name. Old exporters left out the `:0`."""
    return name if ":" in name else f"{name}:0"


def tensor_names(infos: Mapping[str, Message]) -> list[str]:
    """The graph's names for all the parts of a signature's inputs or outputs, by key."""
    return [name for key in sorted(infos) for name in describe(infos[key]).names if name]


def default_strings(signatures: Mapping[str, Message]) -> frozenset[bytes]:
    """Every string in the values that stand in for inputs which are left out."""
    protos = (proto for each in signatures.values() for proto in each.defaults.values())
    values = filter(None, map(attr_tensors.decode, protos))
    return frozenset(s for value in values if isinstance(value.data, tuple) for s in value.data)
