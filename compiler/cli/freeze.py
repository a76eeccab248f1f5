"""`tfir freeze`: a model as one file, with its variables as constants."""

from argparse import Namespace

from tfir.compiler.builder.elements import tensor_name
from tfir.compiler.cli import common
from tfir.compiler.cli.common import Names
from tfir.compiler.freezing import freeze
from tfir.compiler.inspection import endpoints
from tfir.compiler.inspection.summary import port
from tfir.compiler.session import Session
from tfir.compiler.terminal import Progress, columns


def main(options: Namespace, progress: Progress) -> int:
    common.refuse_overwriting(options.output, options.model)
    graph = common.load(options.model, options.tags, progress)
    names = Names(graph, options.signature, has_fetches=bool(options.fetch))
    fetches = names.fetches(options.fetch)
    feeds = {name: tensor_name(names.feed(name)) for name in options.feed}
    if not options.fetch:
        feeds = names.inputs | feeds
    readable = common.prepare_start(graph, options)
    progress.step("freezing")
    with Session(graph, readable=readable) as session:
        frozen = freeze(session, fetches.values(), feeds.values())
    progress.step(f"writing {options.output}")
    frozen.save(options.output)

    # A GraphDef has no signature, so this is where the user learns the tensors' own names.
    inputs = [tensor_name(each.value) for each in endpoints.inputs(frozen)]
    keys = {name: key for key, name in (*names.inputs.items(), *names.outputs.items())}
    rows = []
    for side, listed in (("input", [*feeds.values(), *inputs]), ("output", fetches.values())):
        for name in dict.fromkeys(listed):
            if ":" in name and name.rpartition(":")[0] in frozen:
                described = port(frozen, endpoints.find_tensor(frozen, name))
                rows.append((side, name, described.type, keys.get(name, "")))
    rows += (("first run", target, "", "") for target, _ in frozen.startup)
    common.say(columns(rows, "<<<<"), progress)
    return 0
