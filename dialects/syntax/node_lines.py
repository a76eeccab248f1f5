"""The fast path for nodes that stand on one line each, as printers write them.

It takes only lines that are plainly right. Anything else, every fault included, is left to the
general parser.
"""

import re
from typing import TYPE_CHECKING

from xdsl.ir import Attribute, Block, SSAValue

from tfir.dialects import attr_value
from tfir.dialects.syntax import tfg_parser
from tfir.dialects.syntax.context import RESERVED_NAMES
from tfir.dialects.syntax.lexer import STRING, SUFFIX, unquote
from tfir.dialects.tf_type import CONTROL
from tfir.dialects.tfg.edit import append_nodes
from tfir.dialects.tfg.ops import DEVICE, NAME, node_class

if TYPE_CHECKING:
    from tfir.dialects.syntax.parser import Parser

_VALUES = rf"%{SUFFIX}(?:#[0-9]{{1,7}})?(?:, %{SUFFIX}(?:#[0-9]{{1,7}})?)*+"
_LINE = re.compile(
    rf"(?:%(?P<outputs>{SUFFIX})(?::(?P<count>[1-9][0-9]{{0,6}}))?, )?%(?P<control>{SUFFIX})"
    rf" = (?P<op>[A-Za-z_]\w*+)(?:\((?P<inputs>{_VALUES})\))?(?: \[(?P<controls>{_VALUES})\])?"
    rf"(?: device\((?P<device>{STRING})\))? name\((?P<name>{STRING})\)"
    r"(?P<tail>[^\n]{0,4096}+)\n\s*+(?=[%}]|return\b)",
    re.ASCII,
)


class NodeLines:
    def __init__(self, parser: "Parser") -> None:
        self._parser = parser
        self._tails: dict[str, tfg_parser.Tail] = {}
        self._devices: dict[str, Attribute] = {}

    def parse_into(self, block: Block) -> None:
        """Add nodes for as long as their lines are simple."""
        parser = self._parser
        position = start = parser.pos
        while (line := _LINE.match(parser.text, position)) and self._add(block, line):
            position = line.end()
        if parser.pos != start or position != start:
            parser._resume_from(position)

    def _add(self, block: Block, line: re.Match[str]) -> bool:
        parser = self._parser
        outputs, count, control, op_type, inputs, controls, device, name, _ = line.groups()
        if f"tfg.{op_type}" in RESERVED_NAMES or (tail := self._tail(line)) is None:
            return False
        data, tokens = self._values(inputs), self._values(controls)
        if (
            data is None
            or tokens is None
            or [value.type for value in data] != tail.input_types
            or any(token.type is not CONTROL for token in tokens)
            or len(tail.output_types) != (int(count or 1) if outputs else 0)
            or outputs == control
            or not (self._is_new(outputs) and self._is_new(control))
        ):
            return False
        attributes = {**tail.attributes, NAME: attr_value.string(unquote(name))}
        if device:
            if device not in self._devices:
                self._devices[device] = attr_value.string(unquote(device))
            attributes[DEVICE] = self._devices[device]
        node = node_class(op_type).create(
            operands=data + tokens,
            result_types=[*tail.output_types, CONTROL],
            attributes=attributes,
            location=parser.location_at(line.start()),
        )
        append_nodes(block, [node])
        results = tuple(node.results)
        parser.ssa_values[control] = results[-1:]
        if outputs:
            parser.ssa_values[outputs] = results[:-1]
        return True

    def _is_new(self, name: str) -> bool:
        parser = self._parser
        return name not in parser.ssa_values and name not in parser.forward_ssa_references

    def _tail(self, line: re.Match[str]) -> tfg_parser.Tail | None:
        """The attributes and types, which many nodes have in common."""
        if (tail := self._tails.get(line["tail"])) is None:
            self._parser._resume_from(line.start("tail"))
            tail = tfg_parser.parse_tail(self._parser)
            if self._parser.pos != line.end() or not tail.attributes.keys().isdisjoint(
                (NAME, DEVICE)
            ):
                return None
            self._tails[line["tail"]] = tail
        return tail

    def _values(self, names: str | None) -> list[SSAValue] | None:
        found = []
        for reference in names.split(", ") if names else ():
            name, _, index = reference[1:].partition("#")
            try:
                found.append(self._parser.ssa_values[name][int(index or 0)])
            except LookupError:
                return None
        return found
