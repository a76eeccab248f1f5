"""Runs the lit suite, so that pytest alone runs every test."""

import subprocess
import sys
from pathlib import Path

import pytest

SUITE = Path(__file__).with_name("lit")


@pytest.mark.parametrize("folder", sorted(each.name for each in SUITE.iterdir() if each.is_dir()))
def test_lit(folder):
    command = [sys.executable, "-c", "from lit.main import main; main()", "-v", SUITE / folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
