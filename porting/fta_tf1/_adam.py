"""The state of TensorFlow 1's Adam in a checkpoint."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fta_tf1._scopes import Variables, owner_of, weight_names

# TensorFlow's defaults, which the authors use, as its float32 kernel holds them. A checkpoint has only their powers.
BETAS = float(np.float32(0.9)), float(np.float32(0.999))
EPSILON = 1e-8
_PAST_UNDERFLOW = 100_000  # By then both powers are 0 in float32, and the count no longer changes an update.


class AdamState(NamedTuple):
    """Adam's state as NumPy arrays, for an update of your own.

    Attributes
    ----------
    learning_rate : float
    steps : int
        The number of updates so far.
    mean : list of arrays
        The running mean of the gradient, for each dense layer's kernel and then its bias.
    square : list of arrays
        The same for the gradient's square.

    Examples
    --------
    >>> from fta_tf1 import load, load_adam
    >>> run = "tests/tf1/data/agents/dqn"
    >>> state = load_adam(run, f"{run}/Params.json", load(run, f"{run}/Params.json", to="numpy"))
    >>> state.steps, state.mean[0].shape
    (1801, (4, 16))
    """

    learning_rate: float
    steps: int
    mean: list[NDArray[np.float32]]
    square: list[NDArray[np.float32]]


def corrected_epsilon(step: Any) -> Any:
    """The epsilon with which PyTorch's and Optax's Adam take TensorFlow's step, counted from 1.

    They add it to the root of the mean square after correcting that mean's bias, and TensorFlow adds it before.
    """
    return EPSILON / (1 - BETAS[1] ** step) ** 0.5


def check_shapes(state: AdamState, shapes: list[tuple[int, ...]]) -> None:
    """`shapes` are those of a network's kernels, as (inputs, outputs), and biases."""
    if shapes != (saved := [each.shape for each in state.mean]):
        raise ValueError(
            f"Adam's state is for weights of shapes {saved}, but the network has {shapes}. "
            "Pass the checkpoint and the scope that the network came from."
        )


def moments(variables: Variables, scope: str) -> tuple[list[NDArray[np.float32]], list[NDArray[np.float32]]]:
    """Each weight has two slots, named after the optimizer, and the second one's name ends in _1."""
    pairs = []
    for weight in weight_names(scope):
        slots = sorted(name for name in variables if owner_of(name, variables) == weight)
        if not slots:
            raise ValueError(
                f"The checkpoint has no optimizer state for {weight!r}. A target network has none, and nor has a "
                "checkpoint of the weights alone."
            )
        if slots[1:] != [f"{slots[0]}_1"] or not _counters(variables, scope):
            raise ValueError(f"The optimizer state of {weight!r} is not that of one Adam: it is {slots}.")
        pairs.append([variables[slot].astype(np.float32) for slot in slots])
    return [mean for mean, _ in pairs], [square for _, square in pairs]


def step_count(variables: Variables, scope: str) -> int:
    """After t updates Adam holds each beta to the power t + 1. That of the first underflows within 1,000."""
    counts = {}
    for name in _counters(variables, scope):
        first, second = float(variables.get(name.replace("beta2", "beta1"), math.nan)), float(variables[name])
        power = round(math.log(second, BETAS[1])) if second >= np.finfo(np.float32).tiny else _PAST_UNDERFLOW + 1
        if power < 1 or not math.isclose(first, BETAS[0] ** power, rel_tol=0.01, abs_tol=1e-30):
            raise ValueError(
                f"The run's Adam did not have the betas 0.9 and 0.999: their powers are {first:g} and {second:g}. "
                "fta_tf1.read_variables(path) gives its state as NumPy arrays."
            )
        counts[name] = power - 1
    if len(set(counts.values())) > 1:
        raise ValueError(
            f"The checkpoint's optimizers have made different numbers of updates, {counts}, in the order in which the "
            f"program made them. Give that of {scope!r} as steps=."
        )
    return counts.popitem()[1]


def _counters(variables: Variables, scope: str) -> list[str]:
    """The powers of beta2 that may belong to this scope's optimizer. Nothing in the names says which does."""
    found = [name for name in variables if name.rpartition("/")[2].startswith("beta2_power")]
    return [name for name in found if name.startswith(f"{scope}/")] or found
