"""One step of the sliding optimizer beside the framework's own Adam, at about a million parameters."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks.timing import micros, print_table, race

Shapes = Sequence[tuple[int, ...]]
Jobs = dict[str, Callable[[], object]]

NETWORKS: dict[str, Shapes] = {
    "1 layer of 1,000": [(1000, 1000), (1000,)],
    "4 layers of 500": [(500, 500), (500,)] * 4,
    "25 layers of 200": [(200, 200), (200,)] * 25,
}


def _arrays(shapes: Shapes) -> list[Any]:
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def _torch(shapes: Shapes, device: str) -> Jobs:
    import torch

    import fta_torch

    def job(make: Any, **arguments: Any) -> Callable[[], None]:
        weights = [torch.tensor(each, device=device) for each in _arrays(shapes)]
        for each in weights:
            each.grad = each.clone()
        optimizer = make(weights, lr=1e-3)

        def step() -> None:
            optimizer.step(**arguments)
            if device != "cpu":
                torch.cuda.synchronize()

        return step

    return {"Adam": job(torch.optim.Adam), "sliding": job(fta_torch.Sliding, loss=torch.ones((), device=device))}


def _optax(shapes: Shapes, device: str) -> Jobs:
    import jax
    import optax

    import fta_optax

    def job(optimizer: Any) -> Callable[[], None]:
        place = jax.devices(device)[0]
        gradients, weights, loss = jax.device_put((_arrays(shapes), _arrays(shapes), np.float32(1)), place)
        learner = weights, jax.device_put(optimizer.init(weights), place)

        def update(learner: Any, gradients: Any, loss: Any) -> Any:
            updates, state = optimizer.update(gradients, learner[1], value=loss)
            return optax.apply_updates(learner[0], updates), state

        compiled = jax.jit(update, donate_argnums=0)

        def step() -> None:
            nonlocal learner
            learner = jax.block_until_ready(compiled(learner, gradients, loss))

        return step

    return {"Adam": job(optax.adam(1e-3)), "sliding": job(fta_optax.sliding(1e-3))}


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


FRAMEWORKS = {"PyTorch": _torch, "Optax, jit": _optax, "Keras on TensorFlow": _keras}


def _rows(device: str) -> Iterator[tuple[object, ...]]:
    for framework, jobs in FRAMEWORKS.items():
        for network, shapes in NETWORKS.items():
            adam, sliding = race(jobs(shapes, device)).values()
            yield framework, network, micros(adam), micros(sliding), f"{sliding / adam:.2f}×"


def main(device: str) -> None:
    header = ("framework", "network", "Adam, µs", "sliding, µs", "sliding / Adam")
    print_table("An optimizer's step at a million parameters", header, _rows(device))
