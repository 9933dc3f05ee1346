"""The ways to evaluate one tiling with array operations. All give the definition's bits; choice.py picks one.

Units run along the last axis of `z`, and each `by_...` returns shape (*z.shape, tiles).
"""

from fta._arrays import Array, Namespace
from fta._tiles import definition
from fta._tiles.definition import BEYOND, Breakpoints, Line, line_at, value_on
from fta._tiles.tables import Tables


def by_definition(xp: Namespace, z: Array, tables: Tables) -> Array:
    """Compare every input with every tile. It works wherever the printed formula does, and a compiler can fuse it."""
    return definition.outputs(xp, z[..., None], tables.breakpoints_for(xp, z))


def by_rows(xp: Namespace, z: Array, tables: Tables) -> Array:
    """Find each input's cell, and look up its lines for all tiles. This takes the fewest operations."""
    assert tables.rows is not None
    z, cell = _find_cells(xp, z, tables)
    return value_on(xp, z[..., None], Line(*[xp.take_rows(xp.load(table, z), cell) for table in tables.rows]))


def by_windows(xp: Namespace, z: Array, tables: Tables) -> Array:
    """Evaluate only each input's window, and spread it over zeros. This does the least arithmetic."""
    tile, values = window_outputs(xp, z, tables)
    first = xp.stop_gradient(values)[0, ...]
    return xp.spread(first - first, tables.tiles, tile, values)  # That is 0, or NaN for a NaN input.


def slopes_by_definition(xp: Namespace, z: Array, tables: Tables) -> Array:
    return line_at(xp, z[..., None], tables.breakpoints_for(xp, z)).slope


def slopes_by_windows(xp: Namespace, z: Array, tables: Tables) -> Array:
    tile, slopes = window_slopes(xp, z, tables)
    return xp.spread(xp.zeros_like(z), tables.tiles, tile, slopes)


def window_outputs(xp: Namespace, z: Array, tables: Tables) -> tuple[Array, Array]:
    """The tiles of each input's window, and their outputs. Both have shape (window, *z.shape)."""
    z, cell = _find_cells(xp, z, tables)
    tile = _window_tiles(xp, cell, tables)
    if tables.windows is None:
        return tile, definition.outputs(xp, z[None, ..., None], _breakpoints_of(xp, z, tile, tables))[..., 0]
    line = Line(*[xp.take_columns(xp.load(table, z), cell) for table in tables.windows])
    return tile, value_on(xp, z[None, ...], line)


def window_slopes(xp: Namespace, z: Array, tables: Tables) -> tuple[Array, Array]:
    """As `window_outputs`, with the outputs' slopes."""
    z, cell = _find_cells(xp, z, tables)
    tile = _window_tiles(xp, cell, tables)
    if tables.windows is None:
        return tile, line_at(xp, z[None, ..., None], _breakpoints_of(xp, z, tile, tables)).slope[..., 0]
    return tile, xp.take_columns(xp.load(tables.windows.slope, z), cell)


def _find_cells(xp: Namespace, z: Array, tables: Tables) -> tuple[Array, Array]:
    """`z` without infinities, and each input's cell. NaN lands in an outermost cell, where no tile is active."""
    z = xp.saturate(z, BEYOND)
    return z, xp.search(xp.load(tables.ends, z), z)


def _window_tiles(xp: Namespace, cell: Array, tables: Tables) -> Array:
    within = xp.reshape(xp.arange(tables.window, cell), (-1, *[1] * len(cell.shape)))
    return xp.take_rows(xp.load(tables.first, cell), cell)[None, ...] + within


def _breakpoints_of(xp: Namespace, z: Array, tile: Array, tables: Tables) -> Breakpoints:
    """These tiles' breakpoints, with a last axis of one, for windows that are too wide to tabulate."""
    if tables.per_unit:
        tile = tile + xp.with_rank(xp.arange(xp.shape(z)[-1], tile) * tables.tiles, len(tile.shape))
    fields = tables.breakpoints_for(xp, z)
    return Breakpoints(*[xp.take_rows(xp.reshape(field, (-1,)), tile)[..., None] for field in fields])
