"""Verifying a whole module, of any dialect, with an error that says where for each fault."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException

from tfir.dialects import attr_value, locations, tfg
from tfir.dialects.proto.errors import InvalidArgumentError, OpError
from tfir.dialects.tf_type import OpaqueTensorAttr
from tfir.dialects.tfg import ops, signature
from tfir.dialects.tfg.interface import FEEDS, FETCHES
from tfir.dialects.tfg.structure import verify_structure
from tfir.dialects.tfg.verify import verify_as_written, verify_node


class Fault(NamedTuple):
    error: OpError
    is_tolerable: bool = False
    """Whether a module that is only reprinted may have it. TensorFlow's parser takes such text."""


def verify_module(module: ModuleOp) -> None:
    """Raise the first fault, if the module is not fit to be rewritten, run or exported."""
    for fault in faults(module):
        raise fault.error


def faults(module: ModuleOp) -> Iterator[Fault]:
    """Every fault. Those of structure come alone, since the other checks rely on it."""
    malformed = list(_structure_faults(module))
    yield from malformed
    if malformed:
        return
    if any(op.name == "func.func" for op in module.ops):
        from tfir.dialects import tfrt

        try:
            if tfrt.is_program(module):
                tfrt.verify_program(module)
        except OpError as fault:
            yield Fault(fault)
    for key in module.attributes.keys() & (FEEDS, FETCHES):
        names = module.attributes[key]
        if not (isinstance(names, ArrayAttr) and all(map(attr_value.text, names))):
            error = InvalidArgumentError(f"attribute {key!r} must be a list of names")
            yield Fault(error.at(locations.where(module)))
    seen: set[str | None] = set()
    for op in module.ops:
        if isinstance(op, tfg.GraphOp | tfg.FuncOp):
            name = op.sym_name if isinstance(op, tfg.FuncOp) else None
            if name in seen:
                what = "a graph" if name is None else f"a function {name!r}"
                error = InvalidArgumentError(f"the module already has {what}")
                yield Fault(error.at(locations.where(op)), is_tolerable=name is None)
            seen.add(name)
            yield from _body_faults(op)


def _structure_faults(module: ModuleOp) -> Iterator[Fault]:
    pending: list[Operation] = [module]
    while pending:
        op = pending.pop()
        try:
            if isinstance(op, ops.TfgOp):
                verify_structure(op)
            elif op is not module or [len(region.blocks) for region in op.regions] != [1]:
                # A module's own check of its symbols would not say where the second one is.
                op.verify(verify_nested_ops=False)
            if op.name.startswith("prim."):
                from tfir.dialects.prim.verify import verify_op

                verify_op(op)
        except (OpError, DiagnosticException) as error:
            yield Fault(located(error, op))
        else:
            for region in reversed(op.regions):
                pending += [inner for block in region.blocks for inner in block.ops][::-1]


def located(error: OpError | DiagnosticException, op: Operation) -> OpError:
    """An error about an op, with its place. xDSL's own come with a dump of the whole module."""
    if not isinstance(error, OpError):
        error = InvalidArgumentError(" ".join(str(error).split())[:400]).at(None, None, op.name)
    return op.locate(error) if isinstance(op, tfg.NodeOp) else error.at(locations.where(op))


def _body_faults(body: tfg.GraphOp | tfg.FuncOp) -> Iterator[Fault]:
    nodes = tfg.nodes(body)
    is_generic = isinstance(body, tfg.FuncOp) and body.is_generic
    is_sketch, names = False, set()
    if isinstance(body, tfg.FuncOp):
        is_named = all(ops.ARG_NAME in attrs for attrs in body.argument_attrs + body.result_attrs)
        is_sketch = not is_named or not body.terminator.operands
        names = {attr_value.text(attrs.get(ops.ARG_NAME)) for attrs in body.argument_attrs}
    for node in nodes:
        name = node.node_name
        if name in names and name and node.parent is body.block:
            yield Fault(node.locate(InvalidArgumentError("another node has the same name")), True)
        if node.parent is body.block:
            names.add(name)
        try:
            if not is_generic:
                verify_node(node)
        except OpError as error:
            yield Fault(error, _is_sound_sketch(node) if is_sketch or not name else _fits(node))
        for value in node.attributes.values():
            if type(value) is OpaqueTensorAttr and value.data.proto is None:
                try:
                    value.refuse()
                except OpError as error:
                    yield Fault(node.locate(error), True)
    try:
        tfg.needed_nodes(nodes)
    except OpError as error:
        yield Fault(error, True)


def _fits(node: tfg.NodeOp) -> bool:
    try:
        verify_as_written(node)
    except OpError:
        return False
    return True


def _is_sound_sketch(node: tfg.NodeOp) -> bool:
    """A sketch may lack anything, but the attributes that it has must be valid.

    A node is one if it has no name, or if its function has unnamed arguments or returns nothing.
    """
    declared = signature.find(node.op_type)
    assert declared is not None
    try:
        for attr in declared.op_def.attr:
            value = node.attributes.get(attr.name)
            if value is not None and value != ArrayAttr(()):
                signature.check_attr(attr, attr_value.to_proto(value))
    except OpError:
        return False
    return True
