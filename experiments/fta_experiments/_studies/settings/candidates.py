"""A candidate is the last hidden layer's activation, written as text such as "norm+fta:-3:3:12:continuous"."""

from fta import Tiling
from fta_experiments._control.design import Design

_SCALINGS = {"": None, "norm": "norm", "auto": "layer"}


def design_of(candidate: str, units: int) -> Design:
    front, _, activation = candidate.rpartition("+")
    hidden, reason = (units, units), ""
    try:
        match activation.split(":"):
            case ["relu" | "tanh" as name] if front in _SCALINGS:
                return Design(hidden, ("relu", name), scaling=_SCALINGS[front])
            case ["elephant", width] if front in _SCALINGS and float(width) > 0:
                return Design(hidden, ("relu", "elephant"), sigma=float(width), scaling=_SCALINGS[front])
            case ["fta", low, high, tiles, *ramp] if len(ramp) < 2:
                tiling = Tiling(float(low), float(high), int(tiles), ramp=ramp[0] if ramp else "paper")
                if front in _SCALINGS:
                    return Design(hidden, scaling=_SCALINGS[front]).tiled(tiling)
                if front == "tanh" and float(low) == -float(high):
                    return Design(hidden, squash="soft-clip").tiled(tiling)
    except ValueError as error:
        reason = f" {error}"
    raise ValueError(
        "A candidate is relu, tanh, elephant:WIDTH, fta:LOW:HIGH:TILES or fta:LOW:HIGH:TILES:continuous, with norm+ "
        f"or auto+ or nothing in front, or tanh+ in front of fta:-HIGH:HIGH, but got {candidate!r}.{reason}"
    )
