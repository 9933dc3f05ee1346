"""NNX layers that hold settings and weights, and call the core."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import nnx

import fta
from fta._auto_scale import AUTO_BOUND
from fta._tiles import PerUnit, Tilings, feature_count, frozen
from fta_flax._calls import dense, rescaled


class FTA(nnx.Module):
    """The Fuzzy Tiling Activation: (..., d) gives (..., d * tiles). It has no state and needs no input size.

    The arguments are those of `fta.Tiling`, and the `axis` of the units.

    Examples
    --------
    >>> import jax.numpy as jnp
    >>> from fta_flax import FTA
    >>> FTA(-3, 3, 12, ramp="continuous")(jnp.zeros((32, 64))).shape
    (32, 768)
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
    ) -> None:
        self.tiling: Tilings = fta.Tiling(low, high, tiles, eta, ramp=ramp)
        self.axis = axis

    @classmethod
    def from_tiling(cls, tiling: Tilings, *, axis: int = -1) -> Self:
        """The layer for a tiling, or for a tuple of them."""
        layer = cls(0, 1, 1, axis=axis)
        layer.tiling = frozen(tiling)
        return layer

    def __call__(self, z: Any) -> jax.Array:
        return fta.activate(jnp.asarray(z), self.tiling, axis=self.axis)


class AutoFTA(nnx.Module):
    """FTA whose bounds set themselves: `fta.rescale`, and then FTA from -4 to 4.

    Its `state` is an `nnx.BatchStat`. As with `nnx.BatchNorm`, `eval()` or `use_running_average=True` freezes it,
    `axis_name` names the axis of `pmap` or `shard_map` whose replicas share it, and places where the call's `mask` is
    false do not count.

    Examples
    --------
    >>> import jax.numpy as jnp
    >>> from fta_flax import AutoFTA
    >>> AutoFTA(20)(jnp.ones((32, 64))).shape
    (32, 1280)
    """

    axis_name: Any = None

    def __init__(
        self,
        tiles: int = 20,
        eta: float | None = None,
        *,
        ramp: str = "paper",
        axis: int = -1,
        use_running_average: bool = False,
        axis_name: Any = None,
    ) -> None:
        self.tiling, self.axis = fta.Tiling(-AUTO_BOUND, AUTO_BOUND, tiles, eta, ramp=ramp), axis
        self.use_running_average, self.axis_name = use_running_average, axis_name
        self.state: Any = nnx.BatchStat(jnp.zeros(2))

    def set_view(self, use_running_average: bool | None = None) -> None:
        """What `nnx.view` calls."""
        if use_running_average is not None:
            self.use_running_average = use_running_average

    def __call__(self, z: Any, use_running_average: bool | None = None, *, mask: Any = None) -> jax.Array:
        training = not (self.use_running_average if use_running_average is None else use_running_average)
        scaled, state = rescaled(self, z, self.state[...], training, mask)
        if state is not None and state.dtype == self.state[...].dtype:
            self.state[...] = state
        elif state is not None:  # It was cast to half precision, which writing into it would keep.
            self.state = self.state.replace(state)
        return fta.activate(scaled, self.tiling, axis=self.axis)


class FTALinear(nnx.Module):
    """FTA, then a dense layer, through `fta.linear`: (..., in_features) gives (..., out_features).

    It takes `use_bias`, `dtype`, `param_dtype`, `kernel_init`, `bias_init` and `rngs` as `nnx.Linear` does. Its kernel
    has shape (in_features * tiles, out_features).

    Examples
    --------
    >>> import fta
    >>> import jax.numpy as jnp
    >>> from flax import nnx
    >>> from fta_flax import FTALinear
    >>> layer = FTALinear(64, 3, fta.Tiling(-3, 3, 12, ramp="continuous"), rngs=nnx.Rngs(0))
    >>> layer.kernel.shape, layer(jnp.zeros((32, 64))).shape
    ((768, 3), (32, 3))
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        tiling: Tilings,
        use_bias: bool = True,
        *,
        dtype: Any = None,
        param_dtype: Any = jnp.float32,
        kernel_init: Any = nnx.initializers.lecun_normal(),  # noqa: B008
        bias_init: Any = nnx.initializers.zeros,
        rngs: nnx.Rngs,
    ) -> None:
        self.in_features, self.out_features, self.tiling = in_features, out_features, frozen(tiling)
        self.use_bias, self.dtype = use_bias, dtype
        shape = (feature_count(tiling, in_features), out_features)
        self.kernel = nnx.Param(kernel_init(rngs.params(), shape, param_dtype))
        self.bias = nnx.Param(bias_init(rngs.params(), shape[1:], param_dtype)) if use_bias else None

    def __call__(self, z: Any) -> jax.Array:
        return dense(z, self.tiling, self.kernel[...], None if self.bias is None else self.bias[...], self.dtype)
