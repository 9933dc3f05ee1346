"""The state of both transformations."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from fta._optimizer import History, check_dtypes, from_former_history


class _Fields(NamedTuple):
    count: Any
    memory: Any
    squares: Any
    history: Any


class SlidingState(_Fields):
    """The state of `sliding` and of `sliding_td`.

    Attributes
    ----------
    count : int32 array
        The steps taken, which is what a schedule is given. A dropped step does not count.
    memory : pytree like the parameters
        The momentum, like Adam's `mu` but an average of steps, or the eligibility trace.
    squares : pytree like the parameters, or None
        With `adaptive`, the gradient's second moment, which is Adam's `nu`.
    history : vector
        A few numbers for the whole network.

    Examples
    --------
    >>> import jax.numpy as jnp, fta_optax
    >>> optimizer, w = fta_optax.sliding(0.1), jnp.ones(2)
    >>> updates, state = optimizer.update(w, optimizer.init(w), value=jnp.nan)
    >>> int(state.count), int(state.dropped)
    (0, 1)
    """

    __slots__ = ()

    def __new__(cls, count: Any, memory: Any, squares: Any, history: Any) -> Self:
        if isinstance(history, Mapping) and "q" in history:  # From a file of version 0.1.0.
            history = jnp.stack(from_former_history(history), axis=-1)
        return super().__new__(cls, count, memory, squares, history)

    @property
    def dropped(self) -> Any:
        """How many steps changed nothing because of NaN or inf."""
        return self.history[..., 0].astype(jnp.int32)

    @property
    def rate(self) -> Any:
        """The rate that the last step of `sliding` took, in the part with the largest learning rate."""
        if self.history.shape[-1] != len(History._fields):
            raise AttributeError("Only the state of fta_optax.sliding has a rate, and this is that of sliding_td.")
        return jnp.maximum(0, -self.history[..., History._fields.index("negative_rate")])


def first_state(adaptive: bool, numbers: int, params: Any) -> SlidingState:
    kinds = {jnp.result_type(leaf).name for leaf in jax.tree.leaves(params)}
    check_dtypes(kinds)
    return SlidingState(
        jnp.zeros((), jnp.int32),
        jax.tree.map(jnp.zeros_like, params),
        jax.tree.map(jnp.zeros_like, params) if adaptive else None,
        jnp.zeros(numbers, jnp.float64 if "float64" in kinds else jnp.float32),
    )
