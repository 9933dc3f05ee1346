"""Three ways to evaluate one tiling, with the same bits. Units run along the last axis of `z`.

Broadcasting compares every input with every tile, which suits a fusing compiler. Where operations run one by one it
is faster to find each input's cell and look its lines up: whole rows, or only the window of active tiles.
"""

from fta._breakpoints import BEYOND, Breakpoints
from fta._constants import Constants
from fta._namespaces import Array, Namespace
from fta._pieces import Piece, choose_piece, evaluate
from fta._tiling import Tiling


def constants_for(xp: Namespace, z: Array, tiling: Tiling) -> Constants:
    return tiling._double if xp.is_double(z) else tiling._single


def _tile_constants(xp: Namespace, z: Array, constants: Constants) -> tuple[Breakpoints, Array]:
    packed = xp.constant(constants, "tiles", z)
    return Breakpoints(*[packed[row, ...] for row in range(8)]), packed[8, ..., 0]


def edges(xp: Namespace, z: Array, tiling: Tiling) -> Array:
    """The tiles' edges from low to high, with shape ([units,] tiles + 1)."""
    return xp.constant(constants_for(xp, z, tiling), "edges", z)


def out_of_range(xp: Namespace, z: Array, tilings: tuple[Tiling, ...]) -> tuple[Array, Array]:
    """Whether each input is below every tiling's range, and whether it is above."""
    below = above = z == z
    for tiling in tilings:
        tiles, _ = _tile_constants(xp, z, constants_for(xp, z, tiling))
        below, above = below & (z < tiles.left[..., 0]), above & (z >= tiles.past_right[..., -1])
    return below, above


def _flush(xp: Namespace, z: Array, zero_below: Array) -> Array:
    """Subnormal inputs become zero and keep their gradient. XLA flushes them, so every backend has to."""
    fixed = xp.stop_gradient(z)
    return z - xp.where(xp.abs(fixed) < zero_below, fixed, 0.0)


def _for_values(xp: Namespace, z: Array, constants: Constants) -> Array:
    return _flush(xp, z, xp.constant(constants, "tiles", z)[8, ..., 0]) if constants.shows_subnormals else z


def _cell(xp: Namespace, z: Array, constants: Constants, *, search: bool) -> Array:
    z = xp.stop_gradient(z)
    if search and not constants.per_unit:
        return xp.searchsorted(xp.constant(constants, "thresholds", z), z, side="right")
    grid = xp.constant(constants, "grid", z)
    low, high, scale = grid[0, ...], grid[1, ...], grid[2, ...]
    bucket = xp.as_index((xp.clip_finite(z, low, high) - low) * scale)
    if constants.per_unit:
        bucket = bucket + xp.constant(constants, "grid_start", z)
    cell, ends = xp.rows(xp.constant(constants, "earliest", z), bucket), xp.constant(constants, "ends", z)
    for _ in range(constants.steps):
        cell = xp.count(cell, z >= xp.rows(ends, cell))
    return cell


def _rows(xp: Namespace, z: Array, constants: Constants, cell: Array) -> Piece:
    return Piece(
        None if constants.unit_slopes else xp.rows(xp.constant(constants, "row_anchor", z), cell),
        xp.rows(xp.constant(constants, "row_slope", z), cell),
        xp.rows(xp.constant(constants, "row_offset", z), cell),
    )


def _window(xp: Namespace, z: Array, constants: Constants) -> tuple[Array, Piece]:
    cell = _cell(xp, z, constants, search=not xp.fuses(z) and xp.is_small(z, 16))
    first = xp.rows(xp.constant(constants, "first", z), cell)
    # The window's axis comes first, because a short last axis makes every elementwise operation slow.
    if constants.has_windows:
        return first, Piece(
            None if constants.unit_slopes else xp.columns(xp.constant(constants, "window_anchor", z), cell),
            xp.columns(xp.constant(constants, "window_slope", z), cell),
            xp.columns(xp.constant(constants, "window_offset", z), cell),
        )
    tiles, _ = _tile_constants(xp, z, constants)
    index = first + xp.reshape(xp.arange(constants.window, first), (-1, *[1] * len(z.shape)))
    if constants.per_unit:
        index = index + xp.arange(tiles.left.shape[0], first) * tiles.left.shape[1]
    return first, choose_piece(xp, z, Breakpoints(*[xp.rows(xp.reshape(each, (-1,)), index) for each in tiles]))


def window_values(xp: Namespace, z: Array, tiling: Tiling) -> tuple[Array, Array]:
    """Each input's first window tile, with the shape of `z`, and the outputs, with shape (window, *z.shape)."""
    constants = constants_for(xp, z, tiling)
    z = xp.clip(z, -BEYOND, BEYOND)
    first, piece = _window(xp, z, constants)
    return first, evaluate(xp, _for_values(xp, z, constants), piece)


def window_slopes(xp: Namespace, z: Array, tiling: Tiling) -> Array:
    """The slopes that go with `window_values`."""
    return _window(xp, xp.clip(z, -BEYOND, BEYOND), constants_for(xp, z, tiling))[1].slope


def dense_slopes(xp: Namespace, z: Array, tiling: Tiling) -> Array:
    """Every output's slope, with shape (*z.shape, tiles)."""
    constants = constants_for(xp, z, tiling)
    if not xp.fuses(z) and constants.has_rows:
        cell = _cell(xp, xp.clip(z, -BEYOND, BEYOND), constants, search=xp.is_small(z, 16))
        return xp.rows(xp.constant(constants, "row_slope", z), cell)
    return choose_piece(xp, z[..., None], _tile_constants(xp, z, constants)[0]).slope


def dense_values(xp: Namespace, z: Array, tiling: Tiling) -> Array:
    """Every output, with shape (*z.shape, tiles)."""
    constants = constants_for(xp, z, tiling)
    # A fused graph must read no flag or number of the tiling, or torch.compile compiles it again for each one.
    fused = xp.fuses(z)
    if not fused:
        small = xp.is_small(z, tiling.tiles)
        if xp.can_spread and 4 * constants.window <= tiling.tiles and not (small and constants.has_rows):
            finite = xp.clip(z, -BEYOND, BEYOND)
            return xp.spread(finite, *window_values(xp, z, tiling), tiling.tiles)
    z = xp.clip(z, -BEYOND, BEYOND)
    if not fused and constants.has_rows:
        piece = _rows(xp, z, constants, _cell(xp, z, constants, search=small))
        return evaluate(xp, _for_values(xp, z, constants)[..., None], piece)
    tiles, zero_below = _tile_constants(xp, z, constants)
    return evaluate(xp, _flush(xp, z, zero_below)[..., None], choose_piece(xp, z[..., None], tiles))
