"""docs/ops.md follows the table of kernels."""

import subprocess
import sys

from commands import ROOT


def test_the_page_and_the_index_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, ROOT / "test/scripts/list_ops.py", tmp_path], check=True)
    for path in (ROOT / "docs/ops.md", ROOT / "runtime/kernels/families.json"):
        fresh, kept = (each.read_text("utf-8") for each in (tmp_path / path.name, path))
        assert kept == fresh, "run `python test/scripts/list_ops.py`"
