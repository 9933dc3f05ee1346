"""The Fuzzy Tiling Activation as Flax Linen layers."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import linen as nn

import fta
from fta._auto_scale import AUTO_BOUND
from fta._tiles import Tilings, each_tiling, feature_count, frozen
from fta_flax._calls import dense, rescaled

__all__ = ["FTA", "AutoFTA", "FTALinear"]

# Linen makes a module again on every `apply`.
_remembered = lru_cache(maxsize=128, typed=True)(fta.Tiling)


class FTA(nn.Module):
    """The Fuzzy Tiling Activation: (..., d) gives (..., d * tiles). It has no variables and needs no input size.

    The arguments are those of `fta.Tiling`, and the `axis` of the units.

    Examples
    --------
    >>> import jax.numpy as jnp
    >>> from fta_flax.linen import FTA
    >>> FTA(-3, 3, 12, ramp="continuous").apply({}, jnp.zeros((32, 64))).shape
    (32, 768)
    """

    low: Any
    high: Any
    tiles: int
    eta: Any = None
    ramp: str = "paper"
    axis: int = -1
    _further: tuple[fta.Tiling, ...] = ()
    _first: fta.Tiling | None = None  # Only a subclass of Tiling, which holds more than the settings above.

    def __post_init__(self) -> None:
        settings = (self.low, self.high, self.tiles, self.eta)
        make = _remembered if all(isinstance(setting, Hashable) for setting in settings) else fta.Tiling
        tiling = make(*settings, ramp=self.ramp)
        self.low, self.high, self.eta = tiling.low, tiling.high, None if self.eta is None else tiling.eta
        super().__post_init__()

    @classmethod
    def from_tiling(cls, tiling: Tilings, **kwargs: Any) -> Self:
        """The layer for a tiling, or for a tuple of them. It takes `axis` and `name`."""
        first, *further = each_tiling(tiling)
        settings = first.low, first.high, first.tiles, first.eta, first.ramp
        return cls(*settings, _further=tuple(further), _first=None if type(first) is fta.Tiling else first, **kwargs)

    @property
    def tiling(self) -> Tilings:
        first = self._first or _remembered(self.low, self.high, self.tiles, self.eta, ramp=self.ramp)
        return (first, *self._further) if self._further else first

    def __call__(self, z: Any) -> jax.Array:
        return fta.activate(jnp.asarray(z), self.tiling, axis=self.axis)


class AutoFTA(nn.Module):
    """FTA whose bounds set themselves: `fta.rescale`, and then FTA from -4 to 4.

    Its state is in the collection "batch_stats". As for `linen.BatchNorm`, give `use_running_average` here or in the
    call: True freezes the state. `axis_name` names the axis of `pmap` or `shard_map` whose replicas share it, and
    places where the call's `mask` is false do not count.

    Examples
    --------
    >>> import jax
    >>> import jax.numpy as jnp
    >>> from fta_flax.linen import AutoFTA
    >>> layer, z = AutoFTA(20, use_running_average=False), jnp.full((32, 64), 3.0)
    >>> out, changed = layer.apply(layer.init(jax.random.key(0), z), z, mutable="batch_stats")
    >>> out.shape, changed["batch_stats"]["state"].tolist()
    ((32, 1280), [1.0, 9.0])
    """

    tiles: int = 20
    eta: float | None = None
    ramp: str = "paper"
    axis: int = -1
    use_running_average: bool | None = None
    axis_name: Any = None

    def __post_init__(self) -> None:
        _remembered(-AUTO_BOUND, AUTO_BOUND, self.tiles, self.eta, ramp=self.ramp)  # Refuse bad settings now.
        super().__post_init__()

    @property
    def tiling(self) -> fta.Tiling:
        return _remembered(-AUTO_BOUND, AUTO_BOUND, self.tiles, self.eta, ramp=self.ramp)

    @nn.compact
    def __call__(self, z: Any, use_running_average: bool | None = None, *, mask: Any = None) -> jax.Array:
        frozen_state = nn.merge_param("use_running_average", self.use_running_average, use_running_average)
        training = not (frozen_state or self.is_initializing())
        variable = self.variable("batch_stats", "state", jnp.zeros, 2)
        scaled, state = rescaled(self, z, variable.value, training, mask)
        if state is not None:
            variable.value = state
        return fta.activate(scaled, self.tiling, axis=self.axis)


class FTALinear(nn.Module):
    """FTA, then a dense layer, through `fta.linear`: (..., d) gives (..., features).

    The other arguments are those of `linen.Dense`. Its kernel has shape (d * tiles, features).

    Examples
    --------
    >>> import fta
    >>> import jax
    >>> import jax.numpy as jnp
    >>> from fta_flax.linen import FTALinear
    >>> layer = FTALinear(3, fta.Tiling(-3, 3, 12, ramp="continuous"))
    >>> variables = layer.init(jax.random.key(0), jnp.zeros((1, 64)))
    >>> variables["params"]["kernel"].shape
    (768, 3)
    """

    features: int
    tiling: Tilings
    use_bias: bool = True
    dtype: Any = None
    param_dtype: Any = jnp.float32
    kernel_init: Any = nn.initializers.lecun_normal()
    bias_init: Any = nn.initializers.zeros

    @nn.compact
    def __call__(self, z: Any) -> jax.Array:
        shape = (feature_count(self.tiling, jnp.shape(z)[-1]), self.features)
        kernel = self.param("kernel", self.kernel_init, shape, self.param_dtype)
        bias = self.param("bias", self.bias_init, shape[1:], self.param_dtype) if self.use_bias else None
        return dense(z, frozen(self.tiling), kernel, bias, self.dtype)
