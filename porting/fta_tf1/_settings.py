"""Reading the authors' settings from a dict or from a run's Params.json."""

import copy
import difflib
import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fta._tiles import read_decimal, read_per_unit

Params: TypeAlias = Mapping[str, Any] | str | os.PathLike[str]

_KEYS = (
    "actfunctypeFTA", "actfunctypeFTAstrength", "actionBound", "drawn_bounds", "extra_strength", "fta_eta",
    "fta_input_max", "fta_input_min", "individual_tiling", "n_h1", "n_h2", "n_tiles", "n_tilings", "name",
    "outofbound_reg", "self_strength", "sparseactor", "stateDim", "statescale", "usetanh",
)  # fmt: skip
_RUN_KEYS = ("actionDim", "alpha", "critic_factor", "seed", "stateBounded")
"""These are read too, but the authors have others of nearly the same spelling, so none is offered as a correction."""


def warn(message: str) -> None:
    # Every warning comes from this line, so Python shows each text once, however many networks share the settings.
    warnings.warn(message, stacklevel=1)


class Settings:
    """Typed access to one run's settings. A value of None counts as left out."""

    def __init__(self, params: Params | None) -> None:
        self.given = params is not None
        if params is None:
            self.values: dict[str, Any] = {}
            return
        if isinstance(params, str | os.PathLike):
            params = _read_file(Path(params).expanduser())
        if not isinstance(params, Mapping):
            raise TypeError(f"params must be a dict or the path of a Params.json, but got {type(params).__name__}.")
        self.values = {key: value for key, value in params.items() if value is not None}
        if not any(key in self.values for key in _KEYS):
            raise ValueError(
                f"The settings hold none of name, n_tiles or fta_input_max, only the keys {list(params)[:8]}. "
                "Give the flat settings of one run, as in its Params.json, not a sweep file."
            )
        if params.get("fta_input_max", 1.0) is None:  # A default in its place would port another network.
            raise ValueError("fta_input_max is null. Give the bound that the run used.")
        absent = {key.lower(): key for key in _KEYS if key not in params and not key.startswith("n_h")}
        for key in params.keys() - _KEYS:
            for meant in difflib.get_close_matches(str(key).strip().lower(), absent, n=1, cutoff=0.85):
                warn(f"The setting {key!r} is ignored, as in the authors' program. Did you mean {absent[meant]!r}?")

    def with_values(self, values: dict[str, Any]) -> "Settings":
        changed = copy.copy(self)
        changed.values = values
        return changed

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def text(self, key: str, default: str = "") -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str):
            raise TypeError(f"{key} must be text, but got {key}={value!r}.")
        return value

    def number(self, key: str, default: float | None = None) -> float:
        return float(read_decimal(key, self.values.get(key, default)).value)

    def count(self, key: str, default: int | None = None) -> int:
        value = self.number(key, default)
        if value < 1 or not value.is_integer():
            raise ValueError(f"{key} must be a whole number of 1 or more, but got {key}={self.values[key]!r}.")
        return int(value)

    def flag(self, key: str) -> bool:
        value = self.values.get(key, False)
        if np.ndim(value) or value not in (0, 1):
            raise ValueError(f"{key} must be true, false, 1 or 0, but got {key}={value!r}.")
        return bool(value)


def read_bounds(name: str, value: Any) -> tuple[float, ...]:
    """One positive number, or a list of them."""
    numbers = read_per_unit(name, value)
    bounds = tuple(float(number.value) for number in (numbers if isinstance(numbers, list) else [numbers]))
    if min(bounds) <= 0:
        raise ValueError(f"{name} must be above 0, but got {name}={value!r}.")
    return bounds


def _read_file(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(path.read_bytes(), object_pairs_hook=_without_conflicts)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} cannot be read as JSON: {error}") from error
    if not isinstance(settings, dict):
        raise ValueError(f"{path} must hold one JSON object of settings, but holds a {type(settings).__name__}.")
    return settings


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and key in _KEYS + _RUN_KEYS and found[key] != value:
            raise ValueError(f"{key} is given twice, as {found[key]!r} and as {value!r}")
        found[key] = value
    return found
