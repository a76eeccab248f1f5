"""A seeded sample of what run.py does at length."""

import subprocess
import sys
from pathlib import Path


def test_damaged_inputs_give_a_result_or_an_op_error():
    command = [sys.executable, Path(__file__).with_name("run.py"), "--count", "1000"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = {name: numbers for name, *numbers in map(str.split, done.stdout.splitlines()[1:])}
    assert rows["total"][0] == "1000"
    # A target whose inputs all fail at the first step would test nothing.
    assert [name for name, (_, results, *_) in rows.items() if results == "0"] == []
