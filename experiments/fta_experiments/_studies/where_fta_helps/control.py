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


def _stage_return(experience: Experience, before: int) -> float:
    """The mean return of the episodes after the first `before`. If there are none, the latest return stands in."""
    return float(np.mean(experience.returns[before:] or experience.returns[-1:] or [experience.episode_return]))


def run(settings: Comparison, job: Job, cases: Sequence[tuple[float, int]]) -> Runs:
    """A curve has the mean return of each stage's training episodes."""
    steps, update_every = settings.dqn_steps(job["part"]), 4 if job["part"] == "games" else 1
    training = fitted(DqnTraining(steps=steps, buffer=50_000, batch=32), job["task"])
    with ExitStack() as stack:
        agents, experiences = [], []
        for rate, seed in cases:
            env = stack.enter_context(make(job["task"], training.episode_limit))
            design = design_of(job["network"], settings.dqn_units, int(env.action_space.n))  # type: ignore[attr-defined]
            agents.append(Dqn(replace(training, learning_rate=rate), env, design, seed, target=False))
            experiences.append(Experience(training, env, agents[-1], seed))
        networks, actions = Lockstep(agents), [None] * len(experiences)
        curves = np.empty((len(experiences), STAGES))
        for stage, own_steps in enumerate(np.split(np.arange(1, steps + 1), STAGES)):
            episodes = [len(experience.returns) for experience in experiences]
            for step in own_steps:
                for experience, action in zip(experiences, actions, strict=True):
                    experience.act(action)
                if step < settings.warm_up:
                    continue
                observations = np.array([experience.observation for experience in experiences])
                if step % update_every:
                    actions = networks.greedy(observations)
                else:
                    actions = networks.update(np.array([each.batch() for each in experiences]), observations)
            curves[:, stage] = list(map(_stage_return, experiences, episodes))
    return Runs(curves, second_half(curves), networks.diverged(), networks.parameters)
