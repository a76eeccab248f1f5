"""Printing modules as MLIR would, in a form that always reads back."""

import io
import math
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import IO, Any

from xdsl import printer
from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    FloatAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    UnitAttr,
    f64,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue

from tfir.dialects import collector
from tfir.dialects.syntax import tensors, tfg_printer
from tfir.dialects.syntax.lexer import IDENTIFIER, quote
from tfir.dialects.tf_type import TensorAttr
from tfir.dialects.tfg.ops import TfgOp

_IS_IDENTIFIER = re.compile(IDENTIFIER, re.ASCII).fullmatch
_NOT_IN_A_NAME = re.compile(r"[^\w$.-]|^(?=[0-9])", re.ASCII)


def print_module(module: Operation, **options: Any) -> str:
    """The text of a module or any other op, with a final newline. `options` are `Printer`'s."""
    stream = io.StringIO()
    with collector.paused():
        Printer(stream, **options).print_op(module)
    stream.write("\n")
    return stream.getvalue()


@lru_cache(maxsize=1024)
def _as_name(hint: str) -> str:
    return _NOT_IN_A_NAME.sub("_", hint)


class _Scope:
    """The names of the values in one graph or function."""

    def __init__(self) -> None:
        self.taken: set[str] = set()
        self.next_suffix = 0


class Printer(printer.Printer):
    """Prints dictionaries sorted, and elides constants of over `elide_above` elements."""

    def __init__(
        self, stream: IO[str] | None = None, *, elide_above: int | None = None, **options: Any
    ) -> None:
        super().__init__(stream, **options)
        self._elide_above = math.inf if elide_above is None else elide_above
        self._scopes = [_Scope()]
        self._texts: dict[int, tuple[str, Attribute]] = {}

    @classmethod
    def print_for(cls, other: printer.Printer, op: TfgOp) -> None:
        """Print the rest of a `tfg` op, after its name, for a stock printer."""
        own = cls()
        vars(own).update(vars(other))
        tfg_printer.print_form(own, op)

    def print_op(self, op: Operation) -> None:
        if isinstance(op, TfgOp):
            tfg_printer.print_op(self, op)
        elif isinstance(op, ModuleOp) and not self.print_generic_format:
            self.print_string("module")
            op.print(self)
        else:
            super().print_op(op)

    # Values

    def enter_scope(self) -> None:
        super().enter_scope()
        self._scopes.append(_Scope())

    def exit_scope(self) -> None:
        super().exit_scope()
        self._scopes.pop()

    def fresh_name(self, hint: str | None, partner: str = "") -> str:
        """A name that is free, as is the name with `partner` appended."""
        if not hint:
            return self._get_new_valid_name_id()
        scope = self._scopes[-1]
        name = hint = _as_name(hint)
        while name in scope.taken or name + partner in scope.taken:
            name = f"{hint}_{scope.next_suffix}"
            scope.next_suffix += 1
        scope.taken.update((name, name + partner))
        return name

    def name_of(self, value: SSAValue) -> str:
        if value not in self._ssa_values:
            self._ssa_values[value] = self.fresh_name(value.name_hint)
        return f"%{self._ssa_values[value]}"

    def print_ssa_value(self, value: SSAValue) -> str:
        self.print_string(name := self.name_of(value))
        return name[1:]

    # Attributes

    def text_of(self, attribute: Attribute) -> str:
        # Attributes are shared and slow to hash, so they are told apart by identity.
        if (known := self._texts.get(id(attribute))) is not None:
            return known[0]
        if isinstance(attribute, StringAttr | BytesAttr):
            return quote(attribute.data)
        if isinstance(attribute, TensorAttr):
            tensor = attribute.data
            if tensor.size > self._elide_above and not tensor.is_splat:
                return f"{tensors.ELIDED} : {tensors.type_text(tensor.dtype, tensor.shape)}"
            return tensors.tensor_text(attribute)
        text = self._render(attribute)
        self._texts[id(attribute)] = text, attribute
        return text

    def _render(self, attribute: Attribute) -> str:
        if isinstance(attribute, ArrayAttr):
            return f"[{', '.join(map(self._item_text, attribute.data))}]"
        outer, self.stream = self.stream, io.StringIO()
        try:
            super().print_attribute(attribute)
            return self.stream.getvalue()
        finally:
            self.stream = outer

    def _item_text(self, item: Attribute) -> str:
        """In a list, MLIR leaves out the type of a number if it is the default one."""
        if isinstance(item, IntegerAttr) and (item.type is i64 or item.type == i64):
            return str(item.value.data)
        text = self.text_of(item)
        if isinstance(item, FloatAttr) and item.type == f64 and not text.startswith("0x"):
            return text.removesuffix(" : f64")
        return text

    def list_text(self, attributes: Iterable[Attribute]) -> str:
        return ", ".join(map(self.text_of, attributes))

    def dictionary_text(self, attributes: Mapping[str, Attribute]) -> str:
        entries = []
        for key in sorted(attributes):
            name, value = key if _IS_IDENTIFIER(key) else quote(key), attributes[key]
            entries.append(name if type(value) is UnitAttr else f"{name} = {self.text_of(value)}")
        return f"{{{', '.join(entries)}}}"

    def print_attribute(self, attribute: Attribute) -> None:
        if self.printing_location:
            super().print_attribute(attribute)
        else:
            self.print_string(self.text_of(attribute))

    def print_attr_dict(self, attr_dict: Mapping[str, Attribute]) -> None:
        self.print_string(self.dictionary_text(attr_dict))

    def print_string_literal(self, string: str) -> None:
        self.print_string(quote(string))

    def print_bytes_literal(self, bytestring: bytes) -> None:
        self.print_string(quote(bytestring))
