"""Whether a tiling's bounds suit the pre-activations that it gets."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fta._arrays import NUMPY, Array, namespace_of
from fta._tiles.active import flat_windows
from fta._tiles.layout import units_last
from fta._tiles.methods import window_slopes
from fta._tiles.penalty import out_of_range
from fta._tiles.tiling import Tiling, tables_for

_TAIL = 0.005  # The share of inputs left outside the suggested bounds on each side.


@dataclass(frozen=True)
class Diagnosis:
    """What `diagnose` found. Print it, or call `plot`.

    Attributes
    ----------
    out_of_range : float
        The share of inputs outside [low, high], NaN included. If it is high, the bounds are too narrow.
    tiles_used : float
        The share of the d * k outputs that are non-zero for some sample. If it is low, the bounds are too wide.
    no_gradient : float
        The share of inputs at which every tile's slope is zero.
    suggested_bounds : (float, float)
        The range that holds the middle 99% of the finite inputs.
    """

    out_of_range: float
    tiles_used: float
    no_gradient: float
    suggested_bounds: tuple[float, float]
    _finite: Array = field(repr=False, compare=False)
    _tiling: Tiling = field(repr=False, compare=False)

    def __str__(self) -> str:
        low, high = self.suggested_bounds
        return (
            f"{self.out_of_range:.1%} of inputs are out of range, and {self.no_gradient:.1%} get no gradient.\n"
            f"{self.tiles_used:.1%} of tiles are used. Suggested bounds: {low:.4g} to {high:.4g}."
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the inputs over the tiles, on these matplotlib axes or on new ones, and return the axes."""
        from fta._tiles.plot import plot_inputs

        return plot_inputs(self._finite, self._tiling, self.suggested_bounds, str(self), ax)


def diagnose(z: Array, tiling: Tiling, *, axis: int = -1) -> Diagnosis:
    """Judge a tiling's bounds from a batch of pre-activations. It copies `z` to the host, so call it outside jit.

    Parameters
    ----------
    z : array of shape (..., d)
    tiling : Tiling
    axis : int
        The axis of the units.

    Examples
    --------
    >>> import fta
    >>> print(fta.diagnose(np.linspace(-0.5, 0.5, 1001)[:, None], fta.Tiling(-20, 20, 20)))
    0.0% of inputs are out of range, and 0.0% get no gradient.
    20.0% of tiles are used. Suggested bounds: -0.495 to 0.495.
    """
    if not isinstance(tiling, Tiling):
        raise TypeError(f"diagnose takes one fta.Tiling, but got tiling={tiling!r}. Call it for each tiling.")
    xp = namespace_of(z)
    z, _ = units_last(NUMPY, xp.to_host(xp.widen(z, "z")[0]), (tiling,), axis)
    if not np.isfinite(z).any():
        raise ValueError(f"z holds no finite value among its {z.size}, so there is nothing to diagnose.")
    return diagnosis_of(z, (tiling,))


def diagnosis_of(z: Array, tilings: tuple[Tiling, ...]) -> Diagnosis:
    """The diagnosis of a NumPy array with its units last."""
    finite = z[np.isfinite(z)].astype(np.float64)
    below, above = out_of_range(NUMPY, z, tilings)
    indices, values = flat_windows(NUMPY, z, tilings)
    slopes = np.concatenate([window_slopes(NUMPY, z, tables_for(NUMPY, z, each))[1] for each in tilings])
    tiling = max(tilings, key=lambda each: each.tiles)
    low, high = map(float, np.quantile(finite, [_TAIL, 1 - _TAIL]) if finite.size else [np.nan] * 2)
    # Keep the suggestion wide enough for float32 to tell its tiles apart.
    margin = max(0.0, (tiling.tiles * 1e-6 * max(abs(low), abs(high), 1e-6) - (high - low)) / 2)
    return Diagnosis(
        out_of_range=float(np.mean(below | above | np.isnan(z))),
        tiles_used=np.unique(indices[np.abs(values) > 0]).size
        / sum(each.out_features(z.shape[-1]) for each in tilings),
        no_gradient=float(np.mean(~np.any(slopes, axis=0))),
        suggested_bounds=(low - margin, high + margin),
        _finite=finite,
        _tiling=tiling,
    )
