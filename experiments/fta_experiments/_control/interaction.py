"""The one loop of acting, storing, updating and evaluating."""

import multiprocessing
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from tqdm import trange

from fta_experiments._control.ddpg import Ddpg
from fta_experiments._control.dqn import Dqn
from fta_experiments._control.environments import Environment, make
from fta_experiments._control.measures import SAMPLES
from fta_experiments._control.replay import Replay
from fta_experiments._control.training import Training
from fta_experiments._runner.experiment import Columns

# An evaluation must end, even in an environment that has no limit of its own.
_LONGEST_EVALUATION = 100_000

Agent = Dqn | Ddpg


def file_name(*parts: object) -> str:
    """The parts joined by underscores, with no character that could leave a folder."""
    return re.sub(r"[^\w.=+-]|^\.", "_", "_".join(map(str, parts)), flags=re.ASCII)


def _flat(observation: Any) -> Any:
    # A copy, since an environment may change its array in place.
    return np.array(observation, dtype=np.float32).ravel()


def _evaluate(agent: Agent, environment: Environment, episodes: int, rng: np.random.Generator) -> dict[str, float]:
    total, crashes = 0.0, 0
    for _ in range(episodes):
        observation, info = environment.reset(seed=int(rng.integers(2**31)))
        for _ in range(_LONGEST_EVALUATION):
            action = agent.explore(agent.greedy(_flat(observation)), rng, evaluating=True)
            observation, reward, terminated, truncated, info = environment.step(agent.for_environment(action))
            total += float(reward)
            if terminated or truncated:
                break
        crashes += bool(info.get("crashed"))
    return {"return": total / episodes, "crashes": crashes}


class Experience:
    """An agent's interaction with one environment. `returns` has each finished episode's return."""

    def __init__(self, training: Training, environment: Environment, agent: Agent, seed: int) -> None:
        self._training, self._environment, self._agent = training, environment, agent
        self._rng, self.evaluation_rng = np.random.default_rng(seed).spawn(2)
        self.observation = _flat(environment.reset(seed=seed)[0])
        self.replay = Replay(min(training.buffer, training.steps), len(self.observation), agent.action_size)
        self.returns: list[float] = []
        self._steps, self.episode_return, self._greedy = 0, 0.0, None

    def act(self, greedy: Any) -> None:
        """Take one step and store it. With no greedy action, the step is random."""
        training, agent, rng = self._training, self._agent, self._rng
        action = agent.random(rng) if greedy is None else agent.explore(greedy, rng, evaluating=False)
        observation_next, reward, terminated, truncated, _ = self._environment.step(agent.for_environment(action))
        observation_next = _flat(observation_next)
        # A time limit is no part of the task, so only termination stops the bootstrap.
        self.replay.add(self.observation, action, reward, 0.0 if terminated else training.gamma, observation_next)
        self.observation, self._steps = observation_next, self._steps + 1
        self.episode_return += float(reward)
        if terminated or truncated:
            self.returns.append(self.episode_return)
            self.observation, self.episode_return = _flat(self._environment.reset()[0]), 0.0
            agent.end_episode()

    def batch(self) -> Any:
        return self.replay.sample(self._training.batch, self._rng)

    def step(self) -> None:
        self.act(self._greedy)
        if self._steps >= self._training.warm_up:
            for _ in range(self._training.updates_per_step):
                self._greedy = self._agent.update(self.batch(), self.observation)


def train(training: Training, name: str, new_agent: Callable[[Environment], Agent], seed: int, label: str) -> Columns:
    """One run in the environment `name`: its curves, their means, and its network's file, named by `label`."""
    log = []
    with make(name, training.episode_limit) as environment, make(name, training.episode_limit) as test_environment:
        agent = new_agent(environment)
        experience = Experience(training, environment, agent, seed)
        # Evaluation has its own environment and random numbers, so that how often it happens changes no weight.
        rng = experience.evaluation_rng
        untrained = _evaluate(agent, test_environment, training.eval_episodes, rng)
        quiet = True if multiprocessing.parent_process() else None
        for step in trange(1, training.steps + 1, unit="step", leave=False, disable=quiet):
            experience.step()
            if step % training.eval_every == 0 or step == training.steps:
                scores = _evaluate(agent, test_environment, training.eval_episodes, rng)
                log.append({"step": step, **scores, **agent.measure(experience.replay.sample(2 * SAMPLES, rng))})
    curves = {key: np.array([[entry[key] for entry in log]]) for key in log[0]}
    network = f"networks/{label}.safetensors"
    return {
        "seed": [seed],
        "steps": training.steps,
        "untrained_return": untrained["return"],
        "final_return": curves["return"][:, -max(len(log) // 10, 1) :].mean(),
        "crashes": curves["crashes"].sum(),
        **{f"mean_{key}": curve.mean() for key, curve in curves.items() if key not in ("step", "crashes")},
        "diverged": agent.diverged(),
        "network": network,
        network: agent.network()._serialized(),
        "episode_returns": np.array([experience.returns]),
        **{f"{key}_curve": curve for key, curve in curves.items()},
    }
