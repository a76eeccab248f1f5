from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import attr_value, tfg
from tfir.dialects.tf_type import ResourceType, ShapeAttr, VariantType, tensor_type
from tfir.dialects.tfg import edit
from tfir.passes.rewriting import library
from tfir.passes.shapes.analysis import Analysis
from tfir.passes.shapes.calls import Program


@dataclass(frozen=True)
class InferShapes(ModulePass):
    """Write what is known of each value's shape into its type.

    A function's types hold for all of its callers, and a loop's for every iteration. Placeholders
    and variables are taken to have the shapes that they declare. Shapes that contradict each other
    in the graph are an error. With `annotate`, nodes also get the `_output_shapes` attribute, which
    is how a GraphDef carries shapes.
    """

    name = "infer-shapes"
    annotate: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions, graph = tfg.functions(op), tfg.find_graph(op)
        program = Program(functions)
        if graph is not None:
            fed, _ = tfg.Interface.of(op).find(graph)
            self._write(graph, program.visit_graph(graph, fed))
        called = {name for body in tfg.bodies(op) for name in library.mentioned(body)}
        for name, function in functions.items():
            if not function.is_generic and name not in called:
                program.visit_entry(function)
        for function, facts in program.analyses.items():
            self._write(function, facts)
            edit.refresh_function_type(function)

    def _write(self, body: tfg.GraphOp | tfg.FuncOp, facts: Analysis) -> None:
        for value, fact in facts.items():
            # The subtypes of a resource or a variant say more than its shape would.
            if fact.dtype is not None and not _has_subtypes(value):
                edit.set_type(value, tensor_type(fact.dtype, fact.shape))
        for node in tfg.nodes(body) if self.annotate else ():
            if node.outputs:
                shapes = [ShapeAttr(facts[value].shape) for value in node.outputs]
                node.attributes["_output_shapes"] = attr_value.from_python(shapes)


def _has_subtypes(value: SSAValue) -> bool:
    element = getattr(value.type, "element_type", None)
    return isinstance(element, ResourceType | VariantType) and bool(element.subtypes.data)
