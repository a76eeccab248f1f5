"""Copying part of a graph into a function."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, SSAValue

from tfir.dialects import tfg
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.op_types import PLACEHOLDERS
from tfir.dialects.tf_type import dtype_of, shape_of, tensor_type
from tfir.runtime.planner import boundary, control_results, needed


def extract(
    name: str,
    feeds: Mapping[SSAValue, tuple[str, Attribute]] | Sequence[SSAValue],
    fetches: Sequence[SSAValue],
    targets: Sequence[tfg.NodeOp],
    nodes: Sequence[tfg.NodeOp] | None = None,
    on_copy: Callable[[tfg.NodeOp, tfg.NodeOp], None] | None = None,
) -> tfg.FuncOp:
    """A function of copies of `nodes`, or of all that the fetches and targets need.

    Control edges from other nodes are dropped. `feeds` may give the arguments' names and types.
    """
    if not isinstance(feeds, Mapping):
        feeds = {value: (f"argument_{n}", value.type) for n, value in enumerate(feeds)}
    results = {f"result_{n}": value.type for n, value in enumerate(fetches)}
    function = tfg.FuncOp(name, dict(feeds.values()), results)
    values: dict[SSAValue, SSAValue] = {}
    copies = {}
    for node in needed(list(feeds), fetches, targets) if nodes is None else nodes:
        copies[node] = copy = tfg.copy_node(node, ())
        values.update(zip(node.results, copy.results, strict=True))
        function.block.add_op(copy)
        if on_copy:
            on_copy(node, copy)
    values.update(zip(feeds, function.arguments, strict=True))
    for node, copy in copies.items():
        copy.operands = [values[value] for value in node.operands if value in values]
    controls = {f"target_{n}": copies[node].control for n, node in enumerate(targets)}
    function.block.add_op(tfg.ReturnOp([values[value] for value in fetches], controls))
    return function


def copy_function(
    function: tfg.FuncOp, on_copy: Callable[[tfg.NodeOp, tfg.NodeOp], None]
) -> tfg.FuncOp:
    """What runs of a function."""
    feeds, fetches, targets = boundary(function)
    nodes = needed(feeds, fetches, targets)
    copy = extract(function.sym_name, feeds, fetches, control_results(function), nodes, on_copy)
    copy.location = function.location
    return copy


def graph_to_function(module: ModuleOp) -> tfg.FuncOp:
    """Replace a module's graph by a function `main`, from its placeholders to its fetches."""
    graph, interface = tfg.find_graph(module), tfg.Interface.of(module)
    if graph is None or "main" in tfg.functions(module):
        raise InvalidArgumentError("the module must have a tfg.graph, and no function 'main'")
    fed, fetched = interface.find(graph)
    feeds: dict[SSAValue, tuple[str, Attribute]] = {}
    for node in (node for node in tfg.nodes(graph) if node in fed):
        value = node.outputs[0]
        shape = node.attrs["shape"] if node.op_type in PLACEHOLDERS else None
        feeds[value] = (
            node.node_name,
            tensor_type(dtype_of(value.type), shape_of(value.type) or shape),
        )
    ends = [node for node in tfg.nodes(graph) if node in fetched]
    fetches = [value for node in ends for value in node.outputs]
    main = extract("main", feeds, fetches, [node for node in ends if not node.outputs])
    main.location = graph.location
    module.body.block.insert_op_before(main, graph)
    tfg.erase_nodes([graph])
    tfg.Interface().attach(module)
    return main
