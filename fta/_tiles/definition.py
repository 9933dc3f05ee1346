r"""The definition of FTA (Pan, Banman and White 2021, eq. 4). Read this first.

Each tile turns an input z into one output, which is a straight line between any two of the tile's four thresholds:

                      ____________             1
                    /              \
         _________/                  \________ 0
                start left    past_right past_end

Two rules give the same bits in every framework. The case is decided only by comparing z with stored numbers, because
a compiler may reorder `z - width - left`, and the paper's ramp jumps at its ends. And every case is the same three
operations, `(z - anchor) * slope + offset`, in which a fused multiply-add changes nothing: wherever the product can
round, the offset is zero.
"""

from typing import NamedTuple

from fta._arrays import Array, Namespace

BEYOND = 1e38
"""Past every ramp, yet near enough that no difference overflows in float32. Inf must be replaced: 0 * inf is NaN."""


class Breakpoints(NamedTuple):
    """The constants of each tile, along the last axis. An input has passed a threshold when `z >= threshold`."""

    start: Array
    left: Array
    past_right: Array
    past_end: Array
    rise_anchor: Array
    """Where the rising ramp's line is 0. With the paper's ramp, that is 1 before the tile."""
    fall_anchor: Array
    rise_slope: Array
    fall_slope: Array
    zero_below: Array
    """Smaller inputs count as 0. They could give subnormal numbers, which XLA flushes and NumPy does not."""


class Line(NamedTuple):
    """The straight line that an input is on, for each tile."""

    anchor: Array
    slope: Array
    offset: Array


def line_at(xp: Namespace, z: Array, tiles: Breakpoints) -> Line:
    """Decide each tile's case. `z` broadcasts against the tiles, and NaN is on no tile or ramp."""
    before = z < tiles.left
    on_tile = before ^ (z < tiles.past_right)
    on_ramp = (z < tiles.start) ^ (z < tiles.past_end) ^ on_tile
    return Line(
        anchor=xp.where(before, tiles.rise_anchor, tiles.fall_anchor),
        slope=xp.where(on_ramp, xp.where(before, tiles.rise_slope, tiles.fall_slope), 0.0),
        offset=xp.astype(on_tile, z.dtype),
    )


def value_on(z: Array, line: Line) -> Array:
    out = z - line.anchor
    out *= line.slope
    out += line.offset
    return out


def flushed(xp: Namespace, z: Array, zero_below: Array) -> Array:
    """The input as its line takes it. A tiny one becomes 0, and keeps its gradient."""
    fixed = xp.stop_gradient(z)
    size = xp.abs(fixed)
    finite = xp.where(size > BEYOND, 0.0, z)  # Every line is flat out there, so any number will do.
    return finite - xp.where(size < zero_below, fixed, 0.0)


def outputs(xp: Namespace, z: Array, tiles: Breakpoints) -> Array:
    """Each tile's output. `z` has shape (..., 1), and the result (..., tiles). NaN gives NaN, so divergence shows."""
    line = line_at(xp, xp.stop_gradient(z), tiles)
    return value_on(xp.broadcast_last(flushed(xp, z, tiles.zero_below[..., :1]), tiles.left.shape[-1]), line)
