"""A running scale for pre-activations, so that one tiling suits inputs of any size."""

import math

from fta._arrays import Array, ArrayLike, ArrayT, Namespace, shared_namespace, traceable

AUTO_BOUND = 4.0
"""The layers' tiling runs this many root mean squares either side of 0."""

# A square has no limit, so one wild input would outweigh thousands of batches. The first two multiply a usual square.
_WILD = 16.0**2
_WILD_COUNTS_AS = (
    8.0**2
)  # More would follow a lasting jump sooner, but let fewer stray batches raise the mean for good.
_RARE = 0.1
_FIRST_BATCHES = 10


def _read_state(xp: Namespace, state: Array | None, z: Array) -> Array:
    if state is None:
        state = (0.0, 0.0)
    state = xp.as_array(state) if xp.owns(state) else xp.like(state, z)
    if xp.kind(state.dtype) not in ("float32", "float64"):
        raise TypeError(f"state has dtype {state.dtype}, which cannot hold a long mean. Pass float32 or float64.")
    if xp.static_shape(state) != (2,):
        raise ValueError(f"state must have shape (2,), but it has shape {xp.static_shape(state)}.")
    return xp.stop_gradient(state)


def _usual_square(xp: Namespace, state: Array, number: Array, non_zero: Array) -> Array:
    """What the state expects of a batch's non-zero values. Those of sparse inputs are large without being wild."""
    return xp.cast(state[1], number.dtype) * (number / xp.where(non_zero > 0, non_zero, 1.0))


def squares_of(xp: Namespace, z: Array, state: Array, mask: Array | None = None) -> tuple[Array, ...]:
    """The sum of a batch's squares but for the wild ones, and how many values it has: all, wild, and non-zero.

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
        wild = (squares > xp.where(xp.is_zero(usual), math.inf, _WILD * usual)) & (squares < math.inf)
        return xp.sum(xp.where(wild, 0.0, squares)), number, count(wild), non_zero


def including(xp: Namespace, state: Array, total: Array, number: Array, wild: Array, non_zero: Array) -> Array:
    """The state after one more batch, from its `squares_of`."""
    with xp.ignoring_overflow():
        count, mean = state[:1] + 1, state[1:]
        left_out = xp.where(wild < _RARE * non_zero, wild, 0.0)
        total = total + (wild - left_out) * _WILD_COUNTS_AS * _usual_square(xp, state, number, non_zero)
        square = xp.cast(total / (number - left_out), state.dtype)
        # The first batch had no mean to be judged by. If this one is the odd one, a mean that is too low soon recovers.
        start_was_wild = (count <= _FIRST_BATCHES) & (_WILD * square < mean) & ~xp.is_zero(square)
        mean = xp.where(start_was_wild, square, mean + (square - mean) / count)
        return xp.where(xp.isfinite(square), xp.concat([count, mean], axis=0), state)


@traceable
def rescale(z: ArrayLike[ArrayT], state: Array | None = None, *, training: bool = True) -> tuple[ArrayT, Array]:
    """Divide pre-activations by their root mean square over all units and all training batches so far.

    The result suits `Tiling(-4, 4, tiles)` whatever the size of `z`. The divisor has no gradient, and is 1 until
    training has seen something other than zeros.

    A value is wild if it is over 16 times the usual size, which is the divisor over the square root of the batch's
    share of non-zero values. Wild values are left out if they are under a tenth of the non-zero ones, and otherwise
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
    state = _read_state(xp, state, z)
    if training:
        state = including(xp, state, *squares_of(xp, z, state))
    mean = state[1]
    divisor = xp.sqrt(xp.where(xp.is_zero(mean), xp.like(1.0, mean), mean))
    with xp.ignoring_overflow():
        return xp.cast(z / xp.cast(divisor, z.dtype), dtype), state
