"""Time the NumPy kernels beside TensorFlow's, one op to a graph, and compare their results.

python test/bench/time_kernels.py --peer-python PYTHON_WITH_TENSORFLOW [--only REGEX] [--cpu]

Both sides get the same GraphDef and take turns. A time is the best of several `Session.run` calls.
With --cpu, also pin it to one core (`taskset -c 0`), or threads that spin will count.
"""

import argparse
import os
import pickle
import re
import statistics
import subprocess
import sys
import time
import timeit

import numpy as np

SIZES = {"small": 16, "large": 1024}
SECONDS, LEAST_CALLS = 0.1, 3
WORST = 12


def measure(session, fetches, feeds, clock):
    results, times = session.run(fetches, feeds), []
    deadline = time.perf_counter() + SECONDS
    while len(times) < LEAST_CALLS or time.perf_counter() < deadline:
        times.append(timeit.timeit(lambda: session.run(fetches, feeds), timer=clock, number=1))
    return min(times), results


def serve():
    """The peer's side: answer each pickled request on standard input."""
    import tensorflow as tf

    while sys.stdin.buffer.peek(1):
        data, *request = pickle.load(sys.stdin.buffer)
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(data), name="")
            pickle.dump(measure(session, *request), sys.stdout.buffer)
        sys.stdout.buffer.flush()


def build(case):
    import tfir

    graph, feeds = tfir.Graph(), {}

    def tensor(value):
        if isinstance(value, tuple):
            return [*map(tensor, value)]
        if not isinstance(value, np.ndarray):
            return value
        placeholder = graph.placeholder(value.dtype)
        feeds[placeholder.name] = value
        return placeholder

    graph.op(case.name.split()[0], *map(tensor, case.inputs), name="op", **case.attrs)
    return graph, [output.name for output in graph["op"].outputs], feeds


def agree(ours, theirs):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape or ours.dtype.kind not in "fcV":
        return np.array_equal(ours, theirs)
    tolerance = 2e-2 if ours.itemsize == 2 else 1e-4
    ours, theirs = ours.astype(complex), theirs.astype(complex)
    return np.allclose(ours, theirs, tolerance, tolerance * np.abs(theirs).max(initial=0))


def compare(case, peer, clock):
    """tfir's seconds, TensorFlow's seconds, and whether the results agree."""
    import tfir

    graph, fetches, feeds = build(case)
    if case.name.startswith(("FusedBatchNorm", "Svd")):  # the other outputs are left unset
        fetches = fetches[:1]
    pickle.dump((graph.to_bytes(), fetches, feeds, clock), peer.stdin)
    peer.stdin.flush()
    their_time, theirs = pickle.load(peer.stdout)
    our_time, ours = measure(tfir.Session(graph, jit="never"), fetches, feeds, clock)
    return our_time, their_time, all(map(agree, ours, theirs))


def report(peer, only, clock):
    """Prints the table, and gives the cases whose results differ."""
    from kernel_cases import FAMILIES

    differing = []
    for size, side in SIZES.items():
        print(f"{size:40}{'tfir ms':>10}{'TF ms':>10}{'ratio':>8}")
        ratios = {}
        for family in FAMILIES:
            for case in family(side):
                if re.search(only, f"{size} {family.__name__} {case.name}"):
                    ours, theirs, same = compare(case, peer, clock)
                    ratios[case.name] = ours / theirs
                    differing += [] if same else [f"{size} {case.name}"]
                    print(f"{case.name:40}{ours * 1e3:10.3f}{theirs * 1e3:10.3f}", end="")
                    print(f"{ours / theirs:8.2f}", flush=True)
        if ratios:
            mean = statistics.geometric_mean(ratios.values())
            worst = sorted(ratios, key=ratios.get, reverse=True)[:WORST]
            print(f"{size}: {len(ratios)} cases, geometric mean of tfir / TensorFlow {mean:.2f}")
            print("worst:", ", ".join(f"{name} {ratios[name]:.1f}" for name in worst), end="\n\n")
    return differing


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--peer-python", required=True, help="a Python that has TensorFlow")
    parser.add_argument("--only", default="", help="a regex to find in 'SIZE FAMILY CASE'")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    options = parser.parse_args()
    with subprocess.Popen(
        [options.peer_python, __file__, "--serve"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"},
    ) as peer:
        differing = report(
            peer, options.only, time.process_time if options.cpu else time.perf_counter
        )
    if differing:
        sys.exit(f"results differ: {', '.join(differing)}")


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()
