"""Where the time of a run goes, node by node."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import attrs
from xdsl.ir import SSAValue

from tfir.compiler.graph import Graph
from tfir.compiler.session import Session
from tfir.compiler.terminal import columns, counted
from tfir.dialects import tfg
from tfir.runtime.executor import Plan
from tfir.runtime.kernels.registry import Kernel
from tfir.runtime.planner import Library, Planner

_MOST_ROWS = 20


@attrs.frozen
class NodeTime:
    name: str
    op: str
    function: str | None
    """The function that the node is in."""
    calls: int
    seconds: float
    """Its own, without that of the nodes in the functions that it calls."""


@attrs.frozen
class Profile:
    """`str` gives what `tfir run --profile` prints."""

    nodes: list[NodeTime]
    """The slowest first."""

    def __str__(self) -> str:
        total = sum(each.seconds for each in self.nodes)

        def timing(seconds: float, calls: int) -> tuple[str, str, str]:
            return f"{seconds * 1000:.3f}", f"{seconds / (total or 1):.1%}", f"{calls:,}"

        by_node = [("ms", "share", "calls", "op", "node")]
        for each in self.nodes[:_MOST_ROWS]:
            name = each.name if each.function is None else f"{each.name} in {each.function}"
            by_node.append((*timing(each.seconds, each.calls), each.op, name))
        if rest := self.nodes[_MOST_ROWS:]:
            sums = sum(each.seconds for each in rest), sum(each.calls for each in rest)
            by_node.append((*timing(*sums), "", f"({counted(len(rest), 'more node')})"))
        seconds: dict[str, float] = {}
        calls: Counter[str] = Counter()
        for each in self.nodes:
            seconds[each.op] = seconds.get(each.op, 0) + each.seconds
            calls[each.op] += each.calls
        slowest = sorted(seconds, key=seconds.__getitem__, reverse=True)[:_MOST_ROWS]
        by_op = [
            ("ms", "share", "calls", "op"),
            *((*timing(seconds[o], calls[o]), o) for o in slowest),
        ]
        heading = f"{total * 1000:.3f} ms in {counted(len(self.nodes), 'node')}, on NumPy kernels"
        return "\n".join([heading, "", *columns(by_node, ">>><<"), "", *columns(by_op, ">>><")])


class ProfilingSession(Session):
    """A session that times each node. It never uses native code, in which nodes are fused."""

    def __init__(self, graph: Graph, **options: Any) -> None:
        """`options` are those of `Session`, but for `jit`."""
        super().__init__(graph, jit="never", **options)
        self._timer.records.clear()  # Restoring the model is no part of any run.

    def _make_planner(self, readable: Sequence[Path]) -> Planner:
        self._timer = _TimingPlanner(self.graph.function, readable)
        return self._timer

    def profile(self) -> Profile:
        """The sums over all the runs so far."""
        times = []
        for node, (calls, seconds) in [*self._timer.records.items()]:
            if node is not None:
                body = node.parent_op()
                function = body.sym_name if isinstance(body, tfg.FuncOp) else None
                times.append(NodeTime(node.node_name, node.op_type, function, calls, seconds))
        return Profile(sorted(times, key=lambda each: -each.seconds))


class _Clock(threading.local):
    inner = 0.0
    """The time that the step under way has spent in the steps within it."""


class _TimingPlanner(Planner):
    def __init__(self, library: Library, readable: Sequence[Path]) -> None:
        super().__init__(library, readable)
        self.records: dict[tfg.NodeOp | None, tuple[int, float]] = {}
        """Calls and seconds. Planning is filed under None."""
        self._clock = _Clock()
        self._recording = threading.Lock()

    def kernel(self, node: tfg.NodeOp) -> Kernel:
        return partial(self._timed, node, super().kernel(node))

    def plan(
        self,
        feeds: Sequence[SSAValue],
        fetches: Sequence[SSAValue],
        targets: Sequence[tfg.NodeOp] = (),
    ) -> Plan:
        """A function is planned during its first call, which is not to be charged for that."""
        plan: Plan = self._timed(None, super().plan, feeds, fetches, targets)
        return plan

    def _timed(self, node: tfg.NodeOp | None, work: Callable[..., Any], *arguments: Any) -> Any:
        clock = self._clock
        outer, clock.inner = clock.inner, 0.0
        start = time.perf_counter()
        try:
            return work(*arguments)
        finally:
            elapsed = time.perf_counter() - start
            with self._recording:
                calls, seconds = self.records.get(node, (0, 0.0))
                self.records[node] = calls + 1, seconds + elapsed - clock.inner
            clock.inner = outer + elapsed
