"""Which method a call takes. Its thresholds are here, and none changes FTA's bits: `make bench` shows their effect."""

import math
from collections.abc import Sequence
from enum import Enum, auto

from fta._arrays import Array, Execution, Namespace, kernels_enabled
from fta._tiles.tables import Limits, Tables

TABLE_LIMITS = Limits(rows=250_000, windows=2_000_000)
"""Rows are slower than windows once they leave the processor's cache. The limit on windows only saves memory."""

LEAST_SKIPPED = 150_000
"""Reading only a weight's active rows takes longer to set up than multiplying about this many zeros does."""


class Method(Enum):
    """The first four are in methods.py, and the last in `fta._tiles.kernels`."""

    DEFINITION = auto()
    SEARCHED_ROWS = auto()
    ROWS = auto()
    WINDOWS = auto()
    KERNEL = auto()


def gathering_may_pay(inputs: int, tiles: int, window: int, outputs: int) -> bool:
    """False if an eager product is quickest with all of FTA's outputs, wherever it runs."""
    if window * outputs > 2 * tiles or (outputs == 1 and tiles < 6 * window):  # A product with a vector is very quick.
        return False
    return inputs * (tiles - 2 * window) * (1 + outputs // 8) >= LEAST_SKIPPED


def choose(xp: Namespace, z: Array, tilings: Sequence[Tables], weight: Array | None = None) -> Method:
    """The method for one tiling's outputs, or with a `weight` for the product of all tilings' outputs with it.

    For a product, KERNEL and WINDOWS read only the weight's active rows, and DEFINITION is `activate(z) @ weight`.
    """
    execution, tables = xp.execution(z), tilings[0]

    if weight is None:
        if _has_kernel(execution, tables):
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
    if outputs is None or execution is Execution.UNKNOWN:
        return Method.DEFINITION
    if execution is Execution.TORCH_GRAPH and tiles < 256:  # It would compile again for each window that it has read.
        return Method.DEFINITION
    window, is_eager = sum([each.window for each in tilings]), execution not in (Execution.GRAPH, Execution.TORCH_GRAPH)
    if is_eager and not gathering_may_pay(math.prod(z.shape), tiles, window, outputs):
        return Method.DEFINITION
    weight_execution = xp.execution(weight)
    if weight_execution is Execution.UNKNOWN:
        return Method.DEFINITION
    one_full_dtype = z.dtype == weight.dtype and z.dtype in (xp.float32, xp.float64)
    kernel_fits = len(tilings) == 1 and weight_execution is execution and one_full_dtype and outputs <= 32
    if kernel_fits and _has_kernel(execution, tables):
        return Method.KERNEL
    if execution is Execution.GRAPH:
        return Method.WINDOWS if window * (outputs + 1) <= tiles else Method.DEFINITION
    least_work = 50_000_000 if execution is Execution.ACCELERATOR else 1_000_000
    is_large = execution is Execution.TORCH_GRAPH or math.prod(z.shape) * tiles * (1 + outputs // 32) > least_work
    return Method.WINDOWS if is_large and 5 * window * (outputs + 2) <= 2 * tiles else Method.DEFINITION


def _has_kernel(execution: Execution, tables: Tables) -> bool:
    return execution is Execution.HOST_MEMORY and tables.windows is not None and kernels_enabled()
