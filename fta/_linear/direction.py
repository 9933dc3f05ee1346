"""The one shape of every update: size * error * direction, kept finite where q overflows."""

from typing import NamedTuple

from fta._arrays import Array, Namespace, Sparse
from fta._arrays.arguments import per_vector, same_rank
from fta._rules import Rule, StepRule, at_most_largest, check_rule, finite_beside_zero

LARGEST_Q_SINGLE, LARGEST_Q_DOUBLE = 2.0**40, 2.0**400  # Past these, the direction is scaled down.


class Direction(NamedTuple):
    """The way that the weights move, and q, which is how far a move of size 1 takes the prediction.

    For features x it is rates * x, and q = x · (rates * x). Where q would overflow, x is first divided by `scale`.
    `indices` is None for dense features, and `scale` is None where it is known to be 1.
    """

    indices: Array | None
    values: Array
    q: Array
    scale: Array | None


def _scaled(xp: Namespace, indices: Array | None, x: Array, rates: Array | None, scale: Array | None) -> Direction:
    x = x if scale is None else x / scale[..., None]
    values = x if rates is None else rates * x
    return Direction(indices, values, xp.dot(x, values), scale)


def direction_of(xp: Namespace, x: Array | Sparse, rates: Array | None) -> Direction:
    """The direction for features without repeated indices. `rates` has an entry for each of their values."""
    indices, x = x if isinstance(x, Sparse) else (None, x)
    if rates is not None:
        x, rates = same_rank(xp, x, rates)
    limit = LARGEST_Q_DOUBLE if xp.is_double(x) else LARGEST_Q_SINGLE
    if xp.values_are_readable:
        unscaled = _scaled(xp, indices, x, rates, None)
        if xp.known_to_hold(unscaled.q < limit):
            return unscaled
    if xp.static_shape(x)[-1] == 0:
        return _scaled(xp, indices, x, rates, None)
    lengths = xp.abs(xp.stop_gradient(x))  # q is the sum of their squares.
    if rates is not None:
        lengths = at_most_largest(xp, lengths * xp.sqrt(xp.stop_gradient(rates)))
    peak = xp.max(lengths, axis=-1)
    # Dividing by 1 rounds nothing. A compiler may multiply by 1 / scale instead, so that must be a normal number.
    return _scaled(xp, indices, x, rates, xp.where(peak > limit, peak / 16, xp.like(1.0, peak)))


def along(xp: Namespace, direction: Direction, size: Array, error: Array) -> Array | Sparse:
    """size * error * direction.values."""
    # size * error alone can overflow where the change does not, as for a huge importance and a zero direction.
    values = per_vector(xp, error, per_vector(xp, size, direction.values))
    return values if direction.indices is None else Sparse(direction.indices, values)


def squared_error_change(xp: Namespace, rule: StepRule, a: Array, error: Array, direction: Direction) -> Array | Sparse:
    """rule(a, q) * error * direction."""
    q, scale = direction.q, direction.scale
    error = finite_beside_zero(xp, error, a)  # No importance means no change, even if the prediction overflowed.
    if isinstance(rule, Rule):
        if scale is None:
            return along(xp, direction, rule.size(xp, a, q), error)
        size, divisor = rule.scaled_size(xp, a, q, scale)
        return along(xp, direction, size, error / divisor)
    check_rule(rule)
    if scale is None:
        return along(xp, direction, xp.like(rule(a, q), q), error)
    return along(xp, direction, xp.like(rule(a, (q * scale) * scale), q) * scale, error)
