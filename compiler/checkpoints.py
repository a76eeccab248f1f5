"""The checkpoint that a graph starts from: giving it one, and reading the one that it has."""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path, PureWindowsPath

from tfir.compiler import files
from tfir.compiler.builder.elements import tensor_name
from tfir.compiler.graph import Graph
from tfir.dialects import tfg
from tfir.dialects.proto import attr_parser, tensors
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, NotFoundError
from tfir.dialects.proto.op_types import VARIABLES
from tfir.dialects.proto.tensors import TensorValue
from tfir.runtime.checkpoint import slices
from tfir.runtime.checkpoint.readers import Bundle, Saved, reading
from tfir.runtime.kernels import sandbox
from tfir.runtime.kernels.context import Context

_PART = re.compile(r"\.(index|meta|data-\d{5}-of-\d{5})$")
_LATEST = re.compile(r'^model_checkpoint_path: (".+")', re.MULTILINE)
_RESTORES = ("Restore", "RestoreSlice", "RestoreV2")
_OBJECT_GRAPH = b"_CHECKPOINTABLE_OBJECT_GRAPH"


def find_prefix(path: Path) -> Path:
    """A checkpoint's prefix, given that, one of its files, or the folder that it is latest in."""
    if (state := path / "checkpoint" if path.is_dir() else path).name == "checkpoint":
        with files.opened(state) as stream:
            latest = _LATEST.search(files.decode_text(stream.read(), state))
        if latest is None:
            raise NotFoundError("the file names no checkpoint").at(str(state))
        # The path in the file is that of the machine that trained, so only its name is of use.
        written = os.fsdecode(attr_parser.parse("string", latest[1]).s)
        path = state.parent / PureWindowsPath(written).name  # which knows both kinds of slash
    prefix = Path(_PART.sub("", str(path.absolute())))
    if not files_of(prefix):
        raise NotFoundError(f"there is no checkpoint file {prefix.name}.index").at(str(path))
    return prefix


def files_of(prefix: Path) -> list[Path]:
    """An index and its shards, or the one file of the format before TensorFlow 0.12."""
    beside = (each for each in prefix.parent.glob("*") if each.suffix != ".meta")
    return [each for each in beside if each.is_file() and _PART.sub("", each.name) == prefix.name]


def start_from(graph: Graph, prefix: Path) -> None:
    """Make sessions on the graph restore this checkpoint. They must be allowed to read it."""
    path = os.fsencode(prefix)
    if graph.startup and (name := _prefix_feed(graph)) is not None:
        (target, feeds), *rest = graph.startup
        graph.startup = [(target, {**feeds, name: path}), *rest]
        return
    savers = [n for n in tfg.nodes(graph.body, "NoOp") if n.node_name.endswith("/restore_all")]
    saver = savers[-1] if savers else _add_saver(graph)
    restores = (node for node in tfg.needed_nodes([saver]) if node.op_type in _RESTORES)
    feeds = {graph.tensor_for(node.inputs[0]).name: path for node in restores}
    graph.startup = [(saver.node_name, feeds), *graph.startup]


def _add_saver(graph: Graph) -> tfg.NodeOp:
    """Restore each variable from the tensor of its own name, as TensorFlow's default saver does."""
    variables = tfg.nodes(graph.body, *VARIABLES)
    if not variables:
        raise InvalidArgumentError("the graph has no variables to restore from a checkpoint")
    prefix = graph.placeholder(DType.string, ())
    assigns = []
    for node in variables:
        variable, dtype = graph[tensor_name(node.outputs[0])], node.attrs["dtype"]
        (value,) = graph.op("RestoreV2", prefix, [node.node_name], [""], dtypes=[dtype])
        if node.op_type == "VarHandleOp":
            assigns.append(graph.op("AssignVariableOp", variable, value, dtype=dtype))
        else:
            assigns.append(graph.op("Assign", variable, value))
    saver: tfg.NodeOp = graph.op("NoOp", control_inputs=assigns).node
    return saver


def _prefix_feed(graph: Graph) -> str | None:
    """The tensor that is fed the checkpoint's prefix. The restore op comes first in `startup`."""
    feeds = graph.startup[0][1] if graph.startup else {}
    return next((name for name, path in feeds.items() if os.path.isfile(path + b".index")), None)


def sandbox_of(graph: Graph, readable: Iterable[files.PathLike]) -> Context:
    """Lets `sandbox.open_file` read what a session on the graph may read when it starts."""
    context = Context(
        lambda function: lambda: (), [Path(p) for p in (graph.folder, *readable) if p]
    )
    context.is_starting = True
    return context


def saved_tensors(graph: Graph, context: Context) -> dict[str, Callable[[], TensorValue]]:
    """A reader for each tensor in the graph's checkpoint."""
    if (name := _prefix_feed(graph)) is None:
        return {}
    prefix = graph.startup[0][1][name]
    bundle = Bundle(lambda suffix: sandbox.open_file(context, prefix + suffix.encode()))
    what = f"checkpoint {os.fsdecode(prefix)}"
    with reading(what):
        found = {key: bundle.find(key) for key in bundle.names() if key != _OBJECT_GRAPH}
    return {
        os.fsdecode(key).removesuffix("/.ATTRIBUTES/VARIABLE_VALUE"): partial(_read, saved, what)
        for key, saved in found.items()
    }


def _read(saved: Saved, what: str) -> TensorValue:
    with reading(what):
        whole = slices.assemble(slices.parse(b"", saved.shape), saved.pieces, saved.dtype.numpy)
    return tensors.from_array(whole, saved.dtype)
