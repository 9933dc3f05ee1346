"""One jitted step of DQN, with FTA and with the printed formula."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import fta
from benchmarks.runners import EIGHT_TILES, TWELVE_TILES, Job, Runner, sample
from benchmarks.timing import print_table, race, times

TILINGS = {"±4, 8 tiles": EIGHT_TILES, "±3, 12 tiles": TWELVE_TILES, "±20": fta.Tiling(-20, 20, 20)}


def _jitted_step(activation: Callable[[Any], Any], tiles: int, size: int) -> Job:
    """Act on one state, compute a batch's targets, and take a step of Adam. `size` is the batch's and the layers'."""
    import jax
    import optax

    def q(layers: Any, states: Any) -> Any:
        (w1, b1), (w2, b2), (w3, b3) = layers
        return activation(jax.nn.relu(states @ w1 + b1) @ w2 + b2) @ w3 + b3

    @jax.jit
    def step(layers: Any, moments: Any, state: Any, s: Any, a: Any, r: Any, s_next: Any) -> Any:
        targets = r + 0.99 * q(layers, s_next).max(-1)
        gradient = jax.grad(lambda layers: (((q(layers, s) * a).sum(-1) - targets) ** 2).mean())(layers)
        updates, moments = adam.update(gradient, moments)
        return q(layers, state).argmax(), optax.apply_updates(layers, updates), moments

    adam, shapes = optax.adam(1e-4), [*pairwise((6, size, size)), (size * tiles, 3)]
    layers = [(sample(*shape, scale=shape[0] ** -0.5), sample(shape[1])) for shape in shapes]
    states, actions = sample(2, size, 6), jax.nn.one_hot(sample(size, 3).argmax(-1), 3)
    arguments = jax.device_put((layers, adam.init(layers), sample(1, 6), states[0], actions, sample(size), states[1]))
    return lambda: jax.block_until_ready(step(*arguments))


def _jitted_rows() -> Iterator[tuple[object, ...]]:
    for size in (64, 256):
        cells = []
        for tiling in TILINGS.values():
            ways = {"printed": Runner("", "jax", "xla").printed(tiling), "ours": partial(fta.activate, tiling=tiling)}
            printed, ours = race({name: _jitted_step(way, tiling.tiles, size) for name, way in ways.items()}).values()
            cells.append(times(printed / ours))
        yield size, *cells


def main(device: str) -> None:
    if device != "cpu":
        return
    import jax

    with jax.default_device(jax.devices("cpu")[0]):
        print_table("One jitted step of DQN", ["batch and units", *TILINGS], _jitted_rows())
