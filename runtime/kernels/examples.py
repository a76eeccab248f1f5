"""Parsing `Example` and `SequenceExample` protos into dense, sparse and ragged tensors."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from google.protobuf.message import DecodeError

from tfir.dialects.proto import messages, shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_rank, scalar, vector, zeros
from tfir.runtime.kernels.grouping import splits_of
from tfir.runtime.kernels.registry import Kernel, as_bytes, kernel
from tfir.runtime.kernels.strings import lengths_of, sparse_rows

_KINDS = {DType.float32: "float_list", DType.int64: "int64_list", DType.string: "bytes_list"}
_MISSING = -1


class Column(NamedTuple):
    """One feature's values over a run of examples, or of steps."""

    values: Array
    counts: Array
    """How many of the values each has, or `_MISSING`."""

    @property
    def lengths(self) -> Array:
        lengths: Array = np.maximum(self.counts, 0)
        return lengths


def _column(features: Sequence[Message | None], key: bytes, dtype: DType) -> Column:
    wanted = _KINDS[dtype]
    values: list[Any] = []
    counts = []
    for feature in features:
        kind = None if feature is None else feature.WhichOneof("kind")
        if kind == wanted:
            listed = getattr(feature, wanted).value[:]
            values += listed
            counts.append(len(listed))
        elif kind is None:
            counts.append(_MISSING)
        else:
            raise InvalidArgumentError(f"feature {_show(key)} must be a {wanted}, got a {kind}")
    return Column(np.fromiter(values, dtype.numpy, len(values)), np.array(counts, np.int64))


def _show(key: bytes) -> str:
    return repr(key.decode(errors="replace"))


def _parse(cls: Any, serialized: Array) -> list[Message]:
    require(serialized.ndim <= 1, f"serialized must have rank 0 or 1, got {list(serialized.shape)}")
    try:
        return list(map(cls.FromString, serialized.ravel().tolist()))
    except DecodeError:
        raise InvalidArgumentError(f"the input is not a serialized {cls.__name__}") from None


def _look_up(maps: Sequence[Message], key: bytes) -> list[Message | None]:
    name = key.decode(errors="replace")
    return [entries.get(name) for entries in maps]


def _require_names(names: Array, serialized: Array) -> None:
    require(not names.size or names.shape == serialized.shape, "each example needs one name")


def _require_count(column: Column, key: bytes, size: int, missing_allowed: bool) -> None:
    wrong = (column.counts != size) & ((column.counts != _MISSING) | (not missing_allowed))
    if wrong.any():
        index = int(wrong.argmax())
        count = column.counts[index]
        problem = "is missing" if count == _MISSING else f"needs {size} values, got {count}"
        raise InvalidArgumentError(f"feature {_show(key)} at index {index} {problem}")


def _known(shape: shapes.Shape, key: bytes) -> tuple[int, ...]:
    if shape is None or None in shape:
        raise InvalidArgumentError(f"feature {_show(key)} has the shape {shapes.describe(shape)}")
    return tuple(size or 0 for size in shape)


def _padded(values: Array, lengths: Array, shape: Sequence[int], fill: Array) -> Array:
    """Rows of `lengths` elements of `shape`, padded to the longest."""
    out = np.empty((len(lengths), lengths.max(initial=0), *shape), values.dtype)
    out[...] = fill
    out[np.arange(out.shape[1]) < lengths[:, None]] = values.reshape(lengths.sum(), *shape)
    return out


def _dense(column: Column, key: bytes, shape: shapes.Shape, default: Array) -> Array:
    if shape and shape[0] is None:
        inner = _known(shape[1:], key)
        require(default.size == 1, f"feature {_show(key)} needs one value to pad with")
        blocks, rest = np.divmod(column.lengths, max(math.prod(inner), 1))
        require(not rest.any(), f"feature {_show(key)} does not fill whole blocks of {list(inner)}")
        return _padded(column.values, blocks, inner, default.reshape(()))
    inner = _known(shape, key)
    require(
        not default.size or default.shape == inner,
        f"the default of feature {_show(key)} must have the shape {list(inner)}",
    )
    _require_count(column, key, math.prod(inner), missing_allowed=bool(default.size))
    present = column.counts != _MISSING
    found = column.values.reshape(np.count_nonzero(present), *inner)
    if len(found) == len(present):
        return found
    out = np.empty((len(present), *inner), found.dtype)
    out[present], out[~present] = found, default
    return out


class Keys(NamedTuple):
    sparse: Sequence[bytes]
    dense: Sequence[bytes]
    ragged: Sequence[bytes] = ()


@attrs.frozen
class Schema:
    """The types and shapes that an op wants of a map of features, or of feature lists."""

    sparse_types: Sequence[DType]
    dense_types: Sequence[DType]
    dense_shapes: Sequence[shapes.Shape]
    ragged_types: Sequence[DType]
    split_types: Sequence[DType]

    @classmethod
    def of(cls, attributes: Mapping[str, Any], prefix: str, dense_types: str) -> "Schema":
        return cls(
            attributes[f"{prefix}sparse_types"],
            attributes[dense_types],
            attributes[f"{prefix}dense_shapes"],
            attributes.get(f"{prefix}ragged_value_types", ()),
            attributes.get(f"{prefix}ragged_split_types", ()),
        )

    def check(self, keys: Keys) -> None:
        require(
            len(keys.sparse) == len(self.sparse_types)
            and len(keys.dense) == len(self.dense_types) == len(self.dense_shapes)
            and len(keys.ragged) == len(self.ragged_types) == len(self.split_types),
            "the numbers of keys, types and shapes do not match",
        )

    def features(
        self, maps: Sequence[Message], keys: Keys, defaults: Sequence[Array], batched: bool
    ) -> list[Array]:
        """Sparse indices, values and shapes; dense values; ragged values and splits."""
        self.check(keys)

        def columns(names: Sequence[bytes], dtypes: Sequence[DType]) -> list[Column]:
            return [_column(_look_up(maps, n), n, t) for n, t in zip(names, dtypes, strict=True)]

        first = 0 if batched else 1
        sparse = columns(keys.sparse, self.sparse_types)
        layouts = [sparse_rows(column.lengths) for column in sparse]
        dense_columns = columns(keys.dense, self.dense_types)
        dense = map(_dense, dense_columns, keys.dense, self.dense_shapes, defaults)
        ragged = columns(keys.ragged, self.ragged_types)
        return [
            *(indices[:, first:] for indices, _ in layouts),
            *(column.values for column in sparse),
            *(shape[first:] for _, shape in layouts),
            *(values if batched else values[0, ...] for values in dense),
            *(column.values for column in ragged),
            *map(_splits, [column.lengths for column in ragged], self.split_types),
        ]

    def feature_lists(
        self, maps: Sequence[Message], keys: Keys, optional: Sequence[bool], batched: bool
    ) -> list[Array]:
        """Sparse indices, values and shapes; dense values and lengths; ragged values and splits."""
        self.check(keys)
        require(len(optional) == len(keys.dense), "each dense feature list needs one flag")
        first = 0 if batched else 1
        sparse = [_steps(maps, *pair) for pair in zip(keys.sparse, self.sparse_types, strict=True)]
        layouts = [_sparse_steps(column.lengths, steps) for column, steps in sparse]
        ragged = [_steps(maps, *pair) for pair in zip(keys.ragged, self.ragged_types, strict=True)]
        dense = [
            _dense_steps(maps, *wanted)
            for wanted in zip(
                keys.dense, self.dense_types, self.dense_shapes, optional, strict=True
            )
        ]
        return [
            *(indices[:, first:] for indices, _ in layouts),
            *(column.values for column, _ in sparse),
            *(shape[first:] for _, shape in layouts),
            *(values if batched else values[0] for values, _ in dense),
            *(steps if batched else steps[0] for _, steps in dense),
            *(column.values for column, _ in ragged),
            *map(_splits, [steps for _, steps in ragged], self.split_types),
            *map(_splits, [column.lengths for column, _ in ragged], self.split_types),
        ]


def _splits(lengths: Array, dtype: DType) -> Array:
    return splits_of(lengths).astype(dtype.numpy)


def _steps(maps: Sequence[Message], key: bytes, dtype: DType) -> tuple[Column, Array]:
    """A feature list's steps over all the examples, and how many of them each example has."""
    lists: list[list[Message]] = [
        [] if found is None else found.feature[:] for found in _look_up(maps, key)
    ]
    column = _column([feature for steps in lists for feature in steps], key, dtype)
    return column, lengths_of(lists)


def _sparse_steps(lengths: Array, steps: Array) -> tuple[Array, Array]:
    (outer, outer_shape), (inner, inner_shape) = sparse_rows(steps), sparse_rows(lengths)
    return np.hstack([outer[inner[:, 0]], inner[:, 1:]]), np.append(outer_shape, inner_shape[1])


def _dense_steps(
    maps: Sequence[Message], key: bytes, dtype: DType, shape: shapes.Shape, optional: bool
) -> tuple[Array, Array]:
    present = optional or all(found is not None for found in _look_up(maps, key))
    require(present, f"feature list {_show(key)} is missing")
    (column, steps), inner = _steps(maps, key, dtype), _known(shape, key)
    _require_count(column, key, math.prod(inner), missing_allowed=False)
    return _padded(column.values, steps, inner, zeros((), dtype.numpy)), steps


def _scalar_keys(inputs: Sequence[Array], *counts: int) -> list[list[bytes]]:
    """Cut the leading inputs, each of which is one key, into lists of these lengths."""
    rest = iter(inputs)
    return [[scalar(next(rest), "a key") for _ in range(count)] for count in counts]


def _listed_keys(attributes: Mapping[str, Any], prefix: str = "") -> Keys:
    sparse, dense = attributes[f"{prefix}sparse_keys"], attributes[f"{prefix}dense_keys"]
    return Keys(list(map(as_bytes, sparse)), list(map(as_bytes, dense)))


def _fed_keys(inputs: Sequence[Array]) -> Keys:
    return Keys(*(keys.ravel().tolist() for keys in inputs))


def _examples(schema: Schema, serialized: Array, keys: Keys, defaults: Sequence[Array]) -> Any:
    maps = [example.features.feature for example in _parse(messages.Example, serialized)]
    outputs = schema.features(maps, keys, defaults, batched=serialized.ndim == 1)
    if not serialized.ndim and keys.ragged:
        # A lone example's values are no ragged tensor, so they get no splits.
        outputs[-len(keys.ragged) :] = [splits[:0] for splits in outputs[-len(keys.ragged) :]]
    return outputs


@kernel("ParseExample")
def parse_example(*, attrs: Mapping[str, Any]) -> Kernel:
    schema, counts = Schema.of(attrs, "", "Tdense"), (attrs["Nsparse"], attrs["Ndense"])

    def run(serialized: Array, names: Array, *rest: Array) -> Any:
        require_rank(serialized, 1, "serialized")
        _require_names(names, serialized)
        keys = Keys(*_scalar_keys(rest, *counts))
        return _examples(schema, serialized, keys, rest[sum(counts) :])

    return run


@kernel("ParseExampleV2")
def parse_example_v2(*, attrs: Mapping[str, Any]) -> Kernel:
    schema = Schema.of(attrs, "", "Tdense")

    def run(serialized: Array, names: Array, *rest: Array) -> Any:
        _require_names(names, serialized)
        return _examples(schema, serialized, _fed_keys(rest[:3]), rest[3:])

    return run


@kernel("ParseSingleExample")
def parse_single_example(*, attrs: Mapping[str, Any]) -> Kernel:
    schema, keys = Schema.of(attrs, "", "Tdense"), _listed_keys(attrs)

    def run(serialized: Array, *defaults: Array) -> Any:
        require_rank(serialized, 0, "serialized")
        return _examples(schema, serialized, keys, defaults)

    return run


def _sequence_parser(attributes: Mapping[str, Any]) -> Kernel:
    context = Schema.of(attributes, "context_", "Tcontext_dense")
    lists = Schema.of(attributes, "feature_list_", "feature_list_dense_types")

    def parse(
        serialized: Array,
        context_keys: Keys,
        defaults: Sequence[Array],
        list_keys: Keys,
        optional: Sequence[bool],
    ) -> list[Array]:
        examples, batched = _parse(messages.SequenceExample, serialized), serialized.ndim == 1
        context_maps = [example.context.feature for example in examples]
        list_maps = [example.feature_lists.feature_list for example in examples]
        return [
            *context.features(context_maps, context_keys, defaults, batched),
            *lists.feature_lists(list_maps, list_keys, optional, batched),
        ]

    return parse


@kernel("ParseSequenceExample")
def parse_sequence_example(*, attrs: Mapping[str, Any]) -> Kernel:
    parse = _sequence_parser(attrs)
    context_keys, list_keys = _listed_keys(attrs, "context_"), _listed_keys(attrs, "feature_list_")
    assumed_empty = set(map(as_bytes, attrs["feature_list_dense_missing_assumed_empty"]))
    optional = [key in assumed_empty for key in list_keys.dense]

    def run(serialized: Array, names: Array, *defaults: Array) -> Any:
        require_rank(serialized, 1, "serialized")
        _require_names(names, serialized)
        return parse(serialized, context_keys, defaults, list_keys, optional)

    return run


@kernel("ParseSequenceExampleV2")
def parse_sequence_example_v2(*, attrs: Mapping[str, Any]) -> Kernel:
    parse = _sequence_parser(attrs)

    def run(serialized: Array, names: Array, *rest: Array) -> Any:
        _require_names(names, serialized)
        optional = rest[6].ravel().tolist()
        return parse(serialized, _fed_keys(rest[:3]), rest[7:], _fed_keys(rest[3:6]), optional)

    return run


@kernel("ParseSingleSequenceExample")
def parse_single_sequence_example(*, attrs: Mapping[str, Any]) -> Kernel:
    parse = _sequence_parser(attrs)
    counts = [
        attrs[f"N{part}_{form}"]
        for part in ("context", "feature_list")
        for form in Keys._fields[:2]
    ]

    def run(serialized: Array, assumed_empty: Array, *rest: Array) -> Any:
        require_rank(serialized, 0, "serialized")
        keys = _scalar_keys(rest, *counts)
        names = set(vector(assumed_empty, "feature_list_dense_missing_assumed_empty"))
        optional = [key in names for key in keys[3]]
        defaults = rest[sum(counts) : -1]
        outputs = parse(serialized, Keys(*keys[:2]), defaults, Keys(*keys[2:]), optional)
        return outputs[: len(outputs) - len(optional)]  # This op does not give the lengths.

    return run
