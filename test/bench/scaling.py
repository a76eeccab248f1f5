"""Measure what ten times the input costs: 20,000 and 200,000 nodes, 100 MB and 1 GB of weights.

Each job runs in a fresh process, after a rehearsal on a tiny model that pays for the imports. Time
is CPU time. Memory is how far the process's peak has risen since the rehearsal, so it includes the
loaded graph. The exit status is 1 if any ratio is above 12.
"""

import argparse
import itertools
import resource
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import tfir

MOST_GROWTH = 12
WIDTH = 500  # a square float32 matrix of this side is 1 MB
FEED = {"x:0": np.linspace(-1, 1, WIDTH, dtype=np.float32)[None]}

# The forms of graph. Each reads `x` and gives `y`.


def add(nodes, op, name, *inputs, **attrs):
    """Append a float32 NodeDef, and give its name."""
    node = nodes.add(op=op, name=name, input=inputs)
    typed = {"Const": "dtype", "Placeholder": "dtype"}.get(op, "T")
    node.attr[typed].type = tfir.float32.value
    for key, value in attrs.items():
        node.attr[key].CopyFrom(tfir.proto.AttrValue(**value))
    return name


def add_constant(nodes, name, value):
    value = np.asarray(value, np.float32)
    tensor = {
        "dtype": tfir.float32.value,
        "tensor_shape": {"dim": [{"size": size} for size in value.shape]},
        "tensor_content": value.tobytes(),
    }
    return add(nodes, "Const", name, value={"tensor": tensor})


def add_block(nodes, n, x):
    """Four nodes, of which `optimize` removes one."""
    scaled = add(nodes, "Mul", f"b{n}/mul", x, add_constant(nodes, f"b{n}/scale", 0.5 + n / 1e6))
    return add(nodes, "Relu", f"b{n}/relu", add(nodes, "Identity", f"b{n}/same", scaled))


def chain(graph, count):
    """As deep as a graph can be."""
    x = "x"
    for n in range(count // 5):
        x = add(graph.node, "Sub", f"b{n}/sub", "x", add_block(graph.node, n, x))
    return x


def wide(graph, count):
    """One value with a user in every block, and one node with an input from every block."""
    column = add_constant(graph.node, "column", np.linspace(0, 1, WIDTH)[:, None])
    ends = [
        add(graph.node, "MatMul", f"b{n}/product", add_block(graph.node, n, "x"), column)
        for n in range(count // 5)
    ]
    return add(graph.node, "AddN", "sum", *ends, N={"i": len(ends)})


def functions(graph, count):
    """A chain of calls, each to a function of its own with nine nodes."""
    x = "x"
    for n in range(count // 10):
        function = graph.library.function.add(signature={"name": f"f{n}"})
        function.signature.input_arg.add(name="a", type=tfir.float32.value)
        function.signature.output_arg.add(name="b", type=tfir.float32.value)
        value = add_constant(function.node_def, "shift", n / 1e6) + ":output:0"
        for step in range(4):
            value = add(function.node_def, "AddV2", f"add{step}", "a", value) + ":z:0"
            value = add(function.node_def, "Neg", f"neg{step}", value) + ":y:0"
        function.ret["b"] = value
        call = graph.node.add(op="PartitionedCall", name=f"call{n}", input=[x])
        call.attr["f"].func.name = f"f{n}"
        for side in ("Tin", "Tout"):
            call.attr[side].list.type.append(tfir.float32.value)
        x = call.name
    return x


def weights(graph, megabytes):
    """Dense layers of 1 MB, each with a scale for `optimize` to fold into it."""
    x, random = "x", np.random.default_rng(0)
    for n in range(megabytes):
        matrix = add_constant(graph.node, f"l{n}/w", random.random((WIDTH, WIDTH), "f") - 0.5)
        scale = add_constant(graph.node, f"l{n}/scale", random.uniform(0.1, 0.2, WIDTH))
        product = add(graph.node, "MatMul", f"l{n}/product", x, matrix)
        x = add(graph.node, "Tanh", f"l{n}/y", add(graph.node, "Mul", f"l{n}/mul", product, scale))
    return x


SMALL = {chain: 20_000, wide: 20_000, functions: 20_000, weights: 100}
TINY = {chain: 20, wide: 20, functions: 20, weights: 1}


def write_model(form, size, path):
    graph = tfir.proto.GraphDef(versions={"producer": 1000})
    add(graph.node, "Placeholder", "x", shape={"shape": {"dim": [{"size": 1}, {"size": WIDTH}]}})
    add(graph.node, "Identity", "y", form(graph, size))
    path.write_bytes(graph.SerializeToString())


# The jobs. Each yields the name of a step when it has done it.


def printing(path):
    graph = tfir.load(path)
    yield "load"
    str(graph)
    yield "print"


def optimizing(path):
    graph = tfir.load(path)
    yield "load"
    graph.transform("optimize", fetches=["y:0"]).to_bytes()
    yield "optimize"


def running(path):
    graph = tfir.load(path)
    yield "load"
    tfir.Session(graph, jit="never").run("y:0", FEED)
    yield "first call"
    tfir.Session(graph, jit="always", num_threads=1).run("y:0", FEED)
    yield "compile"


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(job, rehearsal, path):
    """The seconds and megabytes of each step."""
    list(job(rehearsal))
    costs, floor, start = {}, peak_megabytes(), time.process_time()
    for step in job(path):
        costs[step] = time.process_time() - start, peak_megabytes() - floor
        start = time.process_time()
    return costs


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(function, *arguments).result()


def report(form, folder, rounds):
    """Print a row for each step, and yield its ratios."""
    tiny, small, large = paths = [folder / f"{name}.pb" for name in ("tiny", "small", "large")]
    for size, path in zip((TINY[form], SMALL[form], 10 * SMALL[form]), paths, strict=True):
        in_fresh_process(write_model, form, size, path)
    samples = {small: defaultdict(list), large: defaultdict(list)}
    for job, path in itertools.product([printing, optimizing, running] * rounds, samples):
        for step, cost in in_fresh_process(measure, job, tiny, path).items():
            samples[path][step].append(cost)
    for step in samples[small]:
        (t, m), (big_t, big_m) = (np.median(each[step], axis=0) for each in samples.values())
        seconds = f"{t:.2f} | {big_t:.2f} | {big_t / t:.1f}"
        megabytes = f"{m:.0f} | {big_m:.0f} | {big_m / m:.1f}"
        print(f"| {form.__name__} | {step} | {seconds} | {megabytes} |", flush=True)
        yield from (big_t / t, big_m / m)


def main():
    forms = {form.__name__: form for form in SMALL}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", metavar="FORM", help=f"any of {', '.join(forms)}")
    parser.add_argument("--rounds", type=int, default=1, help="take the median of this many")
    args = parser.parse_args()
    chosen = [forms[name] for name in args.forms or forms]
    print("| Form | Step | Seconds | at 10x | Ratio | MB | at 10x | Ratio |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        worst = max(ratio for form in chosen for ratio in report(form, Path(folder), args.rounds))
    print(f"\nThe worst ratio is {worst:.1f}.")
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
