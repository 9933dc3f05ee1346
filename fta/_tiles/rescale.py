"""A running scale for pre-activations, so that one tiling suits inputs of any size."""

import math

from fta._arrays import Array, Namespace, shared_namespace, traceable

AUTO_BOUND = 4.0
"""The layers' tiling runs this many root mean squares either side of 0."""


def _read_state(xp: Namespace, state: Array | None, z: Array) -> Array:
    if state is None:
        state = (0.0, 0.0)
    state = xp.as_array(state) if xp.owns(state) else xp.like(state, z)
    if xp.kind(state.dtype) not in ("float32", "float64"):
        raise TypeError(f"state has dtype {state.dtype}, which cannot hold a long mean. Pass float32 or float64.")
    if xp.static_shape(state) != (2,):
        raise ValueError(f"state must have shape (2,), but it has shape {xp.static_shape(state)}.")
    return xp.stop_gradient(state)


def squares_of(xp: Namespace, z: Array, mask: Array | None = None) -> tuple[Array, Array]:
    """The sum of a batch's squares, and their number. Only places where `mask`, broadcast to `z`, is true count."""
    z = xp.stop_gradient(z)
    if mask is None:
        number = xp.like(math.prod(xp.shape(z)), z)
    else:
        z, number = xp.where(mask, z, 0.0), xp.sum(xp.astype(xp.broadcast_to(mask, xp.shape(z)), z.dtype))
    with xp.ignoring_overflow():
        return xp.sum(z * z), number


def including(xp: Namespace, state: Array, total: Array, number: Array) -> Array:
    """The state after one more batch, from its `squares_of`."""
    with xp.ignoring_overflow():
        square = xp.cast(total / number, state.dtype)
        count, mean = state[:1] + 1, state[1:]
        return xp.where(xp.isfinite(square), xp.concat([count, mean + (square - mean) / count], axis=0), state)


@traceable
def rescale(z: Array, state: Array | None = None, *, training: bool = True) -> tuple[Array, Array]:
    """Divide pre-activations by their root mean square over all units and all training batches so far.

    The result suits `Tiling(-4, 4, tiles)` whatever the size of `z`. The divisor has no gradient, and is 1 until
    training has seen something other than zeros.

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
        state = including(xp, state, *squares_of(xp, z))
    mean = state[1]
    divisor = xp.sqrt(xp.where(xp.is_zero(mean), xp.like(1.0, mean), mean))
    with xp.ignoring_overflow():
        return xp.cast(z / xp.cast(divisor, z.dtype), dtype), state
