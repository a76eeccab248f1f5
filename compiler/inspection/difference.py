"""What differs between two models: nodes, attributes, weights, functions and signatures.

Nodes are matched by name. The order of nodes and of control inputs, attributes that have their
default value, and the encoding of tensors make no difference.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

import attrs
import numpy as np
from xdsl.ir import Attribute, BlockArgument, OpResult, SSAValue

from tfir.compiler import checkpoints
from tfir.compiler.files import PathLike
from tfir.compiler.graph import Graph
from tfir.compiler.signature_defs import describe
from tfir.compiler.terminal import printable
from tfir.dialects import attr_value, tfg
from tfir.dialects.proto import attr_summary, shapes
from tfir.dialects.proto.errors import OpError
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.tensors import TensorValue
from tfir.dialects.tf_type import TensorAttr, element_of
from tfir.dialects.tfg import ops
from tfir.dialects.tfg.names import node_names
from tfir.runtime.kernels import sandbox
from tfir.runtime.kernels.context import Context

T = TypeVar("T")

_SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_NODE_PARTS = {ops.DEVICE: "device", ops.FULL_TYPE: "full type"}
_BLOCK = 1 << 20
"""How many elements are widened and compared at a time."""
_LONGEST_TEXT = 200


@attrs.frozen
class Difference:
    change: str
    """`added`, `removed` or `changed`."""
    kind: str
    """`graph`, `node`, `function`, `signature`, `variable` or `asset`."""
    name: str
    detail: str = ""
    function: str | None = None
    """For a node, the function that it is in."""

    def __str__(self) -> str:
        name = f" {self.name}" if self.name else ""
        place = f" in function {self.function}" if self.function is not None else ""
        detail = f": {self.detail}" if self.detail else ""
        return printable(f"{_SIGNS[self.change]} {self.kind}{name}{place}{detail}")


def diff(
    old: Graph, new: Graph, *, tolerance: float = 0.0, readable: Sequence[PathLike] = ()
) -> list[Difference]:
    """The differences. Float weights may be up to `tolerance` apart; at 0 every bit counts.

    Checkpoints and assets are compared too. `readable` is as for `Session`.
    """
    compare = _Comparison(tolerance)
    found = [
        Difference("changed", "graph", "", detail)
        for detail in _changed("producer", old.body.version.producer, new.body.version.producer)
    ]
    found += _matched("signature", old.signatures, new.signatures, _signature_changes)
    found += compare.bodies(old.body, new.body)
    found += _matched("function", old.library, new.library, compare.headers)
    for name in sorted(old.library.keys() & new.library.keys()):
        inner = compare.bodies(old.library[name], new.library[name])
        found += (attrs.evolve(each, function=name) for each in inner)
    before, after = ((graph, checkpoints.sandbox_of(graph, readable)) for graph in (old, new))
    variables = checkpoints.saved_tensors(*before), checkpoints.saved_tensors(*after)
    found += _matched("variable", *variables, compare.saved)
    found += _matched("asset", _assets(*before), _assets(*after), _asset_changes)
    return found


def _matched(
    kind: str,
    old: Mapping[str, T],
    new: Mapping[str, T],
    changes: Callable[[T, T], Iterator[str]],
    brief: Callable[[T], str] = lambda item: "",
) -> Iterator[Difference]:
    for name in old:
        if name in new:
            yield from (Difference("changed", kind, name, d) for d in changes(old[name], new[name]))
        else:
            yield Difference("removed", kind, name, brief(old[name]))
    yield from (Difference("added", kind, n, brief(new[n])) for n in new if n not in old)


def _changed(what: str, old: object, new: object) -> Iterator[str]:
    if old != new:
        yield f"{what} {old} -> {new}"


@attrs.frozen
class _Named:
    """A node, and what the values around it are called."""

    node: tfg.NodeOp
    names: Mapping[tfg.NodeOp, str]

    @property
    def inputs(self) -> str:
        return _edges(self.node, self.names)


@attrs.frozen
class _Comparison:
    tolerance: float

    def bodies(
        self, old: tfg.GraphOp | tfg.FuncOp, new: tfg.GraphOp | tfg.FuncOp
    ) -> Iterator[Difference]:
        return _matched("node", _named(old), _named(new), self._nodes, lambda n: n.node.op_type)

    def headers(self, old: tfg.FuncOp, new: tfg.FuncOp) -> Iterator[str]:
        yield from _changed("arguments", _arguments(old), _arguments(new))
        returned = (_edges(each.terminator, node_names(tfg.nodes(each))) for each in (old, new))
        yield from _changed("results", *returned)
        yield from self._attributes(*map(_function_attributes, (old, new)))

    def saved(
        self, old: Callable[[], TensorValue], new: Callable[[], TensorValue]
    ) -> Iterator[str]:
        return self._tensors(old(), new())

    def _nodes(self, old: _Named, new: _Named) -> Iterator[str]:
        yield from _changed("op", old.node.op_type, new.node.op_type)
        yield from _changed("inputs", old.inputs, new.inputs)
        if old.node.op_type == new.node.op_type:
            yield from self._attributes(*map(_node_attributes, (old.node, new.node)))

    def _attributes(
        self, old: Mapping[str, Attribute], new: Mapping[str, Attribute]
    ) -> Iterator[str]:
        for name in sorted(old.keys() | new.keys()):
            before, after = old.get(name), new.get(name)
            if isinstance(before, TensorAttr) and isinstance(after, TensorAttr):
                yield from (f"{name}: {each}" for each in self._tensors(before.data, after.data))
            elif before is None or after is None or attr_value.key(before) != attr_value.key(after):
                yield f"{name} {_attribute_text(before)} -> {_attribute_text(after)}"

    def _tensors(self, old: TensorValue, new: TensorValue) -> Iterator[str]:
        if old == new:
            return
        if (old.dtype, old.shape) != (new.dtype, new.shape):
            yield " -> ".join(f"{each.dtype} {shapes.describe(each.shape)}" for each in (old, new))
            return
        count, largest = _count_changes(old, new, self.tolerance)
        if count and old.size == 1:
            yield " -> ".join(repr(each.stored().tolist()[0]) for each in (old, new))
        elif count:
            by = "" if largest is None else f", by up to {largest:.3g}"
            yield f"{count:,} of {old.size:,} values differ{by}"


def _count_changes(
    old: TensorValue, new: TensorValue, tolerance: float
) -> tuple[int, float | None]:
    """How many elements differ, and by how much at most. A closing run is never expanded."""
    stored = old.stored(), new.stored()
    length = max(map(len, stored))
    is_float = old.dtype.is_floating or old.dtype.is_complex
    count, gaps = 0, []
    for start in range(0, length, _BLOCK):
        positions = np.arange(start, min(start + _BLOCK, length))
        before, after = (each.take(positions, mode="clip") for each in stored)
        if old.dtype.is_object:
            differs = before != after
        else:
            bits = f"V{before.itemsize}"
            differs = before.view(bits) != after.view(bits)
            wide = np.complex128 if old.dtype.is_complex else np.float64
            with np.errstate(all="ignore"):
                gap = np.abs(before.astype(wide) - after.astype(wide))
            if tolerance and is_float:
                differs &= ~((gap <= tolerance) | (np.isnan(before) & np.isnan(after)))
            gaps.append(gap[differs].max(initial=0))
        count += int(differs.sum())
    count += int(differs[-1]) * (old.size - length)
    return count, float(np.max(gaps)) if gaps else None


def _named(body: tfg.GraphOp | tfg.FuncOp) -> dict[str, _Named]:
    names = node_names(tfg.nodes(body))
    return {name: _Named(node, names) for node, name in names.items()}


def _edges(op: ops.TakesControls, names: Mapping[tfg.NodeOp, str]) -> str:
    controls = sorted({f"^{_value_name(value, names)}" for value in op.control_inputs})
    return f"({', '.join([*(_value_name(value, names) for value in op.inputs), *controls])})"


def _value_name(value: SSAValue, names: Mapping[tfg.NodeOp, str]) -> str:
    if isinstance(value, BlockArgument):  # each argument is followed by its control token
        return f"argument {value.index // 2}"
    assert isinstance(value, OpResult)
    if isinstance(source := value.op, tfg.GetResultOp):
        return f"{_value_name(source.operands[0], names)}:{source.arg_name}:{source.index}"
    assert isinstance(source, tfg.NodeOp)
    is_bare = value.index == 0 or tfg.is_control(value)
    return names[source] if is_bare else f"{names[source]}:{value.index}"


def _arguments(function: tfg.FuncOp) -> str:
    pairs = zip(function.argument_attrs, function.arguments, strict=True)
    listed = (f"{attr_value.text(a.get(ops.ARG_NAME))}: {element_of(v.type)}" for a, v in pairs)
    return f"({', '.join(listed)})"


def _function_attributes(function: tfg.FuncOp) -> dict[str, Attribute]:
    return {
        name.removeprefix("tf."): attribute
        for name, attribute in function.attributes.items()
        if name.startswith("tf.") or name in ("gradient", "is_stateful")
    }


def _node_attributes(node: tfg.NodeOp) -> dict[str, Attribute]:
    attributes = node.attributes_with_defaults()
    return {
        _NODE_PARTS.get(name, name): attribute
        for name, attribute in attributes.items()
        if name in _NODE_PARTS or not name.startswith("_mlir_")
    }


def _attribute_text(attribute: Attribute | None) -> str:
    if attribute is None:
        return "(unset)"
    if isinstance(attribute, TensorAttr):
        return attr_summary.summarize_tensor(attribute.data)
    try:
        return attr_value.summarize(attribute)
    except OpError:  # a full type or an elided constant, which have no AttrValue
        return str(attribute)[:_LONGEST_TEXT]


def _signature_changes(old: Message, new: Message) -> Iterator[str]:
    for side in ("input", "output"):
        before, after = getattr(old, f"{side}s"), getattr(new, f"{side}s")
        for key in sorted({*before, *after}):
            yield from _changed(f"{side} {key}", *(_info_text(e.get(key)) for e in (before, after)))
    yield from _changed("method", repr(old.method_name), repr(new.method_name))
    if old.defaults != new.defaults:
        yield "the defaults differ"


def _info_text(message: Message | None) -> str:
    if message is None:
        return "(absent)"
    info = describe(message)
    return f"{info} at {', '.join(info.names)}"


def _assets(graph: Graph, context: Context) -> dict[str, Callable[[], bytes]]:
    """A reader for each file that starting a session is given, by the file's name."""
    paths = {path for _, feeds in graph.startup for path in feeds.values()}
    return {
        os.fsdecode(os.path.basename(path)): partial(_digest, context, path)
        for path in sorted(paths)
        if os.path.isfile(path)
    }


def _digest(context: Context, path: bytes) -> bytes:
    import hashlib

    with sandbox.open_file(context, path) as file:
        return hashlib.file_digest(file, "sha256").digest()


def _asset_changes(old: Callable[[], bytes], new: Callable[[], bytes]) -> Iterator[str]:
    if old() != new():
        yield "the contents differ"
