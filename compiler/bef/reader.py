"""The bytes of a .bef file to a TFRT program."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue, TypeAttribute

from tfir.compiler.bef import attributes, kernels, layout
from tfir.compiler.bef.functions import Body, Kernel, read_body
from tfir.compiler.bef.layout import Cursor, FunctionKind, Section, StringTable, corrupt
from tfir.compiler.bef.locations import LocationReader
from tfir.dialects import collector, locations, tfrt
from tfir.dialects.proto.errors import OpError, UnimplementedError
from tfir.dialects.tfrt import attr_kinds, dtypes
from tfir.dialects.tfrt.base import InvalidOpError, KernelOp, undeclared_op
from tfir.dialects.tfrt.control_flow import ReturnOp
from tfir.dialects.tfrt.types import PLAIN_TYPES

T = TypeVar("T")

_COMMON_TYPES = {str(t): t for t in (*PLAIN_TYPES.values(), *(row.type for row in dtypes.ROWS))}


def read(data: bytes, path: str | None = None) -> ModuleOp:
    """The verified program in a file. A fault in the file is a `DataLossError` with its offset."""
    try:
        with collector.paused():
            module = _Reader(data).module()
    except OpError as error:
        raise error.at(path) from None
    if path is not None:
        module.location = locations.in_file(path)
    return module


class _Function(NamedTuple):
    """An entry of the function index. One without a name is a region of some kernel."""

    position: int
    kind: FunctionKind
    offset: int
    name: str
    inputs: Sequence[Attribute]
    outputs: Sequence[Attribute]


class _Notes(NamedTuple):
    """What the optional sections say of one body."""

    attribute_names: Sequence[Sequence[str]] | None
    register_types: Sequence[Attribute] | None


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._sections = sections = layout.split_sections(data)
        self._strings = StringTable(sections[Section.STRINGS])
        self._locations = LocationReader(
            sections[Section.LOCATION_STRINGS], sections[Section.LOCATIONS]
        )
        self._op_classes = [_op_class(*entry) for entry in self._names(Section.KERNELS)]
        self._types = [_parse_type(*entry) for entry in self._names(Section.TYPES)]
        self._kinds = self._read_kinds()
        self._attributes: dict[tuple[int, int], Attribute] = {}
        index = sections[Section.FUNCTION_INDEX]
        self._functions = [self._read_index_entry(index) for _ in range(index.count())]
        self._bodies = self._read_bodies()
        self._notes = self._read_notes()
        for section in (Section.FUNCTION_INDEX, *layout.OPTIONAL_SECTIONS):
            if section in sections:
                sections[section].expect_end()
        self._unclaimed = {number for number, f in enumerate(self._functions) if not f.name}
        self._positions: dict[Operation, int] = {}

    # The tables

    def _names(self, section: Section) -> list[tuple[int, str]]:
        """Each name that a section lists, after its position."""
        cursor = self._sections[section]
        names = [(cursor.position, self._strings.read(cursor)) for _ in range(cursor.count())]
        cursor.expect_end()
        if len({name for _, name in names}) != len(names):
            raise corrupt(cursor.start, f"{section} lists a name twice")
        return names

    def _read_types(self, cursor: Cursor) -> list[Attribute]:
        position = cursor.position
        return [_pick(self._types, index, "type", position) for index in cursor.counted()]

    def _read_kinds(self) -> dict[int, int] | None:
        if (cursor := self._sections.get(Section.ATTRIBUTE_KINDS)) is None:
            return None
        return {cursor.varint(): cursor.varint() for _ in range(cursor.count())}

    def _read_index_entry(self, cursor: Cursor) -> _Function:
        position, kind, offset = cursor.position, cursor.byte(), cursor.varint()
        name = self._strings.read(cursor)
        if kind > max(FunctionKind) or (kind == FunctionKind.NATIVE and not name):
            raise corrupt(position, f"{kind} is not a kind that this function can be")
        inputs, outputs = self._read_types(cursor), self._read_types(cursor)
        return _Function(position, FunctionKind(kind), offset, name, inputs, outputs)

    def _read_bodies(self) -> dict[int, Body]:
        section, bodies = self._sections[Section.FUNCTIONS], {}
        for number, function in enumerate(self._functions):
            if function.kind is not FunctionKind.NATIVE:
                cursor = section.at(function.offset, function.position)
                bodies[number] = read_body(cursor, len(function.inputs), len(function.outputs))
                section.charge(cursor)
        return bodies

    def _read_notes(self) -> dict[int, _Notes]:
        names = self._sections.get(Section.ATTRIBUTE_NAMES)
        types = self._sections.get(Section.REGISTER_TYPES)
        for cursor in filter(None, (names, types)):
            _expect_count(cursor, len(self._bodies), "functions")
        return {
            number: _Notes(
                None if names is None else self._read_attribute_names(names, body),
                None if types is None else self._read_register_types(types, body),
            )
            for number, body in self._bodies.items()
        }

    def _read_attribute_names(self, cursor: Cursor, body: Body) -> list[list[str]]:
        _expect_count(cursor, 1 + len(body.kernels), "kernels")
        return [[self._strings.read(cursor) for _ in k.attributes] for k in body.kernels]

    def _read_register_types(self, cursor: Cursor, body: Body) -> list[Attribute]:
        position, types = cursor.position, self._read_types(cursor)
        if len(types) != body.register_count:
            raise corrupt(position, f"{len(types)} types for {body.register_count} registers")
        return types

    # The program

    def module(self) -> ModuleOp:
        named = [number for number, function in enumerate(self._functions) if function.name]
        module = ModuleOp([*map(self._function, named)])
        for number in self._unclaimed:
            raise corrupt(self._functions[number].position, "no kernel has this region")
        try:
            tfrt.verify_program(module)
        except InvalidOpError as error:
            raise corrupt(self._positions[error.op], error.detail) from None
        return module

    def _function(self, number: int) -> FuncOp:
        function = self._functions[number]
        if function.kind is FunctionKind.NATIVE:
            op = FuncOp.external(function.name, function.inputs, function.outputs)
            op.attributes[layout.NATIVE_ATTRIBUTE] = UnitAttr()
        else:
            op = FuncOp(function.name, (function.inputs, function.outputs), self._region(number, 0))
            body = self._bodies[number]
            op.location = self._locations.at(body.location, body.position)
        if function.kind is FunctionKind.SYNC:
            op.attributes[layout.SYNC_ATTRIBUTE] = UnitAttr()
        self._positions[op] = function.position
        return op

    def _region(self, number: int, depth: int) -> Region:
        function, body = self._functions[number], self._bodies[number]
        names, types = self._notes[number]
        if depth > layout.MAX_NESTING:
            raise corrupt(body.position, f"regions are nested over {layout.MAX_NESTING} deep")
        block = Block(arg_types=function.inputs)
        values: dict[int, SSAValue] = dict(zip(body.arguments, block.args, strict=True))
        for index, kernel in enumerate(body.kernels):
            op = self._op(
                kernel,
                [values[register] for register in kernel.operands],
                None if names is None else names[index],
                None if types is None else [types[register] for register in kernel.results],
                depth,
            )
            block.add_op(op)
            values.update(zip(kernel.results, op.results, strict=True))
        results = [values[register] for register in body.results]
        if [value.type for value in results] != function.outputs or (
            types is not None
            and [types[register] for register in body.arguments] != function.inputs
        ):
            raise corrupt(function.position, "the function's registers do not fit its signature")
        block.add_op(ReturnOp.create(operands=results))
        return Region(block)

    def _op(
        self,
        kernel: Kernel,
        operands: Sequence[SSAValue],
        attribute_names: Sequence[str] | None,
        result_types: Sequence[Attribute] | None,
        depth: int,
    ) -> Operation:
        position = kernel.position
        op_class = _pick(self._op_classes, kernel.code, "kernel", position)
        used = [_pick(self._functions, index, "function", position) for index in kernel.functions]
        regions = []
        for number, function in zip(kernel.functions, used, strict=True):
            if not function.name:
                if number not in self._unclaimed:
                    raise corrupt(position, f"region {number} already belongs to a kernel")
                self._unclaimed.remove(number)
                regions.append(self._region(number, depth + 1))
        if result_types is None:
            returned = used[-1].outputs if used else ()
            result_types = kernels.result_types(op_class, len(kernel.results), returned)
            if result_types is None:
                raise _unknown(kernel, op_class, "result types")
        op = op_class.create(
            operands=operands,
            result_types=result_types,
            attributes=self._kernel_attributes(kernel, op_class, attribute_names)
            | kernels.function_attributes(op_class, [f.name for f in used if f.name]),
            location=self._locations.at(kernel.location, position),
            regions=regions,
        )
        self._positions[op] = position
        if isinstance(op, KernelOp):
            try:
                op.verify(verify_nested_ops=False)
            except InvalidOpError as error:
                raise corrupt(position, error.detail) from None
        return op

    def _kernel_attributes(
        self, kernel: Kernel, op_class: type[Operation], names: Sequence[str] | None
    ) -> dict[str, Attribute]:
        kinds = self._kinds
        known = kernels.stored_attributes(op_class, len(kernel.attributes))
        names = [*known] if names is None else names
        if len(names) != len(kernel.attributes) or (kinds is None and names != [*known]):
            raise _unknown(kernel, op_class, "attributes")
        if len(set(names)) != len(names):
            raise corrupt(kernel.position, "the kernel has two attributes of one name")
        found = {}
        for name, offset in zip(names, kernel.attributes, strict=True):
            if kinds is not None and offset not in kinds:
                raise corrupt(kernel.position, f"no attribute is listed at {offset}")
            kind = known[name] if kinds is None else kinds[offset]
            found[name] = self._attribute(offset, kind, kernel.position)
        return found

    def _attribute(self, offset: int, kind: int, source: int) -> Attribute:
        if (offset, kind) not in self._attributes:
            section = self._sections[Section.ATTRIBUTES]
            cursor = section.at(offset, source)
            attribute = attributes.decode(cursor, kind)
            section.charge(cursor)
            # All empty lists have the same bytes, and `[]` is the one that MLIR can write.
            if self._kinds is None and attr_kinds.is_list(attribute):
                attribute = ArrayAttr(attr_kinds.elements(attribute))
            self._attributes[offset, kind] = attribute
        return self._attributes[offset, kind]


def _pick(items: Sequence[T], index: int, what: str, source: int) -> T:
    if index >= len(items):
        raise corrupt(source, f"there is no {what} {index}; the file lists {len(items)}")
    return items[index]


def _expect_count(cursor: Cursor, expected: int, what: str) -> None:
    position = cursor.position
    if (count := cursor.varint()) != expected:
        raise corrupt(position, f"{cursor.name} lists {count} {what} where there are {expected}")


def _op_class(position: int, name: str) -> type[Operation]:
    """A kernel of another dialect is kept as it is, like an undeclared one."""
    if not layout.is_kernel_name(name):
        raise corrupt(position, f"{name[:80]!r} is not the name of a kernel")
    return tfrt.op_class(name) or undeclared_op(name)


def _parse_type(position: int, text: str) -> Attribute:
    if text in _COMMON_TYPES:
        return _COMMON_TYPES[text]
    from tfir.dialects import syntax

    try:
        parsed = syntax.parse_attribute(text, syntax.Context(allow_unregistered=True))
    except OpError:
        parsed = None
    if not isinstance(parsed, TypeAttribute):
        raise corrupt(position, f"{text[:80]!r} is not a type")
    return parsed


def _unknown(kernel: Kernel, op_class: type[Operation], what: str) -> OpError:
    return UnimplementedError(
        f"at offset {kernel.position}: the {what} of this {op_class.name} are not known, "
        "and the file lacks the optional sections that would give them"
    )
