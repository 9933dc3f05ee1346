"""Accumulation that keeps the loss with its gradients."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from fta._plumbing.arguments import read_count


class AccumulatedState(NamedTuple):
    batches: Any
    sums: Any
    """Of the importances, and of the losses and gradients times those."""
    inner: Any


def accumulate(optimizer: Any, every: int) -> Any:
    """Take one step for several batches, as if they were one. Use it in place of `optax.MultiSteps`.

    That averages the gradients, but passes on only the last batch's loss. This averages the losses too, and weighs
    each batch by its `importance`. The calls in between give updates of zero.

    Parameters
    ----------
    optimizer : optax.GradientTransformationExtraArgs
        `sliding`, or a chain that holds it. Its `grad` is the mean gradient, so the chain may clip.
    every : int
        How many batches make one step.

    Returns
    -------
    optax.GradientTransformationExtraArgs
        The optimizer's own state is the field `inner` of its state.

    Examples
    --------
    >>> import jax, jax.numpy as jnp, fta_optax
    >>> optimizer, w = fta_optax.accumulate(fta_optax.sliding(1000.0, momentum=0.0), 2), jnp.zeros(())
    >>> state = optimizer.init(w)
    >>> for target in (4.0, 2.0):
    ...     loss, gradient = jax.value_and_grad(lambda w: (w - target) ** 2)(w)
    ...     updates, state = optimizer.update(gradient, state, value=loss)
    >>> round(float(updates), 2)
    3.33
    """
    every = read_count("every", every, 1)

    def init(params: Any) -> AccumulatedState:
        double = any(jnp.result_type(leaf) == jnp.float64 for leaf in jax.tree.leaves(params))
        dtype = jnp.float64 if double else jnp.float32
        sums = jax.tree.map(lambda each: jnp.zeros_like(each, dtype), (0.0, 0.0, params))
        return AccumulatedState(jnp.zeros((), jnp.int32), sums, optimizer.init(params))

    def update(
        updates: Any, state: AccumulatedState, params: Any = None, *, value: Any, importance: Any = 1.0, **others: Any
    ) -> tuple[Any, AccumulatedState]:
        def added(total: Any, part: Any) -> Any:
            return total + jnp.asarray(importance, total.dtype) * jnp.asarray(part, total.dtype).reshape(total.shape)

        weight, loss, gradients = sums = jax.tree.map(added, state.sums, (1.0, value, updates))

        def step() -> tuple[Any, AccumulatedState]:
            mean = jax.tree.map(lambda total, like: (total / weight).astype(like.dtype), gradients, updates)
            extra = others | {"value": loss / weight, "importance": weight / every, "grad": mean}
            change, inner = optimizer.update(mean, state.inner, params, **extra)
            return change, AccumulatedState(0 * state.batches, jax.tree.map(jnp.zeros_like, sums), inner)

        def wait() -> tuple[Any, AccumulatedState]:
            zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(step)[0])  # The gradients may have another dtype.
            return zeros, AccumulatedState(state.batches + 1, sums, state.inner)

        return jax.lax.cond(state.batches + 1 < every, wait, step)  # type: ignore[no-any-return]

    return optax.GradientTransformationExtraArgs(init, update)
