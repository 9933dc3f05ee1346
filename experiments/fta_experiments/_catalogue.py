"""The experiments by name. Each is the `EXPERIMENT` of a module in _studies/."""

import importlib
from typing import Any

# Each module is imported only when it is asked for, so that it needs no other's extras.
EXPERIMENTS = {
    "two-state": ("two_state", "thesis figure 4.2: fixed points, and the rejected equations 3.11 and 3.12"),
    "five-state": ("five_state", "thesis figures 5.1 to 5.5: TD, sliding and normalized TD"),
    "random-walk": ("random_walk", "thesis table 6.1, figures 6.1 and 6.2: emphatic TD and residual gradient"),
    "chicken": ("chicken", "thesis figures 6.3 and 6.4: off-policy learning"),
    "covariate-shift": ("covariate_shift.study", "FTA figures 3 and 19 to 23: regression on drifting inputs"),
    "dqn": ("dqn", "FTA figures 4, 6, 9 to 11, 14, 16 and 17, and table 1: discrete control"),
    "sensitivity": ("sensitivity", "FTA figures 7, 12 and 13: bound, tiles, eta and penalty"),
    "ddpg": ("ddpg", "FTA figures 5 and 15: continuous control"),
    "highway": ("highway", "FTA figure 18: return and crashes in driving"),
    "images": ("images.study", "FTA section A.6: MNIST and Fashion-MNIST"),
    "auto-bounds": ("auto_bounds.study", "bounds that set themselves against fixed bounds"),
    "settings": ("settings.study", "FTA settings against ReLU, tanh and Elephant, in RL and regression"),
    "where-fta-helps": ("where_fta_helps.study", "FTA against LayerNorm and ReLU: regression, images and DQN"),
    "traces": ("traces.study", "sliding TD(λ) against accumulating traces, true online TD(λ) and SwiftTD"),
    "optimizer": ("optimizer.study", "the sliding optimizer against SGD, Adam, the Polyak step and MoMo"),
    "streaming-rl": ("streaming_rl.study", "Q(λ) without replay: FTA and ReLU under four updates"),
    "streaming": ("streaming.study", "the streaming learners against River and Vowpal Wabbit"),
    "streaming-step-sizes": ("streaming_step_sizes.study", "how much the step size matters to the streaming Regressor"),
}


def load(name: str) -> Any:
    return importlib.import_module(f"fta_experiments._studies.{EXPERIMENTS[name][0]}").EXPERIMENT
