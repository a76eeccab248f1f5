"""What is fuzzed. A target makes one input, and uses it as a command or a caller would.

It returns or raises an `OpError`; anything else is a fault. Its files go in the current folder.
"""

import io
import shutil
from contextlib import suppress
from pathlib import Path

import mutate_data as data
import mutate_graphs
import numpy as np
from google.protobuf import text_format
from seeds import from_signature

import saved
import tfir
from ops import run_op
from table_writer import table_of
from tfir.compiler import formats
from tfir.compiler.cli import feed_text
from tfir.compiler.inspection import endpoints
from tfir.dialects import verifier
from tfir.dialects.proto import arrays, messages, tensors
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.syntax import Context
from tfir.errors import DeadlineExceededError, OpError, ResourceExhaustedError
from tfir.passes import registry
from tfir.passes.native.rules.table import RULES
from tfir.passes.region_to_functional import outline_regions
from tfir.runtime.checkpoint import table

_TIMEOUT = 0.1  # A damaged loop may never end.
_ATTRIBUTES = {
    "int": "-12",
    "float": "1.5e-3",
    "bool": "true",
    "string": r"'a\n\x41\101\u00e9'",
    "type": "DT_FLOAT",
    "shape": "dim { size: 2 name: 'n' } dim { size: -1 }",
    "tensor": "{ dtype: DT_INT32 tensor_shape { dim { size: 3 } } int_val: [1, 2] }",
    "func": "{ name: 'f' attr { key: 'T' value { func < name: 'g' > } } }",
    "placeholder": "'T'",
    "list(int)": "[1, 2, 3]",
    "list(float)": "[0x1p3, inf, .5]",
    "list(type)": "[DT_HALF, DT_STRING]",
    "list(shape)": "[{ unknown_rank: true }, { dim { size: 0 } }]",
    "list(tensor)": "[{ dtype: DT_STRING string_val: 'a' }, { dtype: DT_HALF half_val: 15360 }]",
}
_SAVED_TENSORS = {"matrix": "float32", "strings": "string", "flags": "bool", "step": "int64"}
_LITERALS = ("[[1, 2.5], [3e8, -4]]", '{"x": [1, 2], "y": ["a", "\\u00e9"]}', "(True, b'a', 1j)")


def attribute_text(random, seeds):
    kind, donor = random.choices([*_ATTRIBUTES], k=2)
    value = tfir.attr_values.parse(kind, data.text(random, _ATTRIBUTES[kind], _ATTRIBUTES[donor]))
    _use_attribute(value)
    tfir.attr_values.check_type(value, kind)


def _use_attribute(value):
    tfir.attr_values.summarize(value)
    assert tfir.attr_values.equal(value, value)
    tfir.attr_values.hash_of(value)
    tfir.attr_values.fast_hash_of(value)


def tensor_proto(random, seeds):
    dtype = random.choice([*mutate_graphs.NUMBERS, *[DType.string] * 4])
    valid = tensors.from_array(data.filled(random, dtype, data.shape(random)), dtype)
    proto = tensors.to_proto(valid, packed=random.random() < 0.5)
    for _ in data.rounds(random):
        mutate_graphs.message(random, proto)
    _use_attribute(messages.AttrValue(tensor=proto))
    tensor = tensors.from_proto(proto)
    assert tensors.from_proto(tensors.to_proto(tensor))[:2] == tensor[:2]
    assert tensor.array().shape == tensor.shape


def checkpoint(random, seeds):
    """Damage under a right checksum gets further than damage to the file."""
    for path in sorted([*saved.FOLDER.glob("bundle.*"), *saved.FOLDER.glob("tables-*")]):
        shutil.copyfile(path, path.name)
    path = Path(random.choice(("bundle.index", "bundle.index", "tables-00000-of-00002")))
    is_bundle, entries = path.suffix == ".index", table.read(path.read_bytes())
    key, how = random.choice(sorted(entries)), random.randrange(8)
    if how == 0:
        path = random.choice([path, *sorted(Path().glob("bundle.data-*"))])
        path.write_bytes(data.blob(random, path.read_bytes()))
    elif how < 3:
        path.write_bytes(table_of(entries, lambda block: data.blob(random, block), how == 2))
    else:
        kind = messages.BundleEntryProto if key else messages.BundleHeaderProto
        record = (kind if is_bundle else messages.SavedTensorSlices).FromString(entries[key])
        for _ in data.rounds(random):
            mutate_graphs.message(random, record)
        path.write_bytes(table_of(entries | {key: record.SerializeToString()}))
    prefix = Path("bundle" if is_bundle else "tables-?????-of-00002").absolute()
    names = random.sample([*_SAVED_TENSORS] if is_bundle else ["matrix", "strings"], 2)
    specs = ["3 200 1,2:-" if name == "matrix" and random.random() < 0.3 else "" for name in names]
    specs = [data.text(random, each, "-:,") if random.random() < 0.1 else each for each in specs]
    dtypes = [DType[_SAVED_TENSORS[name]] for name in names]
    run_op("RestoreV2", str(prefix), names, specs, dtypes=dtypes)


def feed_file(random, seeds):
    if random.random() < 0.5:
        content = data.text(random, *random.choices(_LITERALS, k=2)).encode()
    else:
        stream, array = io.BytesIO(), data.filled(random, DType.int32, data.shape(random))
        random.choice((np.save, np.savez, np.savez_compressed))(stream, array)
        content = data.blob(random, stream.getvalue())
    Path("feed").write_bytes(content)
    given = random.choice(("feed", "x=feed", f"x={content.decode(errors='replace')}"))
    dtype = random.choice([*mutate_graphs.COMMON, DType.string])
    for value in feed_text.read_feeds([given], lambda _: dtype.is_object, lambda: "x").values():
        arrays.to_array(value, dtype)


def mlir(random, seeds):
    _use_file(random, data.text(random, *random.choices(seeds.mlir, k=2)).encode())


def prim(random, seeds):
    _rewrite(random, formats.from_text(data.text(random, *random.choices(seeds.prim, k=2))))


def bef(random, seeds):
    _use_file(random, data.blob(random, random.choice(seeds.bef)))


def graph_def(random, seeds):
    content, how = random.choice(seeds.graph_defs), random.randrange(6)
    proto = messages.GraphDef.FromString(content)
    if how == 0:
        return _use_file(random, data.blob(random, content))
    if how == 1:
        text = text_format.MessageToString(proto)
        return _use_file(random, data.text(random, text, text).encode())
    for _ in data.rounds(random):
        (mutate_graphs.hint if how == 2 else mutate_graphs.message)(random, proto)
    _use_file(random, proto.SerializeToString(deterministic=True))


def saved_model(random, seeds):
    shutil.rmtree("a model", ignore_errors=True)
    path = saved.copy_of(random.choice(("tf1", "tf1", "tf2")), Path()) / "saved_model.pb"
    proto = messages.SavedModel.FromString(path.read_bytes())
    meta = proto.meta_graphs[0]
    parts = [meta.graph_def, meta.saver_def, *meta.asset_file_def]
    parts += [
        each[key] for each in (meta.signature_def, meta.collection_def) for key in sorted(each)
    ]
    for _ in data.rounds(random):
        mutate_graphs.message(random, random.choice(parts))
    path.write_bytes(proto.SerializeToString(deterministic=True))
    with suppress(OpError):
        str(tfir.summarize(tfir.load(path)))
    with tfir.saved_model.load(path.parent, jit="never") as model:
        for signature in model.signatures.values():
            inputs = sorted(signature.inputs.items())
            with suppress(OpError):
                signature(**{key: _input(random, each.dtype, each.shape) for key, each in inputs})


def _use_file(random, content):
    """As `tfir-opt` does, or else as `tfir show`, `draw` and `run` do."""
    Path("model").write_bytes(content)
    if random.random() < 0.6:
        return _rewrite(random, formats.read_module("model"))
    graph = tfir.load("model")
    with suppress(OpError):
        str(random.choice((tfir.summarize, tfir.draw))(graph))
    inputs = [graph.tensor_for(each.value) for each in endpoints.inputs(graph)]
    feeds = {tensor.name: _input(random, tensor.dtype, tensor.shape) for tensor in inputs}
    fetches = [graph.tensor_for(each.value).name for each in endpoints.outputs(graph)]
    _run_both_ways(graph, [(fetches, feeds)])


def _rewrite(random, module):
    for error, is_tolerable in [*verifier.faults(module)]:
        if not is_tolerable:
            raise error
    formats.to_text(module, print_generic_format=random.random() < 0.3)
    formats.verify(module)
    outline_regions(module)
    with suppress(OpError):
        registry.parse_pipeline(_choose_pass(random, module))[0].apply(Context(), module)
        formats.verify(module)
        formats.to_bytes(module, random.choice(formats.WRITABLE))


def _choose_pass(random, module):
    dialects = {op.dialect_name() for op in module.walk()} - {"tfg"}
    apt = [name for name in registry.names() if dialects & {*name.split("-")}]
    return random.choice(registry.names() if random.random() < 0.4 else apt or ["optimize"])


def _input(random, dtype, shape):
    dims = data.shape(random) if shape is None else [2 if n is None else n for n in shape]
    is_small = sum(n.bit_length() for n in dims) < 24 and len(dims) < 8
    is_plain = dtype not in (None, DType.resource, DType.variant)
    return data.filled(random, dtype if is_plain else DType.float32, dims if is_small else [])


def graph(random, seeds):
    case = random.choice(random.choice(seeds.cases)).copy()
    mutate_graphs.case(random, case)
    _use_case(random, case)


def any_op(random, seeds):
    case = from_signature(random, random.choice(seeds.op_defs))
    if random.random() < 0.6:
        mutate_graphs.case(random, case)
    _use_case(random, case)


def _use_case(random, case):
    if random.random() < 0.5:
        mutate_graphs.feed_constants(random, case)
    Path("model").write_bytes(content := case.graph_def.SerializeToString(deterministic=True))
    graph = tfir.Graph.from_bytes(content)
    if random.random() < 0.2:
        with suppress(OpError):
            fetches = [fetch for step in case.steps for fetch in step]
            graph = graph.transform("optimize", feeds=case.feeds, fetches=fetches)
    runs = [(fetches, case.feeds) for fetches in case.steps]
    # NumPy sees the first values of each shape. These come later, and so reach native code.
    for name in random.choices(sorted(case.feeds), k=3) if case.feeds else ():
        runs.append((case.steps[-1], case.feeds | {name: data.values(random, case.feeds[name])}))
    _run_both_ways(graph, runs)


def _run_both_ways(graph, runs):
    """Native code may skip what NumPy stumbles on, but not a check of values that it reads."""
    runs = [(fetches, feeds) for fetches, feeds in runs if fetches and graph.get_operations()]
    numpy, native = ([*_errors(graph, runs, jit)] for jit in ("never", "always"))
    accepted = []
    for (fetches, _), expected, actual in zip(runs, numpy, native, strict=True):
        if isinstance(expected or actual, DeadlineExceededError | ResourceExhaustedError):
            break
        accepted += [] if expected else [fetches]
        if fetches in accepted and (expected is None or expected.op_type in RULES):
            assert (expected is None) == (actual is None), f"never: {expected}; always: {actual}"
    if numpy and numpy[-1]:
        raise numpy[-1]


def _errors(graph, runs, jit):
    with tfir.Session(graph, jit=jit, num_threads=1) as session:
        for fetches, feeds in runs:
            try:
                session.run(fetches, feeds, timeout=_TIMEOUT)
            except OpError as error:
                yield error.with_traceback(None)
            else:
                yield None


SHARES = {
    attribute_text: 10,
    tensor_proto: 12,
    checkpoint: 8,
    feed_file: 4,
    mlir: 17,
    prim: 3,
    bef: 10,
    graph_def: 6,
    saved_model: 0.5,
    graph: 17.5,
    any_op: 12,
}
"""Each target's percentage of the inputs."""
