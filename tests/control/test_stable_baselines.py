"""The recipes of examples/stable_baselines.py learn."""

import numpy as np
from stable_baselines3 import SAC
from stable_baselines3.common.evaluation import evaluate_policy

from examples import stable_baselines as recipes


def test_ppo_balances_the_pole():
    agent = recipes.ppo(0, plain=False).learn(6144)
    assert evaluate_policy(agent, agent.get_env(), n_eval_episodes=8)[0] > 100  # Random actions return about 22.


def test_sac_finds_best_actions_that_lie_between_the_bounds():
    """A critic that is linear in the action would choose 2 or 6."""
    agent = SAC(
        recipes.TiledSACPolicy,
        "own_tasks:Aim-v0",
        3e-3,
        batch_size=64,
        ent_coef=0.01,
        policy_kwargs={"net_arch": [32, 32]},
        seed=0,
    ).learn(400)
    shown = np.float32([[-0.8], [0], [0.8]])
    np.testing.assert_allclose(agent.predict(shown, deterministic=True)[0], 4 + shown, atol=0.4)
