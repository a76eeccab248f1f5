"""The benchmark's models. Their weights and inputs come from NumPy's global generator."""

import keras
import numpy as np
import tensorflow as tf
from keras import applications, layers

MODELS = {}


def model(build):
    """`build` gives a Keras model or a function, and its inputs."""
    MODELS[build.__name__] = build
    return build


def floats(*shape):
    return np.random.standard_normal(shape).astype(np.float32)


def tokens(vocabulary, *shape):
    return np.random.randint(vocabulary, size=shape, dtype=np.int32)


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


@model
def text_cnn():
    words = keras.Input((120,), dtype="int32")
    x = layers.Embedding(8000, 96)(words)
    pooled = [
        layers.GlobalMaxPool1D()(layers.Conv1D(100, n, activation="relu")(x)) for n in (3, 4, 5)
    ]
    classes = layers.Dense(4, "softmax")(layers.Concatenate()(pooled))
    return keras.Model(words, classes), [tokens(8000, 8, 120)]


@model
def signal_cnn():
    def block(width):
        convolution = layers.Conv1D(width, 7, padding="same")
        return convolution, layers.BatchNormalization(), layers.ReLU(), layers.MaxPool1D()

    blocks = (part for width in (32, 64, 64, 128) for part in block(width))
    return stack(floats(4, 1000, 12), *blocks, layers.GlobalAvgPool1D(), layers.Dense(5))


@model
def conv_lstm():
    recurrent = layers.ConvLSTM2D(16, 3, padding="same")
    return stack(floats(1, 8, 24, 24, 4), recurrent, layers.Conv2D(1, 1))


@model
def convnext_tiny():
    return classifier(applications.ConvNeXtTiny, 96, scale=50)


@model
def segmenter():
    image = keras.Input((97, 97, 3))
    x = layers.Conv2D(32, 3, 2, "same", activation="relu")(layers.Resizing(129, 129)(image))
    x = layers.SeparableConv2D(64, 3, 2, "same", activation="relu")(x)
    scales = [layers.SeparableConv2D(32, 3, padding="same", dilation_rate=r)(x) for r in (1, 3, 6)]
    x = layers.GroupNormalization(8)(layers.ReLU()(layers.Concatenate()(scales)))
    x = layers.UpSampling2D(interpolation="bilinear")(
        layers.UpSampling2D()(layers.Conv2D(21, 1)(x))
    )
    return keras.Model(image, x), [floats(1, 97, 97, 3)]


def dense(x, width):
    return x @ (floats(x.shape[-1], width) / x.shape[-1] ** 0.5)


@model
def graph_network():
    def propagate(x, sources, targets):
        for _ in range(3):
            messages = tf.math.unsorted_segment_sum(tf.gather(x, sources), targets, 2000)
            x = tf.nn.relu(dense(x, 64) + dense(messages, 64) / 5)
        return x

    return propagate, [floats(2000, 64), tokens(2000, 10000), tokens(2000, 10000)]


@model
def mel_cepstrum():
    def features(sound):
        spectrum = tf.abs(tf.signal.stft(sound, 400, 160, 512))
        bands = spectrum @ tf.signal.linear_to_mel_weight_matrix(40, 257, 16000.0)
        return tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(bands + 1e-6))[..., :13]

    return features, [floats(2, 16000)]


@model
def greedy_decoder():
    def step(n, word, state, words):
        state = tf.tanh(dense(tf.gather(floats(2000, 96), word), 128) + dense(state, 128) / 2)
        word = tf.argmax(dense(state, 2000), -1, tf.int32)
        return n + 1, word, state, words.write(n, word)

    def decode(state):
        words = tf.TensorArray(tf.int32, 0, dynamic_size=True)
        start = 0, tf.zeros(tf.shape(state)[:1], tf.int32), state, words
        *_, words = tf.while_loop(lambda n, w, *_: (n < 30) & tf.reduce_any(w != 1), step, start)
        return words.stack()

    return decode, [floats(2, 128)]


@model
def click_model():
    def score(numbers, ids):
        bags = [tf.reduce_mean(tf.gather(floats(3000, 16), ids[:, n]), 1) for n in range(12)]
        x = tf.stack([tf.nn.relu(dense(numbers, 16)), *bags], 1)
        pairs = tf.boolean_mask(
            tf.matmul(x, x, transpose_b=True), np.tri(13, k=-1, dtype=bool), axis=1
        )
        x = tf.ensure_shape(tf.concat([x[:, 0], pairs], 1), [None, 94])
        return tf.sigmoid(dense(tf.nn.relu(dense(x, 128)), 1))

    return score, [floats(128, 13), tokens(3000, 128, 12, 4)]


@model
def rotary_decoder():
    def normalized(x):
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-6)

    def heads(x):
        return tf.transpose(tf.reshape(dense(x, 128), [-1, 96, 4, 32]), [0, 2, 1, 3])

    def logits(words):
        positions = tf.cumsum(tf.cast(words > 0, tf.float32), 1)[:, None, :, None]
        angles = positions * np.geomspace(1, 1e-4, 16, dtype=np.float32)
        cos, sin = tf.cos(angles), tf.sin(angles)

        def rotated(x):
            a, b = tf.split(x, 2, -1)
            return tf.concat([a * cos - b * sin, a * sin + b * cos], -1)

        x = tf.gather(floats(1000, 128), words)
        for _ in range(3):
            h = normalized(x)
            scores = tf.matmul(rotated(heads(h)), rotated(heads(h)), transpose_b=True) / 32**0.5
            mixed = tf.nn.softmax(scores - 1e9 * (1 - np.tri(96, dtype=np.float32))) @ heads(h)
            x += dense(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, 96, 128]), 128)
            h = normalized(x)
            x += dense(tf.nn.silu(dense(h, 384)) * dense(h, 384), 128)
        return dense(normalized(x[:, -1]), 1000)

    return logits, [tokens(1000, 2, 96)]


@model
def decision_forest(trees=100, splits=63):
    features, thresholds = tokens(20, trees * splits), floats(trees * splits)

    def predict(x):
        node, tree = tf.zeros([tf.shape(x)[0], trees], tf.int32), tf.range(trees)
        for _ in range(splits.bit_length()):
            value = tf.gather(x, tf.gather(features, tree * splits + node), batch_dims=1)
            goes_right = value > tf.gather(thresholds, tree * splits + node)
            node = 2 * node + 1 + tf.cast(goes_right, tf.int32)
        return tf.reduce_sum(tf.gather(floats(trees * 128), tree * 128 + node), 1)

    return predict, [floats(256, 20)]


@model
def n_body():
    def step(n, position, velocity):
        apart = position[None] - position[:, None]
        squares = tf.reduce_sum(apart * apart, -1, keepdims=True) + 0.5
        velocity += 1e-3 * tf.reduce_sum(apart * squares**-1.5, 1)
        return n + 1, position + 1e-2 * velocity, velocity

    def simulate(position):
        return tf.while_loop(lambda n, *_: n < 10, step, (0, position, tf.zeros_like(position)))[1]

    return simulate, [floats(200, 3)]


@model
def sine_network():
    def field(x):
        for _ in range(4):
            x = tf.sin(dense(x, 64))
        return tf.atan2(x[:, 0], 2 + x[:, 1]) + tf.cumsum(x, 1)[:, -1]

    return field, [floats(2048, 2)]


@model
def vision_transformer(width=128):
    image = keras.Input((64, 64, 3))
    x = layers.Reshape((64, width))(layers.Conv2D(width, 8, 8)(image)) + floats(64, width)
    for _ in range(4):
        h = layers.LayerNormalization()(x)
        x += layers.MultiHeadAttention(4, width // 4)(h, h)
        x += layers.Dense(width)(layers.Dense(2 * width, "gelu")(layers.LayerNormalization()(x)))
    return keras.Model(image, layers.Dense(100)(x[:, 0])), [floats(1, 64, 64, 3)]


@model
def squeezenet_b3():
    image = keras.Input((112, 112, 3))
    x = layers.Conv2D(64, 3, 2, activation="relu")(image)
    for block, width in enumerate((16, 16, 32, 32, 48, 48)):
        x = x if block % 2 else layers.MaxPool2D(3, 2)(x)
        x = layers.Conv2D(width, 1, activation="relu")(x)
        branches = [layers.Conv2D(4 * width, n, padding="same", activation="relu") for n in (1, 3)]
        x = layers.Concatenate()([branch(x) for branch in branches])
    return keras.Model(image, layers.GlobalAvgPool2D()(layers.Conv2D(100, 1)(x))), [
        floats(3, 112, 112, 3)
    ]


@model
def masked_lstm_b5():
    words = tokens(2000, 5, 30) * (np.arange(30) < [[30], [21], [12], [27], [8]])
    recurrent = layers.LSTM(80, return_sequences=True), layers.SimpleRNN(80)
    return stack(words, layers.Embedding(2000, 48, mask_zero=True), *recurrent, layers.Dense(3))


@model
def video_cnn():
    def block(width):
        return layers.Conv3D(width, 3, padding="same", activation="relu"), layers.MaxPool3D()

    blocks = (part for width in (16, 32, 48) for part in block(width))
    return stack(floats(1, 8, 40, 40, 3), *blocks, layers.GlobalAvgPool3D(), layers.Dense(10))


@model
def mixture_of_experts():
    def layer(x):
        scores, chosen = tf.math.top_k(dense(x, 8), 2)
        gates = tf.reduce_sum(tf.one_hot(chosen, 8) * tf.nn.softmax(scores)[..., None], 1)
        hidden = tf.nn.gelu(tf.einsum("nd,edh->neh", x, floats(8, 64, 96) / 8), approximate=True)
        return x + tf.einsum("neh,ehd->nd", hidden * gates[..., None], floats(8, 96, 64) / 10)

    return lambda x: layer(layer(x)), [floats(50, 64)]


@model
def denoiser():
    def clean(sound):
        spectrum = tf.signal.stft(sound, 256, 128)
        mask = tf.sigmoid(dense(tf.nn.relu(dense(tf.math.log1p(tf.abs(spectrum)), 96)), 129))
        return tf.signal.inverse_stft(spectrum * tf.cast(mask, tf.complex64), 256, 128)

    return clean, [floats(1, 24000)]


@model
def attention_decoder():
    def decode(memory):
        def step(n, state):
            scores = dense(tf.tanh(keys + dense(state, 64)[:, None]), 1)
            context = tf.reduce_sum(tf.nn.softmax(scores, 1) * memory, 1)
            gate, update = tf.split(dense(tf.concat([state, context], 1), 192), 2, 1)
            return n + 1, state + tf.sigmoid(gate) * (tf.tanh(update) - state)

        keys = dense(memory, 64)
        return tf.while_loop(lambda n, _: n < 25, step, (0, memory[:, -1]))[1]

    return decode, [floats(6, 40, 96)]


@model
def gradients():
    def of_loss(x, labels):
        weights = [tf.constant(floats(m, n) / m**0.5) for m, n in ((200, 128), (128, 64), (64, 10))]
        logits = tf.tanh(tf.nn.relu(x @ weights[0]) @ weights[1]) @ weights[2]
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
        return [tf.identity(each) for each in tf.gradients(tf.reduce_mean(losses), weights)]

    return of_loss, [floats(96, 200), tokens(10, 96)]


@model
def box_decoder():
    anchors = np.abs(floats(3000, 4))

    def best(offsets, logits):
        centres = anchors[:, :2] + offsets[..., :2] * anchors[:, 2:] / 10
        halves = anchors[:, 2:] * tf.exp(offsets[..., 2:] / 5) / 2
        boxes = tf.clip_by_value(tf.concat([centres - halves, centres + halves], -1), 0, 1)
        scores, kept = tf.math.top_k(tf.reduce_max(tf.nn.softmax(logits)[..., 1:], -1), 20)
        return tf.gather(boxes, kept, batch_dims=1), scores

    return best, [floats(2, 3000, 4), floats(2, 3000, 21)]


@model
def heat_equation():
    def step(n, u):
        v = tf.pad(u, [[0, 0], [1, 1], [1, 1]])
        around = v[:, :-2, 1:-1] + v[:, 2:, 1:-1] + v[:, 1:-1, :-2] + v[:, 1:-1, 2:]
        return n + 1, u + 0.2 * (around - 4 * u)

    return lambda u: tf.while_loop(lambda n, _: n < 40, step, (0, u))[1], [floats(1, 150, 150)]


@model
def point_cloud():
    blocks = (
        part
        for width in (32, 64, 192)
        for part in (layers.Conv1D(width, 1), layers.BatchNormalization(), layers.ReLU())
    )
    head = layers.GlobalMaxPool1D(), layers.Dense(64, "relu"), layers.Dense(40)
    return stack(floats(2, 1024, 3), *blocks, *head)


@model
def gaussian_mixture():
    means, factors = floats(12, 16), floats(12, 16, 16) / 4

    def memberships(x):
        whitened = tf.einsum("nkd,kde->nke", x[:, None] - means, factors)
        logs = floats(12) - tf.reduce_sum(tf.square(whitened), -1) / 2
        return tf.reduce_logsumexp(logs, 1), tf.nn.softmax(logs)

    return memberships, [floats(3000, 16)]
