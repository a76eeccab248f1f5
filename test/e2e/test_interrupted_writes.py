"""A command that is stopped in the middle of its output leaves the old file whole."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import tfir
from commands import saved

pytest.importorskip("resource")

ROOM = 10_000

# A write past the limit on file size fails as on a full disk, or else its signal kills the process.
LIMITED = f"""if True:
    import importlib, resource, signal, sys
    _, module, action, *arguments = sys.argv
    signal.signal(signal.SIGXFSZ, getattr(signal, action))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, ({ROOM}, {ROOM}))
    sys.exit(importlib.import_module(module).main(arguments))"""

COMMANDS = {
    "tfir-opt": ("tfir.compiler.opt", "model.pb", "-o", "out.pb"),
    "tfir-opt in place": ("tfir.compiler.opt", "model.pb", "-o", "model.pb"),
    "tfir freeze": ("tfir.compiler.cli", "freeze", "model.pb", "--fetch", "y", "-o", "out.pb"),
    "tfir run": ("tfir.compiler.cli", "run", "model.pb", "--fetch", "y", "-o", "out.npz"),
}


@pytest.fixture
def folder(tmp_path):
    graph = tfir.Graph()
    graph.op("Neg", np.random.default_rng(0).random(ROOM), name="y")
    saved(graph, tmp_path)
    for name in ("out.pb", "out.npz"):
        (tmp_path / name).write_bytes(b"old")
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def run_limited(folder, command, action):
    module, *arguments = COMMANDS[command]
    line = [sys.executable, "-B", "-c", LIMITED, module, action, *arguments]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_disk_changes_nothing(folder, command):
    before = contents(folder)
    done = run_limited(folder, command, "SIG_IGN")
    assert done.returncode == 1
    assert done.stderr == f"{COMMANDS[command][-1]}: error: cannot write the file: file too large\n"
    assert contents(folder) == before


@pytest.mark.parametrize("command", COMMANDS)
def test_a_killed_command_leaves_only_a_hidden_draft(folder, command):
    before = contents(folder)
    assert run_limited(folder, command, "SIG_DFL").returncode == -signal.SIGXFSZ
    after = contents(folder)
    (draft,) = folder.glob(".tfir-*.tmp")
    assert len(after.pop(draft.name)) == ROOM
    assert after == before
