"""The layers in the situations of ordinary training, one module for each layer library.

Every module builds the same model. It has three branches on one input, and joins their outputs along the last axis:

    ours        FTA, dense    |  FTALinear     |  AutoFTA, dense
    built in    ReLU, dense   |  ReLU, dense   |  batch normalization, dense

A situation is a function that builds one of the two, uses it in some way, and returns what it observed. Each module
lists its own in `SITUATIONS`, beside the plain call that has to observe the same.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

import fta
from fta_conformance._reference.floats import FLOAT32, Format
from fta_conformance._trials.probes import generator

Observed = dict[str, Any]
"""NumPy arrays, by a name that a finding can use."""

Run = Callable[[bool], Observed]
"""Its argument says whether to use our layers or the built-in ones."""


class Situation(NamedTuple):
    name: str
    run: Run
    plain: Run
    slow: bool = False
    precision: Format = FLOAT32


BRANCHES = ("FTA", "FTALinear", "AutoFTA")
UNITS, OUTPUTS = 4, 2
TILING = fta.Tiling(-4, 4, 200)
"""Its tiles are so narrow that rounding the inputs to bfloat16 moves some of them to other tiles."""


def weight(*shape: int) -> Any:
    return (generator("situations", shape).standard_normal(shape) / 4).astype(np.float32)


X = 12 * weight(4, 3, UNITS)
"""A batch of sequences. Some of its numbers are outside the tiling."""

LATER = 3 * X[::-1].copy()
"""A second batch, on another scale."""


def _flat(arrays: Iterable[Any]) -> Any:
    return np.array([number for each in arrays for number in np.asarray(each, np.float32).flat])


def observed(out: Any, state: Iterable[Any] = (), **gradients: Iterable[Any]) -> Observed:
    """Each branch's output, the gradients by what they are taken in, and the numbers of the state one by one."""
    parts = np.split(np.asarray(out, np.float32), len(BRANCHES), axis=-1)
    outputs = {f"the output of {name}": part for name, part in zip(BRANCHES, parts, strict=True)}
    named = {f"the gradient in the {name}": _flat(arrays) for name, arrays in gradients.items()}
    return outputs | named | {f"the state's number {i}": each for i, each in enumerate(_flat(state))}
