"""One measurement of one engine, in a process of its own: python engines.py ENGINE MODEL SECONDS

It prints JSON: the time of day of the first result, the median warm call, and the peak memory.
"""

import json
import os
import re
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

ENGINES = {}


def engine(open_model):
    """`open_model(folder, feeds, fetches)` gives a function from feeds by name to results."""
    ENGINES[open_model.__name__] = open_model
    return open_model


@engine
def session_run(folder, feeds, fetches):
    import tfir

    return partial(tfir.Session(tfir.load(folder / "model.pb")).run, fetches)


@engine
def make_callable(folder, feeds, fetches):
    import tfir

    call = tfir.Session(tfir.load(folder / "model.pb")).make_callable(fetches, feeds)
    return lambda values: call(*values.values())


@engine
def signature(folder, feeds, fetches):
    import tfir

    call = tfir.saved_model.load(folder / "saved_model").signatures["serving_default"]
    keys = dict(zip(feeds, call.inputs, strict=True))
    return lambda values: call(**{keys[name]: x for name, x in values.items()}).values()


@engine
def tensorflow(folder, feeds, fetches):
    from tensorflow.compat import v1

    session = v1.Session(graph=v1.Graph())
    with session.graph.as_default():
        v1.import_graph_def(v1.GraphDef.FromString((folder / "model.pb").read_bytes()), name="")
    return partial(session.run, fetches)


@engine
def xla(folder, feeds, fetches):
    os.environ["TF_XLA_FLAGS"] = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"
    return tensorflow(folder, feeds, fetches)


@engine
def onnxruntime(folder, feeds, fetches):
    from onnxruntime import InferenceSession

    return partial(InferenceSession(folder / "model.onnx").run, fetches)


def read_case(folder):
    """The feeds by name, and the names to fetch."""
    case = json.loads((folder / "case.json").read_text("utf-8"))
    arrays = np.load(folder / "inputs.npz").values()
    return dict(zip(case["feeds"], arrays, strict=True)), case["fetches"]


def assert_right(results, folder):
    for result, wanted in zip(results, np.load(folder / "expected.npz").values(), strict=True):
        np.testing.assert_allclose(result, wanted, 0, 5e-4 * np.abs(wanted).max(), strict=True)


def median_call(call, feeds, seconds):
    """The calls alternate between two copies of the feeds, as fresh data would not be in cache."""
    turns = feeds, {name: x.copy() for name, x in feeds.items()}
    ticks = [time.perf_counter()]
    while len(ticks) < 8 or ticks[-1] - ticks[0] < seconds:
        call(turns[len(ticks) % 2])
        ticks.append(time.perf_counter())
    return statistics.median(np.diff(ticks))


def measure(name, folder, seconds):
    feeds, fetches = read_case(folder)
    call = ENGINES[name](folder, list(feeds), fetches)
    results = call(feeds)
    first = time.time()
    assert_right(results, folder)
    median_call(call, feeds, 1.5 * seconds)  # time enough for a compiler to step in
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    warm = median_call(call, feeds, seconds)
    assert_right(call(feeds), folder)
    return {"first": first, "call": warm, "memory": int(peak[1]) * 1024}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))))
