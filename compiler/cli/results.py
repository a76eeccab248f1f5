"""The results of a run as text, as JSON and as a .npz file."""

import math
from collections.abc import Iterator, Mapping
from io import BytesIO
from typing import Any

import numpy as np

from tfir.compiler.cli.feed_text import JOINED, LENGTHS
from tfir.compiler.terminal import printable
from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import as_dtype
from tfir.dialects.proto.tensors import Array
from tfir.runtime.handover import as_array

_LINE_WIDTH = 100


def to_lines(results: Mapping[str, Any]) -> Iterator[str]:
    """Floats have all the digits that tell them apart. NumPy abridges over 1,000 elements."""
    for name, value in results.items():
        array = as_array(value)
        yield f"{printable(name)}: {as_dtype(array.dtype)} {shapes.describe(array.shape)}"
        yield np.array2string(
            _in_stock_dtype(array),
            max_line_width=_LINE_WIDTH,
            floatmode="unique",
            formatter={"object": _quoted},
        )


def _quoted(string: Any) -> str:
    try:
        return repr(string.decode())
    except UnicodeDecodeError:
        return repr(string)


def to_json(results: Mapping[str, Any]) -> dict[str, Any]:
    """Nested lists. What JSON has no number for is a string: `"nan"`, `"-inf"`, `"(1+2j)"`."""
    return {name: _listed(_in_stock_dtype(as_array(value))) for name, value in results.items()}


def _listed(array: Array) -> Any:
    if array.dtype.kind in "biu" or (array.dtype.kind == "f" and np.isfinite(array).all()):
        return array.tolist()
    items = np.fromiter(map(_json_item, array.ravel().tolist()), object, array.size)
    return items.reshape(array.shape).tolist()


def _json_item(item: bytes | float | complex) -> str | float:
    if isinstance(item, bytes):
        return item.decode("utf-8", "surrogateescape")
    return item if isinstance(item, float) and math.isfinite(item) else str(item)


def to_npz(results: Mapping[str, Any]) -> bytes:
    """A file that `np.load` reads without unpickling."""
    import zipfile

    # `np.savez` takes the names as keywords, and so cannot save a result that is called `file`.
    with zipfile.ZipFile(stream := BytesIO(), "w") as archive:
        for name, value in results.items():
            for suffix, array in _storable(as_array(value)).items():
                with archive.open(f"{name}{suffix}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
    return stream.getvalue()


def _storable(array: Array) -> dict[str, Array]:
    if array.dtype != object:
        return {"": _in_stock_dtype(array)}
    strings = array.ravel().tolist()
    lengths = np.array([*map(len, strings)], np.int64).reshape(array.shape)
    # NumPy's own strings drop closing zero bytes, and pad every string to the longest.
    padded_size = lengths.max(initial=0) * lengths.size
    if padded_size > max(16 * lengths.sum(), 1 << 24) or any(s.endswith(b"\0") for s in strings):
        return {JOINED: np.frombuffer(b"".join(strings), np.uint8), LENGTHS: lengths}
    return {"": array.astype(bytes)}


def _in_stock_dtype(array: Array) -> Array:
    """bfloat16, int4 and the like, which NumPy alone does not know, widened exactly."""
    if array.dtype.type.__module__ == "numpy":
        return array
    return array.astype(np.float32 if as_dtype(array.dtype).is_floating else np.int8)
