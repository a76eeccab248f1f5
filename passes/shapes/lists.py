"""Shape rules for tensor lists and resource variables, which hold tensors of a known shape."""

from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.shapes import MAX_RANK, Shape
from tfir.dialects.tfg import NodeOp
from tfir.passes.shapes.facts import Fact
from tfir.passes.shapes.table import Outputs, rule


def _element_shape(given: Fact) -> Shape:
    """A scalar stands for an unknown rank, and -1 for an unknown dimension."""
    if not given.shape or len(given.shape) != 1 or given.shape[0] not in range(MAX_RANK):
        return None
    return tuple(None if size is None or size < 0 else size for size in given.partial_ints)


def _list(held: Shape, length: int | None) -> Fact:
    return Fact(DType.variant, (), held=held, length=length if (length or 0) >= 0 else None)


@rule("EmptyTensorList")
def empty(node: NodeOp, element_shape: Fact, limit: Fact) -> Outputs:
    return _list(_element_shape(element_shape), 0)


@rule("TensorListReserve")
def reserve(node: NodeOp, element_shape: Fact, count: Fact) -> Outputs:
    return _list(_element_shape(element_shape), count.only_int)


@rule("TensorListFromTensor")
def from_tensor(node: NodeOp, x: Fact, element_shape: Fact) -> Outputs:
    # Only the declared shape binds the elements that are set later.
    return _list(_element_shape(element_shape), x.shape[0] if x.shape else None)


@rule("TensorListSetItem")
def set_item(node: NodeOp, items: Fact, index: Fact, item: Fact) -> Outputs:
    return _list(items.held, None if node.attrs["resize_if_index_out_of_bounds"] else items.length)


@rule("TensorListPushBack")
def push_back(node: NodeOp, items: Fact, item: Fact) -> Outputs:
    return _list(items.held, None if items.length is None else items.length + 1)


@rule("TensorListPopBack")
def pop_back(node: NodeOp, items: Fact, element_shape: Fact) -> Outputs:
    return [_list(items.held, None if items.length is None else items.length - 1), items.held]


@rule("TensorListGetItem")
def get_item(node: NodeOp, items: Fact, index: Fact, element_shape: Fact) -> Outputs:
    return items.held


@rule("TensorListLength")
def length(node: NodeOp, items: Fact) -> Outputs:
    return Fact.of_ints(DType.int32, (), (items.length,))


@rule("TensorListStack")
def stack(node: NodeOp, items: Fact, element_shape: Fact) -> Outputs:
    held = shapes.merge(items.held, _element_shape(element_shape))
    count = node.attrs["num_elements"]
    return None if held is None else (count if count >= 0 else items.length, *held)


@rule("TensorListGather")
def gather(node: NodeOp, items: Fact, indices: Fact, element_shape: Fact) -> Outputs:
    held = shapes.merge(items.held, _element_shape(element_shape))
    is_vector = indices.shape is not None and len(indices.shape) == 1
    return None if held is None else (indices.dims[0] if is_vector else None, *held)


@rule("HashTableV2 VarHandleOp")
def handle(node: NodeOp) -> Outputs:
    # An assignment may give a variable another shape than it declares, so none is claimed.
    return ()


@rule("ReadVariableOp")
def read_variable(node: NodeOp, variable: Fact) -> Outputs:
    return variable.held
