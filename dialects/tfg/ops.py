"""The operations of `tfg`: graphs, functions, and the one open form that all nodes share."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, ModuleOp, StringAttr
from xdsl.ir import Attribute, Block, BlockArgument, Operation, OpResult, Region, SSAValue
from xdsl.irdl import traits_def
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator

from tfir.dialects import attr_value, locations
from tfir.dialects.proto.errors import OpError
from tfir.dialects.tf_type import CONTROL, Version, VersionAttr
from tfir.dialects.tfg import signature

NAME = "_mlir_name"
DEVICE = "_mlir_device"
FULL_TYPE = "_mlir_fulltype"
ARG_NAME = "tfg.name"


def _count_data(operands: Sequence[SSAValue]) -> int:
    """Controls follow the data. Every control token has the one `CONTROL` class as its type."""
    count = len(operands)
    while count and type(operands[count - 1].type) is type(CONTROL):
        count -= 1
    return count


class _TakesControls(Operation):
    """An op whose operands are data and then control tokens."""

    @property
    def inputs(self) -> tuple[SSAValue, ...]:
        operands = tuple(self._operands)
        return operands[: _count_data(operands)]

    @property
    def control_inputs(self) -> tuple[SSAValue, ...]:
        operands = tuple(self._operands)
        return operands[_count_data(operands) :]


class NodeOp(_TakesControls):
    """A TensorFlow node. `node_class` makes the subclass for each op type.

    Nodes are never `Pure`: an unused one may be fetched, and two alike may be fed apart.
    """

    op_type: ClassVar[str]
    traits = traits_def()

    @property
    def node_name(self) -> str:
        return attr_value.text(self.attributes.get(NAME))

    @node_name.setter
    def node_name(self, name: str) -> None:
        self.attributes[NAME] = attr_value.string(name)

    @property
    def outputs(self) -> tuple[OpResult, ...]:
        return tuple(self.results)[:-1]

    @property
    def control(self) -> OpResult:
        return self.results[-1]

    @property
    def attrs(self) -> "Attrs":
        return Attrs(self)

    def locate(self, error: OpError) -> OpError:
        """Add this node's name and place to an error."""
        return error.at(locations.where(self), self.node_name, self.op_type)


class Attrs(Mapping[str, Any]):
    """A node's attributes as Python values, its op's defaults included."""

    def __init__(self, node: NodeOp) -> None:
        self._attributes = node.attributes
        declared = signature.find(node.op_type)
        self._defaults = declared.defaults if declared else {}

    def __getitem__(self, name: str) -> Any:
        attribute = self._attributes.get(name)
        return attr_value.to_python(self._defaults[name] if attribute is None else attribute)

    def __contains__(self, name: object) -> bool:
        return name in self._attributes or name in self._defaults

    def __iter__(self) -> Iterator[str]:
        return (n for n in self._defaults | self._attributes if not n.startswith("_mlir_"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


@cache
def node_class(op_type: str) -> type[NodeOp]:
    return type(op_type, (NodeOp,), {"name": f"tfg.{op_type}", "op_type": op_type})


class GraphOp(Operation):
    """The top-level nodes of a GraphDef. They may stand in any order."""

    name = "tfg.graph"
    traits = traits_def(NoTerminator(), IsolatedFromAbove())

    def __init__(self, version: Version) -> None:
        super().__init__(attributes={"version": VersionAttr(version)}, regions=[Region(Block())])

    @property
    def block(self) -> Block:
        return self.regions[0].block

    @property
    def version(self) -> Version:
        version = self.attributes["version"]
        assert isinstance(version, VersionAttr)
        return version.data


class ReturnOp(_TakesControls):
    """Ends a function with its results, and the nodes that must run though no result needs them."""

    name = "tfg.return"
    traits = traits_def(IsTerminator())

    def __init__(
        self, values: Sequence[SSAValue], controls: Mapping[str, SSAValue] | None = None
    ) -> None:
        controls = controls or {}
        super().__init__(
            operands=[*values, *controls.values()],
            attributes={"control_ret_attrs": _named(list(controls))},
        )


class FuncOp(Operation):
    """A library function. Its block's arguments alternate between data and a control token."""

    name = "tfg.func"
    traits = traits_def(IsolatedFromAbove())

    def __init__(
        self, name: str, arguments: Mapping[str, Attribute], results: Mapping[str, Attribute]
    ) -> None:
        """An empty body, for the named types. The caller adds the nodes and the return."""
        arg_types = [each for data in arguments.values() for each in (data, CONTROL)]
        attributes = {
            "sym_name": StringAttr(name),
            "function_type": FunctionType.from_lists(arg_types, list(results.values())),
            "arg_attrs": _named([each for data in arguments for each in (data, None)]),
            "res_attrs": _named(list(results)),
        }
        super().__init__(attributes=attributes, regions=[Region(Block(arg_types=arg_types))])

    @property
    def sym_name(self) -> str:
        return attr_value.text(self.attributes["sym_name"])

    @property
    def block(self) -> Block:
        return self.regions[0].block

    @property
    def arguments(self) -> tuple[BlockArgument, ...]:
        return self.block.args[::2]

    @property
    def argument_controls(self) -> tuple[BlockArgument, ...]:
        return self.block.args[1::2]

    @property
    def terminator(self) -> ReturnOp:
        assert isinstance(self.block.last_op, ReturnOp)
        return self.block.last_op

    @property
    def is_generic(self) -> bool:
        return "generic" in self.attributes


def _named(names: Sequence[str | None]) -> Attribute:
    return ArrayAttr(DictionaryAttr({ARG_NAME: attr_value.string(n)} if n else {}) for n in names)


def find_graph(module: ModuleOp) -> GraphOp | None:
    return next((op for op in module.ops if isinstance(op, GraphOp)), None)


def functions(module: ModuleOp) -> dict[str, FuncOp]:
    return {op.sym_name: op for op in module.ops if isinstance(op, FuncOp)}


def bodies(module: ModuleOp) -> list[GraphOp | FuncOp]:
    """The graph and the functions that are not generic: what a pass rewrites."""
    return [
        op
        for op in module.ops
        if isinstance(op, GraphOp) or (isinstance(op, FuncOp) and not op.is_generic)
    ]


def nodes(within: Operation, *op_types: str) -> list[NodeOp]:
    """The nodes at any depth inside an op; only those of `op_types`, if any are given."""
    return [
        op
        for op in within.walk()
        if isinstance(op, NodeOp) and (not op_types or op.op_type in op_types)
    ]


def producer(value: SSAValue, *op_types: str) -> NodeOp | None:
    """The node that makes a value, if there is one and it is of one of `op_types` (or any)."""
    node = value.owner
    return node if isinstance(node, NodeOp) and (not op_types or node.op_type in op_types) else None
