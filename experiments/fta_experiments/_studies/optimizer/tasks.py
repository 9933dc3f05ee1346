"""The supervised tasks. Each gives, for a seed, its first weights, its batches in order, and its test data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import fta
from fta._plumbing.extras import needing
from fta_experiments._data import walk
from fta_experiments._data.idx import Images
from fta_experiments._dense import Dense, glorot

_UNITS = 32
_TILING = fta.Tiling(-1, 1, 20)
_TEST_IMAGES = 2000
_RARE_CLASS, _RARE_SHARE = 6, 0.01  # Shirts, which are the hardest class to tell from the others.


class Examples(NamedTuple):
    """The leading axes are (steps, batch) for training, and (examples,) for testing."""

    x: Any
    y: Any
    weight: Any


class Problem(NamedTuple):
    layers: list[Dense]
    training: Examples
    test: Examples


def _examples(x: Any, y: Any, weight: Any = 1.0) -> Examples:
    y = np.asarray(y, np.float32 if y.dtype.kind == "f" else np.int32)
    return Examples(np.asarray(x, np.float32), y, np.broadcast_to(np.asarray(weight, np.float32), y.shape))


def _layers(seed: int, *shapes: tuple[int, ...]) -> list[Dense]:
    keys = jax.random.split(jax.random.key(seed), len(shapes))
    return [glorot(key, *shape) for key, shape in zip(keys, shapes, strict=True)]


def _dense_layers(seed: int, inputs: int, outputs: int) -> list[Dense]:
    return _layers(seed, (inputs, _UNITS), (_UNITS, _UNITS), (_UNITS, outputs))


def _dense_network(layers: list[Dense], x: Any, activate: Callable[[Any], Any] = jax.nn.relu) -> Any:
    for layer in layers[:-1]:
        x = activate(layer(x))
    return layers[-1](x)


def _tiled_network(layers: list[Dense], x: Any) -> Any:
    return _dense_network(layers, x, lambda z: fta.activate(z, _TILING))


def _convolutional_network(layers: list[Dense], x: Any) -> Any:
    """A 4×4 convolution with stride 4, a 3×3 one with stride 2, and a dense layer. `x` comes cut into its patches.

    The convolutions are products with patches, whose gradients XLA computes several times as fast on a CPU.
    """
    x = jax.nn.relu(layers[0](x))
    x = jnp.stack([x[:, row : row + 3, column : column + 3] for row in (0, 2, 4) for column in (0, 2, 4)], axis=1)
    x = jax.nn.relu(layers[1](x.reshape(len(x), 9, -1)))
    return layers[2](x.reshape(len(x), -1))


def _patches(pixels: Any) -> Any:
    """Shape (..., 28, 28) becomes (..., 7, 7, 16), about standardized."""
    cut = pixels.reshape(*pixels.shape[:-2], 7, 4, 7, 4).swapaxes(-2, -3)
    return (cut.reshape(*pixels.shape[:-2], 7, 7, 16).astype(np.float32) - 73) / 90


def _shuffled_batches(rng: np.random.Generator, rows: int, steps: int, batch: int) -> Any:
    epochs = [rng.permutation(rows) for _ in range(-(-steps * batch // rows))]
    return np.concatenate(epochs)[: steps * batch].reshape(steps, batch)


def _fashion(seed: int, steps: int, batch: int, images: tuple[Images, Images]) -> Problem:
    rng = np.random.default_rng(seed)
    training = images[0].take(_shuffled_batches(rng, len(images[0].labels), steps, batch))
    test = images[1].take(rng.permutation(len(images[1].labels))[:_TEST_IMAGES])
    layers = _layers(seed, (16, 8), (9 * 8, 16), (9 * 16, 10))
    return Problem(layers, *(_examples(_patches(each.pixels), each.labels) for each in (training, test)))


def _rare(seed: int, steps: int, batch: int, images: tuple[Images, Images]) -> Problem:
    """The weights make both classes count alike, and the test images are half of each."""
    rng = np.random.default_rng(seed)

    def draw(source: Images, rare: Any, weight: Any) -> Examples:
        pools = (np.flatnonzero((source.labels == _RARE_CLASS) == side) for side in (True, False))
        pixels = source.pixels[np.where(rare, *(rng.choice(pool, rare.shape) for pool in pools))]
        return _examples(_patches(pixels).mean(axis=-1).reshape(*rare.shape, -1), rare, weight)

    rare = rng.random((steps, batch)) < _RARE_SHARE
    training = draw(images[0], rare, np.where(rare, 1 / _RARE_SHARE - 1, 1))
    return Problem(_dense_layers(seed, 49, 2), training, draw(images[1], np.arange(_TEST_IMAGES) % 2 == 0, 1.0))


def _diabetes(seed: int, steps: int, batch: int, images: object) -> Problem:
    with needing("sklearn", "The diabetes table"):
        from sklearn.datasets import load_diabetes

    rng = np.random.default_rng(seed)
    table = rng.permutation(np.column_stack(load_diabetes(return_X_y=True)))
    rows = len(table) * 3 // 4
    table = (table - table[:rows].mean(axis=0)) / table[:rows].std(axis=0)
    parts = table[_shuffled_batches(rng, rows, steps, batch)], table[rows:]
    return Problem(_dense_layers(seed, 10, 1), *(_examples(part[..., :-1], part[..., -1]) for part in parts))


def _noisy(seed: int, steps: int, batch: int, images: object) -> Problem:
    """Friedman's first function (1991), with noise that makes up a quarter of the targets' variance."""
    rng = np.random.default_rng(seed)

    def draw(*shape: int) -> Examples:
        x = rng.random((10, *shape))
        y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] + rng.normal(0, 2.8, shape)
        return _examples((np.moveaxis(x, 0, -1) - 0.5) * 12**0.5, (y - 14.4) / 5.6)

    return Problem(_dense_layers(seed, 10, 1), draw(steps, batch), draw(2000))


def _heavy(seed: int, steps: int, batch: int, images: object) -> Problem:
    """The same function. One example in twenty, picked at random, has a weight of 100."""
    problem = _noisy(seed, steps, batch, images)
    heavy = np.random.default_rng([seed, 1]).random((steps, batch)) < 0.05
    return problem._replace(training=_examples(*problem.training[:2], np.where(heavy, 100, 1)))


def _shift(seed: int, steps: int, batch: int, images: object) -> Problem:
    parts = walk.trajectory(seed, 0.9, steps, 50, batch)[1], walk.equilibrium_samples(seed, 1, 200)[0]
    features = _TILING.out_features(16)
    layers = _layers(seed, (1, 16), (features, 16), (features, 1))
    return Problem(layers, *(_examples(x[..., None], walk.target(x)) for x in parts))


class Task(NamedTuple):
    """The measure is the share of wrong answers if `kind` is "log", and otherwise the mean squared error."""

    title: str
    kind: str
    steps: int
    batch: int
    problem: Callable[[int, int, int, Any], Problem]
    network: Callable[[list[Dense], Any], Any] = _dense_network
    uses_images: bool = False


TASKS = {
    "fashion": Task("Fashion-MNIST", "log", 1000, 32, _fashion, _convolutional_network, uses_images=True),
    "diabetes": Task("diabetes", "squared", 400, 16, _diabetes),
    "rare": Task("a rare class", "log", 5000, 4, _rare, uses_images=True),
    "shift": Task("covariate shift", "squared", 5000, 1, _shift, _tiled_network),
    "noisy": Task("noisy targets", "squared", 2000, 32, _noisy),
    "rare-batch": Task("a rare class, large batches", "log", 500, 256, _rare, uses_images=True),
    "heavy": Task("random heavy weights", "squared", 5000, 1, _heavy),
}
