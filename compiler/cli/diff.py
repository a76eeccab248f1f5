"""`tfir diff`: what differs between two models."""

from argparse import Namespace

import attrs

from tfir.compiler.cli import common
from tfir.compiler.inspection.difference import diff
from tfir.compiler.terminal import Progress


def main(options: Namespace, progress: Progress) -> int:
    old, new = (common.load(path, options.tags, progress) for path in (options.old, options.new))
    progress.step("comparing")
    found = diff(old, new, tolerance=options.tolerance, readable=options.allow_read)
    if options.json:
        common.say_json([*map(attrs.asdict, found)], progress)
    else:
        common.say(map(str, found), progress)
    return 1 if found else 0
