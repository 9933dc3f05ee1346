"""The settings of a Fuzzy Tiling Activation."""

from __future__ import annotations

import copyreg
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fta._arrays import Array, Namespace, untraced
from fta._tiles import settings
from fta._tiles.breakpoints import Geometry, breakpoints
from fta._tiles.choice import TABLE_LIMITS
from fta._tiles.definition import Breakpoints
from fta._tiles.settings import Number
from fta._tiles.tables import Tables

PerUnit: TypeAlias = float | Sequence[float] | np.ndarray[Any, Any]


@dataclass(frozen=True, init=False, repr=False)
class Tiling:
    """The range [low, high], cut into equal tiles whose ramps reach `eta` further on each side.

    A tiling is immutable and hashable. Making one does all the exact arithmetic, so make it once, outside any loop
    or compiled function.

    Parameters
    ----------
    low, high : float, or one float per unit
        The range. Each is read as the decimal that it prints as: 0.1 means one tenth.
    tiles : int
        The number of tiles, k, from 1 to 100,000.
    eta : float, or one float per unit, optional
        How far a tile's ramps reach. The default is the tile width, and 0 is hard binning. A value within a few ulps
        of a multiple of half the width means that multiple.
    ramp : {"paper", "continuous"}
        At distance d <= eta from a tile, "paper" gives 1 - d (Pan, Banman and White 2021, eq. 4), and "continuous"
        gives 1 - d / eta.

    Examples
    --------
    >>> from fta import Tiling
    >>> tiling = Tiling(-20, 20, 20)
    >>> tiling.width, tiling.eta, tiling.max_active, tiling.out_features(64)
    (2.0, 2.0, 4, 1280)
    """

    low: Any
    high: Any
    tiles: int
    eta: Any
    ramp: str

    if TYPE_CHECKING:
        _geometry: tuple[Geometry, ...]
        _single: Tables
        _double: Tables
        _units: int | None

    def __init__(
        self, low: PerUnit, high: PerUnit, tiles: int, eta: PerUnit | None = None, *, ramp: str = "paper"
    ) -> None:
        untraced(self._build, low, high, tiles, eta, ramp)

    def _build(self, low: PerUnit, high: PerUnit, tiles: int, eta: PerUnit | None, ramp: str) -> None:
        tiles = settings.read_tiles(tiles)
        if ramp not in ("paper", "continuous"):
            raise ValueError(f"ramp must be 'paper' or 'continuous', but got ramp={ramp!r}.")
        given = {"low": low, "high": high} | ({} if eta is None else {"eta": eta})
        units, numbers = settings.read_units(tiles, given)
        lows, highs, etas = numbers["low"], numbers["high"], numbers.get("eta")
        geometry = tuple(
            _geometry(_of(lows, i), _of(highs, i), tiles, _of(etas, i), ramp, "" if units is None else f"[{i}]")
            for i in range(units or 1)
        )

        def public(values: list[Fraction], *, per_unit: bool) -> float | tuple[float, ...]:
            return tuple(map(float, values)) if per_unit else float(values[0])

        eta_values = [unit.eta for unit in geometry]
        vars(self).update(
            low=public([unit.low for unit in geometry], per_unit=isinstance(lows, list)),
            high=public([unit.low + unit.width * tiles for unit in geometry], per_unit=isinstance(highs, list)),
            tiles=tiles,
            eta=public(eta_values, per_unit=units is not None),
            ramp=ramp,
            _geometry=geometry,
            _units=units,
        )
        vars(self).update(
            _single=Tables(geometry, self._breakpoints(np.float32), TABLE_LIMITS),
            _double=Tables(geometry, self._breakpoints(np.float64), TABLE_LIMITS),
        )

    def _breakpoints(self, dtype: type[np.floating]) -> list[Breakpoints]:
        """Each unit's breakpoints, or the one set that all units share."""
        distinct = {unit: breakpoints(unit, dtype) for unit in dict.fromkeys(self._geometry)}
        return [distinct[unit] for unit in self._geometry]

    @classmethod
    def from_width(
        cls, low: float, high: float, width: float, eta: PerUnit | None = None, *, ramp: str = "paper"
    ) -> Tiling:
        """Tiles of this width. If they do not divide the range, it grows evenly on both sides.

        Examples
        --------
        >>> from fta import Tiling
        >>> Tiling.from_width(-1, 1, 2 / 49).tiles
        49
        >>> Tiling.from_width(0, 1, 0.3)
        Tiling(low=-0.1, high=1.1, tiles=4, eta=0.3, ramp='paper')
        """
        start, end = settings.read_decimal("low", low), settings.read_decimal("high", high)
        step = settings.read_decimal("width", width)
        fit = settings.tiles_for_width(start, end, step)
        margin = (math.ceil(fit) - fit) * step.value / 2
        return cls(float(start.value - margin), float(end.value + margin), math.ceil(fit), eta, ramp=ramp)

    @classmethod
    def from_sparsity(cls, low: PerUnit, high: PerUnit, tiles: int, sparsity: float, *, ramp: str = "paper") -> Tiling:
        """Ramps that keep the share of non-zero outputs at or below `sparsity`, for every input.

        This is the paper's Corollary 1, corrected: eta = (width / 2) * (floor(tiles * sparsity) - 2).

        Examples
        --------
        >>> from fta import Tiling
        >>> tiling = Tiling.from_sparsity(0, 5, 100, 0.1)
        >>> tiling.eta, tiling.max_active
        (0.2, 10)
        """
        tiles = settings.read_tiles(tiles)
        share = settings.read_decimal("sparsity", sparsity)
        active = math.floor(settings.snap(share.value * tiles, share))
        if share.value > 1 or active < min(2, tiles):
            raise ValueError(
                f"sparsity must be from {min(2, tiles)}/{tiles} to 1, since an input on an edge is in two tiles, "
                f"but got sparsity={sparsity!r}."
            )
        binning = cls(low, high, tiles, 0)
        etas = [float(unit.width / 2 * max(active - 2, 0)) for unit in binning._geometry]
        tiling = cls(low, high, tiles, etas[0] if binning._units is None else etas, ramp=ramp)
        if tiling.max_active > active:
            raise ValueError(f"With tiles={tiles}, the tiles are too narrow in float32 to hold sparsity={sparsity!r}.")
        return tiling

    @property
    def width(self) -> Any:
        """The width of a tile, as a float or a tuple with one for each unit."""
        widths = tuple(float(unit.width) for unit in self._geometry)
        return widths[0] if self._units is None else widths

    @property
    def max_active(self) -> int:
        """The most tiles of one unit that have an output or a slope at once, for any input but NaN, in any dtype."""
        return max(self._single.window, self._double.window)

    def out_features(self, in_features: int) -> int:
        """The number of outputs for this many inputs."""
        if self._units not in (None, in_features):
            raise ValueError(f"Tiling has bounds for {self._units} units, but got in_features={in_features}.")
        return in_features * self.tiles

    def __repr__(self) -> str:
        return f"Tiling(low={self.low!r}, high={self.high!r}, tiles={self.tiles}, eta={self.eta!r}, ramp={self.ramp!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle holds the settings alone, so it does not depend on how the tables are laid out.
        return copyreg.__newobj__, (type(self),), (self.low, self.high, self.tiles, self.eta, self.ramp)  # type: ignore[attr-defined]

    def __setstate__(self, state: tuple[Any, Any, int, Any, str]) -> None:
        Tiling.__init__(self, *state[:4], ramp=state[4])

    def __deepcopy__(self, memo: dict[int, Any]) -> Tiling:
        return self


Tilings: TypeAlias = Tiling | tuple[Tiling, ...]


def each_tiling(tiling: Tilings) -> tuple[Tiling, ...]:
    if isinstance(tiling, Tiling):
        return (tiling,)
    if isinstance(tiling, tuple | list) and len(tiling) > 0 and all(isinstance(each, Tiling) for each in tiling):
        return tuple(tiling)
    raise TypeError(f"tiling must be an fta.Tiling or a tuple of them, but got tiling={tiling!r}.")


def tables_for(xp: Namespace, z: Array, tiling: Tiling) -> Tables:
    """The tiling's tables in the dtype of `z`."""
    return tiling._double if xp.is_double(z) else tiling._single


def _of(setting: Any, unit: int) -> Any:
    return setting[unit] if isinstance(setting, list) else setting


def _geometry(low: Number, high: Number, tiles: int, eta: Number | None, ramp: str, where: str) -> Geometry:
    width = settings.span(low, high, where) / tiles
    if eta is None:
        return Geometry(low.value, width, tiles, width, ramp)
    if eta.value < 0:
        raise ValueError(f"eta must be 0 or more, but got eta{where}={float(eta.value)!r}.")
    half_widths = settings.snap_to_range(2 * eta.value / width, eta, low, high)
    return Geometry(low.value, width, tiles, half_widths * width / 2, ramp)
