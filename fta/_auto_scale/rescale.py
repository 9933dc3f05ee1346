"""A running scale for pre-activations, so that one tiling suits inputs of any size."""

import math

from fta._arrays import Array, ArrayLike, ArrayT, Namespace, shared_namespace, traceable

AUTO_BOUND = 4.0
"""The layers' tiling runs this many root mean squares either side of 0."""

# A square has no limit, so one outlier would outweigh thousands of batches. The first two multiply a usual square.
_OUTLIER = 16.0**2
# A higher cap would follow a lasting jump sooner, but let fewer stray batches raise the mean for good.
_OUTLIER_CAP = 8.0**2
_RARE = 0.1
_FIRST_BATCHES = 10


def read_state(xp: Namespace, state: Array | None, z: Array) -> Array:
    if state is None:
        state = (0.0, 0.0)
    state = xp.as_array(state) if xp.owns(state) else xp.like(state, z)
    if state.dtype not in (xp.float32, xp.float64):
        raise TypeError(f"state has dtype {state.dtype}, which cannot hold a long mean. Pass float32 or float64.")
    if xp.static_shape(state) != (2,):
        raise ValueError(f"state must have shape (2,), but it has shape {xp.static_shape(state)}.")
    return xp.stop_gradient(state)


def _usual_square(xp: Namespace, state: Array, number: Array, non_zero: Array) -> Array:
    """What the state expects of a batch's non-zero values. Those of sparse inputs are large without being outliers."""
    return xp.cast(state[1], number.dtype) * (number / xp.clip(non_zero, 1.0, math.inf))


def squares_of(xp: Namespace, z: Array, state: Array, mask: Array | None = None) -> tuple[Array, ...]:
    """The sum of a batch's squares but for outliers, and how many values it has: all, outliers, and non-zero.

    Only places where `mask`, broadcast to `z`, is true count. Each result adds up over the parts of a batch.
    """

    def count(condition: Array) -> Array:
        return xp.sum(xp.astype(condition, z.dtype))

    z = xp.stop_gradient(z)
    if mask is None:
        number = xp.like(math.prod(xp.shape(z)), z)
    else:
        z, number = xp.where(mask, z, 0.0), count(xp.broadcast_to(mask, xp.shape(z)))
    with xp.ignoring_overflow():
        squares = z * z
        non_zero = count(squares > 0)
        usual = _usual_square(xp, state, number, non_zero)
        outliers = (squares > xp.where(xp.is_zero(usual), math.inf, _OUTLIER * usual)) & (squares < math.inf)
        return xp.sum(xp.where(outliers, 0.0, squares)), number, count(outliers), non_zero


def including(xp: Namespace, state: Array, total: Array, number: Array, outliers: Array, non_zero: Array) -> Array:
    """The state after one more batch, from its `squares_of`."""
    with xp.ignoring_overflow():
        count, mean = state[:1] + 1, state[1:]
        left_out = xp.where(outliers < _RARE * non_zero, outliers, 0.0)
        total = total + (outliers - left_out) * _OUTLIER_CAP * _usual_square(xp, state, number, non_zero)
        square = xp.cast(total / (number - left_out), state.dtype)
        # The first batch had no mean to be judged by. If this one is the odd one, a mean that is too low soon recovers.
        start_was_outlier = (count <= _FIRST_BATCHES) & (_OUTLIER * square < mean) & ~xp.is_zero(square)
        mean = xp.where(start_was_outlier, square, mean + (square - mean) / count)
        return xp.where(square < math.inf, xp.concat([count, mean], axis=0), state)


def divided(xp: Namespace, z: Array, state: Array) -> Array:
    mean = state[1]
    divisor = xp.sqrt(xp.where(xp.is_zero(mean), 1.0, mean))
    with xp.ignoring_overflow():
        return z / xp.cast(divisor, z.dtype)


@traceable
def rescale(z: ArrayLike[ArrayT], state: Array | None = None, *, training: bool = True) -> tuple[ArrayT, Array]:
    """Divide pre-activations by their root mean square over all units and all training batches so far.

    The result suits `Tiling(-4, 4, tiles)` whatever the size of `z`. The divisor has no gradient, and is 1 until
    training has seen something other than zeros.

    An outlier is a value over 16 times the usual size, which is the divisor over the square root of the batch's
    share of non-zero values. Outliers are left out if they are under a tenth of the non-zero ones, and otherwise
    each counts as 8 times the usual size. If one of the first ten batches has a root mean square under a sixteenth of
    the divisor, but not 0, it stands for those before it too.

    Parameters
    ----------
    z : array of any shape
        One batch. It leaves the state alone if it is empty, or if its sum of squares is NaN or infinite.
    state : float32 or float64 array of shape (2,), optional
        The number of training batches, and the mean of their mean squares. Start with None, or with zeros.
    training : bool
        Whether `z` joins the state before the division. Pass False to evaluate: samples are then independent.

    Returns
    -------
    scaled : array like `z`
    state : array of shape (2,)
        Pass it to the next call, and save it with the weights.

    Examples
    --------
    >>> import fta
    >>> scaled, state = fta.rescale([100.0, -700.0])
    >>> scaled, state
    (array([ 0.2, -1.4]), array([1.0e+00, 2.5e+05]))
    >>> fta.rescale([1000.0], state, training=False)[0]
    array([2.])
    """
    xp = shared_namespace({"z": z, "state": state})
    z, dtype = xp.widen(z, "z")
    state = read_state(xp, state, z)
    if training:
        state = including(xp, state, *squares_of(xp, z, state))
    return xp.cast(divided(xp, z, state), dtype), state
