"""Time by node."""

from itertools import count

import tfir
from commands import EXAMPLES, tfir_command
from saved import FOLDER
from tfir.compiler.inspection import profiling


def test_the_report_goes_beside_the_results():
    args = ("run", EXAMPLES / "digits.pb", "--feed", EXAMPLES / "images.npy")
    status, out, report = tfir_command(*args, "--profile")
    assert (status, out[:32]) == (0, "probabilities:0: float32 [10, 10")
    rows = [line.split()[2:] for line in report.splitlines()]
    assert ["1", "Conv2D", "conv2/Conv2D"] in rows
    assert ["2", "Conv2D"] in rows


def test_a_call_is_charged_only_its_own_time(monkeypatch):
    """The clock ticks once a reading: a node costs one tick, and one for each step within it."""
    monkeypatch.setattr(profiling.time, "perf_counter", count().__next__)
    with tfir.ProfilingSession(tfir.load(FOLDER / "tf2")) as session:
        for _ in range(3):
            feeds = {"serving_default_x:0": [[1, 1]], "serving_default_b:0": 0}
            session.run("StatefulPartitionedCall_1:1", feeds)
    nodes = session.profile().nodes
    (product,) = (each for each in nodes if each.op == "Mul")
    assert (product.calls, product.seconds) == (3, 3)
    assert product.function.startswith("__inference_affine")
    (call,) = (each for each in nodes if each.name == "StatefulPartitionedCall_1")
    callee = session.graph[call.name].get_attr_func_name("f")
    plannings = 1
    assert call.seconds == 3 + plannings + sum(n.calls for n in nodes if n.function == callee)
    assert "RestoreV2" not in {each.op for each in nodes}
