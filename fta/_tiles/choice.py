"""Which method a call takes. Every threshold is here, and none changes a result: `make bench` shows their effect."""

import math
from collections.abc import Sequence
from enum import Enum, auto

from fta import _kernels
from fta._arrays import Array, Execution, Namespace
from fta._tiles.tables import Limits, Tables

TABLE_LIMITS = Limits(rows=250_000, windows=2_000_000)
"""Rows are slower than windows once they leave the processor's cache. The limit on windows only saves memory."""


class Method(Enum):
    """The first three are in methods.py, and the last in `fta._kernels`."""

    DEFINITION = auto()
    ROWS = auto()
    WINDOWS = auto()
    KERNEL = auto()


def choose(xp: Namespace, z: Array, tilings: Sequence[Tables], weight: Array | None = None) -> Method:
    """The method for one tiling's outputs, or with a `weight` for the product of all tilings' outputs with it.

    For a product, KERNEL and WINDOWS read only the weight's active rows, and DEFINITION is `activate(z) @ weight`.
    """
    execution, tables = xp.execution(z), tilings[0]
    tiles = sum([each.tiles for each in tilings])
    # torch.compile compiles again for each window that a graph has read. Only a product with many tiles is worth it.
    if execution is Execution.UNKNOWN or (execution is Execution.TORCH_GRAPH and (weight is None or tiles < 256)):
        return Method.DEFINITION
    window = sum([each.window for each in tilings])
    kernel_can = execution is Execution.HOST and len(tilings) == 1 and tables.windows is not None

    def is_small(work_per_input: int) -> bool:
        """Whether the number of operations matters more than their work. On a GPU, each is a launch."""
        return math.prod(z.shape) * work_per_input <= (200_000 if execution is Execution.HOST else 50_000_000)

    if weight is None:
        if kernel_can and _kernels.can_run(xp, z):
            return Method.KERNEL
        if execution is not Execution.GRAPH and 4 * window <= tiles and not (tables.rows and is_small(tiles)):
            return Method.WINDOWS
        return Method.DEFINITION if tables.rows is None else Method.ROWS

    # A matrix product does more multiplications than the active rows need, but does each several times as fast.
    outputs = xp.static_shape(weight)[1]
    if outputs is None or xp.execution(weight) is Execution.UNKNOWN:
        return Method.DEFINITION
    if kernel_can and _kernels.can_run(xp, z, weight):
        return Method.KERNEL if window * outputs <= 4 * tiles else Method.DEFINITION
    if execution is Execution.GRAPH:
        return Method.WINDOWS if window * (outputs + 1) <= tiles else Method.DEFINITION
    worth_it = execution is Execution.TORCH_GRAPH or not is_small(tiles * (1 + outputs // 32) // 5)
    return Method.WINDOWS if worth_it and 5 * window * (outputs + 2) <= 2 * tiles else Method.DEFINITION
