"""One run of each kind of task. All use the same network, with the candidate in its last hidden layer."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from fta_experiments._compile import jit_network
from fta_experiments._control.ddpg import Ddpg
from fta_experiments._control.design import Design
from fta_experiments._control.dqn import Dqn
from fta_experiments._control.environments import make, random_episodes
from fta_experiments._control.interaction import Experience
from fta_experiments._control.layers import forward, pre_activations
from fta_experiments._control.learner import Learner
from fta_experiments._control.training import DdpgTraining, DqnTraining
from fta_experiments._data.walk import equilibrium_samples, target, trajectory
from fta_experiments._studies.settings.ppo import ENVIRONMENTS, ROLLOUT, Ppo

STAGES = 10
"""A run is measured after each of this many equal parts."""
ROWS = 128
"""The samples whose pre-activations are kept for a diagnosis."""
SEGMENTS = 50
_DIFFICULTY, _TEST_SIZE = 0.8768, 512


class Run(NamedTuple):
    """`curve` has each stage's mean return, or minus the test loss after it, so that more is always better.

    `inputs` has the pre-activations after each stage, with shape (STAGES, ROWS, units).
    """

    curve: Any
    inputs: Any


def _mean_returns(returns: Sequence[float], counts: Sequence[int], environment: str) -> Any:
    """`counts` has the episodes so far after each stage. A stage in which none ended repeats the stage before."""
    means = [part.mean() if part.size else np.nan for part in np.split(np.array(returns), counts[:-1])]
    return pd.Series(means).ffill().fillna(chance(environment)).to_numpy()


def ppo(environment: str, design: Design, steps: int, rate: float, seed: int) -> Run:
    counts, inputs, rng = [], [], np.random.default_rng(seed)
    with ExitStack() as stack:
        agent = Ppo([stack.enter_context(make(environment)) for _ in range(ENVIRONMENTS)], design, rate, seed)
        rollout = agent.collect()
        for _ in range(STAGES):
            for _ in range(steps // (STAGES * ROLLOUT)):
                agent.learn(rollout)
                rollout = agent.collect()
            counts.append(len(agent.returns))
            inputs.append(agent.pre_activations(rng.choice(rollout.observation.reshape(ROLLOUT, -1), ROWS)))
    return Run(_mean_returns(agent.returns, counts, environment), np.array(inputs))


def _with_replay(environment: str, training: Any, new_agent: Any, seed: int) -> Run:
    counts, inputs = [], []
    with make(environment) as env:
        agent = new_agent(training, env, seed=seed, target=True)
        experience = Experience(training, env, agent, seed)
        for _ in range(STAGES):
            for _ in range(training.steps // STAGES):
                experience.step()
            counts.append(len(experience.returns))
            inputs.append(agent.pre_activations(experience.replay.sample(ROWS, experience.evaluation_rng)))
    return Run(_mean_returns(experience.returns, counts, environment), np.array(inputs))


def dqn(environment: str, design: Design, steps: int, rate: float, seed: int) -> Run:
    training = DqnTraining(steps=steps, warm_up=steps // 20, batch=32, learning_rate=rate, target_every=100)
    return _with_replay(environment, training, partial(Dqn, design=design), seed)


def ddpg(environment: str, design: Design, steps: int, rate: float, seed: int) -> Run:
    """As in the FTA paper, the candidate is in the critic alone. `rate` is the critic's, and 30 times the actor's."""
    training = DdpgTraining(
        steps=steps, warm_up=steps // 5, batch=32, gamma=0.95, learning_rate=rate / 30, critic_factor=30, tau=0.05
    )
    return _with_replay(environment, training, partial(Ddpg, actor=Design(design.hidden), critic=design), seed)


@jit_network
def _regress(learner: Learner, training: Any, testing: Any, rate: Any) -> Any:
    def loss(layers: Any, x: Any) -> Any:
        return jnp.mean((forward(learner.design, layers, x).outputs - target(x)) ** 2)

    def step(learner: Learner, x: Any) -> tuple[Learner, None]:
        return learner.with_statistics(x).step(loss, rate, x), None

    def segment(learner: Learner, xs: Any) -> tuple[Learner, Any]:
        learner, _ = jax.lax.scan(step, learner, xs)
        return learner, loss(learner.layers, testing)

    def stage(learner: Learner, xs: Any) -> tuple[Learner, Any]:
        learner, losses = jax.lax.scan(segment, learner, xs)
        return learner, (-losses.mean(), learner.weights)

    return jax.lax.scan(stage, learner, training.reshape(STAGES, SEGMENTS // STAGES, -1, 1, 1))[1]


def regression(_: str, design: Design, steps: int, rate: float, seed: int) -> Run:
    """The covariate-shift regression, one sample at a time. It is tested whenever the inputs' mean is about to move."""
    learner = Learner.start(design, jax.random.key(seed), 1, 1)
    training, testing = trajectory(seed, _DIFFICULTY, steps, SEGMENTS, 1)[1], equilibrium_samples(seed, 1, _TEST_SIZE).T
    curve, weights = map(np.asarray, _regress(learner, training, testing, np.float32(rate)))
    rows = testing[:: _TEST_SIZE // ROWS]
    return Run(curve, np.array([pre_activations(design, learner.unravel(each), rows) for each in weights]))


def chance(environment: str) -> float:
    """The score without learning: a random policy's, or with no environment, the best constant's in the regression."""
    if not environment:
        return -float(target(equilibrium_samples(0, 1, _TEST_SIZE)).var())
    return float(np.mean([sum(rewards) for rewards in random_episodes(environment)]))
