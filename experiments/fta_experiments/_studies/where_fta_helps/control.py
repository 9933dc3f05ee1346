"""DQN without a target network. All runs of one call take their steps together."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from fta_experiments._control.dqn import Dqn, Lockstep
from fta_experiments._control.environments import make
from fta_experiments._control.interaction import Experience
from fta_experiments._control.training import DqnTraining
from fta_experiments._control.variants import fitted
from fta_experiments._runner.experiment import Job
from fta_experiments._studies.where_fta_helps.networks import design_of
from fta_experiments._studies.where_fta_helps.settings import STAGES, Comparison, Runs, second_half


def _stage_return(life: Experience, before: int) -> float:
    """The mean return of the episodes after the first `before`. If there are none, the latest return stands in."""
    return float(np.mean(life.returns[before:] or life.returns[-1:] or [life.earned]))


def run(settings: Comparison, job: Job, cases: Sequence[tuple[float, int]]) -> Runs:
    """A curve has the mean return of each stage's training episodes."""
    steps, update_every = settings.dqn_steps(job["part"]), 4 if job["part"] == "games" else 1
    training = fitted(DqnTraining(steps=steps, buffer=50_000, batch=32), job["task"])
    with ExitStack() as stack:
        agents, lives = [], []
        for rate, seed in cases:
            world = stack.enter_context(make(job["task"], training.episode_limit))
            design = design_of(job["network"], settings.dqn_units, int(world.action_space.n))  # type: ignore[attr-defined]
            agents.append(Dqn(replace(training, learning_rate=rate), world, design, seed, target=False))
            lives.append(Experience(training, world, agents[-1], seed))
        networks, actions = Lockstep(agents), [None] * len(lives)
        curves = np.empty((len(lives), STAGES))
        for stage, own_steps in enumerate(np.split(np.arange(1, steps + 1), STAGES)):
            episodes = [len(life.returns) for life in lives]
            for step in own_steps:
                for life, action in zip(lives, actions, strict=True):
                    life.act(action)
                if step < settings.warm_up:
                    continue
                observations = np.array([life.observation for life in lives])
                if step % update_every:
                    actions = networks.greedy(observations)
                else:
                    actions = networks.update(np.array([life.batch() for life in lives]), observations)
            curves[:, stage] = list(map(_stage_return, lives, episodes))
    return Runs(curves, second_half(curves), networks.diverged(), networks.parameters)
