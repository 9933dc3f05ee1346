"""DQN with FTA: one jitted step beside the printed formula, and whole loops on Acrobot."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import fta
from benchmarks.runners import EIGHT_TILES, TWELVE_TILES, Job, Runner, sample
from benchmarks.timing import print_table, race, times

TILINGS = {"±4, 8 tiles": EIGHT_TILES, "±3, 12 tiles": TWELVE_TILES, "±20": fta.Tiling(-20, 20, 20)}
STEPS = 100  # In one timed call, so that each loop runs long enough to fill the caches again.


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


def _steps(step: Callable[[], object], warm_up: int) -> Job:
    for _ in range(warm_up):
        step()
    return lambda: [step() for _ in range(STEPS)]


def _pytorch(*, printed: bool) -> Job:
    import gymnasium
    import torch

    from examples import dqn_torch as example

    torch.manual_seed(0)
    q = example.q_network(6, 3)
    if printed:
        layer: Any = torch.nn.Module()
        layer.forward = Runner("", "torch", None).printed(fta.Tiling(-example.BOUND, example.BOUND, example.TILES))
        q[3] = layer
    return _steps(example.learn(q, gymnasium.make("Acrobot-v1")).__next__, example.WARM_UP)


def _jax() -> Job:
    import gymnasium

    from fta_experiments._control.dqn import Dqn
    from fta_experiments._control.interaction import Experience
    from fta_experiments._studies.dqn import DqnSettings

    settings, environment = DqnSettings(steps=100_000), gymnasium.make("Acrobot-v1")
    agent = Dqn(settings, environment, settings.designs()["fta"], 0, target=False)
    return _steps(Experience(settings, environment, agent, 0).step, settings.warm_up)


def main(device: str) -> None:
    if device != "cpu":
        return
    import jax

    with jax.default_device(jax.devices("cpu")[0]):
        print_table("One jitted step of DQN", ["batch and units", *TILINGS], _jitted_rows())
        seconds = race({"printed": _pytorch(printed=True), "example": _pytorch(printed=False), "jax": _jax()})
    rates = {name: f"{STEPS / each:,.0f}" for name, each in seconds.items()}
    gain = {name: seconds["printed"] / each for name, each in seconds.items()}
    rows = [
        ("eager PyTorch, printed formula", rates["printed"], ""),
        ("eager PyTorch, `fta_torch.FTA` (examples/dqn_torch.py)", rates["example"], times(gain["example"])),
        ("JAX (`fta-reproduce dqn`)", rates["jax"], times(gain["jax"])),
    ]
    print_table("DQN with FTA on Acrobot", ["loop", "steps a second", "speed-up"], rows)
