"""The ways to evaluate one tiling with array operations. All give the definition's bits; choice.py picks one.

Each `by_...` takes `z` of shape (..., units), and returns shape (..., units * tiles).
"""

from fta._arrays import Array, Namespace
from fta._tiles.cells import made_finite
from fta._tiles.definition import Breakpoints, Line, line_at, outputs, value_on
from fta._tiles.tables import Tables


def by_definition(xp: Namespace, z: Array, tables: Tables) -> Array:
    """Compare every input with every tile. It works wherever the printed formula does, and a compiler can fuse it."""
    return xp.expand(_outputs, z, xp.load(tables.breakpoints, z))


def by_rows(xp: Namespace, z: Array, tables: Tables) -> Array:
    """Find each input's cell, and look up its lines for all tiles. This takes the fewest operations."""
    assert tables.rows is not None
    z = made_finite(xp, z)
    cell = _cells(xp, z, tables)
    line = Line(*[xp.take_rows(xp.load(table, z), cell) for table in tables.rows])
    return xp.merge_last_axes(value_on(z[..., None], line))


def by_arithmetic(xp: Namespace, z: Array, tables: Tables) -> Array:
    """The same for an aligned tiling, with no search and one lookup fewer."""
    assert tables.aligned is not None
    return xp.merge_last_axes(tables.aligned.outputs(xp, z))


def by_windows(xp: Namespace, z: Array, tables: Tables) -> Array:
    """Evaluate only each input's window, and spread it over zeros. This does the least arithmetic."""
    tile, values = window_outputs(xp, z, tables)
    first = xp.stop_gradient(values)[0, ...]
    return xp.merge_last_axes(xp.spread(first - first, tables.tiles, tile, values))  # That is 0, or NaN for NaN.


def slopes_by_definition(xp: Namespace, z: Array, tables: Tables) -> Array:
    return xp.expand(_slopes, z, xp.load(tables.breakpoints, z))


def slopes_by_rows(xp: Namespace, z: Array, tables: Tables) -> Array:
    assert tables.rows is not None
    return xp.merge_last_axes(xp.take_rows(xp.load(tables.rows.slope, z), _cells(xp, made_finite(xp, z), tables)))


def slopes_by_windows(xp: Namespace, z: Array, tables: Tables) -> Array:
    tile, slopes = window_slopes(xp, z, tables)
    return xp.merge_last_axes(xp.spread(xp.zeros_like(z), tables.tiles, tile, slopes))


def window_outputs(xp: Namespace, z: Array, tables: Tables) -> tuple[Array, Array]:
    """The tiles of each input's window, and their outputs. Both have shape (window, *z.shape)."""
    finite, cell, tile = _find_windows(xp, z, tables)
    if tables.windows is None:
        return tile, outputs(xp, z[None, ..., None], _breakpoints_of(xp, z, tile, tables))[..., 0]
    line = Line(*[xp.take_columns(xp.load(table, z), cell) for table in tables.windows])
    return tile, value_on(finite[None, ...], line)


def window_slopes(xp: Namespace, z: Array, tables: Tables) -> tuple[Array, Array]:
    """As `window_outputs`, with the outputs' slopes."""
    finite, cell, tile = _find_windows(xp, z, tables)
    if tables.windows is None:
        return tile, line_at(xp, finite[None, ..., None], _breakpoints_of(xp, z, tile, tables)).slope[..., 0]
    return tile, xp.take_columns(xp.load(tables.windows.slope, z), cell)


def _unpacked(xp: Namespace, z: Array, packed: Array) -> Breakpoints:
    return Breakpoints(*[xp.with_rank(field, len(z.shape)) for field in xp.unstack(packed)])


def _outputs(xp: Namespace, z: Array, packed: Array) -> Array:
    return outputs(xp, z, _unpacked(xp, z, packed))


def _slopes(xp: Namespace, z: Array, packed: Array) -> Array:
    return line_at(xp, z, _unpacked(xp, z, packed)).slope


def _cells(xp: Namespace, z: Array, tables: Tables) -> Array:
    cell = xp.search(xp.load(tables.ends, z), z)
    return _cells_from_grid(xp, z, tables) if cell is None else cell


def _cells_from_grid(xp: Namespace, z: Array, tables: Tables) -> Array:
    """Round each finite input to a bucket of an even grid, and bisect only the few cells that meet that bucket."""
    z, grid = xp.stop_gradient(z), xp.load(tables.grid, z)
    low, high, scale = [xp.with_rank(field, len(z.shape)) for field in xp.unstack(grid)]
    bucket = xp.as_index((xp.minimum(xp.maximum(z, low), high) - low) * scale)
    if tables.per_unit:
        bucket = bucket + xp.with_rank(xp.load(tables.first_bucket, z), len(z.shape))
    cell, ends = xp.take_rows(xp.load(tables.earliest, z), bucket), xp.reshape(xp.load(tables.ends, z), (-1,))
    size = tables.cells_per_bucket
    while size > 1:
        half = size // 2
        passed = xp.astype(z >= xp.take_rows(ends[half - 1 :], cell), cell.dtype)
        cell = cell + (passed if half == 1 else passed * half)
        size -= half
    return cell


def _find_windows(xp: Namespace, z: Array, tables: Tables) -> tuple[Array, Array, Array]:
    """The finite inputs, their cells, and the tiles of their windows."""
    finite = made_finite(xp, z)
    cell = _cells_from_grid(xp, finite, tables)
    within = xp.reshape(xp.arange(tables.window, cell), (-1, *[1] * len(cell.shape)))
    return finite, cell, xp.take_rows(xp.load(tables.first, cell), cell)[None, ...] + within


def _breakpoints_of(xp: Namespace, z: Array, tile: Array, tables: Tables) -> Breakpoints:
    """These tiles' breakpoints, with a last axis of one, for windows that are too wide to tabulate."""
    if tables.per_unit:
        tile = tile + xp.with_rank(xp.arange(xp.shape(z)[-1], tile) * tables.tiles, len(tile.shape))
    fields = _unpacked(xp, z, xp.load(tables.breakpoints, z))
    return Breakpoints(*[xp.take_rows(xp.reshape(field, (-1,)), tile)[..., None] for field in fields])
