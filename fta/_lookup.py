"""Three ways to evaluate one tiling, with the same bits. Units run along the last axis of `z`.

Broadcasting compares every input with every tile, which suits a fusing compiler. Where operations run one by one it
is faster to find each input's cell and look its lines up: whole rows, or only the window of active tiles.
"""

from fta._breakpoints import BEYOND, Breakpoints
from fta._constants import Constants
from fta._namespaces import Array, Namespace
from fta._pieces import Piece, choose_piece, evaluate
from fta._tiling import Tiling

_SEARCH_COST = 100  # A binary search for one input takes about as long as writing this many outputs.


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


def _bounded(xp: Namespace, z: Array) -> Array:
    """Infinite inputs become finite ones past every ramp, since 0 * inf is NaN."""
    return xp.clip(z, -BEYOND, BEYOND)


def _flush(xp: Namespace, z: Array, zero_below: Array) -> Array:
    """Subnormal inputs become zero and keep their gradient. XLA flushes them, so every backend has to."""
    fixed = xp.stop_gradient(z)
    return z - xp.where(xp.abs(fixed) < zero_below, fixed, 0.0)


def _for_values(xp: Namespace, z: Array, constants: Constants) -> Array:
    return _flush(xp, z, xp.constant(constants, "tiles", z)[8, ..., 0]) if constants.shows_subnormals else z


def _cell(xp: Namespace, z: Array, constants: Constants) -> Array:
    if not xp.fuses(z) and not constants.per_unit and xp.is_small(z, _SEARCH_COST):
        return xp.searchsorted(xp.constant(constants, "thresholds", z), z, side="right")
    z = xp.stop_gradient(z)
    grid = xp.constant(constants, "grid", z)
    bucket = xp.bucket(z, grid[0, ...], grid[1, ...], grid[2, ...])
    if constants.per_unit:
        bucket = bucket + xp.constant(constants, "grid_start", z)
    cell, ends = xp.rows(xp.constant(constants, "earliest", z), bucket), xp.constant(constants, "ends", z)
    for _ in range(constants.steps):
        cell = xp.count(cell, z >= xp.rows(ends, cell))
    return cell


def _rows(xp: Namespace, z: Array, constants: Constants) -> Piece:
    cell = _cell(xp, z, constants)
    return Piece(
        None if constants.unit_slopes else xp.rows(xp.constant(constants, "row_anchor", z), cell),
        xp.rows(xp.constant(constants, "row_slope", z), cell),
        xp.rows(xp.constant(constants, "row_offset", z), cell),
    )


def _window(xp: Namespace, z: Array, constants: Constants) -> tuple[Array, Piece]:
    cell = _cell(xp, z, constants)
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
    z = _bounded(xp, z)
    first, piece = _window(xp, z, constants)
    return first, evaluate(xp, _for_values(xp, z, constants), piece)


def window_slopes(xp: Namespace, z: Array, tiling: Tiling) -> Array:
    """The slopes that go with `window_values`."""
    return _window(xp, _bounded(xp, z), constants_for(xp, z, tiling))[1].slope


def dense_slopes(xp: Namespace, z: Array, tiling: Tiling) -> Array:
    """Every output's slope, with shape (*z.shape, tiles)."""
    constants = constants_for(xp, z, tiling)
    if not xp.fuses(z) and constants.has_rows:
        return _rows(xp, _bounded(xp, z), constants).slope
    return choose_piece(xp, z[..., None], _tile_constants(xp, z, constants)[0]).slope


def dense_values(xp: Namespace, z: Array, tiling: Tiling) -> Array:
    """Every output, with shape (*z.shape, tiles)."""
    constants = constants_for(xp, z, tiling)
    # A fused graph must read no flag or number of the tiling, or torch.compile compiles it again for each one.
    if not xp.fuses(z):
        can_spread = xp.can_spread and 4 * constants.window <= tiling.tiles
        if constants.has_rows and (not can_spread or xp.is_small(z, tiling.tiles)):
            z = _bounded(xp, z)
            return evaluate(xp, _for_values(xp, z, constants)[..., None], _rows(xp, z, constants))
        if can_spread:
            z = _bounded(xp, z)
            first, piece = _window(xp, z, constants)
            return xp.spread(z, first, evaluate(xp, _for_values(xp, z, constants), piece), tiling.tiles)
    tiles, zero_below = _tile_constants(xp, z, constants)
    return evaluate(xp, xp.column(_flush(xp, _bounded(xp, z), zero_below)), choose_piece(xp, z[..., None], tiles))
