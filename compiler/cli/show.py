"""`tfir show`: what is in a model."""

from argparse import Namespace

import attrs

from tfir.compiler.cli import common
from tfir.compiler.inspection.summary import summarize
from tfir.compiler.terminal import Progress


def main(options: Namespace, progress: Progress) -> int:
    graph = common.load(options.model, options.tags, progress)
    progress.step("analysing")
    summary = summarize(graph)
    if options.json:
        common.say_json(attrs.asdict(summary), progress)
    else:
        common.say([str(summary)], progress)
    return 0
