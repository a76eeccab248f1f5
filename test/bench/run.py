"""Time tfir, through each of its interfaces, beside TensorFlow, XLA and ONNX Runtime (on Linux).

MODELS is a folder that make_models.py has filled. Each measurement is a fresh process with default
settings, the engines take turns, and every result is compared with TensorFlow's. A peer that
cannot run a model is left out of its row. The exit status is 1 if tfir fails.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from engines import assert_right, read_case

OURS = {"session_run": "`Session.run`", "make_callable": "Callable", "signature": "Signature"}
PEERS = {"tensorflow": "TensorFlow", "xla": "XLA", "onnxruntime": "ONNX Runtime"}
COMMAND = "command"


def time_engine(python, engine, folder, seconds):
    command = [python, Path(__file__).with_name("engines.py"), engine, folder, str(seconds)]
    start = time.time()
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    figures = json.loads(done.stdout.splitlines()[-1])
    return figures | {"first": figures["first"] - start}


def time_command(folder):
    feeds, fetches = read_case(folder)
    with tempfile.TemporaryDirectory() as scratch:
        given, results = Path(scratch, "feeds.npz"), Path(scratch, "results.npz")
        np.savez(given, **feeds)
        command = [Path(sys.executable).with_name("tfir"), "run", folder / "model.pb"]
        command += ["--feed", given, "-o", results, *(f"--fetch={name}" for name in fetches)]
        start = time.time()
        subprocess.run(command, capture_output=True, text=True, check=True)
        seconds = time.time() - start
        assert_right(np.load(results).values(), folder)
    return {"first": seconds}


def time_model(folder, args):
    """The median of each figure, by engine."""
    engines = [e for e in OURS if e != "signature" or (folder / "saved_model").exists()]
    engines += [COMMAND, *PEERS]
    rounds = defaultdict(list)
    for engine in engines * args.rounds:
        python = args.peer_python if engine in PEERS else sys.executable
        try:
            rounds[engine].append(
                time_command(folder)
                if engine == COMMAND
                else time_engine(python, engine, folder, args.seconds)
            )
        except subprocess.SubprocessError as error:
            if engine not in PEERS:
                sys.exit(f"{folder.name}: {engine} failed\n{error.stderr}")
    return {
        engine: {key: median(each[key] for each in runs) for key in runs[0]}
        for engine, runs in rounds.items()
        if runs
    }


def lead(row, key, peers, engine="session_run"):
    """How many times better tfir's figure is than the best of those peers'."""
    return min(row[peer][key] for peer in peers if peer in row) / row[engine][key]


def print_table(table, columns):
    """`columns` has, by title, a function that gives a row's cell."""

    def cell(column, row):
        try:
            return column(row)
        except KeyError:
            return ""

    print("| Model |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    for name, row in table.items():
        print(f"| {name} |", " | ".join(cell(each, row) for each in columns.values()), "|")
    print()


def figure(engine, key, unit):
    return lambda row: np.format_float_positional(row[engine][key] / unit, 3, True, False, "-")


def report(table):
    print("A warm call, in ms\n")
    calls = {title: figure(engine, "call", 1e-3) for engine, title in (OURS | PEERS).items()}
    print_table(table, calls | {"Lead": lambda row: f"{lead(row, 'call', PEERS):.2f}x"})
    print("The first result, in s, and peak memory, in MB\n")
    starters = OURS | {COMMAND: "`tfir run`"} | PEERS
    del starters["make_callable"], starters["xla"]
    firsts = {title: figure(engine, "first", 1) for engine, title in starters.items()}
    sized = {"session_run": "tfir", "tensorflow": "TensorFlow", "onnxruntime": "ONNX Runtime"}
    print_table(table, firsts | {f"{t}, MB": figure(e, "memory", 2**20) for e, t in sized.items()})
    comparisons = [(engine, "call", PEERS) for engine in OURS]
    comparisons += [("session_run", key, ["tensorflow"]) for key in ("call", "first", "memory")]
    comparisons += [(engine, "first", ["tensorflow"]) for engine in ("signature", COMMAND)]
    for engine, key, peers in comparisons:
        leads = {n: lead(row, key, peers, engine) for n, row in table.items() if engine in row}
        if leads:
            worst = min(leads, key=leads.get)
            print(
                f"{engine}, {key}, against {'the best peer' if peers is PEERS else 'TensorFlow'}: "
                f"{geometric_mean(leads.values()):.2f}x, at worst {leads[worst]:.2f}x ({worst})"
            )


def draw(table, path):
    from matplotlib import pyplot

    names = sorted(table, key=lambda name: lead(table[name], "call", PEERS))
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tfir"})
    _, axes = pyplot.subplots(figsize=(8, 1.4 + len(names) / 4), layout="constrained")
    for (peer, title), marker in zip(PEERS.items(), "osD", strict=True):
        leads = [lead(table[n], "call", [peer]) if peer in table[n] else np.nan for n in names]
        axes.plot(leads, names, marker, label=title)
    axes.axvline(1, color="black")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("A peer's warm call over tfir's: right of the line, tfir is faster")
    axes.grid(alpha=0.3)
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    pyplot.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, metavar="MODELS")
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--peer-python", default=sys.executable, help="has the peers installed")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.0, help="how long calls are timed")
    parser.add_argument("--chart", type=Path, help="draw the warm calls here; needs matplotlib")
    args = parser.parse_args()
    names = args.names or sorted(each.parent.name for each in args.models.glob("*/case.json"))
    table = {name: time_model(args.models / name, args) for name in names}
    report(table)
    if args.chart:
        draw(table, args.chart)


if __name__ == "__main__":
    main()
