"""Sparse feature vectors."""

from typing import NamedTuple

from fta._arrays.namespace import Array, Namespace


class Sparse(NamedTuple):
    """The non-zero entries of feature vectors, such as a tile coder's or those of `fta.active_tiles`.

    Repeated indices add up. Padding has any index that is in range, and the value 0.

    Attributes
    ----------
    indices : integer array of shape (..., m)
        Positions in the full vector, from 0.
    values : array of shape (..., m)

    Examples
    --------
    >>> import fta
    >>> fta.sgd_update([0.0, 0.0, 0.0], fta.Sparse([2], [1.0]), 5.0, alpha=1e9)
    array([0., 0., 5.])
    """

    indices: Array
    values: Array


def merge_repeats(xp: Namespace, x: Sparse) -> Sparse:
    """The same vectors, sorted by index, with each index's sum in its last place and zeros in the others."""
    if xp.static_shape(x.indices)[-1] in (0, 1):
        return x
    order = xp.argsort(x.indices, axis=-1, stable=True)
    indices, values = xp.take_along_axis(x.indices, order, axis=-1), xp.take_along_axis(x.values, order, axis=-1)
    differs = indices[..., 1:] != indices[..., :-1]
    if xp.known_to_hold(differs):
        return Sparse(indices, values)
    always = indices[..., :1] == indices[..., :1]
    run = xp.cumulative_sum(xp.as_index(xp.concat([~always, differs], axis=-1)), axis=-1)
    sums = xp.take_along_axis(xp.scatter_add(xp.zeros_like(values), run, values), run, axis=-1)
    return Sparse(indices, xp.where(xp.concat([differs, always], axis=-1), sums, 0.0))
