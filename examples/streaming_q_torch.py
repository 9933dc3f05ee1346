"""Q(λ) on CartPole in PyTorch, one transition at a time: no replay buffer, no batches and no target network."""

import random

import gymnasium
import torch
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, RecordEpisodeStatistics
from torch import nn

from fta_torch import FTA, SlidingTD

GAMMA, LAMBDA = 0.99, 0.8
EXPLORING_STEPS = 1000


def main(steps=20_000, seed=0):
    random.seed(seed)
    torch.manual_seed(seed)
    recorded = RecordEpisodeStatistics(gymnasium.make("CartPole-v1"), buffer_length=steps)
    environment = NormalizeReward(NormalizeObservation(recorded), gamma=GAMMA)
    norm = nn.LayerNorm(32, elementwise_affine=False)
    tiles, head = FTA(-3, 3, 12, ramp="continuous"), nn.Linear(32 * 12, 2)
    network = nn.Sequential(nn.Linear(4, 32), norm, nn.LeakyReLU(), nn.Linear(32, 32), norm, tiles, head)
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)
    optimizer = SlidingTD(network.parameters(), alpha=0.1)

    observation, first = environment.reset(seed=seed)[0], True
    for step in range(steps):
        values = network(torch.as_tensor(observation))
        greedy = int(values.argmax())
        action = random.randrange(2) if random.random() < max(1 - step / EXPLORING_STEPS, 0.01) else greedy
        observation, reward, terminated, truncated, _ = environment.step(action)
        with torch.no_grad():
            ahead = 0.0 if terminated else network(torch.as_tensor(observation)).max()

        optimizer.zero_grad()
        values[action].backward()  # The gradient of the prediction, not of a loss.
        decay = GAMMA * LAMBDA if action == greedy and not first else 0.0
        optimizer.step(error=reward + GAMMA * ahead - values[action], decay=decay)

        first = terminated or truncated
        if first:
            observation = environment.reset()[0]
    returns = list(recorded.return_queue)
    early, late = sum(returns[:10]) / 10, sum(returns[-10:]) / 10
    print(f"Mean return: {early:.0f} in the first ten episodes, {late:.0f} in the last ten")
    return returns


if __name__ == "__main__":
    main()
