"""FTA in Stable-Baselines3: PPO on CartPole, and SAC on Pendulum.

python examples/stable_baselines.py {ppo,sac} [--seeds N] [--plain]

It needs the package stable-baselines3.
"""

import argparse
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.sac.policies import SACPolicy
from torch import nn

from fta_torch import FTA

UNITS, TILES = 64, 12


def tiled(units: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(units, elementwise_affine=False), FTA(-3, 3, TILES, ramp="continuous"))


class TiledFeatures(BaseFeaturesExtractor):
    def __init__(self, observation_space: Any) -> None:
        super().__init__(observation_space, features_dim=UNITS * TILES)
        inputs = observation_space.shape[0]
        self.layers = nn.Sequential(nn.Linear(inputs, UNITS), nn.ReLU(), nn.Linear(UNITS, UNITS), tiled(UNITS))

    def forward(self, observations: torch.Tensor) -> Any:
        return self.layers(observations)


class TiledSACPolicy(SACPolicy):
    def make_critic(self, features_extractor: Any = None) -> Any:
        critic: Any = super().make_critic(features_extractor)
        for q in critic.q_networks:  # Each ends with an activation and a dense layer.
            units = q[-1].in_features
            q[-2], q[-1] = tiled(units), nn.Linear(units * TILES, 1)
        return critic.to(self.device)


def ppo(seed: int, *, plain: bool) -> Any:
    policy = {"features_extractor_class": TiledFeatures, "share_features_extractor": False, "net_arch": []}
    environments = make_vec_env("CartPole-v1", 8)
    return PPO("MlpPolicy", environments, n_steps=256, policy_kwargs=None if plain else policy, seed=seed)


def sac(seed: int, *, plain: bool) -> Any:
    policy = SACPolicy if plain else TiledSACPolicy
    return SAC(policy, "Pendulum-v1", 3e-3, batch_size=64, policy_kwargs={"net_arch": [UNITS, UNITS]}, seed=seed)


def main() -> None:
    parser = argparse.ArgumentParser(description="FTA in Stable-Baselines3.")
    parser.add_argument("algorithm", choices=("ppo", "sac"))
    parser.add_argument("--seeds", type=int, default=1, help="the number of runs")
    parser.add_argument("--steps", type=int, help="the steps of a run (default: 20,480 for PPO and 4,000 for SAC)")
    parser.add_argument("--plain", action="store_true", help="leave FTA out, to compare")
    options = parser.parse_args()
    torch.set_num_threads(1)  # The networks are too small to gain from more.
    new_agent, steps = {"ppo": (ppo, 20_480), "sac": (sac, 4000)}[options.algorithm]
    for seed in range(options.seeds):
        agent = new_agent(seed, plain=options.plain).learn(options.steps or steps)
        training = np.mean([episode["r"] for episode in agent.ep_info_buffer][-10:])
        greedy, _ = evaluate_policy(agent, agent.get_env(), n_eval_episodes=8)
        print(f"seed {seed}: the last 10 training episodes returned {training:.0f}, and the greedy policy {greedy:.0f}")


if __name__ == "__main__":
    main()
