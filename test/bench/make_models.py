"""Build the benchmark models: python make_models.py FOLDER [NAME...]

It needs tensorflow-cpu, and tf2onnx for ONNX Runtime's copy. Weights and inputs are seeded random
numbers. Each FOLDER/NAME gets a frozen model.pb, a SavedModel that still has its variables,
model.onnx, case.json with the tensor names, inputs.npz, and TensorFlow's answers in expected.npz.
"""

import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import applications, layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

RANDOM = np.random.default_rng(0)
MODELS = {}


def model(build):
    """`build` gives a Keras model or a function, and its inputs."""
    MODELS[build.__name__] = build
    return build


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def tokens(vocabulary, *shape):
    return RANDOM.integers(vocabulary, size=shape, dtype=np.int32)


def stack(x, *parts):
    return keras.Sequential([keras.Input(x.shape[1:], dtype=x.dtype.name), *parts]), [x]


def classifier(family, side, batch=1, scale=1, **options):
    """Batch norm is fitted to one batch: with its initial statistics the signal would vanish."""
    network = family(
        weights=None, input_shape=(side, side, 3), classifier_activation=None, **options
    )
    for layer in network.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    network(floats(4, side, side, 3) * scale, training=True)
    return network, [floats(batch, side, side, 3) * scale]


@model
def densenet121():
    return classifier(applications.DenseNet121, 160)


@model
def efficientnet_b0():
    return classifier(applications.EfficientNetB0, 224, scale=255)


@model
def inception_v3():
    return classifier(applications.InceptionV3, 171)


@model
def resnet50():
    return classifier(applications.ResNet50, 224)


@model
def mobilenet_v3_b8():
    return classifier(applications.MobileNetV3Small, 128, batch=8, include_preprocessing=False)


@model
def digits_cnn_b64():
    return stack(
        floats(64, 28, 28, 1),
        *(
            part
            for n in (32, 64)
            for part in (layers.Conv2D(n, 3, activation="relu"), layers.MaxPool2D())
        ),
        layers.Flatten(),
        layers.Dense(10, "softmax"),
    )


@model
def unet():
    x = image = keras.Input((128, 128, 3))
    skips = []
    for width in (16, 32, 64):
        for _ in range(2):
            x = layers.Conv2D(width, 3, padding="same", activation="relu")(x)
        skips.append(x)
        x = layers.MaxPool2D()(x)
    for skip in reversed(skips):
        x = layers.Conv2DTranspose(skip.shape[-1], 3, 2, "same")(x)
        x = layers.Concatenate()([x, skip])
        x = layers.Conv2D(skip.shape[-1], 3, padding="same", activation="relu")(x)
    return keras.Model(image, layers.Conv2D(2, 1, activation="softmax")(x)), [
        floats(1, 128, 128, 3)
    ]


@model
def wavenet():
    sound = keras.Input((2000, 1))
    x = layers.Conv1D(32, 1)(sound)
    for rate in (1, 2, 4, 8, 16, 32):
        gates = [
            layers.Conv1D(32, 2, padding="causal", dilation_rate=rate, activation=activation)(x)
            for activation in ("tanh", "sigmoid")
        ]
        x = x + layers.Conv1D(32, 1)(gates[0] * gates[1])
    return keras.Model(sound, layers.Conv1D(16, 1)(x)), [floats(1, 2000, 1)]


@model
def gru_b16():
    return stack(
        floats(16, 50, 40), layers.GRU(96, return_sequences=True), layers.GRU(96), layers.Dense(12)
    )


@model
def bilstm_tagger():
    recurrent = layers.Bidirectional(layers.LSTM(100, return_sequences=True))
    return stack(
        tokens(5000, 4, 40), layers.Embedding(5000, 50), recurrent, layers.Dense(17, "softmax")
    )


@model
def translator(width=192):
    def block(x, *memories, causal=False):
        for memory in (x, *memories):
            attention = layers.MultiHeadAttention(6, width // 6)
            x = layers.LayerNormalization()(x + attention(x, memory, use_causal_mask=causal))
            causal = False
        hidden = layers.Dense(3 * width, "gelu")(x)
        return layers.LayerNormalization()(x + layers.Dense(width)(hidden))

    source, target = keras.Input((48,), dtype="int32"), keras.Input((40,), dtype="int32")
    memory = block(block(layers.Embedding(3000, width)(source)))
    x = layers.Embedding(3000, width)(target)
    x = block(block(x, memory, causal=True), memory, causal=True)
    network = keras.Model([source, target], layers.Dense(3000)(x))
    return network, [tokens(3000, 2, 48), tokens(3000, 2, 40)]


@model
def autoencoder_b32():
    widths = (300, 100, 20, 100, 300)
    return stack(
        floats(32, 600), *(layers.Dense(n, "elu") for n in widths), layers.Dense(600, "sigmoid")
    )


@model
def statistics():
    def describe(x):
        mean, variance = tf.nn.moments(x, [0])
        scores = (x - mean) * tf.math.rsqrt(variance + 1e-6)
        return tf.reduce_logsumexp(scores, 1), tf.reduce_max(tf.abs(scores), 0)

    return describe, [floats(4096, 300)]


@model
def nearest_neighbours():
    points = floats(20000, 96)

    def search(queries):
        distances = np.square(points).sum(1) - 2 * tf.matmul(queries, points, transpose_b=True)
        return tf.math.top_k(-distances, 10).values

    return search, [floats(8, 96)]


@model
def kmeans_step():
    centres = floats(50, 24)

    def step(x):
        nearest = tf.argmin(tf.reduce_sum(tf.square(x[:, None] - centres), 2), 1)
        members = tf.one_hot(nearest, 50)
        return tf.matmul(members, x, transpose_a=True) / (tf.reduce_sum(members, 0)[:, None] + 1)

    return step, [floats(5000, 24)]


def save(folder, network, inputs):
    is_keras = isinstance(network, keras.Model)
    for weight in network.weights if is_keras else ():
        if weight.name in ("bias", "beta"):  # zeros would hide a bias that was dropped
            weight.assign_add(floats(*weight.shape) / 10)

    def forward(*xs):
        return network(list(xs) if xs[1:] else xs[0], training=False) if is_keras else network(*xs)

    specs = [tf.TensorSpec([None, *x.shape[1:]], x.dtype, f"x{n}") for n, x in enumerate(inputs)]
    function = tf.function(forward, autograph=False).get_concrete_function(*specs)
    root = tf.Module()
    root.weights = [variable.value for variable in network.variables] if is_keras else []
    tf.saved_model.save(root, str(folder / "saved_model"), function)

    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
    case = {"feeds": [x.name for x in frozen.inputs], "fetches": [y.name for y in frozen.outputs]}
    (folder / "model.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    (folder / "case.json").write_text(json.dumps(case))
    np.savez(folder / "inputs.npz", *inputs)
    np.savez(folder / "expected.npz", *tf.nest.flatten(function(*map(tf.constant, inputs))))
    ends = ["--inputs", ",".join(case["feeds"]), "--outputs", ",".join(case["fetches"])]
    command = [sys.executable, "-m", "tf2onnx.convert", "--graphdef", "model.pb", "--opset", "17"]
    converted = subprocess.run(
        [*command, *ends, "--output", "model.onnx"], cwd=folder, capture_output=True
    )
    print(folder.name, "(not converted to ONNX)" if converted.returncode else "", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[2:] or MODELS:
        keras.utils.set_random_seed(0)
        save(Path(sys.argv[1], name), *MODELS[name]())
