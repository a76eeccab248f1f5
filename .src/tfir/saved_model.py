"""SavedModels: `load(folder).signatures["serving_default"](x=array)` gives a dict of arrays."""

from tfir.compiler.saved_model import SavedModel, Signature, load
from tfir.compiler.signature_defs import TensorInfo

__all__ = ["SavedModel", "Signature", "TensorInfo", "load"]
