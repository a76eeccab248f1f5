"""Write docs/ops.md and the index of kernel families: `python list_ops.py [FOLDER]`."""

import inspect
import json
import sys
import textwrap
import traceback
from collections import defaultdict
from pathlib import Path
from unittest import mock

from tfir.runtime.kernels import registry

PAGE = Path(__file__).parents[2] / "docs" / "ops.md"
INTRODUCTION = """\
# Supported ops

<!-- Written by test/scripts/list_ops.py. Run that again rather than edit this page. -->

tfir has NumPy kernels for {total:,} TensorFlow ops. The {native} in **bold** also have native code,
which takes over once a call is hot, for the dtypes and attributes that it covers.

A model with other ops still loads, prints and converts: only the ops that a run reaches need
kernels. `tfir show MODEL` lists those that have none, and `tfir.register_kernel` adds one.
"""


def families():
    """The ops of each module of kernels. No family may have been imported yet.

    A factory does not tell its family: many are made by shared code, around NumPy's functions.
    """
    grouped, register = defaultdict(list), registry.kernel

    def recording(*ops):
        frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
        importing = next(frame for frame in frames if frame.f_code.co_name == "<module>")
        grouped[importing.f_globals["__name__"]] += ops
        return register(*ops)

    with mock.patch.object(registry, "kernel", recording):
        supported = registry.supported_ops()
    assert supported.keys() == {op for ops in grouped.values() for op in ops}
    return {module: sorted(grouped[module]) for module in sorted(grouped)}


def listed(ops, native=()):
    return textwrap.fill(", ".join(f"**`{op}`**" if op in native else f"`{op}`" for op in ops), 100)


def index(grouped):
    by_family = {module.rpartition(".")[2]: " ".join(ops) for module, ops in grouped.items()}
    return json.dumps(by_family, indent=0) + "\n"


def page(grouped):
    from tfir.passes.native.rules.table import RULES
    from tfir.runtime.kernels.sandbox import FORBIDDEN_OPS

    sections, allowed = [], []
    for module, registered in grouped.items():
        ops = [op for op in registered if op not in FORBIDDEN_OPS]
        allowed += ops
        title = module.rpartition(".")[2].replace("_", " ")
        summary = sys.modules[module].__doc__.partition("\n")[0]
        sections.append(f"## {title}\n\n{summary}\n\n{listed(ops, RULES)}\n")
    sections.append(
        "## Refused ops\n\nThese load, and raise `PermissionDeniedError` if they run.\n"
    )
    for action in dict.fromkeys(FORBIDDEN_OPS.values()):
        refused = sorted(op for op, each in FORBIDDEN_OPS.items() if each == action)
        sections.append(f"They would {action}:\n{listed(refused)}\n")
    introduction = INTRODUCTION.format(total=len(allowed), native=len(RULES.keys() & allowed))
    return "\n".join([introduction, *sections])


if __name__ == "__main__":
    found = families()
    for path, text in ((PAGE, page(found)), (registry.INDEX, index(found))):
        Path(sys.argv[1] if sys.argv[1:] else path.parent, path.name).write_text(text, "utf-8")
