"""The experiments by name. Each is the `EXPERIMENT` of a module."""

import importlib
from typing import Any

# Each module is imported only when it is asked for, so that it needs no other's extras.
EXPERIMENTS = {
    "two-state": ("_thesis.two_state", "thesis figure 4.2: fixed points, and the rejected equations 3.11 and 3.12"),
    "five-state": ("_thesis.five_state", "thesis figures 5.1 to 5.5: TD, sliding and normalized TD"),
    "random-walk": ("_thesis.random_walk", "thesis table 6.1, figures 6.1 and 6.2: emphatic TD and residual gradient"),
    "chicken": ("_thesis.chicken", "thesis figures 6.3 and 6.4: off-policy learning"),
    "covariate-shift": ("_shift.study", "FTA figures 3 and 19 to 23: regression on drifting inputs"),
    "dqn": ("_paper.dqn", "FTA figures 4, 6, 9 to 11, 14, 16 and 17, and table 1: discrete control"),
    "sensitivity": ("_paper.sensitivity", "FTA figures 7, 12 and 13: bound, tiles, eta and penalty"),
    "ddpg": ("_paper.ddpg", "FTA figures 5 and 15: continuous control"),
    "highway": ("_paper.highway", "FTA figure 18: return and crashes in driving"),
    "images": ("_paper.images", "FTA section A.6: MNIST and Fashion-MNIST"),
    "auto-bounds": ("_bounds.study", "bounds that set themselves against fixed bounds"),
    "settings": ("_settings.study", "FTA settings against ReLU, tanh and Elephant, in RL and regression"),
    "where-fta-helps": ("_helps.study", "FTA against LayerNorm and ReLU: drifting inputs, permuted images and DQN"),
    "traces": ("_traces.study", "sliding TD(λ) against accumulating traces, true online TD(λ) and SwiftTD"),
    "optimizer": ("_optimizer.study", "the sliding optimizer against SGD, Adam, the Polyak step and MoMo"),
    "streaming-rl": ("_streaming_rl.study", "Q(λ) without replay: FTA and ReLU under four updates"),
    "streaming": ("_streaming.study", "the streaming learners against River and Vowpal Wabbit"),
    "streaming-step-sizes": ("_step_sizes.study", "how much the step size matters to the streaming Regressor"),
}


def load(name: str) -> Any:
    return importlib.import_module(f"fta_experiments.{EXPERIMENTS[name][0]}").EXPERIMENT
