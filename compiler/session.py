"""Running a graph."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tfir.compiler import signature_defs
from tfir.compiler.builder.elements import Operation, Tensor, Variable
from tfir.compiler.calls import Call, resolve_fetch
from tfir.compiler.graph import Graph
from tfir.compiler.jit import Executable, Settings
from tfir.dialects import tfg
from tfir.dialects.proto.errors import ArgumentTypeError, InvalidArgumentError
from tfir.dialects.proto.op_types import VARIABLES
from tfir.runtime import structure
from tfir.runtime.planner import Planner

if TYPE_CHECKING:
    from tfir.compiler.partial_run import PartialRun

MAX_EXECUTABLES = 128
"""How many different sets of feeds and fetches a session keeps planned and compiled."""
_MAX_SPELLINGS = 4 * MAX_EXECUTABLES

# What equals one of these is one too, so a request made of them alone can be a cache's key.
_LEAF_TYPES = frozenset({str, bytes, Tensor, Variable, Operation})
_THEN_FEEDS = object()
_SPELLING_TYPES = _LEAF_TYPES | {object}
_NO_FEEDS: dict[Any, Any] = {}
_handles = count()


class _Open:
    """All that a session holds until it is closed. Runs under way keep it alive."""

    def __init__(self, graph: Graph, settings: Settings, planner: Planner) -> None:
        self.graph = graph
        self.planner = planner
        self.prepare = lru_cache(MAX_EXECUTABLES)(partial(Executable, self.planner, settings))
        self.calls: dict[tuple[Any, ...], Call] = {}
        self.partial_runs: dict[str, PartialRun] = {}

    def __del__(self) -> None:
        self.planner.release()

    def call(self, leaves: Collection[Any], keys: Collection[Any]) -> Call:
        spelling = (*leaves, _THEN_FEEDS, *keys)
        if not _SPELLING_TYPES.issuperset(map(type, spelling)):
            return Call(self.graph, self.prepare, leaves, keys)
        call = self.calls.get(spelling)
        if call is None:
            if len(self.calls) >= _MAX_SPELLINGS:
                self.calls.clear()
            call = self.calls[spelling] = Call(self.graph, self.prepare, leaves, keys)
        return call


class Session:
    """Runs a graph, and holds its variables and other state. Many threads may share one.

    `jit` is `auto`, `always` or `never`, and `num_threads` bounds the cores that one run uses;
    both default to the environment's `TFIR_JIT` and `TFIR_NUM_THREADS`. `readable` names files
    and folders that ops may read, besides the model's own folder and the paths that are fed.
    `startup_timeout` bounds, in seconds, each op that restores or initializes the model.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        jit: str | None = None,
        num_threads: int | None = None,
        readable: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
        startup_timeout: float | None = None,
    ) -> None:
        if not isinstance(graph, Graph):
            raise ArgumentTypeError(f"expected a tfir.Graph, got {type(graph).__name__}")
        self.graph = graph
        listed = [readable] if isinstance(readable, str | os.PathLike) else readable
        paths = [Path(path).absolute() for path in (graph.folder, *listed) if path is not None]
        state = _Open(graph, Settings.resolve(jit, num_threads), self._make_planner(paths))
        self._state: _Open | None = state
        self._calls = state.calls
        once = partial(Executable, state.planner, Settings.resolve("never", num_threads))
        state.planner.context.default_strings = signature_defs.default_strings(graph.signatures)
        state.planner.context.is_starting = True
        for target, feeds in graph.startup:
            Call(graph, once, [target], feeds).run(feeds.values(), startup_timeout)
        state.planner.context.is_starting = False

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: Any = None,
        run_metadata: Any = None,
        *,
        timeout: float | None = None,
    ) -> Any:
        """Compute `fetches`, and give the results in the same structure.

        A fetch is a tensor, an operation, a name such as `"y:0"`, or any nesting of them in
        lists, tuples, mappings, attrs classes and dataclasses. `feed_dict` gives values for any
        tensors. Past `timeout` seconds the run stops with a `DeadlineExceededError`.
        Of TensorFlow's `options` only `timeout_in_ms` counts, and `run_metadata` is left alone.
        """
        # This is the warm path, and every line of it shows in the time of a small model.
        if feed_dict is None:
            feed_dict = _NO_FEEDS
        if timeout is not None or options is not None or type(feed_dict) is not dict:
            return self._run_any(fetches, feed_dict, _timeout_of(options, timeout))
        kind = type(fetches)
        try:
            if kind is list or kind is tuple:
                call = self._calls.get((*fetches, _THEN_FEEDS, *feed_dict))
            elif kind is dict:
                call = self._calls.get((*fetches.values(), _THEN_FEEDS, *feed_dict))
            elif kind in _LEAF_TYPES:
                call = self._calls.get((fetches, _THEN_FEEDS, *feed_dict))
            else:
                call = None
        except TypeError:  # A fetch is nested, and so has no hash.
            call = None
        if call is None:
            return self._run_any(fetches, feed_dict, None)
        results = call.quick.shortcut(*feed_dict.values())
        if results is None:
            results = call.run(feed_dict.values())
        elif call.order is not None:
            results = call.arrange(results)
        if kind is list:
            return results
        if kind is dict:
            return dict(zip(fetches, results))  # noqa: B905 - the keyword costs as much as the zip
        return tuple(results) if kind is tuple else results[0]

    def _run_any(self, fetches: Any, feed_dict: Any, timeout: float | None) -> Any:
        state = self._open()
        feeds = _flat_feeds(feed_dict)
        leaves, rebuild = structure.flatten_fetches(fetches, _LEAF_TYPES)
        call = state.call(leaves, feeds)
        results = call.quick.shortcut(*feeds.values()) if timeout is None else None
        if results is None:
            results = call.run(feeds.values(), timeout)
        elif call.order is not None:
            results = call.arrange(results)
        return rebuild(iter(results))

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        """A function from the values of `feed_list`, by position, to what `run` would give.

        The fetches and feed keys are checked now. It takes `run`'s keywords as well, so
        `accept_options` is never needed.
        """
        state = self._open()
        if not isinstance(feed_list, list | tuple | None):
            raise ArgumentTypeError(f"feed_list must be a list, got {type(feed_list).__name__}")
        keys = tuple(feed_list or ())
        arity = len(keys)
        leaves, rebuild = structure.flatten_fetches(fetches, _LEAF_TYPES)
        finish = _quick_rebuild(fetches) or (lambda results: rebuild(iter(results)))

        def checked(values: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
            if len(values) != arity:
                raise ArgumentTypeError(f"expected {arity} feed values, got {len(values)}")
            return finish(self.run(leaves, dict(zip(keys, values, strict=True)), **keywords))

        if not _LEAF_TYPES.issuperset(map(type, keys)):  # Only their values tell what they feed.
            for leaf in leaves:
                resolve_fetch(self.graph, leaf)
            return lambda *values, **keywords: checked(values, keywords)
        call = state.call(leaves, keys)

        def run(*values: Any, **keywords: Any) -> Any:
            if keywords or len(values) != arity or self._state is None:
                return checked(values, keywords)
            results = call.quick.shortcut(*values)
            if results is None:
                results = call.run(values)
            elif call.order is not None:
                results = call.arrange(results)
            return finish(results)

        return run

    def partial_run_setup(self, fetches: Any, feeds: Any = None) -> str:
        """Declare all the fetches and feeds of a run in instalments, and give its handle."""
        from tfir.compiler.partial_run import PartialRun

        state = self._open()
        keys = [] if feeds is None else structure.flatten_feed_keys(feeds)
        leaves, _ = structure.flatten_fetches(fetches, _LEAF_TYPES)
        handle = f"partial run {next(_handles)}"
        state.partial_runs[handle] = PartialRun(self.graph, state.planner, leaves, keys)
        return handle

    def partial_run(
        self, handle: str, fetches: Any, feed_dict: Mapping[Any, Any] | None = None
    ) -> Any:
        """Give some of the declared feeds and take some of the fetches. No op runs twice."""
        runs = self._open().partial_runs
        if (partial_run := runs.get(handle)) is None:
            raise InvalidArgumentError(f"{handle!r} is not the handle of an unfinished partial run")
        feeds = _flat_feeds(_NO_FEEDS if feed_dict is None else feed_dict)
        leaves, rebuild = structure.flatten_fetches(fetches, _LEAF_TYPES)
        results = partial_run.run(leaves, feeds)
        if partial_run.is_finished:
            runs.pop(handle, None)
        return rebuild(iter(results))

    def variables(self) -> dict[str, Any]:
        """The read-only value of each initialized variable in the graph, by its node's name."""
        from tfir.runtime.kernels.variables import variable_of

        planner = self._open().planner
        nodes = tfg.nodes(self.graph.body, *VARIABLES)
        found = {node.node_name: variable_of(planner.kernel(node)()) for node in nodes}
        return {name: each.read() for name, each in found.items() if each and each.is_initialized}

    def close(self) -> None:
        """Release the session's state, and cancel ops that wait on a queue."""
        state, self._state, self._calls = self._state, None, {}
        if state is not None:
            state.planner.context.close()

    def _make_planner(self, readable: Sequence[Path]) -> Planner:
        return Planner(self.graph.function, readable)

    def _open(self) -> _Open:
        if (state := self._state) is None:
            raise RuntimeError("the session is closed")
        if not state.calls and self.graph.body.block.is_empty:
            raise RuntimeError("the graph is empty; add operations to it before running it")
        return state

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _flat_feeds(feed_dict: Any) -> Mapping[Any, Any]:
    if type(feed_dict) is not dict and not isinstance(feed_dict, Mapping):
        raise ArgumentTypeError(f"feed_dict must be a mapping, got {type(feed_dict).__name__}")
    is_flat = _LEAF_TYPES.issuperset(map(type, feed_dict))
    return feed_dict if is_flat else structure.flatten_feeds(feed_dict)


def _quick_rebuild(fetches: Any) -> Callable[[list[Any]], Any] | None:
    """For a leaf or one plain container of leaves, what makes the result from the flat list."""
    kind = type(fetches)
    if kind in _LEAF_TYPES:
        return itemgetter(0)
    if kind not in (list, tuple, dict):
        return None
    if not _LEAF_TYPES.issuperset(map(type, fetches.values() if kind is dict else fetches)):
        return None
    keys = tuple(fetches)
    return (lambda results: dict(zip(keys, results))) if kind is dict else kind  # noqa: B905


def _timeout_of(options: Any, timeout: float | None) -> float | None:
    milliseconds = 0 if options is None else options.timeout_in_ms
    return milliseconds / 1000 if timeout is None and milliseconds > 0 else timeout
