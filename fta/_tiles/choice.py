"""Which method a call takes. Its thresholds are here, and none changes FTA's bits: `make bench` shows their effect."""

import math
from collections.abc import Sequence
from enum import Enum, auto

from fta._arrays import Array, Execution, Namespace, kernels_enabled
from fta._tiles.tables import Limits, Tables

TABLE_LIMITS = Limits(rows=250_000, windows=2_000_000)
"""Rows are slower than windows once they leave the processor's cache. The limit on windows only saves memory."""


class Method(Enum):
    """The first four are in methods.py, and the last in `fta._tiles.kernels`."""

    DEFINITION = auto()
    SEARCHED_ROWS = auto()
    ROWS = auto()
    WINDOWS = auto()
    KERNEL = auto()


def choose(xp: Namespace, z: Array, tilings: Sequence[Tables], weight: Array | None = None) -> Method:
    """The method for one tiling's outputs, or with a `weight` for the product of all tilings' outputs with it.

    For a product, KERNEL and WINDOWS read only the weight's active rows, and DEFINITION is `activate(z) @ weight`.
    """
    execution, tables = xp.execution(z), tilings[0]
    has_kernel = execution is Execution.HOST_MEMORY and tables.windows is not None and kernels_enabled()

    if weight is None:
        if has_kernel:
            return Method.KERNEL
        if execution in (Execution.UNKNOWN, Execution.TORCH_GRAPH):
            return Method.DEFINITION
        if execution is Execution.GRAPH:
            return Method.ROWS if tables.rows else Method.DEFINITION
        # With few inputs the number of operations matters more than their work, and on a GPU each is a launch.
        inputs, on_gpu = math.prod(z.shape), execution is Execution.ACCELERATOR
        if tables.rows and (inputs * tables.tiles <= 50_000_000 if on_gpu else inputs <= 5000):
            return Method.SEARCHED_ROWS
        if 4 * tables.window <= tables.tiles and not (tables.rows and inputs * tables.tiles <= 200_000):
            return Method.WINDOWS
        return Method.ROWS if tables.rows else Method.DEFINITION

    # A matrix product does more multiplications than the active rows need, but does each several times as fast.
    outputs, tiles = xp.static_shape(weight)[1], sum([each.tiles for each in tilings])
    weight_execution = xp.execution(weight)
    if outputs is None or Execution.UNKNOWN in (execution, weight_execution):
        return Method.DEFINITION
    if execution is Execution.TORCH_GRAPH and tiles < 256:  # It would compile again for each window that it has read.
        return Method.DEFINITION
    window = sum([each.window for each in tilings])
    one_full_dtype = z.dtype == weight.dtype and z.dtype in (xp.float32, xp.float64)
    kernel_fits = has_kernel and len(tilings) == 1 and weight_execution is execution and one_full_dtype
    if kernel_fits and outputs <= 32 and window * outputs <= 2 * tiles:
        return Method.KERNEL
    if execution is Execution.GRAPH:
        return Method.WINDOWS if window * (outputs + 1) <= tiles else Method.DEFINITION
    least_work = 50_000_000 if execution is Execution.ACCELERATOR else 1_000_000
    is_large = execution is Execution.TORCH_GRAPH or math.prod(z.shape) * tiles * (1 + outputs // 32) > least_work
    return Method.WINDOWS if is_large and 5 * window * (outputs + 2) <= 2 * tiles else Method.DEFINITION


def dense_layer_is_quickest(inputs: int, tiles: int, window: int, outputs: int) -> bool:
    """Whether eager `activate` and a framework's own dense layer take less time than `linear`, with its checks."""
    if window * outputs > 2 * tiles or (outputs == 1 and tiles < 6 * window):  # A product with a vector is very quick.
        return True
    return inputs * (tiles - 2 * window) * (1 + outputs // 8) < 150_000
