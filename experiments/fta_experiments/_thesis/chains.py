"""The thesis's four problems, and their features."""

from typing import Any

import numpy as np

import fta
from fta._plumbing.arguments import check_choice, read_count
from fta_experiments._thesis.problem import Floats, Outcomes, Problem

_FIVE_PROBABILITIES = [
    [0.42, 0.13, 0.14, 0.03, 0.28],
    [0.25, 0.09, 0.16, 0.35, 0.15],
    [0.08, 0.20, 0.33, 0.17, 0.22],
    [0.36, 0.05, 0.00, 0.52, 0.07],
    [0.17, 0.24, 0.19, 0.18, 0.22],
]
_FIVE_REWARDS = [
    [-3.62, 102.1, 27.92, 128.44, 9.7],
    [-56.5, 31.61, 104.15, 143.92, -4.74],
    [201.72, -76.23, 44.58, 101.1, 33.2],
    [84.7, 84.61, 25.01, 3.25, 68.32],
    [92.36, -53.94, 0.49, 24.03, 204.8],
]
_X1 = np.array(
    [
        [-160.59, -117.66, 80.84, -158.6, 61.56],
        [177.58, 210.62, -128.85, -29.88, 54.83],  # Printed as 77.58, which fits neither its printed norm nor X1′.
        [-55.58, -86.12, -24.54, 149.71, -75.27],
        [46.78, -96.32, 78.13, -8.75, -122.62],
        [-92.71, 33.7, -31.62, 1.8, -115.98],
    ]
)
_X2 = np.array(
    [
        [0.31, 1.55, 18.51, -0.6, 1.22],
        [-1.91, 1.77, -2.51, 0.71, 2.21],
        [-0.16, 0.23, 7.3, -1.04, 3.07],
        [0.04, 1.95, 8.6, 0.23, 0.04],
        [0.55, 0.46, 33.84, -1.18, 1.54],
    ]
)
FIVE_FEATURES = {"X1": _X1, "X1p": _X1[:, ::2], "X2": _X2, "X2p": _X2[:, ::2], "tabular": np.eye(5)}

_WALK_STATES, _WALK_START = 1000, 499


def _outcomes(probability: Any, successor: Any, reward: Any, discount: Any, rho: Any = 1.0) -> Outcomes:
    probability, rho, successor, reward, discount = np.broadcast_arrays(probability, rho, successor, reward, discount)
    return Outcomes(probability * 1.0, rho * 1.0, successor * 1, reward * 1.0, discount * 1.0)


def two_state() -> Problem:
    """The chain of figure 4.1: features 0.2 and 2, and a reward of -1 for moving to the first state.

    Examples
    --------
    >>> from fta_experiments import two_state
    >>> two_state().features.tolist()
    [[0.2], [2.0]]
    """
    return Problem(np.array([[0.2], [2.0]]), np.full(2, 0.5), _outcomes(np.full((2, 2), 0.5), [0, 1], [-1, 0], 0.9))


def five_state(features: str = "X1") -> Problem:
    """The chain of section 5.2, with features "X1", "X2", their primed forms "X1p" and "X2p", or "tabular".

    Examples
    --------
    >>> from fta_experiments import five_state
    >>> five_state("tabular").features.shape
    (5, 5)
    """
    check_choice("features", features, FIVE_FEATURES)
    outcomes = _outcomes(_FIVE_PROBABILITIES, np.arange(5), _FIVE_REWARDS, 0.9)
    return Problem(FIVE_FEATURES[features], np.full(5, 0.2), outcomes)


def _tile_coding() -> Floats:
    """Each state's features, less the one tile that lies beyond the last state."""
    coder = fta.TileCoder(0, _WALK_STATES, tiles=5, tilings=50)
    features: Floats = fta.add_step(np.zeros((_WALK_STATES, coder.size)), coder(np.arange(_WALK_STATES)[:, None]))
    return features[:, :-1]


def random_walk(neighbours: int = 50, features: str = "fourier", *, order: int = 5) -> Problem:
    """The 1000-state walk of section 6.3, which jumps up to `neighbours` states either way.

    `features` is "tiles" (50 tilings, 200 states wide and offset by 4), or "fourier" (cosines up to `order`).

    Examples
    --------
    >>> from fta_experiments import random_walk
    >>> random_walk(50, "fourier", order=5).features.shape
    (1000, 6)
    """
    read_count("neighbours", neighbours, 1, _WALK_STATES)
    read_count("order", order, 1, _WALK_STATES - 1)
    check_choice("features", features, ("tiles", "fourier"))
    jumps = np.concatenate([np.arange(-neighbours, 0), np.arange(1, neighbours + 1)])
    landing = np.arange(_WALK_STATES)[:, None] + jumps
    reward = (landing >= _WALK_STATES) * 1.0 - (landing < 0)
    outcomes = _outcomes(1 / len(jumps), np.where(reward == 0, landing, _WALK_START), reward, reward == 0)
    cosines = np.cos(np.pi * np.linspace(0, 1, _WALK_STATES)[:, None] * np.arange(order + 1))
    start = (np.arange(_WALK_STATES) == _WALK_START) * 1.0
    return Problem(_tile_coding() if features == "tiles" else cosines, start, outcomes)


def chicken(retreat: str = "continues", *, seed: int = 0) -> Problem:
    """The off-policy problem of section 6.4, with binary features of rank 6 drawn from `seed`.

    A `retreat` "continues" the episode, as the text says, or "ends" it, as the thesis's emphatic results suggest.

    Examples
    --------
    >>> from fta_experiments import chicken
    >>> chicken("ends").features.shape
    (8, 6)
    """
    check_choice("retreat", retreat, ("continues", "ends"))
    rng = np.random.default_rng(seed)
    features: Any = np.zeros((8, 6))
    while not features.any(axis=1).all() or np.linalg.matrix_rank(features) < 6:
        features = rng.integers(0, 2, (8, 6)) * 1.0
    # Four ways forward and four ways back, one for each state that the agent may start from next.
    state, restart, forward = np.arange(8)[:, None], np.arange(8) % 4, np.arange(8) < 4
    going_on = np.where(state < 4, 1.0, 0.5)
    arrives = forward & (state == 7)
    outcomes = _outcomes(
        probability=np.where(forward, going_on, 1 - going_on) / 4,
        successor=np.where(forward & ~arrives, state + 1, restart),
        reward=arrives,
        discount=np.where(arrives | (~forward & (retreat == "ends")), 0.0, 0.9),
        rho=forward / going_on,
    )
    return Problem(features, (np.arange(8) < 4) / 4, outcomes)
