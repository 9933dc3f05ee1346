"""Sliding TD(λ) with a trace that holds only the last few steps. traces.py has the method.

A trace is a sum of the past steps' directions, each with a share that fades. So it can be kept as that list, and cut
off where the shares have become negligible. Its shapes are fixed, so a step compiles.
"""

from typing import Any, NamedTuple

from fta._arrays import Array, Namespace, Sparse, traceable
from fta._arrays.arguments import equal_sizes, per_vector
from fta._arrays.sparse import is_scipy_sparse, merge_repeats
from fta._linear.direction import squared_error_change
from fta._linear.kernels import kernels_for
from fta._linear.learners import Learners
from fta._linear.traces import learners_of, read_transition
from fta._plumbing.arguments import read_count
from fta._rules import StepRule, finite_beside_zero
from fta.step_rules import sliding

_LONGEST_HORIZON = 100_000


class SparseTrace(NamedTuple):
    """What `td_lambda_step` carries from one transition to the next: the last `horizon` steps, oldest first.

    Attributes
    ----------
    indices, directions : arrays of shape (..., horizon, m)
        Each step's active features, times their rates.
    shares : array of shape (..., horizon)
        The eligibility of `Trace` is the sum of the directions times their shares.
    prediction : array of shape (...)
        The last call's prediction for `x_next`, made before its step was added. It is 0 after a discount of 0.

    Examples
    --------
    >>> import fta
    >>> fta.SparseTrace.start([0.0] * 1000, active=8, horizon=50).indices.shape
    (50, 8)
    """

    indices: Array
    directions: Array
    shares: Array
    prediction: Array

    @staticmethod
    @traceable
    def start(w: Array, *, active: int, horizon: int) -> "SparseTrace":
        """An empty trace for features with `active` entries. Unlike None, it can be the first state of `lax.scan`."""
        own = read_count("horizon", horizon, 1, _LONGEST_HORIZON), read_count("active", active, 1)
        learners = Learners({"w": w})
        xp, zero = learners.xp, learners.xp.like([0.0], learners.w)
        index, value = (learners.for_each(each) for each in (xp.as_index(zero), xp.cast(zero, learners.dtype)))
        shape = *learners.sizes[:-1], *own
        indices, directions = xp.broadcast_to(index[..., None], shape), xp.broadcast_to(value[..., None], shape)
        return SparseTrace(indices, directions, xp.broadcast_to(value, shape[:-1]), value[..., 0])


def _overlaps(xp: Namespace, indices: Array, directions: Array, x: Sparse) -> Array:
    """x · each past direction, by a binary search for the past indices among those of `x`."""
    x = merge_repeats(xp, x)
    order = xp.argsort(x.indices, axis=-1, stable=True)
    known, values = (xp.take_along_axis(each, order, axis=-1) for each in x)
    wanted = xp.merge_last_axes(indices)

    def take(table: Array, places: Array) -> Array:
        return xp.take_rows(table, places) if len(table.shape) == 1 else xp.take_along_axis(table, places, axis=-1)

    place, size = xp.zeros_like(wanted), xp.static_shape(known)[-1]
    while size > 1:  # It ends on the last place of an index, where `merge_repeats` has put the sum.
        half = size // 2
        place = xp.where(take(known, place + half) <= wanted, place + half, place)
        size -= half
    found = xp.where(take(known, place) == wanted, take(values, place), 0.0)
    return xp.dot(directions, xp.reshape(found, xp.shape(directions)))


def _carried(learners: Learners, trace: SparseTrace, horizon: int, active: int) -> SparseTrace:
    """A caller's trace without its oldest step, once it is known to fit."""
    xp, shape = learners.xp, (*learners.sizes[:-1], horizon, active)

    def fitted(name: str, array: Array, sizes: tuple[Any, ...]) -> Array:
        return xp.only_if(
            equal_sizes(xp.shape(array), sizes),
            array,
            lambda: (
                f"trace.{name} has shape {xp.static_shape(array)}, which does not fit w of shape {learners.shape}, "
                f"horizon={horizon} and x with {active} entries. Pass the trace that the last call returned, or None. "
                "Pad x with values of 0 so that it always has as many entries."
            ),
        )

    indices = fitted("indices", xp.as_array(trace.indices), shape)
    directions = fitted("directions", xp.like(trace.directions, learners.w), shape)
    shares = fitted("shares", xp.like(trace.shares, learners.w), shape[:-1])
    past = learners.features("trace", Sparse(xp.merge_last_axes(indices), xp.merge_last_axes(directions)))
    indices, directions = (xp.reshape(each, shape)[..., 1:, :] for each in past)
    prediction = learners.carried("trace.prediction", trace.prediction, per_weight=False)
    return SparseTrace(indices, directions, shares[..., 1:], prediction)


def _check_types(trace: Any, x: Any, x_next: Any) -> None:
    for name, given in ("x", x), ("x_next", x_next):
        if not isinstance(given, Sparse) and not is_scipy_sparse(given):
            raise TypeError(
                f"{name} must be an fta.Sparse, but got {type(given).__name__}. "
                "For dense features, use fta.td_lambda_update."
            )
    if trace is not None and not isinstance(trace, SparseTrace):
        raise TypeError(f"trace must be None or the fta.SparseTrace of the last call, but got {type(trace).__name__}.")


@traceable
def td_lambda_step(
    w: Array,
    trace: SparseTrace | None,
    x: Sparse,
    reward: Array,
    discount: Array,
    x_next: Sparse,
    *,
    alpha: Array,
    lam: Array,
    horizon: int,
    rho: Array = 1.0,
    importance: Array = 1.0,
    rule: StepRule = sliding,
    rates: Array | None = None,
) -> tuple[Sparse, SparseTrace]:
    """The change that `td_lambda_update` makes, for Sparse features, at a cost that does not depend on n.

    An error reaches the last `horizon` steps, this one included. What the earlier ones would have got is about
    (discount * lam) ** horizon of the whole. Pass the step to `fta.add_step` before the next call.

    Parameters
    ----------
    w, reward, discount, alpha, lam, rho, importance, rule, rates
        As in `td_lambda_update`.
    trace : SparseTrace or None
        What the last call returned. None starts a new one.
    x, x_next : Sparse
        `x` has the same number m of entries in every call. Padding has the value 0.
    horizon : int
        From 1 to 100,000, and the same in every call. 7 / (1 - discount * lam) leaves out less than a thousandth.

    Returns
    -------
    step : Sparse, with shape (..., horizon * m)
    trace : SparseTrace

    Examples
    --------
    A reward on the second transition reaches the first state too:

    >>> import fta
    >>> w, trace, states = [0.0] * 3, None, [fta.Sparse([i], [1.0]) for i in range(3)]
    >>> for x, reward, x_next in zip(states, [0.0, 8.0], states[1:]):
    ...     step, trace = fta.td_lambda_step(w, trace, x, reward, 1.0, x_next, alpha=1e6, lam=0.5, horizon=10)
    ...     w = fta.add_step(w, step)
    >>> w
    array([4., 8., 0.])
    """
    if type(horizon) is not int or not 1 <= horizon <= _LONGEST_HORIZON:
        horizon = read_count("horizon", horizon, 1, _LONGEST_HORIZON)
    _check_types(trace, x, x_next)
    numbers = reward, discount, alpha, importance, lam, rho
    kernels = kernels_for(w)
    if kernels and (done := kernels.td_lambda_step(w, trace, x, x_next, numbers, rule, rates, horizon)):
        return done[0], SparseTrace(*done[1])

    state = (
        {} if trace is None else {f"trace.{name}": each for name, each in zip(SparseTrace._fields, trace, strict=True)}
    )
    learners = learners_of(w, x, x_next, numbers, rates, state)
    xp = learners.xp
    with xp.ignoring_overflow():
        x = learners.features("x", x)
        active = xp.static_shape(x.indices)[-1]
        if not active:
            raise ValueError(f"x must have a known number of entries, 1 or more, but has {active}. Pad it with 0.")
        past = _carried(learners, trace or SparseTrace.start(w, active=active, horizon=horizon), horizon, active)
        now = read_transition(learners, past.prediction, x, x_next, numbers)

        direction = learners.direction(x, rates)
        # The size goes into the share, so that learners with different step sizes have the same directions.
        moves = xp.astype(xp.any(direction.values != 0, axis=-1), learners.w.dtype)[..., None]
        size = squared_error_change(
            xp, rule, now.a, xp.like(1.0, now.a), direction._replace(indices=None, values=moves)
        )
        overlaps = _overlaps(
            xp, past.indices, past.directions, x if len(x.indices.shape) == 1 else Sparse(*map(learners.for_each, x))
        )
        overlap = finite_beside_zero(xp, xp.dot(past.shares, overlaps), now.decay)

        def shares(of_past: Array, of_present: Array) -> Array:
            """`traces.credit`, in which this step has a place of its own."""
            latest = per_vector(xp, of_present - of_past * overlap, size)
            return xp.concat([per_vector(xp, of_past, past.shares), learners.for_each(latest)], axis=-1)

        indices = xp.concat([past.indices, learners.for_each(direction.indices)[..., None, :]], axis=-2)
        directions = xp.concat([past.directions, learners.for_each(direction.values)[..., None, :]], axis=-2)
        change = shares(now.revision, now.error)[..., None] * directions
        fields = directions, shares(now.discount * now.decay, now.discount), now.next_prediction
        step = learners.step(Sparse(xp.merge_last_axes(indices), xp.merge_last_axes(change)))
        return step, SparseTrace(indices, *(xp.cast(each, learners.dtype) for each in fields))
