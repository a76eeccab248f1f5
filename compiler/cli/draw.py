"""`tfir draw`: a picture of a model."""

from argparse import Namespace

from tfir.compiler import files
from tfir.compiler.cli import common
from tfir.compiler.cli.arguments import picture_format
from tfir.compiler.inspection.drawing import draw
from tfir.compiler.terminal import Progress


def main(options: Namespace, progress: Progress) -> int:
    graph = common.load(options.model, options.tags, progress)
    progress.step("drawing")
    picture = draw(
        graph,
        depth=options.depth,
        fetches=options.fetch,
        function=options.function,
        everything=options.all,
    )
    if options.output is None:
        common.say(picture.dot.splitlines(), progress)
    else:
        format = picture_format(options.output)
        data = picture.dot.encode() if format == "dot" else picture.render(format)
        files.write_atomically(options.output, data)
    return 0
