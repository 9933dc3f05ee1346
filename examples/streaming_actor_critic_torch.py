"""Actor-critic with traces on CartPole in PyTorch, one transition at a time: no replay buffer and no batches."""

import gymnasium
import torch
from gymnasium.wrappers import NormalizeObservation, RecordEpisodeStatistics
from torch import nn

from fta_torch import FTA, SlidingTD

GAMMA, LAMBDA = 0.99, 0.8


def network(outputs):
    head = nn.Linear(32 * 12, outputs)
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)
    norm = nn.LayerNorm(32, elementwise_affine=False)
    return nn.Sequential(nn.Linear(4, 32), norm, FTA(-3, 3, 12, ramp="continuous"), head)


def main(steps=10_000, seed=0):
    torch.manual_seed(seed)
    recorded = RecordEpisodeStatistics(gymnasium.make("CartPole-v1"), buffer_length=steps)
    environment = NormalizeObservation(recorded)
    actor, critic = network(2), network(1)
    # A step changes the action's log probability by about alpha times the error, so the actor's alpha is small.
    optimizers = SlidingTD(actor.parameters(), alpha=0.01), SlidingTD(critic.parameters(), alpha=0.1)

    observation, first = environment.reset(seed=seed)[0], True
    for _ in range(steps):
        state = torch.as_tensor(observation)
        log_probabilities, value = actor(state).log_softmax(0), critic(state)[0]
        action = int(log_probabilities.exp().multinomial(1))
        observation, reward, terminated, truncated, _ = environment.step(action)
        with torch.no_grad():
            error = reward + (0.0 if terminated else GAMMA * critic(torch.as_tensor(observation))[0]) - value

        # The critic's TD error moves both the value and the log probability of the action.
        (log_probabilities[action] + value).backward()
        for optimizer in optimizers:
            optimizer.step(error, decay=0.0 if first else GAMMA * LAMBDA)
            optimizer.zero_grad()

        first = terminated or truncated
        if first:
            observation = environment.reset()[0]
    returns = list(recorded.return_queue)
    print(f"Mean return: {sum(returns[:10]) / 10:.0f} at first, {sum(returns[-10:]) / 10:.0f} in the last ten episodes")
    return returns


if __name__ == "__main__":
    main()
