"""Reading and writing models in every format."""

import os
from pathlib import Path

from tfir.compiler.graph import Graph


def load(path: str | os.PathLike[str]) -> Graph:
    return Graph.from_bytes(Path(path).read_bytes())
