"""A compiler and runtime for TensorFlow graphs that needs no TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfir.compiler.builder.elements import Operation as Operation
    from tfir.compiler.builder.elements import Tensor as Tensor
    from tfir.compiler.builder.elements import Variable as Variable
    from tfir.compiler.composites import IndexedSlices as IndexedSlices
    from tfir.compiler.composites import IndexedSlicesValue as IndexedSlicesValue
    from tfir.compiler.composites import RaggedTensor as RaggedTensor
    from tfir.compiler.composites import RaggedTensorValue as RaggedTensorValue
    from tfir.compiler.composites import SparseTensor as SparseTensor
    from tfir.compiler.composites import SparseTensorValue as SparseTensorValue
    from tfir.compiler.extensions import register_kernel as register_kernel
    from tfir.compiler.extensions import register_op as register_op
    from tfir.compiler.formats import load as load
    from tfir.compiler.freezing import freeze as freeze
    from tfir.compiler.graph import Graph as Graph
    from tfir.compiler.inspection.difference import diff as diff
    from tfir.compiler.inspection.drawing import draw as draw
    from tfir.compiler.inspection.profiling import ProfilingSession as ProfilingSession
    from tfir.compiler.inspection.summary import summarize as summarize
    from tfir.compiler.session import Session as Session
    from tfir.dialects.proto.dtypes import DType as DType
    from tfir.dialects.proto.dtypes import as_dtype as as_dtype
    from tfir.passes.registry import register_pass as register_pass
    from tfir.runtime.conversions import (
        register_session_run_conversion_functions as register_session_run_conversion_functions,
    )

# Public names are imported on first use, so that `import tfir` costs nothing.
_MODULES = ("attr_values", "errors", "full_types", "proto", "saved_model")
_EXPORTS = {
    "compiler.builder.elements": ("Operation", "Tensor", "Variable"),
    "compiler.composites": (
        "IndexedSlices",
        "IndexedSlicesValue",
        "RaggedTensor",
        "RaggedTensorValue",
        "SparseTensor",
        "SparseTensorValue",
    ),
    "compiler.extensions": ("register_kernel", "register_op"),
    "compiler.formats": ("load",),
    "compiler.freezing": ("freeze",),
    "compiler.graph": ("Graph",),
    "compiler.inspection.difference": ("diff",),
    "compiler.inspection.drawing": ("draw",),
    "compiler.inspection.profiling": ("ProfilingSession",),
    "compiler.inspection.summary": ("summarize",),
    "compiler.session": ("Session",),
    "dialects.proto.dtypes": ("DType", "as_dtype"),
    "passes.registry": ("register_pass",),
    "runtime.conversions": ("register_session_run_conversion_functions",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = [*_HOMES, *_MODULES]


def _dtypes() -> Any:
    """`tfir.float32` and the like. They stay out of `__all__`, as `bool` is among them."""
    return importlib.import_module("tfir.dialects.proto.dtypes").DType.__members__


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"tfir.{name}")
    if name in _HOMES:
        return globals().setdefault(
            name, getattr(importlib.import_module(f"tfir.{_HOMES[name]}"), name)
        )
    if name.startswith("_") or name not in _dtypes():
        raise AttributeError(f"module 'tfir' has no attribute {name!r}")
    return _dtypes()[name]


def __dir__() -> list[str]:
    return [*__all__, *_dtypes()]
