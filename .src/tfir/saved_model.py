"""SavedModels: `load(folder).signatures["serving_default"](x=array)` gives a dict of arrays."""

from tfir.compiler.saved_model import SavedModel, Signature, TensorInfo, load

__all__ = ["SavedModel", "Signature", "TensorInfo", "load"]
