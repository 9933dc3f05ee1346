"""Writes behaviour.json: the defaults, names and outputs that the stand-ins must share with the real libraries."""

import gzip
import inspect
import json
from pathlib import Path

import gym
import gym.wrappers
import numpy as np
import tensorflow as tf
from tensorflow.examples.tutorials.mnist import input_data

TENSORFLOW = """nn nn.rnn_cell layers losses train metrics image initializers distributions random contrib.layers
contrib.slim contrib.rnn contrib.framework contrib.losses contrib.metrics"""
KERAS = "layers initializers regularizers constraints losses activations callbacks backend preprocessing.sequence"
OPTIMIZERS = "SGD RMSprop Adagrad Adadelta Adam Adamax Nadam"
ENVIRONMENTS = """CartPole-v0 CartPole-v1 MountainCar-v0 MountainCarContinuous-v0 Pendulum-v0 FrozenLake-v0
FrozenLake8x8-v0 Taxi-v3 CliffWalking-v0"""


def numbers(*shape):
    return np.float32(np.random.RandomState(sum(shape)).standard_normal(shape))


def defaults(package, modules):
    found = {}
    for path in modules.split():
        module = package
        for part in path.split("."):
            module = getattr(module, part)
        for name in dir(module):
            member = getattr(module, name)
            function = member.__init__ if inspect.isclass(member) else member
            if inspect.isfunction(function) and not name.startswith("_"):
                for key, parameter in inspect.signature(function).parameters.items():
                    if isinstance(parameter.default, (int, float, str)) and key != "name":
                        found.setdefault(f"{path}.{name}", {})[key] = parameter.default
    return found


def layers(keras):
    """The variables' names, and the output with given weights."""
    keras.backend.clear_session()
    each, found = keras.layers, {}
    cases = {
        "dense": ([each.Dense(3, activation="hard_sigmoid"), each.LeakyReLU(), each.Dense(2, activation="selu")], [4]),
        "images": ([each.Conv2D(2, 2, padding="same"), each.BatchNormalization(), each.MaxPooling2D()], [3, 3, 1]),
        "recurrent": ([each.LSTM(2, return_sequences=True), each.GRU(2)], [2, 3]),
    }
    for name, (stack, shape) in cases.items():
        x = y = each.Input(shape)
        for layer in stack:
            y = layer(y)
        model = keras.Model(x, y)
        model.set_weights([np.abs(numbers(*weight.shape)) / 2 for weight in model.get_weights()])
        found[name] = [[weight.name for weight in model.weights], model.predict(numbers(2, *shape))]
    return found


def training(keras, optimizer, loss="mse", activation=None):
    """The optimizer's settings, what `fit` reports, and a thousand times the change of the weights in four updates."""
    keras.backend.clear_session()
    model = keras.Sequential([keras.layers.Dense(2, activation=activation, use_bias=False, input_shape=[2])])
    model.compile(optimizer(), loss, metrics=["accuracy"])
    config = model.optimizer.get_config()
    config["lr"] = config.get("lr", config.get("learning_rate"))
    settings = [config.get(key) or 0.0 for key in ("lr", "momentum", "rho", "beta_1", "beta_2")]
    if keras is not tf.keras and "beta_1" in config:
        return [settings]  # The separate Keras counts its steps while it reads the count, so its updates vary by run.
    model.set_weights([numbers(2, 2)])
    report = model.fit(numbers(4, 2), np.eye(2)[[0, 1, 1, 0]], batch_size=2, epochs=2, shuffle=False, verbose=0)
    return [settings, report.history, 1000 * (model.get_weights()[0] - numbers(2, 2))]


def saved_and_loaded(keras):
    """A model with given initial states, a built-in optimizer and a built-in loss."""
    keras.backend.clear_session()
    inputs = [keras.layers.Input([2, 3]), keras.layers.Input([2])]
    model = keras.Model(inputs, keras.layers.SimpleRNN(2)(inputs[0], initial_state=inputs[1]))
    model.set_weights([numbers(*weight.shape) for weight in model.get_weights()])
    model.compile(keras.optimizers.Adagrad(lr=0.1), keras.losses.squared_hinge)
    model.save("model.h5")
    model = keras.models.load_model("model.h5")
    return [model.train_on_batch([numbers(2, 2, 3), numbers(2, 2)], np.eye(2)) for _ in range(2)]


def initializers(keras):
    """Each one's spread, and whether a second use draws other values."""
    keras.backend.clear_session()
    tf.set_random_seed(0), np.random.seed(0)  # noqa: NPY002
    found = {}
    for name in ["glorot_uniform", "glorot_normal", "he_normal", "lecun_normal", "uniform", "normal", "orthogonal"]:
        draw = keras.initializers.get(name)
        first, second = (keras.backend.eval(keras.backend.variable(draw((200, 200)))) for _ in range(2))
        found[name] = [first.std(), bool((first != second).any())]
    return found


def of_keras(keras):
    optimizers = {}
    for name in OPTIMIZERS.split():
        optimizers[f"{name}()"] = training(keras, getattr(keras.optimizers, name))
        optimizers[name.lower()] = training(keras, name.lower)
    optimizers["Adagrad(by position)"] = training(keras, lambda: keras.optimizers.Adagrad(0.1, 0.5))
    optimizers["Adadelta(lr)"] = training(keras, lambda: keras.optimizers.Adadelta(lr=0.5))
    optimizers["saved"] = saved_and_loaded(keras)
    losses = {"categorical_crossentropy": "softmax", "binary_crossentropy": "sigmoid", "hinge": None}
    return {
        "defaults": defaults(keras, KERAS),
        "initializers": initializers(keras),
        "layers": layers(keras),
        "losses": {loss: training(keras, lambda: "sgd", loss, activation) for loss, activation in losses.items()},
        "optimizers": optimizers,
    }


def episode(name):
    """The spaces, and each step of up to 30 random ones."""
    env = gym.make(name)
    env.seed(3), env.action_space.seed(4)
    steps, done = [env.reset()], False
    while not done and len(steps) <= 30:
        observation, reward, done, info = env.step(env.action_space.sample())
        steps.append([observation, reward, done, info.get("prob")])
    return [str(env.observation_space), str(env.action_space), steps]


def mnist():
    pixels = np.arange(20, dtype=np.uint8).reshape(5, 2, 2)
    for part in "train", "t10k":
        for kind, array in ("images-idx3", pixels), ("labels-idx1", pixels[:, 0, 0] // 4):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            Path(f"{part}-{kind}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))
    tf.set_random_seed(1)
    data = input_data.read_data_sets(".", one_hot=True, validation_size=2)
    return [[images, labels.argmax(1)] for images, labels in (data.train.next_batch(2) for _ in range(4))]


found = {
    "tf": {"defaults": defaults(tf, TENSORFLOW), "mnist": {"batches": mnist()}},
    "gym": {
        "episodes": {name: episode(name) for name in ENVIRONMENTS.split()},
        "specs": {spec.id: [spec.max_episode_steps, spec.reward_threshold] for spec in gym.envs.registry.all()},
    },
    "tf.keras": of_keras(tf.keras),
}

import keras  # noqa: E402  From here on, the stand-ins follow the separate Keras.

found["keras"] = of_keras(keras)
Path("behaviour.json").write_text(json.dumps(found, default=lambda array: array.tolist()))
