"""Regenerate test/data/saved with an installed TensorFlow: python make_saved_models.py

Every value is a small whole number, so that a test can state what it expects.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
FOLDER = Path(__file__).resolve().parents[1] / "data" / "saved"
MATRIX = np.arange(600, dtype=np.float32).reshape(3, 200)


def tf2_model(vocabulary):
    """An asset, a mutable table, a counter, and sparse and ragged results."""
    model = tf.Module()
    model.scale, model.calls = tf.Variable([2.0, 3.0]), tf.Variable(0)
    model.words = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(vocabulary, tf.string, -2, tf.int64, -1), -1
    )
    model.prices = tf.lookup.experimental.DenseHashTable(
        tf.int64, tf.float32, 0.0, -2, -3, initial_num_buckets=4
    )
    model.prices.insert(np.array([0, 2]), [10.0, 30.0])

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x"), tf.TensorSpec([], name="b")])
    def affine(x, b):
        return {"y": x * model.scale + b, "calls": model.calls.assign_add(1)}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "text")])
    def encode(text):
        ids = model.words.lookup(tf.strings.split(text))
        prices = model.prices.lookup(ids.values)
        return {"ragged": ids, "sparse": ids.to_sparse(), "prices": prices}

    tf.saved_model.save(model, str(FOLDER / "tf2"), {"serving_default": affine, "encode": encode})


def tf1_model(vocabulary):
    """A partitioned variable, a sparse input, a default, an asset and a loop's gradient."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default(), v1.Session() as session:
        with v1.variable_scope("", partitioner=v1.fixed_size_partitioner(2), use_resource=False):
            table = v1.get_variable("table", initializer=tf.range(4.0))
        ids = v1.sparse_placeholder(tf.int64)
        weight = v1.placeholder_with_default(1.0, [])
        sums = tf.nn.embedding_lookup_sparse(table, ids, None, combiner="sum") * weight
        x, word = v1.placeholder(tf.float32, [None]), v1.placeholder(tf.string)
        products = tf.scan(lambda a, b: tf.cond(b > 0, lambda: a * b, lambda: a), x)
        words = tf.lookup.StaticHashTable(
            tf.lookup.TextFileInitializer(vocabulary, tf.string, -2, tf.int64, -1), -1
        )
        define = v1.saved_model.predict_signature_def
        signatures = {
            "embed": define({"ids": ids, "weight": weight}, {"sums": sums}),
            "scan": define({"x": x}, {"y": products, "dx": tf.gradients(products[-1], x)[0]}),
            "find": define({"word": word}, {"id": words.lookup(word)}),
        }
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(FOLDER / "tf1"))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            signatures,
            assets_collection=v1.get_collection("asset_filepaths"),
            main_op=v1.tables_initializer(),
            strip_default_attrs=True,
        )
        builder.save()


def checkpoints(scratch):
    """One set of tensors as a bundle of two shards, and in the format before that."""
    ops = tf.raw_ops
    names = ["matrix", "strings", "flags", "step"]
    left = [MATRIX[:, :130], [b"a\0", b"", b"z" * 200], [True, False], np.int64(-7)]
    specs = ["3 200 -:0,130", "", "", ""]
    right, right_spec = [MATRIX[:, 130:]], ["3 200 -:130,70"]
    shards = [f"{scratch}/0", f"{scratch}/1"]
    ops.SaveV2(prefix=shards[0], tensor_names=names, shape_and_slices=specs, tensors=left)
    ops.SaveV2(prefix=shards[1], tensor_names=names[:1], shape_and_slices=right_spec, tensors=right)
    ops.MergeV2Checkpoints(
        checkpoint_prefixes=shards, destination_prefix=str(FOLDER / "bundle"), delete_old_dirs=False
    )
    old = [str(FOLDER / f"tables-0000{shard}-of-00002") for shard in range(2)]
    ops.SaveSlices(filename=old[0], tensor_names=names, shapes_and_slices=specs, data=left)
    ops.SaveSlices(
        filename=old[1], tensor_names=names[:1], shapes_and_slices=right_spec, data=right
    )


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        vocabulary = Path(scratch, "words.txt")
        vocabulary.write_text("apple\npear\nplum\n")
        checkpoints(scratch)
        tf2_model(str(vocabulary))
        tf1_model(str(vocabulary))
    (FOLDER / "tf2" / "fingerprint.pb").unlink()
