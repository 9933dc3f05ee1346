"""Whether a tiling's bounds suit the pre-activations that it gets."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fta._arrays import NUMPY, Array, namespace_of
from fta._tiles.active import flat_windows
from fta._tiles.definition import BEYOND
from fta._tiles.layout import units_last
from fta._tiles.methods import window_slopes
from fta._tiles.penalty import out_of_range
from fta._tiles.tiling import Tiling, Tilings, each_tiling, tables_for

_TAIL = 0.005  # The share of inputs left outside the suggested bounds on each side.
_SPAN_TAIL = 0.025  # The share on each side that `tiles_spanned` leaves out.

# These thresholds separate the runs that learned from those that did not in docs/results/where-fta-helps.md.
_MOST_OUTSIDE = 0.5
_FEWEST_SPANNED = 2.0

_LOPSIDED = 0.1  # The bounds are off centre when either side has less than this share of the inputs out of range.
_FEWEST_ROWS, _FEWEST_INPUTS = 8, 32


class _Placement(NamedTuple):
    """Where the inputs lie. `below`, `above` and `nan` are shares. `rows` is 1 if all rows are the same."""

    below: float = math.nan
    above: float = math.nan
    nan: float = math.nan
    tiles_spanned: float = math.nan
    rows: int = 0
    inputs: int = 0


@dataclass(frozen=True)
class Diagnosis:
    """What `diagnose` or `watch` found. Print it, read its `verdict`, log its `metrics`, or call `plot`.

    Attributes
    ----------
    out_of_range : float
        The share of inputs outside [low, high], NaN included. With several tilings, those outside all of them.
    tiles_used : float
        The share of the d * k outputs that are non-zero for some sample. It grows with the batch.
    no_gradient : float
        The share of inputs at which every tile's slope is zero.
    suggested_bounds : (float, float)
        The range that holds the middle 99% of the finite inputs, of all units together.

    Examples
    --------
    >>> import fta
    >>> import numpy as np
    >>> diagnosis = fta.diagnose(np.linspace(-10, 10, 100)[:, None], fta.Tiling(-1, 1, 10))
    >>> diagnosis.verdict, diagnosis.metrics["out_of_range"]
    ('too narrow', 0.9)
    """

    out_of_range: float
    tiles_used: float
    no_gradient: float
    suggested_bounds: tuple[float, float]
    _finite: Array = field(repr=False, compare=False)
    _tiling: Tiling = field(repr=False, compare=False)
    _measured: _Placement | None = field(default=None, repr=False, compare=False)

    @property
    def _placement(self) -> _Placement:
        if self._measured is not None:
            return self._measured
        # A pickle of version 0.1.0 has only the finite inputs, row after row.
        z, units = np.asarray(self._finite, np.float64), self._tiling._units or 1
        if not z.size or z.size % units:
            return _Placement()
        return _place(z.reshape(-1, units), (self._tiling,))

    @property
    def verdict(self) -> str:
        """One of "fine", "too wide", "too narrow" and "off centre", or "unknown" if the inputs cannot tell."""
        return self._judge()[0]

    @property
    def advice(self) -> str:
        """What to change, or why the verdict is "unknown", in a sentence or two."""
        return self._judge()[1]

    @property
    def metrics(self) -> dict[str, float]:
        """Plain numbers to log. Those that the inputs do not define are NaN.

        They are the attributes, the shares `below_range` and `above_range`, and `tiles_spanned`: the length in tiles
        of the part of the range that the middle 95% of the inputs cover.
        """
        placement = self._placement
        return {
            "out_of_range": self.out_of_range,
            "below_range": placement.below,
            "above_range": placement.above,
            "tiles_spanned": placement.tiles_spanned,
            "tiles_used": self.tiles_used,
            "no_gradient": self.no_gradient,
            "suggested_low": self.suggested_bounds[0],
            "suggested_high": self.suggested_bounds[1],
        }

    def _judge(self) -> tuple[str, str]:
        placement = self._placement
        remedy = "the bounds" if self._tiling._units is None else "each unit's bounds"
        remedy += " to fit the inputs, or put a LayerNorm in front and tile from -3 to 3."
        if placement.nan > 0:
            return "unknown", "Some inputs are NaN, which no bounds can cure. Look for a fault before this layer."
        if placement.inputs >= _FEWEST_INPUTS and self.out_of_range > _MOST_OUTSIDE:
            if min(placement.below, placement.above) < _LOPSIDED * self.out_of_range:
                return "off centre", f"The inputs lie beside the tiles. Move {remedy}"
            return "too narrow", f"The inputs overflow the tiles on both sides. Widen {remedy}"
        # A few samples can show that inputs leave the range, but not how far a unit's inputs vary.
        if placement.inputs < _FEWEST_INPUTS or placement.rows < _FEWEST_ROWS:
            return "unknown", (
                f"There is too little to judge by. Pass a batch of at least {_FEWEST_ROWS} different samples, "
                f"with {_FEWEST_INPUTS} inputs in all."
            )
        # A tiling of very few tiles cannot have many spanned, whatever its bounds.
        if placement.tiles_spanned < min(_FEWEST_SPANNED, self._tiling.tiles / 3):
            return "too wide", f"The inputs span only {placement.tiles_spanned:.2g} tiles. Narrow {remedy}"
        return "fine", "The bounds need no change."

    def _summary(self) -> str:
        low, high = self.suggested_bounds
        return (
            f"{self.out_of_range:.1%} of inputs are out of range, and {self.no_gradient:.1%} get no gradient.\n"
            f"{self.tiles_used:.1%} of tiles are used. Suggested bounds: {low:.4g} to {high:.4g}."
        )

    def __str__(self) -> str:
        verdict, advice = self._judge()
        numbers = f"{self._summary()}\n" if np.size(self._finite) else ""
        return f"{numbers}Verdict: {verdict}. " + advice.replace(". ", ".\n")

    def plot(self, ax: Any = None) -> Any:
        """Draw the inputs over the tiles, on these matplotlib axes or on new ones, and return the axes.

        Of several tilings, it draws the one with the most tiles.
        """
        if not np.size(self._finite):
            raise ValueError("This call had no finite input, so there is nothing to plot.")
        from fta._tiles.plot import plot_inputs

        title = f"Verdict: {self.verdict}. {self._summary()}"
        return plot_inputs(self._finite, self._tiling, self.suggested_bounds, title, ax)


def diagnose(z: Array, tiling: Tilings, *, axis: int = -1) -> Diagnosis:
    """Judge a tiling's bounds from a batch of pre-activations. It copies `z` to the host, so call it outside jit.

    Parameters
    ----------
    z : array of shape (..., d)
        A few hundred samples are plenty. A 1-D array is one sample of d units.
    tiling : Tiling, or a tuple of them
    axis : int
        The axis of the units.

    Examples
    --------
    >>> import fta
    >>> import numpy as np
    >>> print(fta.diagnose(np.linspace(-0.5, 0.5, 1001)[:, None], fta.Tiling(-20, 20, 20)))
    0.0% of inputs are out of range, and 0.0% get no gradient.
    20.0% of tiles are used. Suggested bounds: -0.495 to 0.495.
    Verdict: too wide. The inputs span only 0.48 tiles.
    Narrow the bounds to fit the inputs, or put a LayerNorm in front and tile from -3 to 3.
    """
    xp, tilings = namespace_of(z), each_tiling(tiling)
    z, _ = units_last(NUMPY, xp.to_host(xp.widen(z, "z")[0]), tilings, axis)
    if not np.isfinite(z).any():
        raise ValueError(f"z holds no finite value among its {z.size}, so there is nothing to diagnose.")
    return diagnosis_of(z, tilings)


def diagnosis_of(z: Array, tilings: tuple[Tiling, ...]) -> Diagnosis:
    """The diagnosis of a NumPy array with its units last. It runs inside users' models, so it never raises or warns."""
    finest = max(tilings, key=lambda each: each.tiles)
    if not z.size:
        return Diagnosis(math.nan, math.nan, math.nan, (math.nan, math.nan), np.empty(0), finest, _Placement())
    with np.errstate(all="ignore"):
        z = z.reshape(-1, z.shape[-1])
        finite = z[np.isfinite(z)].astype(np.float64).clip(-BEYOND, BEYOND)
        outside = np.all([np.logical_or(*out_of_range(NUMPY, z, (each,))) for each in tilings], axis=0)
        indices, values = flat_windows(NUMPY, z, tilings)
        slopes = np.concatenate([window_slopes(NUMPY, z, tables_for(NUMPY, z, each))[1] for each in tilings])
        outputs = sum(each.out_features(z.shape[-1]) for each in tilings)
        return Diagnosis(
            out_of_range=float(np.mean(outside | np.isnan(z))),
            tiles_used=np.unique(indices[np.abs(values) > 0]).size / outputs,
            no_gradient=float(np.mean(~np.any(slopes, axis=0))),
            suggested_bounds=_suggestion(finite, finest.tiles),
            _finite=finite,
            _tiling=finest,
            _measured=_place(z, tilings),
        )


def _suggestion(finite: Array, tiles: int) -> tuple[float, float]:
    if not finite.size:
        return math.nan, math.nan
    low, high = map(float, np.quantile(finite, [_TAIL, 1 - _TAIL]))
    # Keep the suggestion wide enough for float32 to tell its tiles apart.
    margin = max(0.0, (tiles * 1e-6 * max(abs(low), abs(high), 1e-6) - (high - low)) / 2)
    return low - margin, high + margin


def _place(z: Array, tilings: tuple[Tiling, ...]) -> _Placement:
    """`z` has shape (rows, units), and is not empty."""
    below, above = out_of_range(NUMPY, z, tilings)
    return _Placement(
        below=float(below.mean()),
        above=float(above.mean()),
        nan=float(np.isnan(z).mean()),
        # One tiling that tells the inputs apart is enough.
        tiles_spanned=max(_tiles_spanned(z, each) for each in tilings),
        rows=1 if (z == z[0]).all() else len(z),
        inputs=z.size,
    )


def _tiles_spanned(z: Array, tiling: Tiling) -> float:
    positions = ((z - np.array(tiling.low)) / np.array(tiling.width)).clip(0, tiling.tiles)[~np.isnan(z)]
    return float(np.ptp(np.quantile(positions, [_SPAN_TAIL, 1 - _SPAN_TAIL]))) if positions.size else math.nan
