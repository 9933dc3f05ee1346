"""The picture of a diagnosis."""

from typing import Any

import numpy as np

from fta._arrays import Array
from fta._plumbing.extras import needing
from fta._tiles.tiling import Tiling

with needing("plot", "Plotting"):
    from matplotlib import pyplot

_MOST_EDGES = 200  # More lines than this are a grey block.


def plot_inputs(inputs: Array, tiling: Tiling, suggested: tuple[float, float], summary: str, ax: Any) -> Any:
    if ax is None:
        _, ax = pyplot.subplots(figsize=(7.5, 3.4), layout="constrained")
    shared = isinstance(tiling.width, float)
    low, high = np.min(tiling.low), np.max(tiling.high)
    ax.axvspan(low, high, color="0.93", label="tiles" if shared else "tiles of any unit")
    if shared and tiling.tiles <= _MOST_EDGES:
        edges = np.linspace(low, high, tiling.tiles + 1)
        ax.vlines(edges, 0, 1, transform=ax.get_xaxis_transform(), color="0.75", linewidth=0.7, zorder=1)
    # A few outliers would squeeze all others into one bar, so the outermost bars take the tails.
    spread = suggested[1] - suggested[0]
    shown = np.clip(inputs, suggested[0] - spread, suggested[1] + spread)
    ax.hist(shown, bins=60, weights=np.full(shown.size, 1 / shown.size), color="#0072B2", label="inputs", zorder=2)
    for bound, label in zip(suggested, ("suggested bounds", None), strict=True):
        ax.axvline(bound, color="#D55E00", linestyle="--", label=label, zorder=3)
    ax.set(xlabel="pre-activation z", ylabel="share of inputs")
    ax.set_title(summary, fontsize="medium")
    ax.legend(loc="upper right")
    return ax
