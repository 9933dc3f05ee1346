"""One call of an `AutoFTA` layer's running scale."""

from typing import Any

from fta._arrays import Array, Namespace, shared_namespace, traceable
from fta._auto_scale.loop import Loop
from fta._auto_scale.rescale import divided, including, read_state, squares_of


def _loop_of(xp: Namespace) -> Loop:
    if xp.name == "PyTorch":
        import fta._auto_scale.torch

        return fta._auto_scale.torch.LOOP
    if xp.name == "TensorFlow":
        import fta._auto_scale.tensorflow

        return fta._auto_scale.tensorflow.LOOP
    if xp.name == "JAX":
        import fta._auto_scale.jax

        return fta._auto_scale.jax.LOOP
    return Loop()


@traceable
def rescale_in_layer(
    layer: Any, z: Array, state: Array, *, training: bool, mask: Array | None = None, replicas: Any = None
) -> tuple[Array, Array | None]:
    """`rescale`, in which a batch counts once however it is split or repeated.

    It returns the scaled `z`, and the state for the layer to store, or None if that stays as it is. Places where `mask`
    is false do not count. `replicas` is a process group in PyTorch, and an axis name in JAX.
    """
    xp = shared_namespace({"z": z, "state": state})
    z, dtype = xp.widen(z, "z")
    # Tools that cast a whole model to half precision do not spare the state.
    state = read_state(xp, xp.widen(state, "state")[0], z)
    loop, new_state = _loop_of(xp), None
    first_runs, repeating = loop.checkpoints()
    if repeating is not None and (recalled := repeating.recall(layer)) is not None:
        state = recalled
    elif repeating is not None and training:
        raise RuntimeError(
            "AutoFTA is being trained during a backward pass, and cannot tell which earlier call this repeats. Use "
            "torch.utils.checkpoint.checkpoint or tf.recompute_grad, or call AutoFTA outside the repeated code."
        )
    elif training:
        squares = loop.summed(squares_of(xp, z, state, mask), replicas)
        state = new_state = loop.pinned(including(xp, state, *squares))
    for checkpoint in first_runs:
        checkpoint.remember(layer, state * 1)  # A copy, since the layer overwrites its state.
    return xp.cast(divided(xp, z, state), dtype), new_state
