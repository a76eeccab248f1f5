"""What the subcommands share: opening a model, finding its tensors by name, and printing."""

import os
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from xdsl.ir import OpResult

from tfir.compiler import formats, terminal
from tfir.compiler.builder.elements import tensor_name
from tfir.compiler.graph import Graph
from tfir.compiler.inspection import endpoints
from tfir.compiler.signature_defs import describe
from tfir.compiler.terminal import Progress, listed
from tfir.dialects import collector, tfg
from tfir.dialects.proto import tensors
from tfir.dialects.proto.errors import InvalidArgumentError, NotFoundError, OpError, suggestion
from tfir.dialects.proto.messages import Message

_DEFAULT_SIGNATURE = "serving_default"
_SPARSE_PARTS = ("indices", "values", "dense_shape")


def load(path: str, tags: Sequence[str] | None, progress: Progress) -> Graph:
    progress.reading(path)
    with collector.paused():
        if tags is None:
            return formats.load(path)
        from tfir.compiler import meta_graph

        return meta_graph.read_saved_model(Path(path), tags)


def prepare_start(graph: Graph, options: Namespace) -> list[Path]:
    """Apply `--checkpoint` and `--init`. Gives what a session must be allowed to read."""
    readable = [*map(Path, options.allow_read)]
    if options.checkpoint is not None:
        from tfir.compiler import checkpoints

        prefix = checkpoints.find_prefix(options.checkpoint)
        checkpoints.start_from(graph, prefix)
        readable += checkpoints.files_of(prefix)
    for name in options.init:
        graph.find(name)
    # An initializer would overwrite what was restored, so it goes first.
    graph.startup = [*((name, {}) for name in options.init), *graph.startup]
    return readable


def say(lines: Iterable[str], progress: Progress) -> None:
    progress.stop()
    terminal.write_output("".join(f"{line}\n" for line in lines).encode())


def say_json(value: Any, progress: Progress, indent: int | None = 2) -> None:
    import json

    say([json.dumps(value, indent=indent)], progress)


class Names:
    """What a command line calls a model's tensors: a signature's keys, and then the graph's names.

    A part of a sparse or ragged tensor is `KEY.PART`.
    """

    def __init__(self, graph: Graph, signature: str | None, *, has_fetches: bool) -> None:
        self._graph = graph
        self.inputs: dict[str, str] = {}
        self.outputs: dict[str, str] = {}
        self.defaults: dict[str, Any] = {}
        chosen = _choose(graph.signatures, signature, has_fetches)
        if chosen is not None:
            self.inputs, self.outputs = _flattened(chosen.inputs), _flattened(chosen.outputs)
            self.defaults = {k: tensors.from_proto(v).array() for k, v in chosen.defaults.items()}

    def feed(self, name: str) -> OpResult:
        try:
            return endpoints.find_tensor(self._graph, self.inputs.get(name, name))
        except OpError as error:
            inputs = (endpoints.short_name(each.value) for each in endpoints.inputs(self._graph))
            raise _refusal("feed", name, error, self.inputs, inputs) from None

    def fetches(self, names: Sequence[str]) -> dict[str, str]:
        """The full name of each tensor, or of a node without one, by what to call its result."""
        if names or self.outputs:
            return {name: self._fetch(name) for name in names or self.outputs}
        found = [each.value for each in endpoints.outputs(self._graph) if each.is_evident]
        if not found and not self._graph.interface.fetches:
            raise InvalidArgumentError("the graph has no evident output; name one with --fetch")
        declared = self._graph.interface.fetches
        return {name: self._fetch(name) for name in declared or map(tensor_name, found)}

    def _fetch(self, name: str) -> str:
        try:
            found = self._graph.find(self.outputs.get(name, name))
        except OpError as error:
            found_outputs = endpoints.outputs(self._graph)
            outputs = (endpoints.short_name(each.value) for each in found_outputs)
            raise _refusal("fetch", name, error, self.outputs, outputs) from None
        if isinstance(found, tfg.NodeOp):
            return tensor_name(found.outputs[0]) if found.outputs else found.node_name
        return tensor_name(found)

    def input_name(self, value: OpResult) -> str:
        keys = (key for key, name in self.inputs.items() if name == tensor_name(value))
        return next(keys, endpoints.short_name(value))


def _refusal(
    action: str, name: str, error: OpError, keys: Mapping[str, str], likely: Iterable[str]
) -> OpError:
    """Points to the signature's keys, or else to a similar name, or else to the likely ones."""
    cause, has_hint, _ = error.message.partition("; did you mean")
    if keys and name not in keys:
        cause += suggestion(name, keys) or f"; the signature has {listed(map(repr, keys))}"
    elif has_hint or not (choices := [*map(repr, likely)]):
        cause = error.message
    else:
        cause += f"; try {listed(choices)}"
    return InvalidArgumentError(f"cannot {action}: {cause}")


def _choose(
    signatures: Mapping[str, Message], key: str | None, is_optional: bool
) -> Message | None:
    choices = ", ".join(map(repr, signatures)) or "none"
    if key is not None and key not in signatures:
        raise NotFoundError(f"the model has no signature {key!r}; it has {choices}")
    if key is None and len(signatures) == 1:
        return next(iter(signatures.values()))
    chosen = signatures.get(_DEFAULT_SIGNATURE if key is None else key)
    if chosen is None and signatures and not is_optional:
        raise InvalidArgumentError(f"choose a signature with --signature: {choices}")
    return chosen


def _flattened(infos: Mapping[str, Message]) -> dict[str, str]:
    flat = {}
    for key in sorted(infos):
        info = describe(infos[key])
        parts: Sequence[object] = range(len(info.names))
        if info.kind in ("dense", "op"):
            flat[key] = info.names[0]
            continue
        if info.kind == "sparse":
            parts = _SPARSE_PARTS
        elif info.kind == "ragged":
            parts = ["values", *(f"row_splits_{i}" for i in range(len(info.names) - 1))]
        flat |= {f"{key}.{part}": name for part, name in zip(parts, info.names, strict=True)}
    return flat


def refuse_overwriting(output: str, model: str) -> None:
    """What these commands write cannot stand in for the model that they read."""
    if os.path.exists(output) and os.path.exists(model):
        inside = [Path(model), *Path(model).glob("saved_model.pb*")]
        if any(each.exists() and each.samefile(output) for each in inside):
            raise InvalidArgumentError("it is the model itself; choose another file").at(output)
