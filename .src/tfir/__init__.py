"""A compiler and runtime for TensorFlow graphs that needs no TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfir import errors as errors
    from tfir import proto as proto
    from tfir.compiler.formats import load as load
    from tfir.compiler.graph import Graph as Graph
    from tfir.compiler.session import Session as Session

# Public names are imported on first use, so that `import tfir` costs nothing.
_MODULES = ("attr_values", "errors", "full_types", "proto", "saved_model")
_HOMES = {
    "Graph": "compiler.graph",
    "Session": "compiler.session",
    "load": "compiler.formats",
}

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"tfir.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'tfir' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"tfir.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
