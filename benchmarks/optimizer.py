"""One step of the sliding optimizers beside the framework's own Adam."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.timing import micros, print_table, race, times

Shapes = Sequence[tuple[int, ...]]
Jobs = dict[str, Callable[[], object]]

NETWORKS: dict[str, Shapes] = {
    "18,000 in 3 layers": [(128, 8), (128,), (128, 128), (128,), (4, 128), (4,)],
    "a million in 4 layers": [(500, 500), (500,)] * 4,
    "a million in 25 layers": [(200, 200), (200,)] * 25,
}


def _arrays(shapes: Shapes) -> list[Any]:
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def _torch(shapes: Shapes, device: str, *, fast: bool) -> Jobs:
    import torch

    import fta_torch

    os.environ["FTA_KERNELS"] = str(int(fast))

    def job(make: Any, **arguments: Any) -> Callable[[], None]:
        weights = [torch.tensor(each, device=device) for each in _arrays(shapes)]
        for each in weights:
            each.grad = each.clone()
        optimizer = make(weights, 1e-3)

        def step() -> None:
            optimizer.step(**arguments)
            if device != "cpu":
                torch.cuda.synchronize()

        return step

    one = torch.ones((), device=device)
    return {
        "Adam": job(partial(torch.optim.Adam, fused=fast or None)),
        "sliding": job(fta_torch.Sliding, loss=one),
        "TD": job(fta_torch.SlidingTD, error=one, decay=0.8),
    }


def _optax(shapes: Shapes, device: str) -> Jobs:
    import jax
    import optax

    import fta_optax

    def job(optimizer: Any, name: str = "value", **arguments: Any) -> Callable[[], None]:
        place = jax.devices(device)[0]
        gradients, weights, loss = jax.device_put((_arrays(shapes), _arrays(shapes), np.float32(1)), place)
        learner = weights, jax.device_put(optimizer.init(weights), place)

        def update(learner: Any, gradients: Any, loss: Any) -> Any:
            updates, state = optimizer.update(gradients, learner[1], **{name: loss}, **arguments)
            return optax.apply_updates(learner[0], updates), state

        compiled = jax.jit(update, donate_argnums=0)

        def step() -> None:
            nonlocal learner
            learner = jax.block_until_ready(compiled(learner, gradients, loss))

        return step

    return {
        "Adam": job(optax.adam(1e-3)),
        "sliding": job(fta_optax.sliding(1e-3)),
        "TD": job(fta_optax.sliding_td(1e-3), "error", decay=0.8),
    }


def _keras(shapes: Shapes, device: str) -> Jobs:
    import keras
    import tensorflow as tf

    import fta_keras

    def job(optimizer: Any) -> Callable[[], object]:
        with tf.device("cpu" if device == "cpu" else "gpu"):
            weights, gradients = ([make(each) for each in _arrays(shapes)] for make in (keras.Variable, tf.constant))
            optimizer.build(weights)
            loss = tf.ones(())

        def update(gradients: Any, loss: Any) -> Any:
            optimizer.scale_loss(loss)
            optimizer.apply(gradients, weights)
            return tf.identity(optimizer.iterations)

        compiled = tf.function(update, jit_compile=device != "cpu", autograph=False)  # As `model.fit` chooses.
        return lambda: compiled(gradients, loss).numpy()

    return {"Adam": job(keras.optimizers.Adam(1e-3)), "sliding": job(fta_keras.Sliding(1e-3))}


FRAMEWORKS = {
    "PyTorch with `fast`, against fused Adam": partial(_torch, fast=True),
    "PyTorch": partial(_torch, fast=False),
    "Optax, jit": _optax,
    "Keras on TensorFlow": _keras,
}


def _rows(device: str) -> Iterator[tuple[object, ...]]:
    for framework, jobs in FRAMEWORKS.items():
        for network, shapes in NETWORKS.items():
            found = race(jobs(shapes, device), rounds=7)
            ratios = (times(found[name] / found["Adam"]) if name in found else "" for name in ("sliding", "TD"))
            yield framework, network, micros(found["Adam"]), *ratios


def main(device: str) -> None:
    header = ("framework", "parameters", "Adam, µs", "sliding / Adam", "sliding TD / Adam")
    with mock.patch.dict(os.environ):  # Later tables get FTA_KERNELS as it was.
        print_table("An optimizer's step", header, _rows(device))
