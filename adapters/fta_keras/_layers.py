"""Layers that hold settings and weights, and call the core."""

from typing import Any, Self

import keras

import fta
from fta._auto_scale import AUTO_BOUND, rescale_in_layer
from fta._plumbing.arguments import read_number
from fta._stored import tiling_from_json, tiling_to_json
from fta._tiles import PerUnit, Tilings, feature_count, frozen
from fta_keras._tiled import Activation, Shape, Tiled, refuse_as_activation, spread_mask


def _from_config(config: Any) -> Any:
    return tiling_from_json(keras.saving.deserialize_keras_object(config))  # A saved file marks its tuples.


@keras.saving.register_keras_serializable(package="fuzzy_tiling")
class FTA(Activation):
    """The Fuzzy Tiling Activation: (..., d) gives (..., d * tiles). It has no weights and needs no input size.

    The first arguments are those of `fta.Tiling`.

    Parameters
    ----------
    axis : int
        The axis of the units.
    penalty : float
        The weight with which the batch mean of `fta.out_of_bounds_penalty` joins the model's loss. Masked steps do not
        count.

    Examples
    --------
    >>> import keras
    >>> from fta_keras import FTA
    >>> norm = keras.layers.LayerNormalization(center=False, scale=False)
    >>> keras.Sequential([keras.Input((64,)), norm, FTA(-3, 3, 12, ramp="continuous")]).output_shape
    (None, 768)
    """

    def __init__(
        self,
        low: PerUnit,
        high: PerUnit,
        tiles: int,
        eta: PerUnit | None = None,
        *,
        ramp: str = "paper",
        axis: int = -1,
        penalty: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.tiling = fta.Tiling(low, high, tiles, eta, ramp=ramp)
        self.axis, self.penalty = axis, read_number("penalty", penalty, 0)

    @classmethod
    def from_tiling(cls, tiling: Tilings, **kwargs: Any) -> Self:
        """The layer for a tiling, or for a tuple of them. It takes `axis`, `penalty` and a layer's usual arguments."""
        layer = cls(0, 1, 1, **kwargs)
        layer.tiling = frozen(tiling)
        return layer

    def call(self, inputs: Any, mask: Any = None) -> Any:
        return self._activate(self._take(inputs, mask))

    def get_config(self) -> dict[str, Any]:
        settings = tiling_to_json(self.tiling)
        settings = settings if isinstance(settings, dict) else {"tilings": settings}
        return {**super().get_config(), **settings, "axis": self.axis, "penalty": self.penalty}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        names = [name for name in ("low", "high", "tiles", "eta", "ramp", "thresholds") if name in config]
        settings = {name: config.pop(name) for name in names}
        return cls.from_tiling(_from_config(config.pop("tilings", settings)), **config)


@keras.saving.register_keras_serializable(package="fuzzy_tiling")
class AutoFTA(Activation):
    """FTA whose bounds set themselves: `fta.rescale`, and then FTA from -4 to 4.

    Its one weight, `state`, changes only in a call with `training=True`, and only while the layer is trainable.
    Masked steps do not count, and the replicas of a distribution strategy share one state.

    Examples
    --------
    >>> import keras
    >>> from fta_keras import AutoFTA
    >>> keras.Sequential([keras.Input((6,)), keras.layers.Dense(64), AutoFTA(20)]).output_shape
    (None, 1280)
    """

    def __init__(
        self, tiles: int = 20, eta: float | None = None, *, ramp: str = "paper", axis: int = -1, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.tiling, self.axis = fta.Tiling(-AUTO_BOUND, AUTO_BOUND, tiles, eta, ramp=ramp), axis

    def build(self, input_shape: Shape) -> None:
        self.state = self.add_weight((2,), "zeros", self._wide_dtype, trainable=False, autocast=False, name="state")

    def _has_side_effects(self) -> bool:
        return True

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        z, state = self._take(inputs, mask), keras.ops.convert_to_tensor(self.state)
        training = bool(training and self.trainable)
        scaled, state = rescale_in_layer(self, z, state, training=training, mask=spread_mask(mask, z))
        if state is not None:
            self.state.assign(state)
        return self._activate(scaled)

    def get_config(self) -> dict[str, Any]:
        settings = {name: getattr(self.tiling, name) for name in ("tiles", "eta", "ramp")}
        return {**super().get_config(), **settings, "axis": self.axis}


@keras.saving.register_keras_serializable(package="fuzzy_tiling")
class FTALinear(Tiled, keras.layers.Dense):  # type: ignore[misc]
    """FTA, then a dense layer, through `fta.linear`: (..., d) gives (..., units).

    It takes the other arguments of `keras.layers.Dense` by name, and `penalty` as `FTA` does. Its kernel has shape
    (d * tiles, units).

    Examples
    --------
    >>> import fta
    >>> import keras
    >>> from fta_keras import FTALinear
    >>> layer = FTALinear(3, fta.Tiling(-3, 3, 12, ramp="continuous"))
    >>> layer(keras.Input((64,))).shape, tuple(layer.kernel.shape)
    ((None, 3), (768, 3))
    """

    def __init__(
        self, units: int, tiling: Tilings, use_bias: bool = True, *, penalty: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(units, use_bias=use_bias, **kwargs)
        refuse_as_activation(self.activation, self)
        self.tiling, self.penalty = frozen(tiling), read_number("penalty", penalty, 0)

    def build(self, input_shape: Shape) -> None:
        units = input_shape[-1]
        if units is None:
            raise ValueError(f"FTALinear needs to know the size of the last axis, but inputs have shape {input_shape}.")
        super().build((*input_shape[:-1], feature_count(self.tiling, units)))
        self.input_spec = keras.InputSpec(min_ndim=2, axes={-1: units})

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        kernel = self._computed(self.kernel)
        bias = self._computed(self.bias) if self.use_bias else None
        return self.activation(self._computed(fta.linear(self._take(inputs, mask), self.tiling, kernel, bias)))

    def quantize(self, mode: str | None = None, type_check: bool = True, *args: Any, **kwargs: Any) -> None:
        """Quantize the kernel, as `Dense` does. The layer then computes every tile's output."""
        super().quantize(mode, type_check and type(self) is not FTALinear, *args, **kwargs)

    def quantized_call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        features = self._activate(self._take(inputs, mask))
        return self._computed(super().quantized_call(features, training=training))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "tiling": tiling_to_json(self.tiling), "penalty": self.penalty}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return super().from_config({**config, "tiling": _from_config(config["tiling"])})
