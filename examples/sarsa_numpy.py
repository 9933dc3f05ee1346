"""Sarsa(λ) on Acrobot, with hashed tiles, a sparse trace and sliding steps. Needs gymnasium."""

import gymnasium
import numpy as np

import fta


def main(episodes=200, alpha=0.1, lam=0.9, seed=0):
    env = gymnasium.make("Acrobot-v1")
    env.reset(seed=seed)
    # Without `size`, these grids would have 3.8 million tiles, most of which are never visited.
    coder = fta.TileCoder(env.observation_space.low, env.observation_space.high, tiles=6, tilings=32, size=2**20)
    w = np.zeros(env.action_space.n * coder.size)  # Every true value is below zero, so zeros make it explore.

    def greedy(w, observation):
        """The best action and its features. Each action has its own block of the weights."""
        x = coder(observation)
        action = int(fta.predict(w.reshape(-1, coder.size), x).argmax())
        return action, fta.Sparse(x.indices + action * coder.size, x.values)

    lengths = []
    for _ in range(episodes):
        (action, x), trace, steps, done = greedy(w, env.reset()[0]), None, 0, False
        while not done:
            observation, reward, terminated, truncated, _ = env.step(action)
            action, x_next = greedy(w, observation)
            discount = 0.0 if terminated else 1.0  # A time limit is no termination, and bootstraps.
            step, trace = fta.td_lambda_step(w, trace, x, reward, discount, x_next, alpha=alpha, lam=lam, horizon=70)
            w = fta.add_step(w, step)
            x, steps, done = x_next, steps + 1, terminated or truncated
        lengths.append(steps)
    print(f"Steps to the goal: {np.mean(lengths[:10]):.0f} at first, {np.mean(lengths[-10:]):.0f} at the end.")
    return lengths


if __name__ == "__main__":
    main()
