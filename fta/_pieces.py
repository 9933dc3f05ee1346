"""The definition of FTA. Every way of evaluating it starts from these two functions."""

from typing import NamedTuple

from fta._breakpoints import Breakpoints
from fta._namespaces import Array, Namespace


class Piece(NamedTuple):
    """The straight line that an input is on, for each tile."""

    anchor: Array | None
    slope: Array
    offset: Array


def choose_piece(xp: Namespace, z: Array, tiles: Breakpoints) -> Piece:
    """Decide each tile's case. `z` broadcasts against the tiles, and NaN is on no tile or ramp."""
    # Compare z with stored breakpoints: a compiler may reorder `z - width - left`, and the output jumps there.
    before = z < tiles.left
    on_tile = before ^ (z < tiles.past_right)
    on_ramp = (z < tiles.start) ^ (z < tiles.past_end) ^ on_tile
    return Piece(
        anchor=xp.where(before, tiles.rise_anchor, tiles.fall_anchor),
        slope=xp.where(on_ramp, xp.where(before, tiles.rise_slope, tiles.fall_slope), 0.0),
        offset=xp.astype(on_tile, z.dtype),
    )


def evaluate(xp: Namespace, z: Array, piece: Piece) -> Array:
    """The line's value at a finite or NaN `z`.

    A fused multiply-add gives the same bits, because either the product is exact or the offset is zero.
    """
    out = xp.multiply(piece.slope, z if piece.anchor is None else z - piece.anchor)
    out += piece.offset
    return out
