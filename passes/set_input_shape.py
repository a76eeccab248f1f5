from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import attr_value, tfg
from tfir.dialects.proto import shapes
from tfir.dialects.proto.errors import InvalidArgumentError, NotFoundError, suggestion
from tfir.dialects.proto.op_types import CHOICES, LOOPS, PLACEHOLDERS
from tfir.dialects.tf_type import ShapeAttr, dtype_of, shape_of, tensor_type
from tfir.dialects.tfg import edit
from tfir.passes.rewriting import library


@dataclass(frozen=True)
class SetInputShape(ModulePass):
    """Give a placeholder another shape, as in `set-input-shape{input=x shape=-1,224,224,3}`.

    A size of -1 is unknown, and `shape` alone is a scalar's. The shapes that were recorded for
    other values may no longer hold, and so are forgotten; `infer-shapes` finds them again.
    """

    name = "set-input-shape"
    input: str
    shape: tuple[int, ...]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        name, _ = tfg.split_tensor_name(self.input)
        graph = tfg.find_graph(op)
        nodes = {node.node_name: node for node in tfg.nodes(graph)} if graph else {}
        if name not in nodes:
            raise NotFoundError(f"{self.input!r} is not in the graph{suggestion(name, nodes)}")
        target = nodes[name]
        if target.op_type not in PLACEHOLDERS:
            message = "it is not a placeholder; feed it and run `prune` to make it one"
            raise target.locate(InvalidArgumentError(message))
        shape = shapes.from_dims(self.shape)
        functions = tfg.functions(op)
        called = [functions[name] for name in library.reachable(op)]
        for function in called:
            _forget_signature(function)
        for node in (*nodes.values(), *(node for each in called for node in tfg.nodes(each))):
            node.attributes.pop("_output_shapes", None)
            if "output_shapes" in node.attributes and node.op_type in (*CHOICES, *LOOPS):
                unknown = [ShapeAttr(None)] * len(node.outputs)
                node.attributes["output_shapes"] = attr_value.from_python(unknown)
            if node.op_type not in (*PLACEHOLDERS, "Const"):
                _forget(node.outputs)
        for function in called:
            if not function.is_generic:
                edit.refresh_function_type(function)
        target.attributes["shape"] = ShapeAttr(shape)
        edit.set_type(target.results[0], tensor_type(target.attrs["dtype"], shape))


def _forget_signature(function: tfg.FuncOp) -> None:
    _forget(function.arguments)
    library.forget_port_attrs(function, "tf._output_shapes")
    function.attributes.pop("tf._input_shapes", None)


def _forget(values: Iterable[SSAValue]) -> None:
    for value in values:
        if shape_of(value.type) is not None:
            edit.set_type(value, tensor_type(dtype_of(value.type)))
