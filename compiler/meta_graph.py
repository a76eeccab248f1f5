"""MetaGraphs and SavedModels as graphs that know how to start: what to restore and initialize."""

import os
from collections.abc import Iterable
from pathlib import Path

from tfir.compiler.detection import Format, detect
from tfir.compiler.files import opened, parse_message
from tfir.compiler.graph import Graph
from tfir.compiler.graphdef.importer import Importer
from tfir.compiler.signature_defs import full_name
from tfir.dialects.proto import messages
from tfir.dialects.proto.errors import DataLossError, NotFoundError
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.op_types import VARIABLES

FILE_NAMES = ("saved_model.pb", "saved_model.pbtxt")
_MODEL_SUFFIXES = (".pb", ".pbtxt", ".meta", ".h5", ".keras", ".onnx", ".tflite")
_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_ASSET_COLLECTION = "saved_model_assets"


def model_file(path: Path) -> Path:
    """The `saved_model.pb` or `.pbtxt` that a path is, or that its folder holds."""
    if not path.is_dir():
        return path
    for name in FILE_NAMES:
        if (path / name).exists():
            return path / name
    inner = sorted(file.parent.name for name in FILE_NAMES for file in path.glob(f"*/{name}"))
    inner = inner or sorted(file.name for file in path.glob("*") if file.suffix in _MODEL_SUFFIXES)
    hint = f"; did you mean {str(path / inner[-1])!r}?" if inner else ""
    raise NotFoundError(f"the folder has no {' or '.join(FILE_NAMES)}{hint}").at(str(path))


def read_saved_model(path: Path, tags: Iterable[str] | None = None) -> Graph:
    """The graph with these tags: by default the only one, or else the one tagged `serve`."""
    file = model_file(path)
    with opened(file) as stream:
        found = detect(stream, str(file))
        if found not in (Format.SAVED_MODEL, Format.SAVED_MODEL_TEXT):
            raise DataLossError("it is not a SavedModel; try tfir.load").at(str(file))
        is_text = found is Format.SAVED_MODEL_TEXT
        model = parse_message(stream.read(), messages.SavedModel, file, text=is_text)
    meta_graph = _choose(model.meta_graphs, tags, file)
    graph = _import(meta_graph, file)
    folder = file.absolute().parent
    assets = {
        full_name(asset.tensor_info.name): os.fsencode(folder / "assets" / asset.filename)
        for asset in _assets(meta_graph, file)
    }
    prefix = folder / "variables" / "variables"
    has_variables = any(node.op in VARIABLES for node in meta_graph.graph_def.node)
    restores = _restore(meta_graph, prefix, assets) if has_variables or _is_saved(prefix) else []
    graph.startup = [*restores, *((op, assets) for op in _init_ops(meta_graph))]
    return graph


def from_proto(meta_graph: Message, path: Path) -> Graph:
    """A `.meta` file's graph. It starts from the checkpoint of the same name, if there is one."""
    graph = _import(meta_graph, path)
    prefix = path.absolute().with_suffix("")
    if _is_saved(prefix):
        graph.startup = _restore(meta_graph, prefix, {})
    return graph


def _choose(meta_graphs: list[Message], tags: Iterable[str] | None, file: Path) -> Message:
    if not meta_graphs:
        raise DataLossError("the SavedModel holds no graph").at(str(file))
    if tags is None and len(meta_graphs) == 1:
        return meta_graphs[0]
    wanted = {"serve"} if tags is None else set(tags)
    for meta_graph in meta_graphs:
        if set(meta_graph.meta_info_def.tags) == wanted:
            return meta_graph
    choices = ", ".join(str(sorted(each.meta_info_def.tags)) for each in meta_graphs)
    raise NotFoundError(f"no graph has the tags {sorted(wanted)}; there is {choices}").at(str(file))


def _import(meta_graph: Message, file: Path) -> Graph:
    importer = Importer(meta_graph.graph_def, str(file))
    graph = Graph(importer.graph, importer)
    graph.folder = file.absolute().parent
    # Copies, because a live part of a message keeps the whole in memory.
    graph.signatures = {
        name: messages.SignatureDef.FromString(signature.SerializeToString())
        for name, signature in sorted(meta_graph.signature_def.items())
        if not name.startswith("__saved_model_")
    }
    return graph


def _is_saved(prefix: Path) -> bool:
    return os.path.exists(f"{prefix}.index")


def _restore(
    meta_graph: Message, prefix: Path, assets: dict[str, bytes]
) -> list[tuple[str, dict[str, bytes]]]:
    saver = meta_graph.saver_def
    feeds = assets | {full_name(saver.filename_tensor_name): os.fsencode(prefix)}
    return [(saver.restore_op_name, feeds)] if saver.restore_op_name else []


def _init_ops(meta_graph: Message) -> list[str]:
    """Three generations of exporters each name the op in a place of their own."""
    if _INIT_SIGNATURE in meta_graph.signature_def:
        return [info.name for info in meta_graph.signature_def[_INIT_SIGNATURE].outputs.values()]
    for name in _INIT_COLLECTIONS:
        if name in meta_graph.collection_def:
            return list(meta_graph.collection_def[name].node_list.value)
    return []


def _assets(meta_graph: Message, file: Path) -> list[Message]:
    if meta_graph.asset_file_def or _ASSET_COLLECTION not in meta_graph.collection_def:
        return list(meta_graph.asset_file_def)
    packed = meta_graph.collection_def[_ASSET_COLLECTION].any_list.value
    return [parse_message(p.value, messages.AssetFileDef, str(file), text=False) for p in packed]
