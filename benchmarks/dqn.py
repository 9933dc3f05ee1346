"""Steps a second of DQN with FTA on Acrobot: acting, the environment, replay and one update in each."""

from collections.abc import Callable
from typing import Any

import fta
from benchmarks.runners import Job, Runner
from benchmarks.timing import print_table, race, times

STEPS = 100  # In one timed call, so that each loop runs long enough to fill the caches again.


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
        seconds = race({"printed": _pytorch(printed=True), "example": _pytorch(printed=False), "jax": _jax()})
    rates = {name: f"{STEPS / each:,.0f}" for name, each in seconds.items()}
    gain = {name: seconds["printed"] / each for name, each in seconds.items()}
    rows = [
        ("eager PyTorch, printed formula", rates["printed"], ""),
        ("eager PyTorch, `fta_torch.FTA` (examples/dqn_torch.py)", rates["example"], times(gain["example"])),
        ("JAX (`fta-reproduce dqn`)", rates["jax"], times(gain["jax"])),
    ]
    print_table("DQN with FTA on Acrobot", ["loop", "steps a second", "speed-up"], rows)
