"""Sarsa(λ) on Acrobot, with hashed tiles, a sparse trace and sliding steps. Needs gymnasium."""

import gymnasium
import numpy as np

import fta


def main(episodes=200, alpha=0.1, lam=0.9, seed=0):
    env = gymnasium.make("Acrobot-v1")
    env.reset(seed=seed)
    box, actions = env.observation_space, np.arange(env.action_space.n)
    # Without `size`, these grids would have 11 million tiles, most of which are never visited.
    coder = fta.TileCoder(box.low, box.high, tiles=6, tilings=32, size=3 * 2**20, actions=len(actions))
    w, lengths = np.zeros(coder.size), []  # Every true value is below zero, so zeros make it explore.
    for _ in range(episodes):
        state, trace, steps, done = env.reset()[0], None, 0, False
        action = fta.predict(w, coder(state, actions)).argmax()
        x = coder(state, action)
        while not done:
            state, reward, terminated, truncated, _ = env.step(action)
            action = fta.predict(w, coder(state, actions)).argmax()
            x_next, discount = coder(state, action), 0.0 if terminated else 1.0  # A time limit still bootstraps.
            step, trace = fta.td_lambda_step(w, trace, x, reward, discount, x_next, alpha=alpha, lam=lam, horizon=70)
            w, x, steps, done = fta.add_step(w, step), x_next, steps + 1, terminated or truncated
        lengths.append(steps)
    print(f"Steps to the goal: {np.mean(lengths[:10]):.0f} at first, {np.mean(lengths[-10:]):.0f} at the end.")
    return lengths


if __name__ == "__main__":
    main()
