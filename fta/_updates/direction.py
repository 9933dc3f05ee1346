"""The one shape of every update: size * error * direction, kept finite where direction · direction is not."""

from typing import NamedTuple

from fta._arrays import Array, Namespace, Sparse
from fta._updates.rule_base import Rule, StepRule


class Direction(NamedTuple):
    """A direction without repeated indices, as `scale * values`, where q = values · values cannot overflow."""

    indices: Array | None
    values: Array
    q: Array
    scale: Array | None


def measure(xp: Namespace, direction: Array | Sparse) -> Direction:
    indices, values = direction if isinstance(direction, Sparse) else (None, direction)
    limit = 2.0**400 if xp.is_double(values) else 2.0**40
    if xp.values_are_readable:
        q = xp.dot(values, values)
        if xp.known_to_hold(q < limit):
            return Direction(indices, values, q, None)
    if xp.static_shape(values)[-1] == 0:
        return Direction(indices, values, xp.dot(values, values), None)
    peak = xp.max(xp.abs(xp.stop_gradient(values)), axis=-1)
    # Dividing by 1 rounds nothing. A compiler may multiply by 1 / scale instead, so that must be a normal number.
    scale = xp.where(peak > limit, peak / 16, xp.like(1.0, peak))
    values = values / scale[..., None]
    return Direction(indices, values, xp.dot(values, values), scale)


def along(xp: Namespace, direction: Direction, size: Array, error: Array) -> Array | Sparse:
    """size * error * direction.values."""
    # size * error alone can overflow where the change does not, as for a huge importance and a zero direction.
    values = (xp.with_last_axis(size) * direction.values) * xp.with_last_axis(error)
    return values if direction.indices is None else Sparse(direction.indices, values)


def squared_error_change(xp: Namespace, rule: StepRule, a: Array, error: Array, direction: Direction) -> Array | Sparse:
    q, scale = direction.q, direction.scale
    if not xp.known_to_hold(a != 0):
        # An example of no importance changes nothing, even if its prediction overflowed.
        error = xp.where((a == 0) & ~xp.isfinite(error), xp.like(0.0, error), error)
    if isinstance(rule, Rule):
        if scale is None:
            return along(xp, direction, rule.size(xp, a, q), error)
        size, divisor = rule.scaled_size(xp, a, q, scale)
        return along(xp, direction, size, error / divisor)
    if not callable(rule):
        raise TypeError(f"rule must be a function of (a, q), such as fta.step_rules.sliding, but got rule={rule!r}.")
    if scale is None:
        return along(xp, direction, xp.like(rule(a, q), q), error)
    return along(xp, direction, xp.like(rule(a, (q * scale) * scale), q) * scale, error)
