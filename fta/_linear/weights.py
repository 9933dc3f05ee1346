"""What a training loop does with its weights between updates."""

import math

from fta._arrays import NUMPY, Array, ArrayLike, ArrayT, Sparse, traceable
from fta._arrays.arguments import broadcasts
from fta._arrays.sparse import is_ready_for
from fta._linear.kernels import kernels_for
from fta._linear.learners import Learners


class _Predictors(Learners):
    """Learners whose features may have further axes in front, for many states."""

    def _one_per_learner(self, name: str, x: Array, own_axes: int) -> Array:
        fits = broadcasts(self.xp.shape(x)[-len(self.shape) : -1], self.sizes[:-1])
        advice = "The states' axes come before the learners'. To give each state to all learners, add axes of size 1."
        x = self._only_if(fits, name, x, advice)
        return self.xp.with_rank(x, len(self.shape)) if len(x.shape) > 1 else x

    def _gather(self, table: Array, indices: Array) -> Array:
        xp, rank = self.xp, len(self.shape)
        if rank == 1 or len(indices.shape) <= rank:
            return super()._gather(table, indices)
        # Each learner gathers all its states' entries at once. Broadcasting the weights would copy them for each state.
        states, learners, entries = xp.shape(indices)[:-rank], self.sizes[:-1], xp.shape(indices)[-1]
        count, shape = math.prod(states), (*states, *learners, entries)
        by_state = xp.reshape(xp.broadcast_to(indices, shape), (count, *learners, entries))
        gathered = super()._gather(table, xp.merge_last_axes(xp.moveaxis(by_state, 0, -2)))
        return xp.reshape(xp.moveaxis(xp.reshape(gathered, (*learners, count, entries)), -2, 0), shape)


@traceable
def predict(w: ArrayLike[ArrayT], x: Array | Sparse) -> ArrayT:
    """w · x, for each state and each learner.

    Parameters
    ----------
    w : array of shape (learners..., n)
        Leading axes are independent learners. One learner has none.
    x : array of shape (states..., learners..., n), or Sparse
        Its axes broadcast to the learners', and any before those are states. A SciPy matrix of one row counts as a
        single vector.

    Returns
    -------
    array of shape (states..., learners...)

    Examples
    --------
    One learner in three states, and then two learners in one:

    >>> import fta
    >>> fta.predict([1.0, 2.0], [[1, 0], [0, 1], [1, 1]])
    array([1., 2., 3.])
    >>> fta.predict([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], fta.Sparse([0, 2], [1.0, 1.0]))
    array([ 4., 10.])
    """
    if (kernels := kernels_for(w)) and (done := kernels.predict(w, x)) is not None:
        return done
    learners = _Predictors({"w": w, "x": x})
    return learners.xp.cast(learners.predict(learners.features("x", x)), learners.dtype)


@traceable
def add_step(w: Array, step: Array | Sparse) -> Array:
    """Add a step from `sgd_step` or another `*_step` function to the weights, in place where that is possible.

    A NumPy array, a PyTorch tensor and a `tf.Variable` are changed and returned, at a cost that depends only on a
    Sparse step's entries. JAX does the same under `jax.jit`. Anything else gets a new array, as do integers, read-only
    arrays and tensors that autograd is following. So write `w = fta.add_step(w, step)`.

    Parameters
    ----------
    w : array of shape (..., n)
    step : array of shape (..., n), or Sparse
        One for each learner, or one for all. Repeated indices add up.

    Examples
    --------
    >>> import fta
    >>> fta.add_step([0.0, 0.0, 0.0], fta.Sparse([2, 0, 2], [1.0, 5.0, 1.0]))
    array([5., 0., 2.])
    """
    if (kernels := kernels_for(w)) and kernels.add_step(w, step) is not None:
        return w
    if isinstance(step, Sparse) and is_ready_for(w, step) and w.dtype.kind == "f" and w.flags.writeable:
        NUMPY.add_into(w, *step)
        return w
    learners = Learners({"w": w, "step": step})
    xp, change = learners.xp, learners.features("step", step)
    values = change.values if isinstance(change, Sparse) else change
    if not (xp.is_writable(w, values) and w.dtype == learners.dtype):
        return learners.updated(change)
    change = learners.step(change)
    xp.add_into(w, *(change if isinstance(change, Sparse) else (None, change)))
    return w
