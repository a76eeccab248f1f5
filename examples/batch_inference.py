"""Run a model over the rows of a .npy file, in batches, on a Dask cluster.

    python examples/batch_inference.py examples/digits.pb examples/images.npy digits.npy \\
        --feed image:0 --fetch digit:0

It needs the `dask` extra. Without --scheduler it starts a cluster of its own, which listens on
this machine's loopback only. The workers of a real cluster need tfir, but none of the files.
"""

import argparse
import os
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster, WorkerPlugin, as_completed, get_worker

import tfir

BATCHES_IN_FLIGHT = 64
"""No more than this are read or held at a time, however large the file is."""


class Model(WorkerPlugin):
    """Takes the graph to each worker, even one that joins late or restarts, to compile it there."""

    def __init__(self, graph, feed, fetch):
        self.graph, self.feed, self.fetch = graph, feed, fetch

    def setup(self, worker):
        # Dask already runs a task on each core.
        self.session = tfir.Session(self.graph, num_threads=1)
        self.run = self.session.make_callable(self.fetch, [self.feed])

    def teardown(self, worker):
        self.session.close()


def run_batch(model_name, start, batch):
    results = get_worker().plugins[model_name].run(batch)
    if np.shape(results)[:1] != (len(batch),):
        raise ValueError(f"{len(batch)} rows gave a result of shape {np.shape(results)}")
    return start, results


def predict(client, graph, feed, fetch, rows, batch_size):
    """Yield each batch's first row number and its results, once each, in any order.

    A batch is part of its task, and is not scattered, so Dask can run it again if a worker dies.
    Tasks write nothing, so running one twice does no harm.
    """
    name = f"tfir-{os.urandom(8).hex()}"
    client.register_plugin(Model(graph, feed, fetch), name=name)
    tasks = (
        client.submit(
            run_batch, name, start, np.array(rows[start : start + batch_size]), pure=False
        )
        for start in range(0, len(rows), batch_size)
    )
    running = as_completed(islice(tasks, BATCHES_IN_FLIGHT))
    for finished in running:
        yield finished.result()
        running.update(islice(tasks, 1))
    client.unregister_worker_plugin(name)


@contextmanager
def connect(scheduler=None, workers=None):
    """A client of the scheduler at this address, or else of a new cluster on loopback."""
    with ExitStack() as stack:
        if scheduler is None:
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                # The scheduler serves its health check even without a dashboard.
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
            )
            scheduler = stack.enter_context(cluster)
        yield stack.enter_context(Client(scheduler))


def save(batches, count, path):
    """Put the batches in their places in a .npy file, which appears only when it is whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        stored = None
        for start, results in batches:
            if stored is None:
                shape = (count, *results.shape[1:])
                stored = np.lib.format.open_memmap(draft, "w+", results.dtype, shape)
            stored[start : start + len(results)] = results
        stored.flush()
        del stored
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def main(args=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", help="a frozen graph; `tfir freeze` makes one")
    parser.add_argument("rows", type=Path, help="a .npy file")
    parser.add_argument("output", type=Path, help="the .npy file to write")
    parser.add_argument("--feed", required=True, help="the tensor that takes the rows")
    parser.add_argument("--fetch", required=True, help="the numeric tensor to compute")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a running Dask scheduler")
    parser.add_argument("--workers", type=int, help="for a local cluster (default: one a core)")
    options = parser.parse_args(args)
    if options.batch_size < 1:
        parser.error("--batch-size must be at least 1")

    try:
        graph, rows = tfir.load(options.model), np.load(options.rows, mmap_mode="r")
        if not isinstance(rows, np.ndarray) or not rows.ndim or not len(rows):
            raise ValueError(f"{options.rows} is not an array with rows")
        feed, fetch = (graph.get_tensor_by_name(n).name for n in (options.feed, options.fetch))
        with connect(options.scheduler, options.workers) as client:
            batches = predict(client, graph, feed, fetch, rows, options.batch_size)
            save(batches, len(rows), options.output)
    except (tfir.errors.OpError, OSError, EOFError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
    print(f"wrote {len(rows):,} rows to {options.output}")


if __name__ == "__main__":
    main()
