"""Check that real `tfg` text and real GraphDefs pass through `tfir-opt` unchanged.

    python test/conformance/check_interchange.py IR_FOLDER [--tensorflow PYTHON]

IR_FOLDER holds `tfg/NAME.mlir` and `graphdef/NAME.pbtxt`. PYTHON is an interpreter that has
TensorFlow, whose own parser must then read all the text that tfir prints, and find it the same.
"""

import argparse
import contextlib
import difflib
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from file_checks import find_checks, run_checks
from google.protobuf import text_format

from tfir.compiler import opt
from tfir.dialects.proto import attr_tensors, messages, op_defs, tensors

# Answers each line of JSON, a text, with a line that holds its reprint or else the complaint.
REPRINTER = """
import json, sys
from tensorflow.python import pywrap_mlir
from tensorflow.python.framework import errors
for line in sys.stdin:
    try:
        answer = pywrap_mlir.experimental_run_pass_pipeline(json.loads(line), "", False), None
    except errors.OpError as error:
        answer = None, error.message
    print(json.dumps(answer), flush=True)
"""
MOST_LINES_SHOWN = 12


def require(condition, message):
    if not condition:
        raise AssertionError(message)


def require_same(expected, found, message):
    changes = difflib.unified_diff(expected.splitlines(), found.splitlines(), lineterm="", n=1)
    require(expected == found, "\n".join([message, *[*changes][2:][:MOST_LINES_SHOWN]]))


def convert(source, target):
    with contextlib.redirect_stderr(io.StringIO()) as complaints:
        status = opt.main([str(source), "-o", str(target)])
    require(status == 0, complaints.getvalue())
    return target


@contextlib.contextmanager
def tensorflow_reprinter(python):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([python, "-c", REPRINTER], text=True, **pipes) as process:

        def reprint(path):
            print(json.dumps(path.read_text("utf-8")), file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                sys.exit(f"{python} cannot import TensorFlow, or crashed on {path}")
            text, complaint = json.loads(answer)
            require(complaint is None, f"TensorFlow refuses {path.name}: {complaint}")
            return text

        yield reprint


def check_text(path, scratch, reprint):
    once = convert(path, scratch / "once.mlir")
    twice = convert(once, scratch / "twice.mlir")
    require_same(once.read_text("utf-8"), twice.read_text("utf-8"), "printing is not a fixed point")
    if reprint:
        require_same(reprint(path), reprint(once), "TensorFlow's reprints differ")


def submessages(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type is None:
            continue
        if field.message_type.GetOptions().map_entry:
            children = [each for each in value.values() if hasattr(each, "ListFields")]
        else:
            children = [value] if hasattr(value, "ListFields") else value
        for child in children:
            yield from submessages(child)


def normalized(graph_def):
    """The text of a GraphDef with sorted nodes, no default attributes and one tensor encoding."""
    for message in [*submessages(graph_def)]:
        if (
            isinstance(message, messages.TensorProto)
            and (value := attr_tensors.decode(message)) is not None
        ):
            message.CopyFrom(tensors.to_proto(value))
    for nodes in (graph_def.node, *(each.node_def for each in graph_def.library.function)):
        nodes.sort(key=lambda node: node.name)
        for node in nodes:
            for attr in getattr(op_defs.find(node.op), "attr", ()):
                if (
                    attr.HasField("default_value")
                    and node.attr.get(attr.name) == attr.default_value
                ):
                    del node.attr[attr.name]
    return text_format.MessageToString(graph_def)


def check_graph_def(path, scratch, reprint):
    text = convert(path, scratch / "graph.mlir")
    binary = convert(text, scratch / "graph.pb")
    original = text_format.Parse(path.read_text("utf-8"), messages.GraphDef())
    result = messages.GraphDef.FromString(binary.read_bytes())
    require_same(normalized(original), normalized(result), "the GraphDefs differ")
    if reprint:
        reprint(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("ir", type=Path, help="the folder that holds tfg/ and graphdef/")
    parser.add_argument("--tensorflow", metavar="PYTHON", help="a Python that has TensorFlow")
    options = parser.parse_args()
    patterns = {"tfg/*.mlir": check_text, "graphdef/*.pbtxt": check_graph_def}
    checks = find_checks(parser, options.ir, patterns)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        python = options.tensorflow
        reprint = python and stack.enter_context(tensorflow_reprinter(python))
        return run_checks(checks, scratch, reprint)


if __name__ == "__main__":
    sys.exit(main())
