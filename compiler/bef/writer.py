"""A TFRT program to the bytes of a .bef file."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, SymbolRefAttr, UnregisteredOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, Region, SSAValue

from tfir.compiler.bef import attributes, layout
from tfir.compiler.bef.layout import FunctionKind, Section, counted, varint, varints
from tfir.compiler.bef.locations import LocationWriter
from tfir.dialects import collector, tfrt
from tfir.dialects.proto.errors import InvalidArgumentError, OpError, ResourceExhaustedError
from tfir.dialects.tfrt.base import invalid, locate
from tfir.dialects.tfrt.carrier import AttrCarrierOp
from tfir.dialects.tfrt.fallback import COST
from tfir.dialects.tfrt.program import returned


def write(module: ModuleOp, *, optional_sections: bool = True) -> bytes:
    """The file for a verified program. Without its optional sections, only tools lose out."""
    tfrt.verify_program(module)
    with collector.paused():
        writer = _Writer(module)
        sections = writer.sections()
    if not optional_sections:
        sections = {s: data for s, data in sections.items() if s not in layout.OPTIONAL_SECTIONS}
    alignments = {Section.ATTRIBUTES: writer.attributes.alignment, Section.FUNCTIONS: 4}
    return layout.join_sections(sections, alignments)


class _AttributeSection:
    """Each distinct attribute once, in order of first use."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.alignment = 1
        self.offsets: dict[attributes.Encoded, int] = {}
        # The module keeps the attributes alive, and most are shared between ops.
        self._by_identity: dict[int, int] = {}

    def add(self, attribute: Attribute) -> int:
        if id(attribute) not in self._by_identity:
            encoded = attributes.encode(attribute)
            if encoded not in self.offsets:
                self.offsets[encoded] = encoded.append_to(self.data)
                self.alignment = max(self.alignment, encoded.alignment)
            self._by_identity[id(attribute)] = self.offsets[encoded]
        return self._by_identity[id(attribute)]


class _Kernel(NamedTuple):
    code: int
    attributes: dict[str, int]
    """The offset of each, sorted by name."""
    callees: list[str]


class _Writer:
    def __init__(self, module: ModuleOp) -> None:
        self.attributes = _AttributeSection()
        self._locations = LocationWriter()
        self._kernels: dict[Operation, _Kernel] = {}
        self._kernel_indices: dict[str, int] = {}
        self._type_indices: dict[str, int] = {}
        self._type_texts: dict[Attribute, str] = {}
        # A region is a function without a name.
        self._functions: dict[Region, int] = {}
        self._symbols: dict[str, int] = {}
        for function in module.ops:
            assert isinstance(function, FuncOp)
            self._collect(function.body, 0)
            self._symbols[function.sym_name.data] = self._functions[function.body]

    def _collect(self, region: Region, depth: int) -> None:
        """Number what a region uses, in the order of TFRT's own converter: insides first."""
        for op in _kernel_ops(region):
            if op.regions and depth == layout.MAX_NESTING:
                raise locate(op, ResourceExhaustedError(f"regions are nested over {depth} deep"))
            for inner in op.regions:
                self._collect(inner, depth + 1)
            self._kernels[op] = self._kernel(op)
        for value_type in chain(_register_types(region), *_signature(region)):
            self._type_index(value_type)
        self._functions[region] = len(self._functions)

    def _kernel(self, op: Operation) -> _Kernel:
        if isinstance(op, AttrCarrierOp) and op.attr_values is not None:
            raise invalid(op, "BEF holds BEF-style attributes only; leave out lower-bef-attrs")
        op_name, stored = op.name, op.attributes | op.properties
        if isinstance(op, UnregisteredOp):
            op_name = op.op_name.data
            del stored["op_name__"]
        if not layout.is_kernel_name(op_name):
            raise invalid(op, "the op cannot be a kernel in BEF")
        kernel = _Kernel(
            self._kernel_indices.setdefault(op_name, len(self._kernel_indices)), {}, []
        )
        for name, attribute in sorted(stored.items()):
            if callees := _callees(attribute):
                kernel.callees.extend(callees)
            elif name != COST:
                try:
                    kernel.attributes[name] = self.attributes.add(attribute)
                except OpError as error:
                    raise locate(op, type(error)(f"attribute {name!r}: {error.message}")) from None
        return kernel

    def _type_index(self, value_type: Attribute) -> int:
        if (text := self._type_texts.get(value_type)) is None:
            text = self._type_texts[value_type] = str(value_type)
        return self._type_indices.setdefault(text, len(self._type_indices))

    def _types(self, types: Iterable[Attribute]) -> bytes:
        return counted([*map(self._type_index, types)])

    def sections(self) -> dict[Section, bytes | bytearray]:
        names = {name for kernel in self._kernels.values() for name in kernel.attributes}
        names.update(self._kernel_indices, self._type_indices, map(_name, self._functions))
        string_section, strings = _string_table(names)
        bodies = [region for region in self._functions if region.first_block]
        index, functions = bytearray(varint(len(self._functions))), bytearray()
        for region in self._functions:
            index += varints((_kind(region), len(functions), strings[_name(region)]))
            index += b"".join(map(self._types, _signature(region)))
            if region.first_block:
                self._write_function(functions, region)
        attribute_names = bytearray(varint(len(bodies)))
        for region in bodies:
            kernels = [self._kernels[op] for op in _kernel_ops(region)]
            attribute_names += varint(1 + len(kernels))
            attribute_names += varints(strings[name] for k in kernels for name in k.attributes)
        kinds = [(offset, encoded.kind) for encoded, offset in self.attributes.offsets.items()]
        register_types = [self._types(_register_types(region)) for region in bodies]
        return {
            Section.STRINGS: string_section,
            Section.ATTRIBUTES: self.attributes.data,
            Section.KERNELS: counted([strings[name] for name in self._kernel_indices]),
            Section.TYPES: counted([strings[text] for text in self._type_indices]),
            Section.FUNCTION_INDEX: index,
            Section.FUNCTIONS: functions,
            Section.LOCATION_STRINGS: self._locations.strings,
            Section.LOCATIONS: self._locations.locations,
            Section.ATTRIBUTE_KINDS: varint(len(kinds)) + b"".join(map(varints, kinds)),
            Section.ATTRIBUTE_NAMES: attribute_names,
            Section.REGISTER_TYPES: varint(len(bodies)) + b"".join(register_types),
        }

    def _write_function(self, out: bytearray, region: Region) -> None:
        assert region.parent is not None
        ops, results = list(_kernel_ops(region)), returned(region)
        registers = {value: number for number, value in enumerate(_registers(region))}
        # The register after the last is the entry's own. It sets off kernels without operands.
        users: list[list[int]] = [[] for _ in range(len(registers) + 1)]
        for number, op in enumerate(ops, start=1):
            for register in [registers[value] for value in op.operands] or [len(registers)]:
                users[register].append(number)
        use_counts = [*map(len, users[:-1])]
        for value in results:
            use_counts[registers[value]] += 1
        out += varint(self._locations.add(region.parent.location)) + counted(use_counts)

        entry = [len(registers), *range(len(region.block.args))]
        words = _kernel_words(layout.ENTRY_KERNEL, layout.ENTRY_LOCATION, [], [], [], entry, users)
        out += varints((1 + len(ops), 0, 0, 0))
        for op in ops:
            out += varints((4 * len(words), len(op.operands), 0))  # every kernel is on stream 0
            words += _kernel_words(
                self._kernels[op].code,
                self._locations.add(op.location),
                [registers[value] for value in op.operands],
                [*self._kernels[op].attributes.values()],
                self._function_indices(op),
                [registers[value] for value in op.results],
                users,
            )
        out += varints(registers[value] for value in results)
        out += layout.padding(len(out), 4) + struct.pack(f"<{len(words)}I", *words)

    def _function_indices(self, op: Operation) -> list[int]:
        callees = self._kernels[op].callees
        for name in callees:
            if name not in self._symbols:
                raise invalid(op, f"there is no function @{name}")
        return [self._symbols[name] for name in callees] + [self._functions[r] for r in op.regions]


def _kernel_words(
    code: int,
    location: int,
    operands: Sequence[int],
    attribute_offsets: Sequence[int],
    functions: Sequence[int],
    results: Sequence[int],
    users: Sequence[Sequence[int]],
) -> list[int]:
    lists = (operands, attribute_offsets, functions, results)
    words = [code, location, *map(len, lists), *(len(users[register]) for register in results)]
    for part in (*lists, *(users[register] for register in results)):
        words += part
    return words


def _kernel_ops(region: Region) -> Iterator[Operation]:
    """All the ops of a body but its `tfrt.return`, which is no kernel."""
    return (op for block in region.blocks for op in block.ops if op is not block.last_op)


def _registers(region: Region) -> list[SSAValue]:
    arguments = [argument for block in region.blocks for argument in block.args]
    return [*arguments, *(result for op in _kernel_ops(region) for result in op.results)]


def _register_types(region: Region) -> list[Attribute]:
    return [value.type for value in _registers(region)]


def _signature(region: Region) -> tuple[list[Attribute], list[Attribute]]:
    if isinstance(function := region.parent, FuncOp):
        return [*function.function_type.inputs], [*function.function_type.outputs]
    return [*region.block.arg_types], [value.type for value in returned(region)]


def _name(region: Region) -> str:
    return region.parent.sym_name.data if isinstance(region.parent, FuncOp) else ""


def _kind(region: Region) -> FunctionKind:
    if region.first_block is None:
        return FunctionKind.NATIVE
    is_sync = (
        isinstance(region.parent, FuncOp) and layout.SYNC_ATTRIBUTE in region.parent.attributes
    )
    return FunctionKind.SYNC if is_sync else FunctionKind.ASYNC


def _callees(attribute: Attribute) -> list[str]:
    """The names in `@f` or `[@f, @g]`; nothing for any other attribute."""
    names = []
    for item in attribute.data if isinstance(attribute, ArrayAttr) else [attribute]:
        if not isinstance(item, SymbolRefAttr) or item.nested_references.data:
            return []
        names.append(item.root_reference.data)
    return names


def _string_table(strings: Iterable[str]) -> tuple[bytearray, dict[str, int]]:
    """The section, and the offset of each string in it."""
    section, offsets = bytearray(), {}
    for string in sorted(strings):
        encoded = string.encode(errors="replace")
        if "\0" in string or encoded.decode() != string:
            raise InvalidArgumentError(f"a name in BEF must be UTF-8 without NUL, got {string!r}")
        offsets[string] = len(section)
        section += encoded + b"\0"
    return section, offsets
