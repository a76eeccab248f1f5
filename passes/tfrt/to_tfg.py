"""The pass `lower-tfrt-to-tfg`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeGuard

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, OpResult, Region, SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import collector, tfg, tfrt
from tfir.dialects.proto.errors import OpError
from tfir.dialects.proto.op_defs import GRAPH_DEF_VERSION
from tfir.dialects.tf_type import ShapeAttr, Version
from tfir.dialects.tfrt import control_flow, corert, dtypes, fallback
from tfir.dialects.tfrt.base import invalid, locate
from tfir.dialects.tfrt.program import data, returned
from tfir.passes.tfrt import rules
from tfir.passes.tfrt.building import Body, last_effects
from tfir.passes.tfrt.linking import Linked
from tfir.passes.tfrt.rules import Lowering, Site

ARGUMENT_MARKER = "PlaceholderWithDefault"
"""As the only user of an entry's argument, this op gives it a name, a dtype and a shape."""

_IS_NODE_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.]*").fullmatch


@dataclass(frozen=True)
class LowerTfrtToTfg(ModulePass):
    """Turn a TFRT program into a graph that runs.

    The function `entry` becomes the graph: by default @main, or else the only function that no
    other calls. Its arguments become placeholders and its results named nodes, and the module
    records both. Chains become control edges. Functions that it does not reach are dropped.
    """

    name = "lower-tfrt-to-tfg"
    entry: str = ""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if tfrt.is_program(op) or self.entry:
            lower_to_tfg(op, self.entry)


def lower_to_tfg(module: ModuleOp, entry: str = "") -> None:
    """Lower a verified program in place. On an error the module is left as it was."""
    tfrt.verify_program(module)
    with collector.paused():
        program = Lowering(Linked(module, entry))
        _declare_functions(program)
        graph = _Graph(program)
        for region, function in program.functions.items():
            body = program.library.body(function, _explicit_names(region).values())
            results = _Translator(program, region, body).run(function.arguments)
            program.library.returns(function, [value for value in results if _is_data(value)])
        found = graph.close(program.library.close())
        # Nothing in the old functions is used from outside, so they can go whole.
        for old in [*module.ops]:
            old.detach()
        module.body.block.add_ops([graph.op, *program.library.functions.values()])
        declared = tfg.Interface.of(module)
        tfg.Interface(declared.feeds or found.feeds, declared.fetches or found.fetches).attach(
            module
        )


def _is_data(value: SSAValue | None) -> TypeGuard[SSAValue]:
    return value is not None and not tfg.is_control(value)


def _declare_functions(program: Lowering) -> None:
    for region in program.linked.called:
        owner = region.parent
        assert owner is not None
        if isinstance(owner, FuncOp):
            name = owner.sym_name.data
        elif isinstance(owner, control_flow.IfOp):
            name = program.library.names.fresh(
                "if_then" if region is owner.then_region else "if_else"
            )
        else:
            name = program.library.names.fresh("repeat_body")
        try:
            inputs = [*map(program.dtypes.of, data(region.block.args))]
            outputs = [*map(program.dtypes.of, data(returned(region)))]
        except OpError as error:
            raise locate(owner, error) from None
        program.functions[region] = program.library.declare(name, inputs, outputs)
        program.functions[region].location = owner.location


def _explicit_names(region: Region) -> dict[Operation, str]:
    """The ops that say what their node is to be called."""
    owners: dict[str, Operation] = {}
    for op in region.block.ops:
        name = op.node_name() if isinstance(op, corert.AnyExecuteOp | fallback.AnyExecuteOp) else ""
        if name and owners.setdefault(name, op) is not op:
            raise invalid(op, f"another op already has the node name {name!r}")
    return {op: name for name, op in owners.items()}


class _Translator:
    """Lowers the ops of one function or region."""

    def __init__(self, program: Lowering, region: Region, body: Body) -> None:
        self.program, self.region, self.body = program, region, body
        self.explicit_names = _explicit_names(region)
        self.markers: set[Operation] = set()
        """The ops that only describe an argument."""

    def run(self, arguments: Sequence[SSAValue]) -> list[SSAValue | None]:
        """Gives a tensor or a token for each returned value."""
        block = self.region.block
        # Whoever calls a function waits for the chains that it passes, so here they are ready.
        values: dict[SSAValue, SSAValue | None] = dict.fromkeys(block.args)
        values.update(zip(data(block.args), arguments, strict=True))
        for op in block.ops:
            if op is not block.last_op:
                try:
                    values.update(self._lower(op, [values[operand] for operand in op.operands]))
                except OpError as error:
                    raise locate(op, error) from None
        return [values[value] for value in returned(self.region)]

    def _lower(
        self, op: Operation, operands: Sequence[SSAValue | None]
    ) -> dict[SSAValue, SSAValue | None]:
        rule = rules.forward if op in self.markers else rules.find(op)
        self.body.location = op.location
        results = data(op.results)
        site = Site(
            self.program,
            self.body,
            inputs=[value for value in operands if _is_data(value)],
            after=[value for value in operands if not _is_data(value)],
            output_dtypes=[*map(self.program.dtypes.of, results)],
            name=partial(self.name, op, results[0] if len(results) == 1 else None),
        )
        outputs, token = rule(op, site)
        lowered: dict[SSAValue, SSAValue | None] = dict.fromkeys(op.results, token)
        lowered.update(zip(results, outputs, strict=True))
        return lowered

    def name(self, op: Operation | None, value: SSAValue | None, otherwise: str) -> str:
        """The name that an op asks for, or else a new one after that of its value in the text."""
        if op in self.explicit_names:
            return self.explicit_names[op]
        hint = value.name_hint if value is not None else None
        return self.body.names.fresh(hint if hint and _IS_NODE_NAME(hint) else otherwise)


class _Graph:
    """The entry function as a graph."""

    def __init__(self, program: Lowering) -> None:
        entry = program.linked.entry
        self.op = tfg.GraphOp(Version(GRAPH_DEF_VERSION))
        self.op.location = entry.location
        self._program = program
        self._named = set(_explicit_names(entry.body).values())
        self._body = body = Body(self.op.block, self._named)
        self._translator = _Translator(program, entry.body, body)
        body.location = entry.location
        self._result_names = [
            body.names.fresh(f"result{n}") for n in range(len(returned(entry.body)))
        ]
        try:
            self._feeds = [self._placeholder(n, value) for n, value in enumerate(data(entry.args))]
        except OpError as error:
            raise locate(entry, error) from None
        if (init := program.linked.resource_init) is not None:
            if data(init.args):
                raise invalid(init, "it runs on loading, so it can take only a chain")
            runs_once = rules.once(program.library, body, program.functions[init.body])
            body.setup = body.call(runs_once, ()).control
        self._results = self._translator.run([node.results[0] for node in self._feeds])

    def _placeholder(self, number: int, argument: SSAValue) -> tfg.NodeOp:
        shape: Attribute = ShapeAttr(() if dtypes.of_type(argument.type) else None)
        marker = argument.get_user_of_unique_use()
        tf_op = self._program.linked.tf_ops.get(marker) if marker else None
        if marker and tf_op and tf_op.source.op_type == ARGUMENT_MARKER:
            self._translator.markers.add(marker)
            shape = tf_op.attrs.get("shape", shape)
        else:
            marker = None
        attrs = {"dtype": self._program.dtypes.of(argument), "shape": shape}
        name = self._translator.name(marker, argument, f"arg{number}")
        return self._body.node("Placeholder", (), attrs, name=name)

    def close(self, effects: tfg.Effects) -> tfg.Interface:
        """Name the results. TFRT runs every op, so fetching them all must cause every effect."""
        body = self._body
        body.location = self.op.location
        pending = last_effects(self.op.block, effects)
        done = cache(lambda: body.join(node.control for node in pending))
        fetches, chains, named = [], [], []
        for value, name in zip(self._results, self._result_names, strict=True):
            node = tfg.producer(value) if value is not None else None
            if isinstance(value, OpResult) and node is not None and node.node_name in self._named:
                named.append(node)
                suffix = "" if value is node.control else f":{value.index}"
                fetches.append(node.node_name + suffix)
            elif _is_data(value):
                body.node("Identity", [value], after=[done()], name=name)
                fetches.append(f"{name}:0")
            else:
                body.node("NoOp", after=[value, done()], name=name)
                chains.append(name)
        if len(named) == len(fetches):  # no fetch so far waits for the effects
            if chains:
                fetches += chains if pending or not fetches else []
            elif not fetches or not set(tfg.needed_nodes(named)).issuperset(pending):
                fetches.append(body.names.fresh("done"))
                body.node("NoOp", after=[done()], name=fetches[-1])
        return tfg.Interface([f"{node.node_name}:0" for node in self._feeds], fetches)
