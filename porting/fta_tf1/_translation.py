"""From the authors' settings to the steps of their activation."""

from typing import NamedTuple

import numpy as np

import fta
from fta._plumbing.arguments import check_range
from fta._tiles import MAX_TILES, MAX_UNIT_TILES, Tilings
from fta_tf1._jumps import with_their_jumps
from fta_tf1._settings import Settings, read_bounds, warn
from fta_tf1._steps import Clip, Elementwise, Radial, Tile

_FIRST = ("linear", "tanh", "relu", "sigmoid", "clip", "sin")
_MAX_TILINGS = 10_000


class Activation(NamedTuple):
    first: tuple[Elementwise | Clip, ...]
    """The step that `actfunctypeFTA` names, or none."""
    last: Tile | Radial
    tiling: Tilings
    """What the settings say. That of a `Tile` also has the authors' jumps."""


def counts(settings: Settings) -> tuple[int, int]:
    """`n_tiles` and `n_tilings`."""
    tiles, tilings = settings.count("n_tiles", 20), settings.count("n_tilings", 1)
    if tiles > MAX_TILES or tilings > _MAX_TILINGS or tiles * tilings > MAX_UNIT_TILES:
        raise ValueError(
            f"n_tiles={tiles} with n_tilings={tilings} is past the limit of {MAX_TILES:,} tiles, "
            f"{_MAX_TILINGS:,} tilings, and {MAX_UNIT_TILES:,} tiles in all."
        )
    return tiles, tilings


def known_bounds(settings: Settings) -> tuple[float, ...] | None:
    """The bound of each of several tilings, or None if that is left to chance."""
    _, tilings = counts(settings)
    if "drawn_bounds" not in settings:
        choices = bound_choices(settings)
        return choices[:1] * tilings if len(set(choices)) == 1 else None
    bounds = read_bounds("drawn_bounds", settings.values["drawn_bounds"])
    if len(bounds) != tilings:
        raise ValueError(f"drawn_bounds must hold one bound for each of n_tilings={tilings}, but has {len(bounds)}.")
    return bounds


def draw_bounds(settings: Settings, seed: int | None, draw: int = 0) -> tuple[float, ...]:
    """The bounds of the authors' class after np.random.seed(seed), when `draw` others have been made before it."""
    generator = np.random if seed is None else np.random.RandomState(seed)
    return tuple(generator.choice(bound_choices(settings), (draw + 1, counts(settings)[1]))[-1].tolist())


def bound_choices(settings: Settings) -> tuple[float, ...]:
    value = settings.values.get("fta_input_max")
    if not isinstance(value, list | tuple | np.ndarray):
        raise TypeError(f"With n_tilings above 1, fta_input_max must be a list of bounds to draw from, not {value!r}.")
    return read_bounds("fta_input_max", value)


def translate(settings: Settings, name: str, bounds: tuple[float, ...] | None) -> Activation:
    """`bounds` has the bound of each of several tilings, and is None for a single one."""
    radial = "RBF" in name
    if settings.flag("extra_strength"):
        if not radial and bounds is None:
            raise ValueError(
                "extra_strength is not supported with a single tiling: none of the authors' agents connects that "
                "learned gate. Set it to false, and multiply the activation's output by a layer of your own."
            )
        _ignored(settings, "extra_strength", "with RBF" if radial else "with several tilings")
    if settings.flag("self_strength"):
        _ignored(settings, "self_strength", "because nothing reads it")
    if settings.text("actfunctypeFTAstrength", "linear") != "linear":
        _ignored(settings, "actfunctypeFTAstrength", "without extra_strength")
    first = settings.text("actfunctypeFTA", "linear")
    if first not in _FIRST:
        raise ValueError(f"actfunctypeFTA must be one of {', '.join(_FIRST)}, but got actfunctypeFTA={first!r}.")
    penalty = _penalty(settings, first, radial=radial, several=bounds is not None)
    before: tuple[Elementwise | Clip, ...] = () if first in ("linear", "clip") else (Elementwise(first),)

    if bounds is not None:
        if radial or first == "clip":
            cause = f"RBF, which name={name!r} asks for," if radial else "actfunctypeFTA='clip'"
            raise ValueError(f"{cause} needs a single range, but got n_tilings={len(bounds)}.")
        exact, theirs = _several_tilings(settings, bounds)
        return Activation(before, Tile(theirs, penalty), exact)

    tiling = _one_tiling(settings)
    if first == "clip":
        before = (Clip(tiling.low, tiling.high),)
    if not radial:
        eta = settings.number("fta_eta", (tiling.high - tiling.low) / tiling.tiles)
        return Activation(before, Tile(with_their_jumps(tiling, eta), penalty), tiling)
    sigma = settings.number("fta_eta", tiling.width)
    if sigma == 0:
        raise ValueError(f"fta_eta must be above 0: name={name!r} asks for RBF, which divides by it.")
    return Activation(before, Radial(tiling, sigma), tiling)


def _one_tiling(settings: Settings) -> fta.Tiling:
    if settings.flag("individual_tiling"):
        _ignored(settings, "individual_tiling", "when n_tilings is 1")
    if "drawn_bounds" in settings:
        warn("drawn_bounds has no effect when n_tilings is 1.")
    if "fta_input_max" not in settings and not ("fta_input_min" in settings and "fta_eta" in settings):
        raise ValueError(
            "The settings need fta_input_max. The authors' agents fill in 1.0, and their class fills in 20 only when "
            "fta_input_min and fta_eta are both given."
        )
    high = settings.number("fta_input_max", 20.0)
    low, (tiles, _) = settings.number("fta_input_min", -high), counts(settings)
    eta = settings.number("fta_eta") if "fta_eta" in settings else None
    try:
        return fta.Tiling(low, high, tiles, eta)
    except ValueError as error:
        raise ValueError(
            f"fta_input_min={low}, fta_input_max={high}, n_tiles={tiles} and fta_eta={eta} make no tiling: {error}"
        ) from error


def _several_tilings(settings: Settings, bounds: tuple[float, ...]) -> tuple[Tilings, Tilings]:
    """The exact tilings, and the same with the authors' jumps."""
    if "fta_input_min" in settings:
        _ignored(settings, "fta_input_min", "with several tilings, each of which is ± its bound")
    if "fta_eta" in settings:
        _ignored(settings, "fta_eta", "with several tilings, each of which uses its tile width")
    tiles, _ = counts(settings)
    if settings.flag("individual_tiling"):
        per_unit = fta.Tiling([-bound for bound in bounds], bounds, tiles)
        return per_unit, with_their_jumps(per_unit, eta=None)
    exact = {bound: fta.Tiling(-bound, bound, tiles) for bound in set(bounds)}
    theirs = {bound: with_their_jumps(tiling, eta=None) for bound, tiling in exact.items()}
    return tuple(exact[bound] for bound in bounds), tuple(theirs[bound] for bound in bounds)


def _penalty(settings: Settings, first: str, *, radial: bool, several: bool) -> float:
    weight = settings.number("outofbound_reg", 0.0)
    check_range("outofbound_reg", weight)
    if weight and (radial or several or first in ("tanh", "sigmoid", "clip")):
        _ignored(settings, "outofbound_reg", "with " + ("RBF" if radial else "several tilings" if several else first))
        return 0.0
    return weight


def _ignored(settings: Settings, key: str, when: str) -> None:
    warn(f"{key}={settings.values[key]!r} has no effect {when}. The authors' program ignores it too.")
