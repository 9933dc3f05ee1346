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
    ROWS = auto()
    ARITHMETIC = auto()
    WINDOWS = auto()
    KERNEL = auto()


def _has_kernel(execution: Execution, tables: Tables) -> bool:
    return execution is Execution.HOST_MEMORY and tables.windows is not None and kernels_enabled()


def choose(xp: Namespace, z: Array, tables: Tables) -> Method:
    """The method for one tiling's outputs."""
    execution = xp.execution(z)
    if execution in (Execution.UNKNOWN, Execution.TORCH_GRAPH, Execution.XLA):
        return Method.DEFINITION  # A compiler fuses it into one loop, which lookups would only slow down.
    if _has_kernel(execution, tables):
        return Method.KERNEL
    by_rows = Method.ROWS if tables.rows else Method.DEFINITION
    if execution is Execution.TENSORFLOW:
        return Method.ARITHMETIC if tables.aligned else by_rows
    # With few inputs the number of operations matters more than their work, and on a GPU each is a launch.
    inputs = math.prod(z.shape)
    if execution is Execution.MLX:
        return Method.ARITHMETIC if tables.aligned and inputs > 1000 else Method.DEFINITION
    if tables.rows and (inputs * tables.tiles <= 50_000_000 if execution is Execution.ACCELERATOR else inputs <= 5000):
        return Method.ROWS
    if 4 * tables.window <= tables.tiles:
        return Method.WINDOWS
    return Method.ARITHMETIC if tables.aligned else by_rows


def choose_product(xp: Namespace, z: Array, tilings: Sequence[Tables], weight: Array) -> Method:
    """The method for the product of all tilings' outputs with `weight`.

    KERNEL and WINDOWS read only the weight's active rows, and DEFINITION is `activate(z) @ weight`.
    """
    # A matrix product does more multiplications than the active rows need, but does each several times as fast.
    outputs, tiles = xp.static_shape(weight)[1], sum([each.tiles for each in tilings])
    execution, weight_execution = xp.execution(z), xp.execution(weight)
    if outputs is None or Execution.UNKNOWN in (execution, weight_execution):
        return Method.DEFINITION
    if execution is Execution.TORCH_GRAPH and tiles < 256:  # It would compile again for each window that it has read.
        return Method.DEFINITION
    window = sum([each.window for each in tilings])
    one_full_dtype = z.dtype == weight.dtype and z.dtype in (xp.float32, xp.float64)
    kernel_fits = len(tilings) == 1 and weight_execution is execution and one_full_dtype
    if kernel_fits and outputs <= 32 and window * outputs <= 2 * tiles and _has_kernel(execution, tilings[0]):
        return Method.KERNEL
    if execution in (Execution.XLA, Execution.TENSORFLOW, Execution.MLX):
        return Method.WINDOWS if 2 * window * (outputs + 1) <= tiles else Method.DEFINITION
    least_work = 50_000_000 if execution is Execution.ACCELERATOR else 1_000_000
    is_large = execution is Execution.TORCH_GRAPH or math.prod(z.shape) * tiles * (1 + outputs // 32) > least_work
    return Method.WINDOWS if is_large and 5 * window * (outputs + 2) <= 2 * tiles else Method.DEFINITION


def dense_layer_is_quickest(inputs: int, tiles: int, window: int, outputs: int) -> bool:
    """Whether eager `activate` and a framework's own dense layer take less time than `linear`, with its checks."""
    if window * outputs > 2 * tiles or (outputs == 1 and tiles < 6 * window):  # A product with a vector is very quick.
        return True
    return inputs * (tiles - 2 * window) * (1 + outputs // 8) < 150_000
