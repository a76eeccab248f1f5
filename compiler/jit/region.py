"""A function that can run as native code, compiled for each set of shapes that proves hot."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from tfir.compiler.jit.settings import Settings
from tfir.dialects import tfg
from tfir.dialects.proto.dtypes import as_dtype
from tfir.dialects.proto.op_types import LOOPS
from tfir.dialects.proto.tensors import Array
from tfir.passes.native.lower import NoNativeCode, lower
from tfir.passes.native.pipeline import to_kernels
from tfir.runtime.kernels.context import Function
from tfir.runtime.planner import Planner, boundary

Entry = Callable[..., Any]

_LEAST_PRICE = 0.08  # seconds
_MOST_COMPILED = 32
_MOST_COUNTED = 1024
# LLVM is not re-entrant. A thread that finds it busy carries on with NumPy.
_COMPILING = threading.Lock()


class Region:
    """Callable as a kernel. NumPy runs every new set of shapes first, and so vouches for it.

    NumPy also runs any call that fails one of the native code's checks, and raises the error.
    """

    def __init__(
        self,
        function: tfg.FuncOp,
        planner: Planner,
        settings: Settings,
        split: Callable[[tfg.FuncOp, Sequence[tfg.NodeOp]], Function],
    ) -> None:
        self._function, self._planner, self._settings, self._split = (
            function,
            planner,
            settings,
            split,
        )
        self._numpy = planner.plan(*boundary(function))
        self._static: tuple[int, ...] = ()  # arguments whose values decide shapes
        self._native: OrderedDict[Hashable, Entry] = OrderedDict()
        self._mixed: OrderedDict[Hashable, Function] = OrderedDict()
        self._splits: dict[frozenset[tfg.NodeOp], Function] = {}
        self._spent: OrderedDict[Hashable, tuple[int, float]] = OrderedDict()
        # Each compilation must be paid for by NumPy time, so ever-changing shapes cause no storm.
        self._price = _LEAST_PRICE
        self.shortcut: Entry | None = None
        """Takes any values. Gives the results if there is native code for them, and else None."""

    def __call__(self, *arguments: Array) -> Sequence[Array]:
        key = self._key(arguments)
        entry = self._native.get(key)
        results: Sequence[Array] | None = entry(*arguments) if entry else None
        if results is not None:
            return results
        if key in self._mixed:
            return self._mixed[key](*arguments)
        return self._on_numpy(key, arguments, has_code=entry is not None)

    def _on_numpy(
        self, key: Hashable, arguments: Sequence[Array], *, has_code: bool
    ) -> Sequence[Array]:
        """Run a call, and make better plans for its like once they have taken long enough."""
        start = time.perf_counter()
        results = self._numpy(*arguments)
        calls, seconds = self._spent.pop(key, (0, 0.0))
        spent = calls + 1, seconds + time.perf_counter() - start
        if not (self._settings.is_hot(*spent, self._price) and _COMPILING.acquire(blocking=False)):
            _remember(self._spent, key, spent, _MOST_COUNTED)
            return results
        try:
            if has_code:
                self._leave_loops_to_numpy(arguments)
                return results
            self._compile(arguments)
        finally:
            _COMPILING.release()
        return self(*arguments) if self._settings.jit == "always" else results

    def drop_code(self) -> None:
        self._native.clear()
        self.shortcut = None

    def _key(self, arguments: Sequence[Array]) -> Hashable:
        types = [(argument.shape, argument.dtype) for argument in arguments]
        return *types, *[arguments[position].tobytes() for position in self._static]

    def _dispatch(self, *values: Any) -> Any:
        are_arrays = all(type(value) is np.ndarray for value in values)
        entry = self._native.get(self._key(values)) if are_arrays else None
        return entry and entry(*[np.asarray(value, order="C") for value in values])

    def _compile(self, arguments: Sequence[Array]) -> None:
        from tfir.runtime.native import entry, program, sharing, target

        start = time.perf_counter()
        given = [
            x if position in self._static else (as_dtype(x.dtype), x.shape)
            for position, x in enumerate(arguments)
        ]
        try:
            lowered = lower(self._function, given, self._planner)
        except NoNativeCode as refusal:
            if refusal.static.difference(self._static):
                self._static = tuple(refusal.static.union(self._static))
                self.drop_code()
                return self._compile(arguments)
            self._exclude((cause.node for cause in refusal.causes), arguments)
        else:
            host, threads = target.host(), self._settings.num_threads
            to_kernels(lowered, threads, host.cache_bytes)
            assembled = program.assemble(lowered, host, threads)
            call = entry.entry(assembled, self._dispatch)
            in_order = [np.asarray(argument, order="C") for argument in arguments]
            sharing.settle(assembled.words, assembled.shared, lambda: call(*in_order))
            _remember(self._native, self._key(arguments), call, _MOST_COMPILED)
            self.shortcut = self._dispatch if self._static else call
        self._price = max(_LEAST_PRICE, time.perf_counter() - start)

    def _leave_loops_to_numpy(self, arguments: Sequence[Array]) -> None:
        """For calls that are right, yet keep failing a check: a list may outgrow its room."""
        self._exclude(tfg.nodes(self._function, *LOOPS), arguments)

    def _exclude(self, obstacles: Iterable[tfg.NodeOp], arguments: Sequence[Array]) -> None:
        """Plan smaller regions around some nodes, for calls with arguments like these."""
        nodes = frozenset(obstacles)
        if nodes not in self._splits:
            self._splits[nodes] = self._split(self._function, list(nodes)) if nodes else self._numpy
        _remember(self._mixed, self._key(arguments), self._splits[nodes], _MOST_COUNTED)


def _remember(table: OrderedDict[Hashable, Any], key: Hashable, value: Any, limit: int) -> None:
    table[key] = value
    if len(table) > limit:
        table.popitem(last=False)
