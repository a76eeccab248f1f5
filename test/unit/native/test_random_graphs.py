"""Native code against the NumPy kernels, on random graphs and for each kind of processor."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfir
from native import SIZES, RandomGraph, assert_like_numpy, run_native
from tfir.passes.native import band
from tfir.runtime.native import driver, kernel_cache, loop_nest, program, target

SEEDS = st.integers(0, 1 << 32)
QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=25)


def agree(seed, steps=8):
    case = RandomGraph(random.Random(seed), steps)
    results = run_native(case.graph, case.fetches, case.feeds)
    assert_like_numpy(case.graph, case.fetches, case.feeds, results, tolerance=1e-3)


@QUICK
@given(SEEDS)
def test_whole_graphs_are_native_and_agree_with_numpy(seed):
    agree(seed)


@QUICK
@given(SEEDS)
def test_empty_tensors(seed):
    case = RandomGraph(random.Random(seed), 5, (0, 0, *SIZES[:6]))
    results = tfir.Session(case.graph, jit="always").run(case.fetches, case.feeds)
    assert_like_numpy(case.graph, case.fetches, case.feeds, results)


def test_bands(monkeypatch):
    """With a tiny cache, even small chains are cut into bands."""
    small, forks = target.host()._replace(cache_bytes=4096), []
    monkeypatch.setattr(target, "host", lambda: small)
    monkeypatch.setattr(band, "_LEAST_BYTES", 256)
    fork = program._Assembler._fork
    monkeypatch.setattr(program._Assembler, "_fork", lambda *args: forks.append(fork(*args)))
    for seed in range(25):
        agree(seed, steps=10)
    assert len(forks) >= 5


@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx,+avx2,+fma"), ("x86-64", "+sse2")])
def test_older_x86(monkeypatch, cpu, features):
    host = target.host()
    if not all(host.has(feature[1:]) for feature in features.split(",")):
        pytest.skip("this processor cannot run that code")
    monkeypatch.setattr(target, "host", lambda: host._replace(cpu=cpu, features=features))
    for seed in range(100, 112):
        agree(seed)


def test_aarch64_compiles(monkeypatch):
    arm, plans = target.Target("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon"), []

    def record(schedules):
        plans.extend(schedules := list(schedules))
        return kernel_cache.compile_kernels(schedules)

    monkeypatch.setattr(program, "compile_kernels", record)
    for seed in range(8):
        agree(seed)
    module = driver.driver_module(arm)
    for number, plan in enumerate(plans):
        constants = frozenset([] if plan.packed is None else [plan.packed])
        loop_nest.emit_kernel(module, f"k{number}", program.schedule(plan.kernel, constants, arm))
    elf = target.object_code(module, arm.machine())
    assert len(plans) > 20
    assert int.from_bytes(elf[18:20], "little") == 183  # EM_AARCH64
