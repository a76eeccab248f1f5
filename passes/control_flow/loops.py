"""Enter, Merge, Switch, NextIteration and Exit to While."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from xdsl.ir import SSAValue

from tfir.dialects import tfg
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.tf_type import ShapeAttr
from tfir.dialects.tfg.order import in_order, is_back_edge, post_order
from tfir.passes.control_flow.conditionals import convert_conditionals
from tfir.passes.control_flow.outline import Irregular, Outliner, require
from tfir.passes.rewriting.edges import sources
from tfir.runtime import frames


def convert_loops(outliner: Outliner) -> None:
    """Convert each loop after those inside it. A loop around one that stays, stays too."""
    scope = outliner.scope
    if not scope.nodes("Enter"):
        return
    try:
        root, _ = frames.nest(in_order(scope.body.block), set())
    except InvalidArgumentError:
        return
    outermost_first = [root]
    for frame in outermost_first:
        outermost_first += [m for m in frame.members if isinstance(m, frames.Frame)]
    made: dict[frames.Frame, list[tfg.NodeOp] | None] = {}
    for frame in reversed(outermost_first[1:]):
        parts = [made[m] if isinstance(m, frames.Frame) else [m] for m in frame.members]
        nodes = [node for part in parts for node in part or () if node.parent is not None]
        convert = partial(_convert, outliner, frame.enters, nodes)
        made[frame] = None if None in parts else outliner.attempt(convert)


def _convert(
    outliner: Outliner, enters: Sequence[tfg.NodeOp], nodes: Sequence[tfg.NodeOp]
) -> list[tfg.NodeOp]:
    loop = _Loop(enters, nodes)
    region = dict.fromkeys([*enters, *nodes])
    outliner.check(region, loop.exits)
    parameters = [enter.inputs[0] for enter in loop.enters]
    stem = enters[0].node_name.rpartition("/")[0] or "while"
    test, step = loop.split(outliner.scope.effects)
    outline = partial(outliner.function, convert=convert_conditionals)
    cond = outline(f"{stem}_cond", parameters, loop.inside, test, [loop.condition])
    body = outline(f"{stem}_body", parameters, loop.inside, step, loop.next_values)
    attrs = {
        "cond": cond,
        "body": body,
        "parallel_iterations": enters[0].attrs["parallel_iterations"],
        # Without these, TensorFlow would take each variable to keep its first shape.
        "output_shapes": [ShapeAttr(None)] * len(parameters),
    }
    controls = list(dict.fromkeys(value for enter in enters for value in enter.control_inputs))
    name = outliner.scope.names.fresh(f"{stem}/While")
    op_type = outliner.op_type("While", [cond, body])
    call = tfg.create_node(op_type, name, parameters, attrs, controls)
    return outliner.replace(region, call, loop.exits)


class _Loop:
    """The parts of one frame that is built as `tf.while_loop` builds them."""

    def __init__(self, enters: Sequence[tfg.NodeOp], nodes: Sequence[tfg.NodeOp]) -> None:
        self.enters: list[tfg.NodeOp] = []
        """One for each of the While's operands."""
        self.inside: dict[SSAValue, int] = {}
        """Which operand each value stands for."""
        self.next_values: list[SSAValue] = []
        self.exits: dict[tfg.NodeOp, int] = {}
        self._skeleton: set[tfg.NodeOp] = set(enters)
        self._steps: list[tfg.NodeOp] = []
        self._entries: set[SSAValue] = set()  # live only in an iteration whose test passed
        tests = [node for node in nodes if node.op_type == "LoopCond"]
        require(len(tests) == 1)
        self.condition = tests[0].inputs[0]
        for enter in enters:
            if not enter.attrs["is_constant"]:
                self._add_variable(enter)
        for enter in enters:
            if enter.attrs["is_constant"]:
                self._add_operand(enter, enter.results[0], enter.results[0])
        self._add_test(tests[0])
        self._rest = dict.fromkeys(node for node in nodes if node not in self._skeleton)

    def _add_operand(self, enter: tfg.NodeOp, current: SSAValue, following: SSAValue) -> None:
        self.inside[current] = len(self.enters)
        self.enters.append(enter)
        self.next_values.append(following)

    def _add_variable(self, enter: tfg.NodeOp) -> None:
        users = _users(enter.results)
        require(len(users) == 1 and users[0].op_type == "Merge" and len(users[0].operands) == 2)
        merge = users[0]
        steps = [tfg.producer(v, "NextIteration") for v in merge.inputs if is_back_edge(v, merge)]
        if len(steps) != 1 or (step := steps[0]) is None or _users(step.results) != [merge]:
            raise Irregular
        require(not merge.results[1].first_use)
        self._add_operand(enter, merge.results[0], step.inputs[0])
        self._skeleton |= {merge, step}
        self._steps.append(step)

    def _add_test(self, test: tfg.NodeOp) -> None:
        require(not test.control_inputs and not test.control.first_use)
        self._skeleton.add(test)
        for switch in _users(test.results):
            require(switch.op_type == "Switch" and switch.inputs[0] in self.inside)
            require(not switch.control_inputs and not switch.control.first_use)
            leaving, staying = switch.outputs
            self.inside[staying] = index = self.inside[switch.inputs[0]]
            self._entries.add(staying)
            for user in _users([leaving]):
                require(user.op_type == "Exit" and not user.control_inputs)
                self.exits[user] = index
            self._skeleton.add(switch)
        self._skeleton.update(self.exits)

    def split(self, has_effects: tfg.Effects) -> tuple[list[tfg.NodeOp], list[tfg.NodeOp]]:
        """The nodes of the condition and of the body. Both copy a pure node that both need."""
        gated = set(self._entries)
        for node in self._closure(self._rest):
            require(node.op_type not in ("Exit", "NextIteration"))
            # A Merge is live if any input is, and any other node only if all its operands are.
            is_merge = node.op_type == "Merge"
            if gated.issuperset(node.inputs) if is_merge else not gated.isdisjoint(node.operands):
                gated.update(node.results)
        require(self.condition not in gated)
        require(all(not gated.isdisjoint(step.operands) for step in self._steps))
        effects = [node for node in self._rest if has_effects(node)]
        test = self._closure(
            [*filter(None, [tfg.producer(self.condition)])]
            + [node for node in effects if node.control not in gated]
        )
        roots = [source for step in self._steps for source in sources(step)]
        step = self._closure([*roots, *(node for node in effects if node.control in gated)])
        require(all(node.control in gated for node in step if has_effects(node)))
        return test, step

    def _closure(self, roots: Collection[tfg.NodeOp]) -> list[tfg.NodeOp]:
        def within(nodes: Iterable[tfg.NodeOp]) -> list[tfg.NodeOp]:
            return [node for node in nodes if node in self._rest]

        return post_order(within(roots), lambda node: within(sources(node)), Irregular)


def _users(values: Iterable[SSAValue]) -> list[tfg.NodeOp]:
    users = dict.fromkeys(use.operation for value in values for use in value.uses)
    nodes = [user for user in users if isinstance(user, tfg.NodeOp)]
    require(len(nodes) == len(users))
    return nodes
