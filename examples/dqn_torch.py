"""DQN with FTA and no target network, with the settings of Pan, Banman and White (2021).

python examples/dqn_torch.py [ENVIRONMENT] [STEPS]

It needs the extras `torch` and `control`.
"""

import argparse
import itertools
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import nn

from fta_torch import FTA

GAMMA, EPSILON, LEARNING_RATE = 0.99, 0.1, 1e-4
BUFFER, BATCH, WARM_UP = 100_000, 64, 5_000
UNITS, BOUND, TILES = 64, 20, 20


def q_network(inputs: int, actions: int) -> nn.Sequential:
    first, second = nn.Linear(inputs, UNITS), nn.Linear(UNITS, UNITS)
    last = nn.Linear(UNITS * TILES, actions)  # FTA turns each unit into one feature for each tile.
    for layer in (first, second, last):
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
    nn.init.uniform_(last.weight, -0.003, 0.003)
    return nn.Sequential(first, nn.ReLU(), second, FTA(-BOUND, BOUND, TILES), last)


def learn(q: nn.Module, environment: Any, seed: int = 0) -> Iterator[float | None]:
    """Train `q` without end. After each step, yield the episode's return if it ended there, or else None."""
    rng = np.random.default_rng(seed)
    optimizer = torch.optim.Adam(q.parameters(), LEARNING_RATE)
    state, _ = environment.reset(seed=seed)
    states, next_states = np.zeros((2, BUFFER, len(state)), np.float32)
    rewards, discounts = np.zeros((2, BUFFER), np.float32)
    actions, earned = np.zeros(BUFFER, np.int64), 0.0

    for step in itertools.count():
        if step < WARM_UP or rng.random() < EPSILON:
            action = int(rng.integers(environment.action_space.n))
        else:
            with torch.no_grad():
                action = int(q(torch.as_tensor(state, dtype=torch.float32)[None]).argmax())
        row = step % BUFFER
        states[row], actions[row] = state, action
        state, reward, terminated, truncated, _ = environment.step(action)
        # A time limit is no part of the task, so only termination stops the bootstrap.
        next_states[row], rewards[row], discounts[row] = state, reward, 0.0 if terminated else GAMMA
        earned += float(reward)

        if step >= WARM_UP:
            rows = rng.integers(min(step + 1, BUFFER), size=BATCH)
            s, a, r, g, s_next = (torch.from_numpy(x[rows]) for x in (states, actions, rewards, discounts, next_states))
            with torch.no_grad():
                target = r + g * q(s_next).amax(dim=1)  # From `q` itself: there is no target network.
            loss = nn.functional.mse_loss(q(s).gather(1, a[:, None])[:, 0], target)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

        if terminated or truncated:
            yield earned
            state, earned = environment.reset()[0], 0.0
        else:
            yield None


def main() -> None:
    parser = argparse.ArgumentParser(description="DQN with FTA and no target network.")
    parser.add_argument("environment", nargs="?", default="Acrobot-v1", help="a Gymnasium id, with discrete actions")
    parser.add_argument("steps", nargs="?", type=int, default=30_000)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The network is too small to gain from more.
    environment: Any = gymnasium.make(options.environment)
    q = q_network(environment.observation_space.shape[0], int(environment.action_space.n))
    for step, earned in zip(range(1, options.steps + 1), learn(q, environment), strict=False):
        if earned is not None:
            print(f"step {step}: return {earned:g}")


if __name__ == "__main__":
    main()
