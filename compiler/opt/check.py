"""`tfir-opt --check`: does each pass keep the graph's results?"""

import gc
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import OpResult

from tfir.compiler import formats
from tfir.compiler.builder.elements import node_of, tensor_name
from tfir.compiler.cli.feed_text import read_feeds
from tfir.compiler.graph import Graph
from tfir.compiler.inspection.endpoints import find_tensor, is_placeholder, is_upkeep, start_tables
from tfir.compiler.session import Session
from tfir.compiler.terminal import listed, printable
from tfir.dialects import tfg
from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType, as_dtype
from tfir.dialects.proto.errors import FailedPreconditionError, InvalidArgumentError, OpError
from tfir.dialects.proto.tensors import Array, string_array
from tfir.dialects.tf_type import dtype_of
from tfir.runtime.handover import as_array

_UNKNOWN_SIZES = (2, 1, 64)
"""What is tried, in turn, for the unknown dimensions of random inputs."""
# By default a float may lose half of its digits, which reordered arithmetic stays well within.
_TOLERANCES = {
    DType.float32: 3e-4,
    DType.complex64: 3e-4,
    DType.float64: 2e-8,
    DType.complex128: 2e-8,
}
_LOW_PRECISION_TOLERANCE = 5e-2


class Checker:
    """Runs a module as it is now, to compare its later states with."""

    def __init__(
        self,
        module: ModuleOp,
        source: Graph | None,
        *,
        inputs: Sequence[str],
        seed: int,
        tolerance: float | None,
        readable: Sequence[str],
    ) -> None:
        self._source, self._readable = source, readable
        self._tolerance = tolerance
        self._passes = 0
        self._original, interface = self._snapshot(module)
        self._fetches = _fetches(self._original, interface)
        unfed = partial(_unfed, self._original, interface, self._fetches)
        given = read_feeds(inputs, self._is_string, lambda: unfed({}))
        fed = {tensor_name(find_tensor(self._original, name)): v for name, v in given.items()}
        missing = unfed(fed)
        failure = None
        for size in _UNKNOWN_SIZES:
            random = np.random.default_rng(seed)
            self._feeds = {n: _random(self._original, n, size, random) for n in missing} | fed
            try:
                self._expected = self._run(self._original, self._fetches)
                break
            except OpError as error:
                failure = failure or error
        else:
            assert failure is not None
            advice = f"; give --input a valid {listed(map(repr, missing))}" if missing else ""
            failure.message += f" (--check cannot run the original graph{advice})"
            raise failure
        again = self._run(self._original, self._fetches)
        self._random = [n for n in self._fetches if self._change(self._expected[n], again[n])]
        if len(self._random) == len(self._fetches):
            raise FailedPreconditionError("--check found no result that is the same in every run")

    def compare(self, module: ModuleOp, pass_name: str) -> None:
        """Raise an error that names the pass and the node if a result is no longer the same."""
        self._passes += 1
        # The driver pauses the collector, and each run leaves a graph behind, among young objects.
        gc.collect(1)
        try:
            graph, _ = self._snapshot(module)
            results = self._run(graph, self._fetches)
        except OpError as error:
            error.message += f" (the graph ran until pass {pass_name!r})"
            raise
        for name, result in results.items():
            if name not in self._random and (change := self._change(self._expected[name], result)):
                origin, change = self._trace(graph, name) or (name, change)
                cause = f"pass {pass_name!r} changed result {name!r}; it starts here: {change}"
                raise node_of(find_tensor(graph, origin)).locate(InvalidArgumentError(cause))

    def summary(self) -> str:
        kept = len(self._fetches) - len(self._random)
        random = printable(", ".join(self._random))
        skipped = f"; not checked, being random: {random}" if random else ""
        return f"check: {kept} result(s) unchanged by {self._passes} pass(es){skipped}\n"

    def _is_string(self, name: str) -> bool:
        return dtype_of(find_tensor(self._original, name).type) is DType.string

    def _snapshot(self, module: ModuleOp) -> tuple[Graph, tfg.Interface]:
        graph = formats.as_graph(copy := module.clone())
        if self._source is not None:
            graph.folder = self._source.folder
            graph.startup = [
                (target, {name: value for name, value in feeds.items() if _has(graph, name)})
                for target, feeds in self._source.startup
                if _has(graph, target)
            ]
        start_tables(graph, tfg.nodes(copy))
        return graph, tfg.Interface.of(copy)

    def _run(self, graph: Graph, names: Sequence[str]) -> dict[str, Any]:
        feeds = {name: value for name, value in self._feeds.items() if _has(graph, name)}
        with Session(graph, jit="never", readable=self._readable) as session:
            return dict(zip(names, session.run(list(names), feeds), strict=True))

    def _trace(self, graph: Graph, fetch: str) -> tuple[str, str] | None:
        """Follow a change upstream to where it begins, by the tensors that both graphs have."""
        fed = {find_tensor(graph, name) for name in self._feeds if _has(graph, name)}
        start = find_tensor(graph, fetch)
        used = [v for node in tfg.needed_nodes([node_of(start)], fed) for v in node.inputs]
        shared = {
            value: tensor_name(value)
            for value in (*used, start)
            if isinstance(value, OpResult) and _is_comparable(value) and self._was_there(value)
        }
        try:
            before, after = (self._run(g, [*shared.values()]) for g in (self._original, graph))
        except OpError:  # some tensors cannot be fetched, such as those in a TF1 loop
            return None
        found, seen, pending = None, {start}, [start]
        while pending:
            value = pending.pop()
            if value in shared:
                name = shared[value]
                if not (change := self._change(before[name], after[name])):
                    continue
                found, pending = (name, change), []
            sources = [
                v for v in node_of(value).inputs if isinstance(v, OpResult) and v not in seen
            ]
            seen.update(sources)
            pending += sources
        return found

    def _was_there(self, value: OpResult) -> bool:
        name = node_of(value).node_name
        node = self._original.find(name) if name in self._original else None
        return isinstance(node, tfg.NodeOp) and value.index < len(node.outputs)

    def _change(self, before: Any, after: Any) -> str | None:
        old, new = as_array(before), as_array(after)
        dtype = as_dtype(old.dtype)
        if (old.dtype, old.shape) != (new.dtype, new.shape):
            was, now = (f"{as_dtype(a.dtype)} {shapes.describe(a.shape)}" for a in (old, new))
            return f"{was} became {now}"
        differs = np.asarray(old != new)
        if dtype.is_floating or dtype.is_complex:
            differs = ~self._close(old, new, dtype)
        if not differs.any():
            return None
        index = np.unravel_index(differs.argmax(), old.shape)
        example = f"{old[index]!s} became {new[index]!s}"
        where = f" at {[*map(int, index)]}" if index else ""
        return f"{example}{where} ({differs.sum()} of {old.size} values differ)"

    def _close(self, old: Array, new: Array, dtype: DType) -> Array:
        """A sum's error follows the size of its terms, so a typical value's size is allowed for."""
        tolerance = self._tolerance
        if tolerance is None:
            tolerance = _TOLERANCES.get(dtype, _LOW_PRECISION_TOLERANCE)
        wide = np.complex128 if dtype.is_complex else np.float64
        old, new = old.astype(wide), new.astype(wide)
        sizes = np.abs(old[np.isfinite(old)])
        typical = float(sizes.mean()) if sizes.size else 0.0
        return np.asarray(np.isclose(new, old, tolerance, tolerance * typical, equal_nan=True))


def _has(graph: Graph, name: str) -> bool:
    return tfg.split_tensor_name(name)[0] in graph


def _is_comparable(value: OpResult) -> bool:
    return dtype_of(value.type) not in (None, DType.resource, DType.variant)


def _starting(graph: Graph) -> set[str]:
    """The nodes that start a session, and those that are fed for that."""
    return tfg.named_nodes(name for target, feeds in graph.startup for name in (target, *feeds))


def _fetches(graph: Graph, interface: tfg.Interface) -> list[str]:
    values: list[OpResult] = []
    for found in map(graph.find, interface.fetches or sorted(interface.fetched_nodes(graph.body))):
        if not isinstance(found, tfg.NodeOp):
            values.append(found)
        elif interface.fetches or not is_upkeep(found):
            values += found.outputs
    starting = _starting(graph)
    names = [
        tensor_name(v) for v in values if _is_comparable(v) and node_of(v).node_name not in starting
    ]
    if not names:
        raise FailedPreconditionError("--check found no tensor to compare; name one with --fetch")
    return list(dict.fromkeys(names))


def _unfed(
    graph: Graph, interface: tfg.Interface, fetches: Sequence[str], given: Mapping[str, Any]
) -> list[str]:
    """The declared feeds and the placeholders that the fetches need, unless they are given."""
    starting = _starting(graph)
    declared = [find_tensor(graph, name) for name in interface.feeds]
    fed = [value for value in declared if node_of(value).node_name not in starting]
    cut = {*fed, *(find_tensor(graph, name) for name in given)}
    needed = tfg.needed_nodes([node_of(find_tensor(graph, name)) for name in fetches], cut)
    fed += [node.outputs[0] for node in needed if is_placeholder(node)]
    return [name for name in dict.fromkeys(map(tensor_name, fed)) if name not in given]


def _random(graph: Graph, name: str, unknown: int, random: np.random.Generator) -> Array:
    value = find_tensor(graph, name)
    dtype = dtype_of(value.type)
    if dtype is None or not _is_comparable(value):
        cause = "--check cannot make up a value of this type; give one with --input"
        raise node_of(value).locate(FailedPreconditionError(cause))
    shape = [unknown if size is None else size for size in graph.static_shape(value) or ()]
    if dtype.is_floating or dtype.is_complex:
        parts = random.standard_normal((2, *shape))
        return np.asarray(parts[0] + 1j * parts[1] if dtype.is_complex else parts[0], dtype.numpy)
    # Integers are mostly indices, and 0 and 1 are the ones that are most surely in range.
    bits = np.asarray(random.integers(0, 2, shape))
    if dtype is DType.string:
        return string_array([b"%d" % bit for bit in bits.flat]).reshape(shape)
    return bits.astype(dtype.numpy)
