"""How a layer that tiles its input meets Keras's dtype policies, masks and rematerialization."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
from keras import ops

import fta
from fta._arrays import traceable
from fta._tiles import Tilings, each_tiling, feature_count

Shape = tuple[int | None, ...]


def spread_mask(mask: Any, z: Any) -> Any:
    """A Keras mask, which covers the leading axes, in a shape that broadcasts to `z`."""
    if mask is None:
        return None
    return ops.cast(mask, "bool")[(..., *[None] * (len(z.shape) - len(mask.shape)))]


def refuse_as_activation(activation: Any, owner: Any) -> None:
    if isinstance(activation, Tiled):
        name = type(activation).__name__
        raise ValueError(
            f"{name} cannot be the activation of {type(owner).__name__}, which takes for granted that an activation "
            f"keeps its input's shape. Make it a layer of its own, as in Sequential([Dense(64), {name}(...)])."
        )


class Tiled(keras.layers.Layer):  # type: ignore[misc]
    tiling: Tilings
    axis = -1
    penalty = 0.0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Under mixed precision Keras would round the inputs first, which moves them to other tiles.
        super().__init__(*args, **{"autocast": False} | kwargs)

    @traceable
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Keras tells a layer nothing when it is made an activation. Only the caller shows it.
        caller = inspect.currentframe().f_back  # type: ignore[union-attr]
        if caller and caller.f_globals.get("__name__", "").startswith("keras."):
            owner = caller.f_locals.get("self")
            if getattr(owner, "activation", None) is self:
                refuse_as_activation(self, owner)
        return super().__call__(*args, **kwargs)

    @property
    def _wide_dtype(self) -> str:
        return "float64" if self.variable_dtype == "float64" else "float32"

    def _computed(self, x: Any) -> Any:
        return ops.cast(ops.convert_to_tensor(x), self.compute_dtype)

    def _take(self, inputs: Any, mask: Any) -> Any:
        """The inputs as floats, never rounded to half precision. Their penalty joins the model's loss."""
        z = ops.convert_to_tensor(inputs)
        if keras.backend.standardize_dtype(z.dtype) != self.compute_dtype:
            z = ops.cast(z, self._wide_dtype)
        if self.penalty:
            wide = ops.cast(z, self._wide_dtype)  # A sum over units overflows float16.
            self.add_loss(self.penalty * self._mean_penalty(wide, spread_mask(mask, z)))
        return z

    def _mean_penalty(self, z: Any, mask: Any) -> Any:
        if mask is None:
            return ops.mean(fta.out_of_bounds_penalty(z, self.tiling, axis=self.axis))
        penalties = fta.out_of_bounds_penalty(ops.where(mask, z, ops.zeros_like(z)), self.tiling, axis=self.axis)
        counted = ops.any(ops.broadcast_to(mask, ops.shape(z)), axis=self.axis)
        return ops.sum(penalties) / ops.maximum(ops.sum(ops.cast(counted, z.dtype)), 1)

    def _activate(self, z: Any) -> Any:
        return self._computed(fta.activate(z, self.tiling, axis=self.axis))

    def _has_side_effects(self) -> bool:
        return bool(self.penalty)

    def rematerialized_call(self, layer_call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """What a `RematScope` makes of the call. A loss or a new state cannot leave a rematerialized function."""
        if self._has_side_effects():
            return layer_call
        # In a graph, TensorFlow rematerializes only functions without keyword arguments.
        wrapped = super().rematerialized_call(partial(layer_call, **kwargs), *args)
        return lambda *args, **_: wrapped(*args)


class Activation(Tiled):
    """A layer whose outputs are the tiles'."""

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        if not -len(input_shape) <= self.axis < len(input_shape):
            raise ValueError(f"axis={self.axis} is out of range for inputs of shape {input_shape}.")
        shape = list(input_shape)
        units = shape[self.axis]
        shape[self.axis] = None if units is None else feature_count(self.tiling, units)
        return tuple(shape)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Any:
        axis = self.axis % max(len(inputs.shape), 1)
        if previous_mask is None or axis >= len(previous_mask.shape):
            return previous_mask
        return ops.repeat(previous_mask, sum(each.tiles for each in each_tiling(self.tiling)), axis=axis)

    def quantized_call(self, *args: Any, **kwargs: Any) -> Any:
        """A policy such as "int8_from_float32" concerns kernels, and this layer has none."""
        return self.call(*args, **kwargs)
