"""Small networks as they were written for TensorFlow 1. Each is saved with some inputs, its output and gradients."""

from contextlib import suppress
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tensorflow.contrib.layers as layers
from tensorflow.contrib import rnn, slim
from tensorflow.contrib.framework.python.ops import arg_scope
from tensorflow.contrib.layers.python.layers import batch_norm

with suppress(ImportError):
    import torch  # noqa: F401  Some programs have both, as Spinning Up has.


def generator(name):
    """A variable's value must not depend on which others the library has made."""
    return np.random.RandomState(list(name.encode()))


def save(name, build, *shapes, dtype=tf.float32, **options):
    """`build` gives the output, or that and the values of its further placeholders."""
    with tf.Graph().as_default(), tf.Session() as session:
        inputs = [tf.placeholder(dtype, shape, name=f"x{at}") for at, shape in enumerate(shapes)]
        output = build(*inputs, **options)
        output, feed = output if isinstance(output, tuple) else (output, {})
        session.run(tf.global_variables_initializer())
        weights = [each for each in tf.global_variables() if "SGD" not in each.name and each.dtype.is_floating]
        for variable in weights:
            value = 0.5 * generator(variable.name).standard_normal(variable.shape.as_list())
            variable.load(np.exp(value) if "variance" in variable.name else value, session)
        random = generator(name)
        sizes = [[size or 16 for size in shape] for shape in shapes]
        arrays = [random.randint(9, size=s) if dtype.is_integer else np.float32(random.randn(*s)) for s in sizes]
        feed.update(zip(inputs, arrays))
        sources = [*inputs, *weights]
        pairs = zip(sources, tf.gradients(tf.square(output) / 2, sources))
        gradients = {x.op.name: tf.convert_to_tensor(each) for x, each in pairs if each is not None}
        Path(name).mkdir()
        np.savez(f"{name}/recorded", *arrays, session.run(output, feed))
        np.savez(f"{name}/gradients", **session.run(gradients, feed))
        tf.train.Saver().save(session, f"{name}/model")


def contrib(x):
    hidden = layers.fully_connected(x, 8, weights_initializer=layers.xavier_initializer())
    with arg_scope([layers.fully_connected], activation_fn=None, weights_regularizer=layers.l2_regularizer(0.1)):
        mean = layers.fully_connected(hidden, 2, scope="out")
    loss = -tf.contrib.distributions.Normal(mean, 1.0).log_prob(tf.placeholder(tf.float32, [None, 2]))
    tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.contrib.framework.get_or_create_global_step())
    return mean


def with_slim(x):
    training = tf.placeholder(tf.bool, [], name="training")
    settings = {"is_training": training, "scale": True, "updates_collections": None}
    hidden = slim.conv2d(x, 3, 3, stride=2, padding="VALID", normalizer_fn=batch_norm, normalizer_params=settings)
    hidden = slim.fully_connected(slim.flatten(slim.conv2d(hidden, 2, 3, rate=2)), 6)
    hidden = slim.dropout(layers.layer_norm(batch_norm(hidden, **settings)), is_training=training)
    return tf.identity(slim.fully_connected(hidden, 2, activation_fn=None), name="y"), {training: False}


def text(ids):
    with tf.variable_scope("text", use_resource=True):
        hidden = tf.layers.conv1d(tf.nn.embedding_lookup(tf.get_variable("words", [9, 4]), ids), 3, 2)
        hidden = tf.layers.dense(tf.layers.batch_normalization(hidden), 5, tf.tanh)
        mean, variance = tf.nn.moments(hidden, [-1], keep_dims=True)
        hidden = tf.get_variable("g", [5]) * ((hidden - mean) / (variance + 1e-6) ** 0.5) + tf.get_variable("b", [5])
        return tf.layers.dense(tf.reduce_mean(tf.keras.layers.LayerNormalization()(hidden), 1), 2)


def lstm(x):
    states, _ = tf.nn.dynamic_rnn(rnn.MultiRNNCell([rnn.GRUCell(3)]), x, dtype=tf.float32, scope="loop")
    outputs, _ = rnn.static_rnn(rnn.BasicLSTMCell(3), tf.unstack(states, axis=1), dtype=tf.float32)
    return tf.layers.dense(outputs[-1], 2, name="head")


def branching(x):
    """A loop inside a cond that a flag decides, with a cond on the data inside it."""
    training, kernel = tf.placeholder(tf.bool, [], name="training"), tf.get_variable("kernel", [4, 4])

    def step(count, state):
        return count + 1, tf.cond(count > 0, lambda: tf.tanh(state @ kernel), lambda: state + tf.stop_gradient(x))

    def loop():
        return tf.while_loop(lambda count, _: count < 3, step, (0, x))[1]

    return tf.identity(tf.cond(training, lambda: 2 * x, loop), name="y"), {training: False}


def with_keras(x):
    """The separate Keras declares even a frozen layer's weights trainable."""
    stack = [keras.layers.Dense(5, trainable=False), keras.layers.BatchNormalization(), keras.layers.Dense(2)]
    model = keras.Sequential([keras.layers.InputLayer(input_tensor=x), *stack])
    keras.optimizers.SGD().get_updates(tf.reduce_sum(tf.square(model.output)), model.trainable_weights)
    return model.output


def by_hand(x, activation=tf.tanh):
    for name, size in ("fc1", 8), ("fc2", 8), ("fc3", 3):
        kernel, bias = tf.get_variable(f"{name}/w", [x.shape[1], size]), tf.get_variable(f"{name}/b", [size])
        x = tf.matmul(x if name == "fc1" else activation(x), kernel) + bias
    return x


def tiled(z, low=-2.0, high=2.0, eta=0.4, first=tf.identity, radial=False):
    """The paper's equations 2 and 4, with 10 tiles."""
    edges = np.linspace(low, high, 10, endpoint=False).astype(np.float32)
    c, units = tf.constant(edges), tf.reshape(first(z), [-1, z.shape[1], 1])
    if radial:
        features = tf.exp(-tf.square(c - units) / eta)
    else:
        gap = tf.nn.relu(c - units) + tf.nn.relu(units - (edges[1] - edges[0]) - c)
        fuzzy = tf.cast(gap <= eta, tf.float32) * gap + tf.cast(gap > eta, tf.float32) if eta else tf.sign(gap)
        features = 1.0 - fuzzy
    return tf.reshape(features, [-1, 10 * z.shape[1]])


def dqn(x, activation=tiled, **tiling):
    def network(scope, states):
        with tf.variable_scope(scope):
            hidden = tf.layers.dense(tf.layers.dense(states, 8, tf.nn.relu), 4)
            return tf.layers.dense(activation(hidden, **tiling), 3)

    q = network("TCDQN", x)
    tf.argmax(q, 1), tf.reduce_max(network("target_TCDQN", tf.placeholder(tf.float32, x.shape)), 1)
    taken = tf.reduce_sum(q * tf.one_hot(tf.placeholder(tf.int32, [None]), 3), 1)
    tf.train.GradientDescentOptimizer(0.1).minimize(tf.square(tf.placeholder(tf.float32, [None]) - taken))
    return q


def two_heads(state, action):
    hidden = tf.layers.dense(tf.concat([state, action], 1), 5, tf.tanh)
    tf.layers.dense(hidden, 1, name="value")
    return tf.multiply(tf.layers.dense(hidden, 2), tf.exp(tf.get_variable("log_std", [2])), name="policy")


STATES = [None, 4]
save("contrib", contrib, STATES)
save("slim", with_slim, [None, 9, 7, 2])
save("text", text, [None, 6], dtype=tf.int32)
save("lstm", lstm, [None, 2, 4])
save("branching", branching, STATES)
save("tanh", by_hand, STATES)
save("elu", by_hand, STATES, activation=tf.nn.elu)
save("one_row", by_hand, [1, 4])
save("two_heads", two_heads, STATES, [None, 2])
save("dqn", dqn, STATES)
save("clipped", dqn, STATES, low=-0.3, high=1.7, eta=0.0, first=lambda z: tf.clip_by_value(z, -0.3, 1.7))
save("radial", dqn, STATES, first=tf.tanh, radial=True)
save("fork", dqn, STATES, activation=lambda z: tiled(z) + 0.0)
save("keras", with_keras, STATES)
