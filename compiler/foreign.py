"""Files that are often mistaken for a TensorFlow graph, and what to do with each."""

import re

from tfir.dialects.proto.errors import DataLossError
from tfir.runtime import git_lfs

HEAD = 4096
"""How many of a file's first bytes tell what it is."""

_EXPORT = "load it in Keras, call model.export(folder), and give tfir that folder"
_UNPACK = "unpack it, and give tfir the model inside"
_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*+"

# How a file starts, what it then is, and the next step.
_KINDS = (
    (
        _TEXT_START + rb"(?i:<!doctype html|<html|<head|<\?xml|<!--)",
        "an HTML page, not the model",
        "download the raw file rather than the page that shows it",
    ),
    (
        rb"PK\x03\x04.{26}(?:metadata\.json|config\.json|model\.weights\.h5)",
        "a Keras model",
        _EXPORT,
    ),
    (rb"\x89HDF\r\n", "a Keras HDF5 file", _EXPORT),
    (rb"PK\x03\x04", "a zip archive", _UNPACK),
    (rb"\x1f\x8b", "a gzip archive", _UNPACK),
    (rb"BZh[1-9]|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!\x1a", "an archive", _UNPACK),
    (rb"[^\n].{255}\x00ustar", "a tar archive", _UNPACK),
    (
        rb"[^\n].\x00\x00TFL3",
        "a TFLite model",
        "run it with LiteRT, or give tfir the SavedModel that it was converted from",
    ),
    (rb"\x93NUMPY", "a NumPy array", "give it as a feed, not as the model"),
    (
        _TEXT_START + rb"model_checkpoint_path:",
        "the list of a folder's checkpoints",
        "give tfir the .meta file beside it",
    ),
    (
        _TEXT_START + rb'\{\s*"',
        "JSON, such as a Keras or TensorFlow.js model",
        "give tfir the SavedModel or frozen graph that it came from",
    ),
    (rb"\xff\xfe|\xfe\xff", "UTF-16 text", "save it as UTF-8"),
)
ONNX = "an ONNX model", "run it with ONNX Runtime, or give tfir the graph that it came from"


def refusal(what: str, next_step: str, name: str) -> DataLossError:
    return DataLossError(f"this is {what}; {next_step}").at(name)


def refuse_foreign(data: bytes, name: str) -> None:
    """Raise a `DataLossError` if a file that starts with `data` is empty or of a foreign kind."""
    if not data:
        raise DataLossError("the file is empty").at(name)
    if re.match(rb"\n.{1,300}\x12", data, re.DOTALL):
        return  # a node's name and then its op; compiling the patterns would slow every start
    git_lfs.refuse_pointer(data, name)
    for start, what, next_step in _KINDS:
        if re.match(start, data[:HEAD], re.DOTALL):
            raise refusal(what, next_step, name)
