"""Reading a tiling that a user gives, within limits that keep exact arithmetic quick."""

import re
from fractions import Fraction
from typing import Any

from fta_conformance._reference.activation import Setting

MOST_TILES = 100_000
_LARGEST, _LONGEST, _LARGEST_EXPONENT = 1e37, 1000, 400


def _exact(name: str, value: Any) -> Fraction:
    text = str(value)
    wanted = f"{name!r} must be one number, or a ratio such as -3/10, but it is {text[:40]!r}"
    exponent = re.search(r"e[-+]?([\d_]+)", text, re.IGNORECASE)
    try:
        # A Fraction writes a power of ten out in full.
        too_long = len(text) > _LONGEST or (exponent and int(exponent[1]) > _LARGEST_EXPONENT)
        number = None if too_long else Fraction(text)
    except (ValueError, ZeroDivisionError):
        raise ValueError(wanted) from None
    if number is None or abs(number) > _LARGEST:
        limits = f"±{_LARGEST:g}, {_LONGEST:,} characters and an exponent of ±{_LARGEST_EXPONENT}"
        raise ValueError(f"{name!r} is {text[:40]!r}, which is past the limits of {limits}")
    return number


def read_setting(low: Any, high: Any, tiles: Any, eta: Any, ramp: str) -> Setting:
    """Numbers are read as the decimals that they print as. A ValueError's message is a clause."""
    count = _exact("tiles", tiles)
    if count.denominator != 1 or not 1 <= count <= MOST_TILES:
        raise ValueError(f"'tiles' must be a whole number from 1 to the limit of {MOST_TILES:,}, but it is {tiles}")
    tiling = Setting(_exact("low", low), _exact("high", high), int(count), _exact("eta", eta), ramp)
    if tiling.width <= 0 or tiling.eta < 0:
        raise ValueError(f"{tiling} is no tiling, which needs low < high and eta >= 0")
    return tiling
