"""What a training loop does with its weights between updates."""

from fta._arrays import Array, Sparse, traceable
from fta._updates.learners import Learners


@traceable
def predict(w: Array, x: Array | Sparse) -> Array:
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
    learners = Learners({"w": w, "x": x})
    return learners.xp.cast(learners.predict(learners.features("x", x)), learners.dtype)


@traceable
def add_step(w: Array, step: Array | Sparse) -> Array:
    """w + step, for the result of `sgd_step` or another `*_step` function.

    Examples
    --------
    >>> import fta
    >>> fta.add_step([0.0, 0.0, 0.0], fta.Sparse([2, 0, 2], [1.0, 5.0, 1.0]))
    array([5., 0., 2.])
    """
    learners = Learners({"w": w, "step": step})
    return learners.updated(learners.features("step", step))
