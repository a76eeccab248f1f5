"""Check tfir against real TFRT programs, and against BEF files that TFRT's own converter wrote.

    python test/conformance/check_tfrt.py IR_FOLDER [ZOO_FOLDER]

IR_FOLDER holds `tfrt/NAME.mlir` and `bef/NAME.bef`. ZOO_FOLDER holds a folder for each model, with
`model.pb`, `case.json`, `inputs.npz` and `expected.npz`.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from file_checks import find_checks, run_checks

import tfir
from tfir.compiler import formats
from tfir.compiler.bef import layout, reader, writer
from tfir.dialects.tfrt.fallback import COST
from tfir.passes.tfrt.from_tfg import lower_to_tfrt

ZOO_MODELS = ("mlp_b1", "mobilenet_v2", "transformer", "while_loop", "lstm")


def require(condition, message):
    if not condition:
        raise AssertionError(message)


def parse(text, name="<printed>"):
    module = formats.from_text(text, name)
    formats.verify(module)
    return module


def check_printing(path):
    printed = formats.to_text(parse(path.read_text(), str(path)))
    require(formats.to_text(parse(printed)) == printed, "printing is not a fixed point")


def kept_by_bef(module):
    """A module's text without what BEF drops: value names, costs and functions' attributes."""
    for op in module.walk():
        op.attributes.pop(COST, None)
        if op.name == "func.func":
            op.attributes.clear()
        arguments = [value for region in op.regions for b in region.blocks for value in b.args]
        for value in (*op.results, *arguments):
            value.name_hint = None
    return formats.to_text(module, print_generic_format=True)


def attributes_section(data):
    section = layout.split_sections(data)[layout.Section.ATTRIBUTES]
    return data[section.start : section.end]


def check_bef(path):
    stem = path.stem.removesuffix("-lean")
    source = path.with_name(f"{stem}.mlir")
    if not source.exists():
        source = path.parent.parent / "tfrt" / source.name
    module, data = parse(source.read_text(), str(source)), path.read_bytes()
    written, lean = writer.write(module), writer.write(module, optional_sections=False)
    require(attributes_section(written) == attributes_section(data), "the attributes differ")
    expected = kept_by_bef(module)
    for what, file in {"the file": data, "our file": written, "our lean file": lean}.items():
        require(
            kept_by_bef(reader.read(file)) == expected, f"{what} does not read back as {source}"
        )


def check_model(folder):
    """GraphDef to TFRT text, to BEF, to a graph with the same names and results."""
    case = json.loads((folder / "case.json").read_text())
    module = formats.read_module(folder / "model.pb")
    lower_to_tfrt(module)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.bef")
        path.write_bytes(writer.write(parse(formats.to_text(module))))
        graph = tfir.load(path)
    inputs, expected = (np.load(folder / f"{name}.npz") for name in ("inputs", "expected"))
    feeds = dict(zip(case["feeds"], inputs.values(), strict=True))
    results = tfir.Session(graph).run(case["fetches"], feeds)
    for result, wanted in zip(results, expected.values(), strict=True):
        require(result.dtype == wanted.dtype and result.shape == wanted.shape, "wrong type")
        np.testing.assert_allclose(result, wanted, rtol=1e-3, atol=1e-4 * np.abs(wanted).max())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("ir", type=Path, help="the folder that holds tfrt/ and bef/")
    parser.add_argument("zoo", type=Path, nargs="?", help="the folder of benchmark models")
    options = parser.parse_args()
    patterns = {"tfrt/*.mlir": check_printing, "bef/*.bef": check_bef}
    checks = find_checks(parser, options.ir, patterns)
    for name in ZOO_MODELS if options.zoo else ():
        checks[options.zoo / name] = partial(check_model, options.zoo / name)
    return run_checks(checks)


if __name__ == "__main__":
    sys.exit(main())
