"""Sarsa on MountainCar, with sparse tile-coded features and sliding steps. Needs gymnasium."""

import gymnasium
import numpy as np

import fta

TILINGS, TILES, ACTIONS = 8, 8, 3
OFFSETS = np.arange(TILINGS)[:, None] * [1, 3] % TILINGS / TILINGS


def features(observation, action, space):
    """One active tile in each of eight offset grids over position and velocity."""
    position, velocity = ((observation - space.low) / (space.high - space.low) * TILES + OFFSETS).astype(int).T
    grid = action * TILINGS + np.arange(TILINGS)
    return fta.Sparse((grid * (TILES + 1) + position) * (TILES + 1) + velocity, np.ones(TILINGS))


def main(episodes=150, alpha=0.1, seed=0):
    env = gymnasium.make("MountainCar-v0", max_episode_steps=1000)
    env.reset(seed=seed)
    w = np.zeros(ACTIONS * TILINGS * (TILES + 1) ** 2)  # Every true value is below zero, so zeros make it explore.

    def greedy(observation):
        options = [features(observation, action, env.observation_space) for action in range(ACTIONS)]
        action = int(np.argmax([w[x.indices].sum() for x in options]))
        return action, options[action]

    lengths = []
    for _ in range(episodes):
        (action, x), steps, done = greedy(env.reset()[0]), 0, False
        while not done:
            observation, reward, terminated, truncated, _ = env.step(action)
            action, x_next = greedy(observation)
            # A time limit bootstraps. Only termination has a discount of zero.
            step = fta.td_step(w, x, reward, 0.0 if terminated else 1.0, x_next, alpha=alpha)
            np.add.at(w, step.indices, step.values)
            x, steps, done = x_next, steps + 1, terminated or truncated
        lengths.append(steps)
    print(f"Steps to the goal: {np.mean(lengths[:10]):.0f} at first, {np.mean(lengths[-10:]):.0f} at the end.")
    return lengths


if __name__ == "__main__":
    main()
