"""Running a graph."""

from typing import Any

import numpy as np

from tfir.compiler.graph import Graph
from tfir.compiler.jit import Executable, Settings
from tfir.dialects import tfg
from tfir.dialects.tf_type import dtype_of
from tfir.runtime.planner import Planner


class Session:
    def __init__(
        self, graph: Graph, *, jit: str | None = None, num_threads: int | None = None
    ) -> None:
        self.graph = graph
        self._settings = Settings.resolve(jit, num_threads)
        self._planner = Planner(graph.function, [graph.folder] if graph.folder else [])
        self._executables: dict[Any, Any] = {}

    def run(self, fetches: Any, feed_dict: Any = None) -> Any:
        if isinstance(fetches, str):
            return self.run([fetches], feed_dict)[0]
        feed_dict = feed_dict or {}
        key = (*fetches, None, *feed_dict)
        if key not in self._executables:
            found = [self.graph.find(name) for name in fetches]
            feeds = [self.graph.find(name) for name in feed_dict]
            is_op = [isinstance(each, tfg.NodeOp) for each in found]
            tensors = [each for each in found if not isinstance(each, tfg.NodeOp)]
            targets = [each for each in found if isinstance(each, tfg.NodeOp)]
            executable = Executable(self._planner, self._settings, feeds, tensors, targets)
            self._executables[key] = executable, [dtype_of(f.type).numpy for f in feeds], is_op
        executable, dtypes, is_op = self._executables[key]
        results = executable.shortcut(*feed_dict.values())
        if results is None:
            results = executable.run([*map(np.asarray, feed_dict.values(), dtypes)])
        values = iter(results)
        return [None if flag else next(values) for flag in is_op]

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        pass
