"""The operations of `tfg`: graphs, functions, and the one open form that all nodes share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    IntegerAttr,
    LocationAttr,
    ModuleOp,
    StringAttr,
    UnitAttr,
    i32,
)
from xdsl.ir import (
    Attribute,
    Block,
    BlockArgument,
    Operation,
    OpResult,
    Region,
    SSAValue,
    SSAValues,
    Use,
)
from xdsl.irdl import traits_def
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator

from tfir.dialects import attr_value, locations
from tfir.dialects.proto.errors import OpError
from tfir.dialects.tf_type import CONTROL, OPAQUE_TENSOR, Version, VersionAttr
from tfir.dialects.tfg import signature

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

# The parts of a node that are not among its TensorFlow attributes all start with `_mlir_`.
NAME = "_mlir_name"
DEVICE = "_mlir_device"
ASSIGNED_DEVICE = "_mlir_assigned_device"
FULL_TYPE = "_mlir_fulltype"
DEBUG_INFO = "_mlir_debug_info"
"""The nodes that this one came from, each as `node` or `node@function`. It prints as `loc(...)`."""
OUTPUT_NAMES = "_mlir_outputs"
"""On a custom op in a function, the `arg:index` of each result: no `OpDef` gives their order."""

INDEXED_INPUTS = "_mlir_indexed_inputs"
"""The positions of the inputs that the GraphDef wrote as `x:0` rather than `x`."""
EMPTY_SHAPE = "_mlir_empty_shape"
"""Marks a placeholder whose unknown shape an old GraphDef wrote as `shape {}`."""

ARG_NAME = "tfg.name"
FUNC_ATTRS, FUNC_ATTR_ORDER = "tfg.func_attrs", "tfir.func_attr_order"
"""The attributes that a function declares, and their order if that is not the sorted one."""


def _count_data(operands: Sequence[SSAValue]) -> int:
    """Controls follow the data. Every control token has the one `CONTROL` class as its type."""
    count = len(operands)
    while count and type(operands[count - 1].type) is type(CONTROL):
        count -= 1
    return count


class TfgOp(Operation):
    """An op of this dialect. Its text is the business of `syntax`, which loads on first use."""

    @classmethod
    def parse(cls, parser: "Parser") -> Self:
        from tfir.dialects.syntax.parser import Parser

        op = Parser.parse_for(parser, cls)
        assert isinstance(op, cls)
        return op

    def print(self, printer: "Printer") -> None:
        from tfir.dialects.syntax.printer import Printer

        Printer.print_for(printer, self)


class TakesControls(TfgOp):
    """An op whose operands are data and then control tokens."""

    @property
    def inputs(self) -> tuple[SSAValue, ...]:
        operands = tuple(self._operands)
        return operands[: _count_data(operands)]

    @property
    def control_inputs(self) -> tuple[SSAValue, ...]:
        operands = tuple(self._operands)
        return operands[_count_data(operands) :]


class NodeOp(TakesControls):
    """A TensorFlow node. `node_class` makes the subclass for each op type.

    Nodes are never `Pure`: an unused one may be fetched, and two alike may be fed apart.
    """

    op_type: ClassVar[str]
    traits = traits_def()

    @classmethod
    def create(
        cls,
        *,
        operands: Sequence[SSAValue] = (),
        result_types: Sequence[Attribute] = (),
        properties: Mapping[str, Attribute] = {},
        attributes: Mapping[str, Attribute] = {},
        location: LocationAttr | None = None,
        successors: Sequence[Block] = (),
        regions: Sequence[Region] = (),
    ) -> Self:
        """As `Operation.create`, in a third of the time: loading a graph is mostly this."""
        node = object.__new__(cls)
        node._operands = SSAValues(operands)
        node._operand_uses = uses = tuple([Use(node, i) for i in range(len(operands))])
        for operand, use in zip(operands, uses, strict=True):
            operand.add_use(use)
        node.results = SSAValues([OpResult(t, node, i) for i, t in enumerate(result_types)])
        node.properties = dict(properties)
        node.attributes = dict(attributes)
        node.location = UNKNOWN_LOC if location is None else location
        node.parent = node._prev_op = node._next_op = None
        if successors:
            node.successors = successors
        for region in regions:
            node.add_region(region)
        return node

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

    def attributes_with_defaults(self) -> dict[str, Attribute]:
        declared = signature.find(self.op_type)
        return (declared.defaults if declared else {}) | self.attributes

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
    class_name = op_type if op_type.isidentifier() else "CustomOp"
    return type(class_name, (NodeOp,), {"name": f"tfg.{op_type}", "op_type": op_type})


class GraphOp(TfgOp):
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


class GetResultOp(TfgOp):
    """In a generic function, picks a tensor out of a node's one opaque result.

    With no `arg_name`, it picks one out of an argument that is a list.
    """

    name = "tfg.get_result"
    traits = traits_def()
    WHOLE = "tfir.whole"

    def __init__(self, source: SSAValue, arg_name: str, index: int | None) -> None:
        attributes = {"name": attr_value.string(arg_name), "number": IntegerAttr(index or 0, i32)}
        whole = {self.WHOLE: UnitAttr()} if index is None else {}
        super().__init__(
            operands=[source], result_types=[OPAQUE_TENSOR], attributes={**attributes, **whole}
        )

    @property
    def arg_name(self) -> str:
        return attr_value.text(self.attributes["name"])

    @property
    def index(self) -> int | None:
        """The place in the output argument; None stands for all of it."""
        number: int = attr_value.to_python(self.attributes["number"])
        return None if self.WHOLE in self.attributes else number


class ReturnOp(TakesControls):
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

    @property
    def control_attrs(self) -> list[Mapping[str, Attribute]]:
        return _dictionaries(self.attributes.get("control_ret_attrs"), len(self.control_inputs))


class FuncOp(TfgOp):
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

    @property
    def declared_results(self) -> tuple[Attribute, ...]:
        """The types in the signature. Those of the returned values need only be compatible."""
        function_type = self.attributes["function_type"]
        assert isinstance(function_type, FunctionType)
        return function_type.outputs.data

    @property
    def argument_attrs(self) -> list[Mapping[str, Attribute]]:
        return _dictionaries(self.attributes.get("arg_attrs"), len(self.block.args))[::2]

    @property
    def result_attrs(self) -> list[Mapping[str, Attribute]]:
        return _dictionaries(self.attributes.get("res_attrs"), len(self.declared_results))


def _dictionaries(listed: Attribute | None, count: int) -> list[Mapping[str, Attribute]]:
    """`count` dictionaries from an array of them, which may be absent."""
    found = map(attr_value.entries_of, attr_value.items_of(listed))
    return [*found, *[{}] * count][:count]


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


def identities(value: SSAValue) -> list[SSAValue]:
    """The value, and what it is before each Identity node in turn."""
    chain = [value]
    while node := producer(chain[-1], "Identity"):
        chain.append(node.inputs[0])
    return chain


def consumers(values: Iterable[SSAValue]) -> list[NodeOp]:
    """The nodes that use any of the values, each once."""
    users = dict.fromkeys(use.operation for value in values for use in value.uses)
    return [user for user in users if isinstance(user, NodeOp)]
