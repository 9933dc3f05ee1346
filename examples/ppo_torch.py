"""PPO on CartPole in PyTorch with the sliding optimizer, at its default rate."""

import gymnasium
import torch
from gymnasium.wrappers import NormalizeReward, RecordEpisodeStatistics
from torch import nn
from torch.distributions import Categorical

from fta_torch import Sliding

GAMMA, LAMBDA, CLIP = 0.99, 0.95, 0.2
ROLLOUT, EPOCHS, BATCH = 512, 4, 128


def network(outputs):
    return nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs))


@torch.no_grad()
def collect(environment, observation, actor, critic):
    """The states, actions, log probabilities, advantages and returns of one rollout, and the observation after it."""
    rows = []
    for _ in range(ROLLOUT):
        action = int(actor(torch.as_tensor(observation)).softmax(0).multinomial(1))
        arrived, reward, terminated, truncated, _ = environment.step(action)
        rows.append(
            (observation.tolist(), action, float(reward), arrived.tolist(), terminated, terminated or truncated)
        )
        observation = environment.reset()[0] if terminated or truncated else arrived
    states, actions, rewards, arrivals, terminated, over = map(torch.tensor, zip(*rows, strict=True))
    values = critic(states)[:, 0]
    advantages = rewards + GAMMA * ~terminated * critic(arrivals)[:, 0] - values
    for step in reversed(range(ROLLOUT - 1)):
        advantages[step] += GAMMA * LAMBDA * ~over[step] * advantages[step + 1]
    log_probabilities = Categorical(logits=actor(states)).log_prob(actions)
    return (states, actions, log_probabilities, advantages, advantages + values), observation


def main(rounds=60, seed=0):
    torch.manual_seed(seed)
    recorded = RecordEpisodeStatistics(gymnasium.make("CartPole-v1"), buffer_length=rounds * ROLLOUT)
    environment, actor, critic = NormalizeReward(recorded, gamma=GAMMA), network(2), network(1)
    optimizer = Sliding([*actor.parameters(), *critic.parameters()], eps=1e-5, max_grad_norm=0.5)

    observation = environment.reset(seed=seed)[0]
    for _ in range(rounds):
        rollout, observation = collect(environment, observation, actor, critic)
        for rows in torch.cat([torch.randperm(ROLLOUT) for _ in range(EPOCHS)]).split(BATCH):
            states, actions, before, advantages, targets = (each[rows] for each in rollout)
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            ratios = (Categorical(logits=actor(states)).log_prob(actions) - before).exp()
            gain = torch.minimum(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages).mean()
            loss = 0.5 * nn.functional.mse_loss(critic(states)[:, 0], targets) - gain  # It is often negative.
            optimizer.zero_grad()
            loss.backward()
            optimizer.step(loss=loss)
    returns = list(recorded.return_queue)
    print(f"Mean return: {sum(returns[:10]) / 10:.0f} at first, {sum(returns[-10:]) / 10:.0f} in the last ten episodes")
    return returns


if __name__ == "__main__":
    main()
