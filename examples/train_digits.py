"""Train the model in digits.pb, and write it and its samples beside this script.

This is the only example that needs TensorFlow: `pip install tensorflow scikit-learn`.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (1998), from
the UCI Machine Learning Repository, in the copy that scikit-learn ships: 1,797 images of 8 x 8
cells, each a count of ink from 0 to 16.
"""

from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

HERE = Path(__file__).parent
SEED = 0
EPOCHS = 30
BATCH_SIZE = 50


def parameters(*shape):
    weights = tf.get_variable("weights", shape, initializer=tf.initializers.he_normal())
    bias = tf.get_variable("bias", shape[-1:], initializer=tf.initializers.zeros())
    return weights, bias


def convolution(x, channels, name):
    with tf.variable_scope(name):
        weights, bias = parameters(3, 3, x.shape[-1], channels)
        return tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, weights, 1, "SAME"), bias))


def network(image):
    with tf.name_scope("scale"):
        x = tf.expand_dims(image / 16, -1)
    x = convolution(x, 16, "conv1")
    x = convolution(x, 32, "conv2")
    x = tf.nn.max_pool2d(x, 2, 2, "VALID", name="pool")
    with tf.variable_scope("dense"):
        weights, bias = parameters(4 * 4 * 32, 10)
        return tf.nn.bias_add(tf.reshape(x, [-1, 4 * 4 * 32]) @ weights, bias)


def main():
    digits = load_digits()
    train_images, test_images, train_labels, test_labels = train_test_split(
        digits.images.astype(np.float32), digits.target, test_size=0.2, random_state=SEED
    )

    tf.disable_eager_execution()
    tf.disable_resource_variables()
    tf.set_random_seed(SEED)
    image = tf.placeholder(tf.float32, [None, 8, 8], name="image")
    label = tf.placeholder(tf.int64, [None], name="label")
    logits = network(image)
    probabilities = tf.nn.softmax(logits, name="probabilities")
    digit = tf.argmax(logits, -1, name="digit")
    step = tf.train.AdamOptimizer(3e-3).minimize(
        tf.losses.sparse_softmax_cross_entropy(label, logits)
    )

    random = np.random.default_rng(SEED)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(EPOCHS):
            order = random.permutation(len(train_images))
            for rows in np.array_split(order, len(order) // BATCH_SIZE):
                session.run(step, {image: train_images[rows], label: train_labels[rows]})
        right = np.sum(session.run(digit, {image: test_images}) == test_labels)
        print(f"{right} of {len(test_labels)} held-out images are read correctly")

        # The samples are the first held-out image of each digit, from 0 to 9.
        samples = test_images[np.unique(test_labels, return_index=True)[1]]
        np.save(HERE / "images.npy", samples)
        np.save(HERE / "probabilities.npy", session.run(probabilities, {image: samples}))
        frozen = tf.graph_util.convert_variables_to_constants(
            session, session.graph_def, ["digit", "probabilities"]
        )
    (HERE / "digits.pb").write_bytes(frozen.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
