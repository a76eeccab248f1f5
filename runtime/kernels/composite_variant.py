"""Ops that pack the tensors of an extension type into a variant, as `map_fn` needs them."""

from collections.abc import Callable, Sequence

import attrs
from google.protobuf.message import DecodeError

from tfir.dialects.proto import messages
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require
from tfir.runtime.kernels.registry import Kernel, as_bytes, kernel
from tfir.runtime.kernels.variants import Variant, variant_of


@attrs.frozen(eq=False)
class CompositeVariant(Variant):
    kind = "composite tensor"
    spec_class: int
    components: tuple[Array, ...]

    def map(self, function: Callable[[Array], Array]) -> "CompositeVariant":
        return CompositeVariant(self.spec_class, tuple(map(function, self.components)))

    def add(self, other: "CompositeVariant") -> "CompositeVariant":
        raise InvalidArgumentError("composite tensors cannot be added")


def _spec_class(metadata: str) -> int:
    """The metadata's only field, number 1, is a TypeSpecProto. TensorFlow checks just its class."""
    from google.protobuf.wrappers_pb2 import BytesValue

    try:
        spec = BytesValue.FromString(as_bytes(metadata)).value
        return int(messages.TypeSpecProto.FromString(spec).type_spec_class)
    except DecodeError:
        raise InvalidArgumentError("the metadata does not hold a type spec") from None


@kernel("CompositeTensorVariantFromComponents")
def from_components(*, metadata: str) -> Kernel:
    spec_class = _spec_class(metadata)
    return lambda *components: CompositeVariant(spec_class, components)


@kernel("CompositeTensorVariantToComponents")
def to_components(*, metadata: str, Tcomponents: Sequence[DType]) -> Kernel:
    spec_class, dtypes = _spec_class(metadata), [dtype.numpy for dtype in Tcomponents]

    def run(encoded: Array) -> Sequence[Array]:
        found = variant_of(encoded.ravel()[:1], CompositeVariant)
        require(found.spec_class == spec_class, "the composite tensor is of another class")
        require([x.dtype for x in found.components] == dtypes, "its components are of other types")
        return found.components

    return run
