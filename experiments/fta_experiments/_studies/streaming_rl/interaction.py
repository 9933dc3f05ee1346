"""Several runs side by side: an environment each, and one compiled update for all."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import jax
import numpy as np

from fta_experiments._compile import jit_linear
from fta_experiments._control.environments import make, random_episodes
from fta_experiments._studies.streaming_rl.agent import Agent, Learner


def train(agent: Agent, name: str, limit: int, steps: int, seeds: Sequence[int]) -> tuple[Any, Any]:
    """For each run and step, the return of the episode that the step was in, and for each run whether it diverged.

    The steps of the last, unfinished episode count for the one before it.
    """
    inputs, actions = agent.network.inputs, agent.network.actions
    rngs = [np.random.default_rng(seed) for seed in seeds]
    # A run's inputs to a step are one row, since each further argument adds to the cost of a compiled call.
    packed = np.zeros((len(seeds), 3 + 2 * inputs + 2 + actions), np.float32)
    borders = np.cumsum([3, inputs, inputs])
    outcomes, arrivals, observations, uniforms = np.split(packed, borders, axis=1)

    def advance(learner: Learner, row: Any) -> Learner:
        return agent.step(learner, *jax.numpy.split(row, borders))

    def advance_all(learners: Learner, rows: Any, times: Any) -> Any:
        # XLA makes one function of a loop. Dispatched one by one, the 300 operations take three times as long.
        return jax.lax.fori_loop(0, times, lambda _, each: jax.vmap(advance)(each, rows), learners)

    step, once = jit_linear(advance_all, donate_argnums=0), jax.numpy.array(1)
    returns, earned, begun = np.zeros((len(seeds), steps), np.float32), [0.0] * len(seeds), [0] * len(seeds)
    with ExitStack() as stack:
        environments: list[Any] = [stack.enter_context(make(name, limit)) for _ in seeds]
        weights = np.stack([agent.network.initial(rng) for rng in rngs])
        for run, (environment, rng) in enumerate(zip(environments, rngs, strict=True)):
            observations[run] = environment.reset(seed=seeds[run])[0].ravel()
            rng.random(dtype=np.float32, out=uniforms[run])
        learners = jit_linear(jax.vmap(agent.start))(weights, observations, uniforms)
        first_action = int(environments[0].action_space.start)
        for now in range(steps):
            for run, action in enumerate(np.asarray(learners.choice.action).tolist()):
                arrived, reward, terminated, truncated, _ = environments[run].step(first_action + action)
                arrivals[run] = observations[run] = arrived.ravel()
                outcomes[run] = reward, terminated, terminated or truncated
                earned[run] += reward
                if terminated or truncated:
                    returns[run, begun[run] :] = earned[run]
                    earned[run], begun[run] = 0.0, now + 1
                    observations[run] = environments[run].reset()[0].ravel()
                rngs[run].random(dtype=np.float32, out=uniforms[run])
            learners = step(learners, packed, once)
    return returns, ~np.isfinite(learners.weights).all(axis=1)


def random_return(name: str, limit: int) -> float:
    """The same measure for random actions: the mean return, with each episode weighted by its length."""
    episodes = random_episodes(name, limit)
    return float(np.average([sum(each) for each in episodes], weights=[len(each) for each in episodes]))
