"""Show that memory stays flat under long use.

Each case repeats a step in a fresh process, and notes the process's peak memory on the way. Bounded
caches fill at first, so the exit status is 1 if the peak rises by over 2 MB in the second half.
"""

import argparse
import collections
import itertools
import sys

import numpy as np
from scaling import in_fresh_process, peak_megabytes

import tfir

MOST_RISE = 2  # MB
ROW = np.ones((1, 16), np.float32)


def layer(seed=0):
    """A graph that takes any number of rows."""
    graph = tfir.Graph()
    weights = np.random.default_rng(seed).random((16, 16), np.float32)
    x = graph.placeholder(tfir.float32, [None, 16], name="x")
    graph.op("Relu", x @ weights - (seed + 1.0), name="y")
    return graph


# The cases. Each gives its step, a function of the step's number.


def calls(jit):
    session = tfir.Session(layer(), jit=jit)
    return lambda n: session.run("y:0", {"x:0": ROW})


def updates(jit):
    graph = layer()
    total = graph.variable(ROW)
    update, session = total.assign_add(graph["y:0"]), tfir.Session(graph, jit=jit)
    session.run(total.initializer)
    return lambda n: session.run(update, {"x:0": ROW})


def failures(jit):
    graph = layer()
    wrong, session = graph.op("Reshape", graph["y:0"], [5, -1]), tfir.Session(graph, jit=jit)

    def step(n):
        try:
            session.run(wrong, {"x:0": ROW})
        except tfir.errors.InvalidArgumentError:
            return
        raise AssertionError("the call did not fail")

    return step


def shapes(jit):
    graph = tfir.Graph()
    x = graph.placeholder(tfir.float32, [None, None])
    y, session = graph.op("Sum", graph.op("Relu", x - 1.0), 1), tfir.Session(graph, jit=jit)
    return lambda n: session.run(y, {x: np.ones((1 + n // 100, 1 + n % 100), np.float32)})


def structures(jit):
    """New keys, and a new class, in every request."""
    session = tfir.Session(layer(), jit=jit)

    def step(n):
        pair = collections.namedtuple("Pair", "x y")
        session.run({f"key{n}": [pair("x:0", "y:0")] * (n % 7), n: "y:0"}, {"x:0": ROW})

    return step


def requests(jit):
    """Another set of fetches, and so another plan, in every request."""
    graph = layer()
    fetches = itertools.combinations([graph["y:0"] + float(n) for n in range(50)], 3)
    session = tfir.Session(graph, jit=jit)
    return lambda n: session.run(next(fetches), {"x:0": ROW})


def sessions(jit):
    """Each on a graph of its own."""

    def step(n):
        with tfir.Session(layer(n), jit=jit) as session:
            session.run("y:0", {"x:0": ROW})

    return step


CASES = [
    (calls, "auto", 1_000_000),
    (calls, "never", 1_000_000),
    (updates, "auto", 100_000),
    (failures, "auto", 100_000),
    (shapes, "auto", 10_000),
    (shapes, "always", 3_000),
    (structures, "auto", 20_000),
    (requests, "auto", 10_000),
    (sessions, "auto", 10_000),
    (sessions, "always", 3_000),
]


def soak(case, jit, count):
    """The peak after a tenth, a half and all of the steps."""
    step, peaks = case(jit), []
    for start, stop in itertools.pairwise((0, count // 10, count // 2, count)):
        for n in range(start, stop):
            step(n)
        peaks.append(peak_megabytes())
    return peaks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*dict.fromkeys(case.__name__ for case, *_ in CASES)]
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(names)}")
    chosen, rises = parser.parse_args().cases or names, []
    print("| Case | `jit` | Steps | MB at 10% | at 50% | at 100% |")
    print("|---|---|--:|--:|--:|--:|")
    for case, jit, count in CASES:
        if case.__name__ in chosen:
            peaks = in_fresh_process(soak, case, jit, count)
            figures = " | ".join(f"{peak:.1f}" for peak in peaks)
            print(f"| {case.__name__} | {jit} | {count:,} | {figures} |", flush=True)
            rises.append(peaks[2] - peaks[1])
    print(f"\nThe most that the peak rose in a second half is {max(rises):.1f} MB.")
    return int(max(rises) > MOST_RISE)


if __name__ == "__main__":
    sys.exit(main())
