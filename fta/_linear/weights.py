"""What a training loop does with its weights between updates."""

from fta._arrays import NUMPY, Array, ArrayLike, ArrayT, Sparse, traceable
from fta._arrays.sparse import is_ready_for
from fta._linear.kernels import kernels_for
from fta._linear.learners import Learners


@traceable
def predict(w: ArrayLike[ArrayT], x: Array | Sparse) -> ArrayT:
    """w · x, for each learner.

    Parameters
    ----------
    w : array of shape (..., n)
        Leading axes are independent learners.
    x : array of shape (..., n), or Sparse
        One example for each learner, or one for all.

    Returns
    -------
    array of shape (...)

    Examples
    --------
    >>> import fta
    >>> fta.predict([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], fta.Sparse([0, 2], [1.0, 1.0]))
    array([ 4., 10.])
    """
    if (kernels := kernels_for(w)) and (done := kernels.predict(w, x)) is not None:
        return done
    learners = Learners({"w": w, "x": x})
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
