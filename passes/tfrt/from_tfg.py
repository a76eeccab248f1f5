"""The pass `lower-tfg-to-tfrt`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, SymbolRefAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import attr_value, collector, locations, tfg
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import (
    InvalidArgumentError,
    NotFoundError,
    OpError,
    UnimplementedError,
    suggestion,
)
from tfir.dialects.proto.op_types import BARE_PLACEHOLDERS, PLACEHOLDERS, V1_CONTROL_FLOW
from tfir.dialects.tf_type import FuncAttr, ShapeAttr, TensorAttr, dtype_of
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.names import NamePool, node_names
from tfir.dialects.tfg.ops import DEVICE
from tfir.dialects.tfrt import control_flow
from tfir.dialects.tfrt.program import FALLBACK_INIT, RESOURCE_INIT
from tfir.passes.tfrt.emitting import Emitter, Kernels, Results
from tfir.passes.tfrt.to_tfg import ARGUMENT_MARKER

_ENTRY = "main"


@dataclass(frozen=True)
class LowerTfgToTfrt(ModulePass):
    """Turn a graph into a TFRT program of fallback ops, which can be written as BEF.

    @main takes a chain and the feeds, and returns the fetches: by default the placeholders, and the
    nodes that nothing uses. Nodes that the fetches do not need are dropped. Names are kept where
    lower-tfrt-to-tfg finds them again. TF1 control flow and reference variables are errors.
    """

    name = "lower-tfg-to-tfrt"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not any(isinstance(each, func.FuncOp) for each in op.ops):
            lower_to_tfrt(op)


def lower_to_tfrt(module: ModuleOp) -> None:
    """Lower a verified graph in place. On an error the module is left as it was."""
    if (graph := tfg.find_graph(module)) is None:
        raise InvalidArgumentError("there is no tfg.graph to lower").at(locations.where(module))
    with collector.paused():
        program = _Program(tfg.functions(module))
        try:
            program.add_graph(graph, tfg.Interface.of(module))
        except OpError as error:
            raise error.at(locations.where(graph)) from None
        functions = program.finish()
        for old in [*module.ops]:
            old.detach()
        module.body.block.add_ops(functions)
        tfg.Interface().attach(module)


class _Program:
    """Every function takes a chain and then its tensors, and so does it return them."""

    def __init__(self, library: Mapping[str, tfg.FuncOp]) -> None:
        self.library = library
        self.kernels = Kernels()
        self.effects = tfg.Effects(library)
        self._names = NamePool((_ENTRY, FALLBACK_INIT, RESOURCE_INIT))
        self._symbols: dict[Hashable, str] = {}
        self._pending: list[tfg.FuncOp] = []
        self._functions: list[func.FuncOp] = []

    def add_graph(self, graph: tfg.GraphOp, interface: tfg.Interface) -> None:
        names = node_names(tfg.nodes(graph))
        by_name = {name: node for node, name in names.items()}
        fed = dict.fromkeys(_fed_node(by_name, name) for name in interface.feeds)
        unused = [
            name for node, name in names.items() if not any(r.first_use for r in node.results)
        ]
        fetches = [value for name in interface.fetches or unused for value in _find(by_name, name)]
        fetched = [node for value in fetches if (node := tfg.producer(value))]
        nodes = tfg.needed_nodes(
            (node for node in fetched if node not in fed), {r for node in fed for r in node.results}
        )
        fed |= {node: None for node in nodes if node.op_type in BARE_PLACEHOLDERS}
        out = Emitter(self.kernels, _ENTRY, len(fed), graph.location)
        body = _Body(self, out, names, set(fetched))
        for node, argument in zip(fed, out.arguments, strict=True):
            body.add_feed(node, argument)
        body.add_nodes([node for node in nodes if node not in fed])
        results = [out.join([body[v]]) if tfg.is_control(v) else body[v] for v in fetches]
        self._functions.append(out.finish(results))

    def symbol(self, callee: Attribute) -> str:
        """The name of a library function's counterpart, which is made if it is not there yet."""
        name = _function_name(callee)
        if name not in self._symbols:
            if (function := self.library.get(name)) is None:
                raise NotFoundError(f"function {name!r} is not in the library")
            if function.is_generic:
                raise UnimplementedError(f"{name!r} is generic; run instantiate-functions first")
            self._symbols[name] = self._names.fresh(name)
            self._pending.append(function)
        return self._symbols[name]

    def loop_step(self, cond: str, body: str, node: tfg.NodeOp) -> str:
        """What `tfrt.while` calls: the body, and then the condition on its results."""
        if (cond, body) not in self._symbols:
            name = self._symbols[cond, body] = self._names.fresh(f"{body}_then_test")
            out = Emitter(self.kernels, name, len(node.inputs), node.location)
            chain, values = out.call(body, out.chain, out.arguments, len(node.inputs))
            chain, (going,) = out.call(cond, chain, values, 1)
            self._functions.append(out.finish([chain, *values, out.predicate(going)]))
        return self._symbols[cond, body]

    def finish(self) -> list[func.FuncOp]:
        while self._pending:
            self._add_function(self._pending.pop())
        return [self.kernels.finish(), *self._functions]

    def _add_function(self, function: tfg.FuncOp) -> None:
        name, arguments = self._symbols[function.sym_name], function.arguments
        out = Emitter(self.kernels, name, len(arguments), function.location)
        body = _Body(self, out, {node: node.node_name for node in tfg.nodes(function)}, set())
        body.update(zip(arguments, out.arguments, strict=True))
        body.update(zip(function.argument_controls, out.arguments, strict=True))
        # As in TensorFlow, a function's stateful nodes run though nothing needs them.
        ends = [*function.terminator.control_inputs]
        ends += [node.control for node in tfg.nodes(function) if self.effects(node)]
        roots = map(tfg.producer, (*function.terminator.inputs, *ends))
        body.add_nodes(tfg.needed_nodes(filter(None, roots)))
        chain = out.join([body[value] for value in ends])
        self._functions.append(out.finish([chain, *(body[v] for v in function.terminator.inputs)]))


def _function_name(callee: Attribute) -> str:
    function = attr_value.to_python(callee)
    if not isinstance(function, FuncAttr):
        raise InvalidArgumentError(f"expected a function, got {attr_value.summarize(callee)}")
    return function.symbol.data


def _find(nodes: Mapping[str, tfg.NodeOp], name: str) -> Sequence[SSAValue]:
    """The tensor of that name. A node stands for all its outputs or, having none, its control."""
    node_name, index = tfg.split_tensor_name(name)
    node = nodes.get(node_name)
    if node is None or (index is not None and index >= len(node.outputs)):
        hint = "" if node else suggestion(node_name, nodes)
        raise NotFoundError(f"{name!r} is not in the graph{hint}")
    return (node.outputs or [node.control]) if index is None else [node.outputs[index]]


def _fed_node(nodes: Mapping[str, tfg.NodeOp], name: str) -> tfg.NodeOp:
    node = tfg.producer(_find(nodes, name)[0])
    assert node is not None
    if len(node.outputs) != 1:
        raise node.locate(UnimplementedError("a fed node must have one output to be an argument"))
    return node


class _Body(dict[SSAValue, SSAValue]):
    """The counterpart of each value in a graph or function.

    That of a control token is a chain, or any value that is ready once the node has run.
    """

    def __init__(
        self,
        program: _Program,
        out: Emitter,
        names: Mapping[tfg.NodeOp, str],
        fetched: set[tfg.NodeOp],
    ) -> None:
        super().__init__()
        self._program, self._out, self._names, self._fetched = program, out, names, fetched

    def add_feed(self, node: tfg.NodeOp, argument: SSAValue) -> None:
        is_placeholder = node.op_type in PLACEHOLDERS
        shape = ShapeAttr(node.attrs["shape"] if is_placeholder else None)
        attrs = {"dtype": _dtypes(node)[0], "shape": shape}
        try:
            _, (value,) = self._out.execute(
                ARGUMENT_MARKER, attrs, None, [argument], 1, self._names[node]
            )
        except OpError as error:
            raise node.locate(error) from None
        self.update(dict.fromkeys(node.results, value))

    def add_nodes(self, nodes: Sequence[tfg.NodeOp]) -> None:
        for node in nodes:  # before any is lowered, since the nodes of a TF1 loop have no order
            _check_supported(node)
        for node in nodes:
            self._out.location = node.location
            try:
                chain, outputs = self._lower(node)
            except OpError as error:
                raise node.locate(error) from None
            self.update(zip(node.outputs, outputs, strict=True))
            self[node.control] = chain or outputs[0]

    def _lower(self, node: tfg.NodeOp) -> Results:
        out, name, count = self._out, self._names[node], len(node.outputs)
        inputs = [self[value] for value in node.inputs]
        controls = [self[value] for value in node.control_inputs]
        chain = None
        if controls or not count or self._program.effects(node):
            chain = out.join(controls)
        value = node.attributes.get("value")
        if node.op_type == "Const" and isinstance(value, TensorAttr):
            outputs: Sequence[SSAValue] = [out.constant(value)]
        elif rule := self._control_flow(node):
            chain, outputs = rule(self, node, chain or out.chain, inputs)
        else:
            device = attr_value.text(node.attributes.get(DEVICE))
            return out.execute(node.op_type, self._attrs(node), chain, inputs, count, name, device)
        # These ops have no room for a name, and a constant has none for a chain either.
        if node in self._fetched or (controls and node.op_type == "Const"):
            dtypes = _dtypes(node)
            op_type = {0: "NoOp", 1: "Identity"}.get(count, "IdentityN")
            attrs = {"T": dtypes[0] if count == 1 else dtypes} if count else {}
            return out.execute(op_type, attrs, chain, outputs, count, name)
        return chain, outputs

    def _attrs(self, node: tfg.NodeOp) -> dict[str, Attribute]:
        attrs = {k: v for k, v in node.attributes.items() if not k.startswith("_mlir_")}
        for name, value in attrs.items():
            if isinstance(value, FuncAttr | SymbolRefAttr) and not name.startswith("_"):
                symbol = _function_name(value) and self._program.symbol(value)
                attrs[name] = attr_value.function(symbol)
        return attrs

    def _control_flow(self, node: tfg.NodeOp) -> "_Rule | None":
        if signature.find(node.op_type) is None and node.op_type in self._program.library:
            return _Body._call
        return _CONTROL_FLOW.get(node.op_type.removeprefix("Stateless").removeprefix("Stateful"))

    def _symbols(self, node: tfg.NodeOp, *names: str) -> list[str]:
        return [self._program.symbol(node.attributes[name]) for name in names]

    def _call(self, node: tfg.NodeOp, chain: SSAValue, inputs: Sequence[SSAValue]) -> Results:
        callee = self._program.symbol(next(tfg.callees(node)))
        return self._out.call(callee, chain, inputs, len(node.outputs))

    def _if(self, node: tfg.NodeOp, chain: SSAValue, inputs: Sequence[SSAValue]) -> Results:
        then, otherwise = map(SymbolRefAttr, self._symbols(node, "then_branch", "else_branch"))
        operands = [self._out.predicate(inputs[0]), chain, *inputs[1:]]
        attributes = {"a_true_fn": then, "b_false_fn": otherwise}
        return self._out.chained(control_flow.CondOp, operands, len(node.outputs), attributes)

    def _case(self, node: tfg.NodeOp, chain: SSAValue, inputs: Sequence[SSAValue]) -> Results:
        branches = ArrayAttr(SymbolRefAttr(self._program.symbol(f)) for f in node.attrs["branches"])
        operands = [self._out.to_int32(inputs[0]), chain, *inputs[1:]]
        attributes = {"branches": branches}
        return self._out.chained(control_flow.CaseOp, operands, len(node.outputs), attributes)

    def _while(self, node: tfg.NodeOp, chain: SSAValue, inputs: Sequence[SSAValue]) -> Results:
        cond, body = self._symbols(node, "cond", "body")
        chain, (going,) = self._out.call(cond, chain, inputs, 1)
        attributes = {
            "body_fn": SymbolRefAttr(self._program.loop_step(cond, body, node)),
            "parallel_iterations": attr_value.integer(node.attrs["parallel_iterations"]),
        }
        operands = [self._out.predicate(going), chain, *inputs]
        return self._out.chained(control_flow.WhileOp, operands, len(inputs), attributes)


_Rule = Callable[[_Body, tfg.NodeOp, SSAValue, Sequence[SSAValue]], Results]
_CONTROL_FLOW: dict[str, _Rule] = {
    "PartitionedCall": _Body._call,
    "If": _Body._if,
    "Case": _Body._case,
    "While": _Body._while,
}


def _dtypes(node: tfg.NodeOp) -> list[DType]:
    dtypes = [dtype for value in node.outputs if (dtype := dtype_of(value.type))]
    if len(dtypes) != len(node.outputs):
        raise node.locate(UnimplementedError("the dtypes of its outputs are not known"))
    return dtypes


def _check_supported(node: tfg.NodeOp) -> None:
    declared = signature.find(node.op_type)
    if node.op_type in V1_CONTROL_FLOW:
        cause = "TFRT has no TF1 control flow; run functionalize-control-flow first"
    elif declared is not None and (declared.takes_references or declared.gives_references):
        cause = "TFRT has no reference variables; freeze the model first"
    else:
        return
    raise node.locate(UnimplementedError(cause))
