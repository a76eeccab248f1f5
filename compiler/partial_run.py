"""Running a graph in instalments, each with some of the feeds and some of the fetches."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from xdsl.ir import OpResult

from tfir.compiler.builder.elements import tensor_name
from tfir.compiler.calls import refuse_handles, resolve_feed, resolve_fetch
from tfir.compiler.graph import Graph
from tfir.dialects import tfg
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.handover import execute
from tfir.runtime.kernels.arguments import frozen
from tfir.runtime.kernels.context import CURRENT_RUN
from tfir.runtime.kernels.registry import Kernel
from tfir.runtime.planner import Planner, needed


class _Replaying(Planner):
    """Plans in which a node that has run before gives its old results again.

    Each instalment can then be an ordinary run from the feeds, in which references, dead
    branches and loops need no care of their own. A node in a loop has a result per iteration.
    """

    prunes_branches = False  # A later instalment may want the other results.

    def __init__(self, planner: Planner) -> None:
        super().__init__(planner.library)
        self.context = planner.context
        self._planner = planner
        self._history: dict[tfg.NodeOp, list[Any]] = defaultdict(list)

    def kernel(self, node: tfg.NodeOp) -> Kernel:
        kernel, history, turns = self._planner.kernel(node), self._history[node], count()

        def run(*inputs: Any) -> Any:
            turn = next(turns)
            if turn == len(history):
                history.append(kernel(*inputs))
            return history[turn]

        return run


class PartialRun:
    def __init__(
        self, graph: Graph, planner: Planner, leaves: Iterable[Any], keys: Iterable[Any]
    ) -> None:
        self._graph = graph
        self._planner = _Replaying(planner)
        self._lock = threading.Lock()
        found = dict.fromkeys(resolve_fetch(graph, leaf) for leaf in leaves)
        self._unfed = {resolve_feed(graph, key).value for key in keys}
        if not found:
            raise InvalidArgumentError("a partial run needs at least one fetch")
        self._unfetched = {each for each in found if isinstance(each, OpResult)}
        self._targets = [each for each in found if isinstance(each, tfg.NodeOp)]
        self._fed: dict[OpResult, Array] = {}
        self._resources: dict[Hashable, Any] = {}  # What lives for one run lasts until the end.

    @property
    def is_finished(self) -> bool:
        return not (self._unfed or self._unfetched or self._targets)

    def run(self, leaves: Sequence[Any], feed_dict: Mapping[Any, Any]) -> list[Any]:
        """The result of each leaf. A mistake in the request changes nothing."""
        feeds = ((resolve_feed(self._graph, key), value) for key, value in feed_dict.items())
        given = {feed.value: feed.convert(value) for feed, value in feeds}
        found = [resolve_fetch(self._graph, leaf) for leaf in leaves]
        fetches = [*dict.fromkeys(each for each in found if isinstance(each, OpResult))]
        if any(isinstance(each, tfg.NodeOp) for each in found):
            raise RuntimeError("partial_run fetches only tensors; declare ops in the setup")
        refuse_handles(fetches)
        with self._lock:
            _require_among(given, self._unfed, "fed")
            _require_among(fetches, self._unfetched, "fetched")
            results: dict[object, Any] = dict(
                zip(fetches, self._advance(given, fetches), strict=True)
            )
        return [results[each] for each in found]

    def _advance(self, given: Mapping[OpResult, Array], fetches: list[OpResult]) -> list[Any]:
        unfed = self._unfed - given.keys()
        if (awaited := self._awaited(unfed, given, fetches, ())) is not None:
            raise InvalidArgumentError(f"the fetches need {tensor_name(awaited)!r} to be fed first")
        ready = [n for n in self._targets if self._awaited(unfed, given, (), [n]) is None]
        # What ran may have seen these feeds, so they count as given even if an op now fails.
        self._fed |= {value: frozen(array) for value, array in given.items()}
        self._unfed = unfed
        plan = self._planner.plan([*self._fed], fetches, ready)

        def resume(*feeds: Array) -> list[Any]:
            CURRENT_RUN.get().resources = self._resources
            return plan(*feeds)

        results = execute(resume, [*self._fed.values()])
        self._unfetched -= set(fetches)
        self._targets = [node for node in self._targets if node not in ready]
        return [r.copy() if isinstance(r, np.ndarray) else r for r in results]  # Ours are kept.

    def _awaited(
        self,
        unfed: set[OpResult],
        given: Iterable[OpResult],
        fetches: Sequence[OpResult],
        targets: Sequence[tfg.NodeOp],
    ) -> OpResult | None:
        """A declared feed that these need, but that has not come yet."""
        nodes = needed([*unfed, *given, *self._fed], fetches, targets)
        used = {*fetches, *(value for node in nodes for value in node.operands)}
        return min(unfed & used, key=tensor_name, default=None)


def _require_among(values: Iterable[OpResult], remaining: set[OpResult], verb: str) -> None:
    for value in values:
        if value not in remaining:
            raise InvalidArgumentError(
                f"{tensor_name(value)!r} has been {verb} already, or was not declared in the setup"
            )
