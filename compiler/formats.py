"""Reading and writing models in every format. A format's code is imported only when it is met."""

import os
from pathlib import Path
from typing import IO, Any, TypeAlias

from google.protobuf.message import DecodeError
from xdsl.dialects.builtin import ModuleOp

from tfir.compiler import files
from tfir.compiler.detection import Format, detect
from tfir.compiler.files import STANDARD_STREAM, PathLike
from tfir.compiler.graph import Graph
from tfir.compiler.graphdef import weights
from tfir.compiler.graphdef.importer import Importer
from tfir.compiler.signature_defs import tensor_names
from tfir.dialects import locations, tfg
from tfir.dialects.proto import messages
from tfir.dialects.proto.errors import InvalidArgumentError

Model: TypeAlias = Graph | Importer | ModuleOp

WRITABLE = (Format.MLIR, Format.GRAPH_DEF, Format.GRAPH_DEF_TEXT, Format.BEF)
_LARGE_FILE = 4 << 20
"""From this size on, a GraphDef's weights are read apart from the rest."""


def load(path: PathLike) -> Graph:
    """The model in a file or a SavedModel folder, or on standard input for `"-"`.

    It may be a GraphDef, a MetaGraph or a SavedModel (binary or text), MLIR text, or BEF.
    """
    model = read(path)
    if isinstance(model, ModuleOp):
        verify(model)
        model = as_graph(model)
    elif isinstance(model, Importer):
        model = Graph(model.graph, model)
    if model.folder is None and path != STANDARD_STREAM and os.path.isfile(path):
        model.folder = Path(path).absolute().parent
    return model


def read_module(path: PathLike) -> ModuleOp:
    """A model of any format as IR. Text is not yet verified, and TFRT programs stay as they are."""
    return as_module(read(path), path)


def as_module(model: Model, path: PathLike) -> ModuleOp:
    if isinstance(model, Importer):
        return model.module()
    if isinstance(model, ModuleOp):
        return model
    module = model.to_module()
    module.location = locations.in_file(files.display_name(path))
    if model.signatures:
        _interface_of(model).attach(module)
    return module


def _interface_of(graph: Graph) -> tfg.Interface:
    """The tensors of a model's signatures, and what starts a session on it."""
    feeds, fetches = [], []
    for key in sorted(graph.signatures):
        signature = graph.signatures[key]
        feeds += sorted(tensor_names(signature.inputs))
        fetches += sorted(tensor_names(signature.outputs))
    for target, given in graph.startup:
        feeds += given
        fetches.append(target)
    return tfg.Interface([*dict.fromkeys(feeds)], [*dict.fromkeys(fetches)])


def read(path: PathLike) -> Model:
    """What a file or folder holds, in the form that is the least work to make."""
    if path != STANDARD_STREAM and os.path.isdir(path):
        from tfir.compiler import meta_graph

        return meta_graph.read_saved_model(Path(path))
    with files.opened(path) as stream:
        return read_stream(stream, path)


def read_stream(stream: IO[bytes], path: PathLike) -> Model:
    name = files.display_name(path)
    match found := detect(stream, name):
        case Format.GRAPH_DEF:
            return _import_binary(stream, name)
        case Format.GRAPH_DEF_TEXT:
            graph_def = files.parse_message(stream.read(), messages.GraphDef, path, text=True)
            return Importer(graph_def, name)
        case Format.MLIR:
            return from_text(files.decode_text(stream.read(), path), name)
        case Format.BEF:
            from tfir.compiler.bef import reader

            return reader.read(stream.read(), name)
    from tfir.compiler import meta_graph

    if found in (Format.SAVED_MODEL, Format.SAVED_MODEL_TEXT):
        if path == STANDARD_STREAM:
            raise InvalidArgumentError("a SavedModel must be given by its folder").at(name)
        return meta_graph.read_saved_model(Path(path))
    is_text = found is Format.META_GRAPH_TEXT
    definition = files.parse_message(stream.read(), messages.MetaGraphDef, path, text=is_text)
    return meta_graph.from_proto(definition, Path(path))


def _import_binary(stream: IO[bytes], name: str) -> Importer:
    is_large = stream.seek(0, os.SEEK_END) >= _LARGE_FILE
    stream.seek(0)
    try:
        if is_large:
            graph_def, tensors = weights.read(stream)
        else:
            graph_def, tensors = messages.GraphDef.FromString(stream.read()), {}
    except (DecodeError, ValueError):
        raise files.corrupt("GraphDef", name) from None
    if not graph_def.ListFields():  # protobuf skips whatever it does not know
        raise files.corrupt("GraphDef", name)
    return Importer(graph_def, name, tensors)


def from_text(text: str, name: str = "<text>", **options: Any) -> ModuleOp:
    """The module in MLIR text, not yet verified, with the `tf` dialect read into `tfg`.

    `options` are those of `parse_module`.
    """
    from tfir.dialects.syntax import parse_module

    module = parse_module(text, name, **options)
    if _has_stock_functions(module):
        from tfir.passes.tf.to_tfg import is_tf_form, lower_to_tfg

        if is_tf_form(module):
            return lower_to_tfg(module)
    return module


def verify(module: ModuleOp) -> None:
    from tfir.dialects.verifier import verify_module

    verify_module(module)


def lower(module: ModuleOp) -> None:
    """Turn a verified module into what a GraphDef can hold: plain `tfg`."""
    if _has_stock_functions(module):
        from tfir.passes.tfrt.to_tfg import lower_to_tfg

        lower_to_tfg(module)
    else:
        from tfir.passes.region_to_functional import outline_regions

        outline_regions(module)


def _has_stock_functions(module: ModuleOp) -> bool:
    """As a TFRT program has, and text in the `tf` dialect until it is read into `tfg`."""
    return any(op.name == "func.func" for op in module.ops)


def as_graph(module: ModuleOp) -> Graph:
    """A verified module, lowered in place, as a graph that can be run."""
    from tfir.dialects.tfg.names import node_names

    lower(module)
    graph = tfg.find_graph(module)
    if graph is None:
        cause = "there is no tfg.graph to run"
        raise InvalidArgumentError(cause).at(locations.where(module))
    for node, name in node_names(tfg.nodes(graph)).items():
        node.node_name = name
    return Graph.from_module(module)


def format_for(path: PathLike) -> Format:
    """The format that a file's extension asks for. Any other extension means MLIR text."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    return next((each for each in WRITABLE if each.value == suffix), Format.MLIR)


def to_text(module: ModuleOp, **options: Any) -> str:
    """A module as MLIR text. `options` are those of `Printer`."""
    from tfir.dialects.syntax import print_module

    return print_module(module, **options)


def to_bytes(module: ModuleOp, target: Format, **options: Any) -> bytes:
    """A verified module in one of the `WRITABLE` formats. It is first lowered in place to fit."""
    if target is Format.MLIR:
        return to_text(module, **options).encode()
    if target is Format.BEF:
        from tfir.compiler.bef import writer
        from tfir.passes.tfrt.from_tfg import lower_to_tfrt

        if not _has_stock_functions(module):
            lower(module)
            lower_to_tfrt(module)
        return writer.write(module)
    from tfir.compiler.graphdef import exporter

    lower(module)
    if target is Format.GRAPH_DEF:
        return exporter.serialize(module)
    from google.protobuf import text_format

    # Outside ASCII, protobuf would write control characters as they are.
    return text_format.MessageToString(exporter.export(module), as_utf8=False).encode()


def save(model: Graph | ModuleOp, path: PathLike) -> None:
    """Write a model in the format of the path's extension. A failure leaves the old file whole."""
    module = model.to_module() if isinstance(model, Graph) else model.clone()
    verify(module)
    files.write_atomically(path, to_bytes(module, format_for(path)))
