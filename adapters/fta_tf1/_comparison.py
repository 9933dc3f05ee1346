"""Checking a ported network against the checkpoint's weights in NumPy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fta_tf1._numpy import Function
from fta_tf1._steps import Clip, Dense, Elementwise, Tile

_INPUTS = 256
_TOLERANCE = 1e-4  # Of the largest output, or of 1 if that is more.
_ROUNDING = 16 * np.finfo(np.float32).eps


class Comparison(NamedTuple):
    difference: float
    inputs: int
    largest_output: float


def compare(reference: Function, ported: Callable[[list[Any]], Any]) -> Comparison:
    """Run both on standard normal inputs. A difference beyond rounding is an error."""
    generator = np.random.default_rng(0)
    inputs = [generator.standard_normal((_INPUTS, size), np.float32) for size in reference.network.input_sizes]
    trace = list(reference.trace(*inputs))
    if not np.isfinite(trace[-1]).all():
        raise ValueError("The checkpoint's network gives NaN or infinite outputs: the run has diverged.")
    near = _near_a_jump(reference, trace)
    rows = near if near.all() else ~near
    difference = float(np.abs(np.asarray(ported(inputs)) - trace[-1])[rows].max())
    largest = float(np.abs(trace[-1][rows]).max())
    if not difference <= _TOLERANCE * max(largest, 1):
        raise ValueError(f"The ported network differs from the checkpoint by {difference:.3g}, more than rounding.")
    return Comparison(difference, int(rows.sum()), largest)


def _near_a_jump(reference: Function, trace: list[NDArray[Any]]) -> NDArray[np.bool_]:
    """The inputs for which the rounding of a matrix product, which differs by framework, can switch a tile on."""
    sides = [trace[0], trace[0]]
    kernels = (kernel for kernel, _ in reference.weights)
    for index, step in enumerate(reference.network.steps):
        if isinstance(step, Dense):
            margin = _ROUNDING * (np.abs(trace[index]) @ np.abs(next(kernels)) + np.abs(trace[index + 1]))
            sides = [trace[index + 1] - margin, trace[index + 1] + margin]
        elif isinstance(step, Elementwise | Clip):
            sides = [step(side) for side in sides]
        elif isinstance(step, Tile):
            return np.asarray(((step(sides[0]) != 0) != (step(sides[1]) != 0)).any(axis=-1))
    return np.zeros(len(trace[0]), np.bool_)
