"""The settings of training, with the defaults of the paper's section A.4."""

from dataclasses import dataclass

from fta_experiments._control.notice import notice
from fta_experiments._runner.settings import Settings, setting


@dataclass(frozen=True)
class Training(Settings):
    steps: int = setting(0, "environment steps of a run, warm-up included; 0 for the paper's in each environment")
    warm_up: int = setting(5000, "random steps before learning starts", low=1)
    buffer: int = setting(100_000, "transitions kept for replay", low=1, high=10**8)
    batch: int = setting(64, "transitions in an update", low=2, high=10**5)
    updates_per_step: int = setting(1, "updates after each step", low=1, high=1000)
    gamma: float = setting(0.99, "the discount", high=1)
    learning_rate: float = setting(1e-4, "Adam's step size; in DDPG, the actor's")
    eval_every: int = setting(1000, "steps between evaluations", low=1)
    eval_episodes: int = setting(1, "episodes in an evaluation", low=1)
    episode_limit: int = setting(0, "steps in an episode; 0 for the environment's own, or 2,000 in MountainCar")

    def give_notice(self) -> None:
        if 0 < self.steps <= self.warm_up:
            notice(f"The warm-up takes {self.warm_up:,} steps, so a run of {self.steps:,} ends before it can learn.")


@dataclass(frozen=True)
class DqnTraining(Training):
    epsilon: float = setting(0.1, "the share of random actions in training", high=1)
    eval_epsilon: float = setting(0.05, "the share of random actions in evaluation", high=1)
    target_every: int = setting(1000, "updates between copies to the target network", low=1)


@dataclass(frozen=True)
class DdpgTraining(Training):
    critic_factor: float = setting(10.0, "the critic's step size over the actor's")
    tau: float = setting(0.001, "how far the target networks move in an update", high=1)
    noise_theta: float = setting(0.15, "the Ornstein-Uhlenbeck noise's pull towards 0", high=1)
    noise_sigma: float = setting(0.2, "the Ornstein-Uhlenbeck noise's standard deviation in a step")
