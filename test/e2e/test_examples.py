"""The scripts in examples/."""

import importlib
import os
import signal
import sys

import numpy as np
import pytest

import tfir
from commands import EXAMPLES
from saved import FOLDER


@pytest.fixture
def example(monkeypatch):
    """Imports a script by name, which is also how Dask's workers then find it."""
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


def test_classify(example, capsys):
    example("classify").main()
    assert [line[0] for line in capsys.readouterr().out.splitlines()] == [*"0123456789"]


def test_a_signature_compiles_on_the_worker(example):
    pytest.importorskip("distributed")

    def call(signature):
        had_compiled = "llvmlite" in sys.modules
        return had_compiled, signature(x=[[1, 2]], b=1)["y"].tolist(), "llvmlite" in sys.modules

    serve = tfir.saved_model.load(FOLDER / "tf2", jit="always").signatures["serving_default"]
    with example("batch_inference").connect(workers=1) as client:
        assert client.submit(call, serve).result() == (False, [[3, 7]], True)


def test_batch_inference_survives_a_killed_worker(example, monkeypatch, tmp_path):
    pytest.importorskip("distributed")
    inference = example("batch_inference")
    monkeypatch.setattr(inference, "BATCHES_IN_FLIGHT", 8)
    digits = np.random.default_rng(0).integers(10, size=403)
    rows = np.load(EXAMPLES / "images.npy")[digits]
    graph = tfir.load(EXAMPLES / "digits.pb")
    with inference.connect(workers=2) as client:
        assert client.scheduler.address.startswith("tcp://127.0.0.1:")
        before = client.run(os.getpid)
        delivered = []
        for start, results in inference.predict(client, graph, "image:0", "digit:0", rows, 10):
            delivered += enumerate(results.tolist(), start)
            if len(delivered) == 30:
                # The worker with the most results that have not been collected, which are lost.
                held = client.has_what()
                victim = max(held, key=lambda address: len(held[address]))
                os.kill(before[victim], signal.SIGKILL)
        assert sorted(delivered) == [*enumerate(digits.tolist())]
        assert victim not in client.scheduler_info()["workers"]

        # The same cluster, chosen by its address, with the worker that replaced the dead one.
        client.wait_for_workers(2, timeout=120)
        np.save(tmp_path / "rows.npy", rows)
        paths = [str(EXAMPLES / "digits.pb"), str(tmp_path / "rows.npy"), str(tmp_path / "y.npy")]
        names = ["--feed", "image:0", "--fetch", "digit:0", "--batch-size", "50"]
        inference.main([*paths, *names, "--scheduler", client.scheduler.address])
    assert np.load(tmp_path / "y.npy").tolist() == digits.tolist()
