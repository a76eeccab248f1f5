"""The Python function that calls a program. It is generated, since it runs in a microsecond."""

import itertools
import linecache
from collections.abc import Callable
from functools import cache
from types import CodeType
from typing import Any

import numpy as np

from tfir.runtime.kernels.context import CURRENT_RUN
from tfir.runtime.native import driver, memory
from tfir.runtime.native.program import Program

Entry = Callable[..., list[Any] | None]

_BRIEF_CYCLES = 30_000  # below this, giving up the GIL costs more than other threads gain
_serial = itertools.count()


def entry(program: Program, otherwise: Entry) -> Entry:
    """A function from arrays to results. It gives None if one of the program's checks fails.

    Arguments that are not contiguous arrays of the program's types go to `otherwise`. Each thread
    that is inside the function has an arena of its own.
    """
    native = driver.driver()
    is_brief = program.cycles < _BRIEF_CYCLES and not program.has_loops

    def resume(arrays: tuple[Any, ...], position: int) -> int:
        """A long loop comes back now and then, so that Ctrl-C and timeouts are noticed."""
        while position >= 0:
            if run := CURRENT_RUN.get(None):
                run.check_deadline()
            position = native.run(arrays, position)
        return position

    names: dict[str, Any] = {
        "program": program,  # keeps its code and constants alive
        "words": program.words,
        "run": native.run_briefly if is_brief else native.run,
        "resume": resume,
        "otherwise": otherwise,
        "team": program.team,
        "arenas": [],
        "new_arena": lambda: memory.allocate(program.arena_size),
        "ndarray": np.ndarray,
        "empty": np.empty,
    }
    for prefix, types in (("x", program.arguments), ("y", program.results)):
        for index, each in enumerate(types):
            names[f"{prefix}{index}_shape"], names[f"{prefix}{index}_dtype"] = (
                each.shape,
                each.dtype.numpy,
            )
    scalars = tuple(not each.shape for each in program.results)
    exec(_code(len(program.arguments), scalars, program.team is not None), names)
    call: Entry = names.pop("call")  # no cycle, so that an evicted program is freed at once
    return call


@cache
def _code(arity: int, scalars: tuple[bool, ...], has_team: bool) -> CodeType:
    """Only numbered names go into the source. Whatever a model supplies stays in the namespace."""
    xs, ys = [f"x{n}" for n in range(arity)], [f"y{n}" for n in range(len(scalars))]
    fits = " and ".join(
        f"type({x}) is ndarray and {x}.shape == {x}_shape and {x}.dtype == {x}_dtype"
        f" and {x}.flags.c_contiguous"
        for x in xs
    )
    results = (f"{y}[()]" if is_scalar else y for y, is_scalar in zip(ys, scalars, strict=True))
    lines = [
        f"def call({', '.join(xs)}):",
        f"    if not ({fits or True}):",
        f"        return otherwise({', '.join(xs)})",
        *(["    if team.sleepers:", "        team.wake()"] if has_team else []),
        *(f"    {y} = empty({y}_shape, {y}_dtype)" for y in ys),
        "    try:",
        "        arena = arenas.pop()",
        "    except IndexError:",
        "        arena = new_arena()",
        f"    arrays = ({', '.join(['words', 'arena', *xs, *ys])})",
        f"    status = run(arrays, {driver.FIRST_INSTRUCTION})",
        "    if status >= 0:",
        "        status = resume(arrays, status)",
        "    arenas.append(arena)",
        f"    return [{', '.join(results)}] if status == {driver.DONE} else None",
    ]
    source, filename = "\n".join(lines) + "\n", f"<tfir entry {next(_serial)}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    return compile(source, filename, "exec")
