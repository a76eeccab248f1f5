"""The slim install of docs/install.md, in a process that cannot import llvmlite or SciPy."""

import subprocess
import sys

from commands import EXAMPLES

SCRIPT = """
import sys

sys.modules["llvmlite"] = sys.modules["scipy"] = None

import numpy as np
import pytest

import tfir
from tfir.compiler import opt
from tfir.errors import UnimplementedError
from tfir.runtime.kernels import registry

# Enough work to be hot.
digits = tfir.load("digits.pb")
images = np.tile(np.load("images.npy"), (100, 1, 1))
session = tfir.Session(digits, jit="auto")
for _ in range(5):
    assert session.run("digit:0", {"image:0": images}).tolist() == [*range(10)] * 100
with pytest.raises(UnimplementedError, match="needs llvmlite"):
    tfir.Session(digits, jit="always").run("digit:0", {"image:0": images})

graph = tfir.Graph()
graph.op("Erf", 0.0, name="in_gelu")
graph.op("Lgamma", 1.0, name="gamma")
session = tfir.Session(graph.transform("optimize"), jit="auto")
assert session.run("in_gelu:0") == 0
with pytest.raises(UnimplementedError, match=r"'gamma' \\(Lgamma\\): it needs the module 'scipy"):
    session.run("gamma:0")

assert opt.main(["--help"]) == 0  # which imports every pass
assert registry.supported_ops()  # and this, every kernel
"""


def test_without_llvmlite_and_scipy():
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=EXAMPLES, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
