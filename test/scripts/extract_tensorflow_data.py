"""Regenerate dialects/proto/data from an installed TensorFlow: python extract_tensorflow_data.py

schemas.binpb is a FileDescriptorSet of the message schemas and ops.binpb is an OpList of every
registered op. Both hold names, numbers, types and defaults only: the prose is dropped.
unicode_scripts.npy says which script each range of code points belongs to.
"""

import importlib
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import descriptor_pb2
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

DATA = Path(__file__).resolve().parents[2] / "dialects" / "proto" / "data"
ROOT_SCHEMAS = (
    "example.example_pb2",
    "framework.graph_pb2",
    "framework.summary_pb2",
    "framework.tensor_slice_pb2",
    "protobuf.saved_model_pb2",
    "protobuf.tensor_bundle_pb2",
    "protobuf.trackable_object_graph_pb2",
    "util.saved_tensor_slice_pb2",
)


def schemas():
    """The root schemas and their imports, each after the files that it depends on."""
    files = {}

    def add(descriptor):
        if descriptor.name not in files:
            for dependency in descriptor.dependencies:
                add(dependency)
            files[descriptor.name] = file = descriptor_pb2.FileDescriptorProto()
            descriptor.CopyToProto(file)
            file.ClearField("options")

    for name in ROOT_SCHEMAS:
        add(importlib.import_module(f"tensorflow.core.{name}").DESCRIPTOR)
    return descriptor_pb2.FileDescriptorSet(file=files.values())


def ops():
    buffer = pywrap_tf_session.TF_GetAllOpList()
    registered = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(buffer)).op
    by_name = {op.name: op for op in registered}
    for op in by_name.values():
        op.summary = op.description = ""
        for part in (*op.input_arg, *op.output_arg, *op.attr):
            part.description = ""
        if op.HasField("deprecation"):
            op.deprecation.explanation = ""
    return op_def_pb2.OpList(op=[by_name[name] for name in sorted(by_name)])


def unicode_scripts():
    """Two rows: the first code point of each range, and its script. The last is past Unicode."""
    scripts = tf.strings.unicode_script(np.arange(0x110001, dtype=np.int32)).numpy()
    starts = np.flatnonzero(np.diff(scripts, prepend=-2))
    return np.array([starts, scripts[starts]], "<i4")


if __name__ == "__main__":
    np.save(DATA / "unicode_scripts.npy", unicode_scripts())
    for name, message in (("schemas", schemas()), ("ops", ops())):
        (DATA / f"{name}.binpb").write_bytes(message.SerializeToString(deterministic=True))
    print(f"TensorFlow {tf.__version__}, GraphDef version {tf.version.GRAPH_DEF_VERSION}")
