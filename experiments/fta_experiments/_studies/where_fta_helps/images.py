"""Permuted Fashion-MNIST: the same images again and again, each time with their pixels in another order."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fta_experiments._compile import jit_network
from fta_experiments._control.design import Design
from fta_experiments._control.layers import forward
from fta_experiments._control.learner import Learner
from fta_experiments._data.idx import Images, read_folder
from fta_experiments._runner.experiment import Job
from fta_experiments._studies.where_fta_helps.networks import design_of
from fta_experiments._studies.where_fta_helps.settings import Comparison, Runs

_BATCH, _TEST_SIZE = 32, 2000


@lru_cache(maxsize=1)
def data(folder: str) -> tuple[Images, Images]:
    training, test = read_folder(folder, "Give Fashion-MNIST's with --set fashion_mnist=DIR.")
    return training, test.take(slice(_TEST_SIZE))


def _permuted(images: Images, order: Any) -> Images:
    return Images(images.pixels.reshape(*images.labels.shape, -1).take(order, axis=-1), images.labels)


def _logits(design: Design, layers: Any, images: Images) -> Any:
    return forward(design, layers, images.pixels / np.float32(255)).outputs


@jit_network
def _learn(learner: Learner, batches: Images, rate: Any) -> Any:
    def loss(layers: Any, batch: Images) -> Any:
        labels = batch.labels.astype(int)
        return optax.softmax_cross_entropy_with_integer_labels(_logits(learner.design, layers, batch), labels).mean()

    return jax.lax.scan(lambda each, batch: (each.step(loss, rate, batch), None), learner, batches)[0]


@jit_network
def _accuracy(learner: Learner, images: Images) -> Any:
    return 100 * jnp.mean(_logits(learner.design, learner.layers, images).argmax(axis=-1) == images.labels)


def run(settings: Comparison, job: Job, cases: Sequence[tuple[float, int]]) -> Runs:
    """A curve has the accuracy over all orders so far, after each. The score is its last value."""
    training, test = data(settings.fashion_mnist)
    pixels, classes = training.pixels[0].size, int(training.labels.max()) + 1
    design = design_of(job["network"], settings.units, classes)
    curves, diverged = np.empty((len(cases), settings.permutations)), []
    for curve, (rate, seed) in zip(curves, cases, strict=True):
        learner = Learner.start(design, jax.random.key(seed), pixels, classes)
        rng, tests = np.random.default_rng(seed), []
        for number in range(settings.permutations):
            order = rng.permutation(pixels)
            batches = training.take(rng.integers(len(training.labels), size=(settings.image_steps, _BATCH)))
            learner = _learn(learner, _permuted(batches, order), np.float32(rate))
            tests.append(_permuted(test, order))
            curve[number] = np.mean([_accuracy(learner, each) for each in tests])
        diverged.append(learner.diverged())
    return Runs(curves, curves[:, -1], np.array(diverged), learner.weights.size)
