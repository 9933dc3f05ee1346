"""The small convolutional network of section A.6. Its dense part is the agents' network."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from fta_experiments._compile import jit_network
from fta_experiments._control.design import Design
from fta_experiments._control.layers import Layers, forward, initial
from fta_experiments._data.idx import Images
from fta_experiments._dense import Dense, glorot

SMALLEST_SIDE = 16
_TESTED_AT_ONCE = 250


class Classifier(NamedTuple):
    filters: tuple[Dense, Dense]
    layers: Layers


def _convolved(filters: tuple[Dense, Dense], pixels: Any) -> Any:
    x = pixels[..., None].astype(jnp.float32) / 255
    for weight, bias in filters:
        x = jax.lax.conv_general_dilated(x, weight, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        x = jax.nn.relu(x + bias)  # The same as pooling last, on a quarter of the numbers.
    return x.reshape(len(x), -1)


@partial(jit_network, static_argnums=0)
def scores(design: Design, classifier: Classifier, pixels: Any) -> Any:
    return forward(design, classifier.layers, _convolved(classifier.filters, pixels)).outputs


@partial(jit_network, static_argnums=0)
def _update(design: Design, classifier: Classifier, moments: Any, batch: Images, rate: float) -> tuple[Any, Any]:
    def loss(own: Classifier) -> Any:
        logits, _, cost = forward(design, own.layers, _convolved(own.filters, batch.pixels))
        return jnp.mean(optax.softmax_cross_entropy_with_integer_labels(logits, batch.labels.astype(int)) + cost)

    change, moments = optax.adam(rate).update(jax.grad(loss)(classifier), moments)
    return optax.apply_updates(classifier, change), moments


def epochs(design: Design, images: Images, classes: int, rate: float, batch: int, seed: int) -> Iterator[Classifier]:
    """The classifier after each pass over the shuffled images, without end."""
    first, second, third = jax.random.split(jax.random.key(seed), 3)
    filters = glorot(first, 5, 5, 1, 6), glorot(second, 5, 5, 6, 16)
    inputs = jax.eval_shape(_convolved, filters, images.pixels[:1]).size
    classifier = Classifier(filters, initial(design, third, inputs, classes))
    moments, rng = optax.adam(rate).init(classifier), np.random.default_rng(seed)
    while True:
        order = rng.permutation(len(images.labels))
        for start in range(0, len(order), batch):
            classifier, moments = _update(design, classifier, moments, images.take(order[start : start + batch]), rate)
        yield classifier


def error(design: Design, classifier: Classifier, images: Images) -> float:
    """The share of wrong answers, in %."""
    parts = np.split(images.pixels, range(_TESTED_AT_ONCE, len(images.labels), _TESTED_AT_ONCE))
    answers = np.concatenate([np.argmax(scores(design, classifier, part), axis=-1) for part in parts])
    return float(100 * np.mean(answers != images.labels))
