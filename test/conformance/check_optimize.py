"""Check that a pipeline keeps the result of every conformance case that tfir passes without it.

CONFORMANCE is a folder with graphs/, models/ and their checkers, which judge the results here too.
Each graph is rewritten, written as a GraphDef, read back and run. The exit status is 1 if a case
that passed no longer does.
"""

import argparse
import base64
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path

from xdsl.context import Context

import tfir
from tfir.dialects import tfg
from tfir.passes import registry


def rewrite(graph, pipeline, feeds, fetches):
    """The graph after the pipeline. What a session runs at its start counts as fetched."""
    module = graph.to_module()
    feeds = [*feeds, *(name for _, fed in graph.startup for name in fed)]
    fetches = [*fetches, *(target for target, _ in graph.startup)]
    tfg.Interface(sorted(set(feeds)), sorted(set(fetches))).attach(module)
    for each in registry.parse_pipeline(pipeline):
        each.apply(Context(), module)
    result = tfir.Graph.from_bytes(tfir.Graph.from_module(module).to_bytes())
    result.folder, result.startup = graph.folder, graph.startup
    return result


def check_graphs(folder: Path, pipeline: str, only: str | None) -> Iterator[tuple[str, str]]:
    """Each case that passes as it is, with what went wrong after the pipeline, if anything."""
    checker = importlib.import_module("check_graphs")
    plain = checker.ENGINES["tfir"]()
    for _, case in checker.load_cases([folder / "graphs"], None):
        if only and only not in case["ops"] and only not in case["id"]:
            continue
        feeds = [name for step in case["steps"] for name in step["feeds"]]
        fetches = [name for step in case["steps"] for name in step["fetches"]]
        try:
            graph = tfir.Graph.from_bytes(base64.b64decode(case["graph"]))
        except tfir.errors.OpError:
            continue
        try:
            rewritten = rewrite(graph, pipeline, feeds, fetches)
        except Exception as error:
            problem = f"the pipeline raised {error!r}"
        else:
            engine = checker.Engine(
                lambda _, rewritten=rewritten: tfir.Session(rewritten),
                plain.op_error,
                plain.unimplemented_error,
            )
            problem = checker.run_case(engine, case).detail
        if not problem or checker.run_case(plain, case).verdict is checker.Verdict.PASSED:
            yield case["id"], problem


class RewritingEngine:
    """What check_models.py asks of an engine, with the pipeline between loading and running."""

    errors = tfir.errors

    def __init__(self, pipeline, case):
        self.pipeline, self.case = pipeline, case

    def open_session(self, model):
        feeds, fetches = [*self.case.inputs], [*self.case.fetches]
        if checkpoint := self.case.checkpoint:
            feeds.append(checkpoint.filename_tensor)
            fetches.append(checkpoint.restore_op)
        return tfir.Session(rewrite(tfir.load(model), self.pipeline, feeds, fetches))

    def open_signature(self, model, tags, name):
        graph = tfir.saved_model.load(model, tags=tags).graph
        feeds, fetches = (
            {key: info.name for key, info in side.items()}
            for side in (graph.signatures[name].inputs, graph.signatures[name].outputs)
        )
        session = tfir.Session(rewrite(graph, self.pipeline, feeds.values(), fetches.values()))
        return lambda **inputs: session.run(fetches, {feeds[key]: x for key, x in inputs.items()})


def check_models(folder: Path, pipeline: str, only: str | None) -> Iterator[tuple[str, str]]:
    checker = importlib.import_module("check_models")
    for path in sorted(folder.glob("models/*/case.json")):
        if not only or only in path.parent.name:
            case = checker.read_case(path.parent)
            _, problem = checker.judge(RewritingEngine(pipeline, case), case, False)
            if case.error is not None and problem.startswith(case.error):
                problem = ""
            plain = checker.TfirEngine()
            if not problem or checker.judge(plain, case, False)[0] is checker.Verdict.PASSED:
                yield path.parent.name, problem


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conformance", type=Path, metavar="CONFORMANCE")
    parser.add_argument("-p", "--passes", default="optimize", help="default: optimize")
    parser.add_argument("--only", metavar="OP_OR_NAME", help="cases with this op, or in their name")
    arguments = parser.parse_args()
    folder = arguments.conformance.resolve()
    if not (folder / "check_graphs.py").is_file():
        parser.error(f"{folder} is not a conformance folder")
    sys.path.insert(0, str(folder))
    checked = broken = 0
    for check in (check_graphs, check_models):
        for name, problem in check(folder, arguments.passes, arguments.only):
            checked += 1
            if problem:
                broken += 1
                print(f"BROKEN {name}: {problem}", flush=True)
    print(f"{arguments.passes} kept {checked - broken} of {checked} passing cases")
    return 1 if broken or not checked else 0


if __name__ == "__main__":
    sys.exit(main())
