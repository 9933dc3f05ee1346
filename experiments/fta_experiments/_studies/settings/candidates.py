"""A candidate is the last hidden layer's activation, written as text such as "norm+fta:-3:3:12:continuous"."""

from fta import Tiling
from fta_experiments._control.design import Design

_FRONTS = {"": None, "norm": "norm", "auto": "layer"}  # Each with its name among the `SCALINGS`.


def design_of(candidate: str, units: int) -> Design:
    front, _, activation = candidate.rpartition("+")
    hidden = units, units
    try:
        scaling = _FRONTS[front]
        match activation.split(":"):
            case ["relu" | "tanh" as name]:
                return Design(hidden, ("relu", name), scaling=scaling)
            case ["elephant", width] if float(width) > 0:
                return Design(hidden, ("relu", "elephant"), sigma=float(width), scaling=scaling)
            case ["fta", low, high, tiles, *ramp] if len(ramp) < 2:
                tiling = Tiling(float(low), float(high), int(tiles), ramp=ramp[0] if ramp else "paper")
                return Design(hidden, scaling=scaling).tiled(tiling)
        reason = ""
    except KeyError:
        reason = ""
    except ValueError as error:
        reason = f" {error}"
    raise ValueError(
        "A candidate is relu, tanh, elephant:WIDTH, fta:LOW:HIGH:TILES or fta:LOW:HIGH:TILES:continuous, with norm+ "
        f"or auto+ or nothing in front, but got {candidate!r}.{reason}"
    )
