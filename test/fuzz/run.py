"""Give tfir damaged files and graphs. Each must end in a result or an `OpError`.

An input follows from the seed, its target and its number, so `--replay mlir:17` makes it again.
Workers run under caps on memory and time, and one that dies costs only its current input.
"""

import argparse
import faulthandler
import multiprocessing
import os
import resource
import signal
import site
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import chdir
from pathlib import Path
from random import Random

site.addsitedir(str(Path(__file__).resolve().parents[1] / "support"))
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its threads' stacks would count against the cap.

from seeds import Seeds
from targets import SHARES

from tfir.errors import OpError

MEMORY_BYTES = 2 << 30
CPU_SECONDS = 10
_SILENT_SECONDS = 120  # for a worker that waits, and so uses no CPU
_FINE = ("result", "refused")
_MOST_LISTED = 5  # of each kind of fault
_TARGETS = {target.__name__: target for target in SHARES}


def _attempt(name, number, seed, seeds):
    _TARGETS[name](Random(f"{seed}/{name}/{number}"), seeds)


def _limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")  # The mutators overflow on purpose.


def _work(name, numbers, seed, seeds, pipe):
    """Sends the outcome of each input. What a dying worker says is left in the file `log`."""
    with open("log", "w") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    _limit_memory()
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    for number in numbers:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            with tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch, chdir(scratch):
                _attempt(name, number, seed, seeds)
        except OpError:
            pipe.send(("refused", ""))
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if "/tfir/" in frame.filename] or frames
            place = f"{last[-1].filename.rpartition('/tfir/')[2]}:{last[-1].lineno}"
            cause = f"{error!s:.300}"
            pipe.send((f"{type(error).__name__} at {place}", cause))
        else:
            pipe.send(("result", ""))


def _outcomes(name, count, seed, seeds):
    """Each input's number, outcome and detail."""
    context, number = multiprocessing.get_context("fork"), 0
    while number < count:
        ours, theirs = context.Pipe(duplex=False)
        worker = context.Process(
            target=_work, args=(name, range(number, count), seed, seeds, theirs)
        )
        worker.start()
        theirs.close()
        try:
            while number < count:
                if not ours.poll(_SILENT_SECONDS):
                    raise EOFError
                yield number, *ours.recv()
                number += 1
        except EOFError:
            worker.kill()
            worker.join()
            stack = Path("log").read_text(errors="replace").rpartition("call first):\n")[2]
            place = "; ".join(line.rpartition("/")[2] for line in stack.splitlines()[:4])
            yield number, f"exit {worker.exitcode} at {place}", ""
            number += 1
        worker.join()


def _fuzz(options, seeds):
    total = Counter()
    print(f"{'target':16}{'inputs':>9}{'results':>9}{'refused':>9}{'faults':>9}{'CPU s':>9}")

    def report(name, counts, seconds):
        fine = [counts[outcome] for outcome in _FINE]
        numbers = counts.total(), *fine, counts.total() - sum(fine), round(seconds)
        print(f"{name:16}" + "".join(f"{number:9}" for number in numbers), flush=True)

    for name in options.target or _TARGETS:
        counts, start = Counter(), sum(os.times()[2:4])
        count = round(options.count * SHARES[_TARGETS[name]] / 100)
        for number, outcome, detail in _outcomes(name, count, options.seed, seeds):
            counts[outcome] += 1
            if outcome not in _FINE and counts[outcome] <= _MOST_LISTED:
                print(f"FAULT {name}:{number}: {outcome}: {detail}", flush=True)
        report(name, counts, sum(os.times()[2:4]) - start)
        total += counts
    report("total", total, sum(os.times()[:4]))
    return 1 if total.keys() - _FINE else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--count", type=int, default=100_000, help="inputs, over all the targets")
    add("--seed", type=int, default=0)
    add("--target", action="append", choices=_TARGETS, help="only this target's share")
    add("--seeds", action="append", default=[], type=Path, metavar="FOLDER", help=Seeds.__doc__)
    add("--replay", metavar="TARGET:NUMBER", help="run one input here, and keep its files")
    options = parser.parse_args()
    seeds = Seeds([folder.resolve() for folder in options.seeds])
    if options.replay:
        name, _, number = options.replay.partition(":")
        _limit_memory()
        _attempt(name, int(number), options.seed, seeds)
        return 0
    seeds.gather()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        return _fuzz(options, seeds)


if __name__ == "__main__":
    sys.exit(main())
