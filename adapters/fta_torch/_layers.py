"""Layers that hold settings and weights, and call the core."""

from collections.abc import Callable
from typing import Any, NoReturn, Self, cast

import torch
from torch import Tensor, fx, nn

import fta
from fta._auto_scale import AUTO_BOUND, rescale_in_layer
from fta._tiles import PerUnit, Tilings, feature_count, frozen, keep_on_torch_device, multiplies_densely
from fta_torch._foreign import take_foreign_edges
from fta_torch._fx import as_one_node
from fta_torch._stored_tiling import record_tiling, warn_of_another_tiling
from fta_torch._transformers import InitializedWhenMissing


class _Tiled(nn.Module):
    tiling: Tilings

    def _prepare(self, device: torch.device | str) -> None:
        # The tiling's constants are no buffers, so that no cast rounds them and no state dict holds them.
        keep_on_torch_device(self.tiling, torch.device(device))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._prepare(fn(torch.empty(0)).device)
        return super()._apply(fn, recurse)  # type: ignore[no-untyped-call,no-any-return]

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        record_tiling(destination, prefix, self.tiling)
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any) -> None:
        metadata = arguments[0]
        warn_of_another_tiling(metadata, prefix, self.tiling)
        super()._load_from_state_dict(state_dict, prefix, *arguments)

    def __prepare_scriptable__(self) -> NoReturn:
        raise NotImplementedError(
            "torch.jit.script cannot compile the layers of fta_torch. "
            "Use torch.export.export(model, (example,)) to save a model that runs without Python."
        )


class FTA(_Tiled):
    """The Fuzzy Tiling Activation: (..., d) gives (..., d * tiles). It has no parameters and needs no input size.

    The arguments are those of `fta.Tiling`, and the `axis` of the units.

    Examples
    --------
    >>> from torch import nn
    >>> import torch
    >>> from fta_torch import FTA
    >>> model = nn.Sequential(nn.LayerNorm(64, elementwise_affine=False), FTA(-3, 3, 12, ramp="continuous"))
    >>> model(torch.zeros(32, 64)).shape
    torch.Size([32, 768])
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
        super().__init__()
        self.tiling = fta.Tiling(low, high, tiles, eta, ramp=ramp)
        self.axis = axis

    @classmethod
    def from_tiling(cls, tiling: Tilings, *, axis: int = -1) -> Self:
        """The layer for a tiling, or for a tuple of them."""
        layer = cls(0, 1, 1, axis=axis)
        layer.tiling = frozen(tiling)
        layer._prepare("cpu")
        return layer

    def forward(self, z: Tensor) -> Tensor:
        if isinstance(z, fx.Proxy):
            return cast(Tensor, as_one_node(self, z))
        return fta.activate(z, self.tiling, axis=self.axis)

    def extra_repr(self) -> str:
        if not isinstance(self.tiling, fta.Tiling):
            return f"tiling={self.tiling!r}, axis={self.axis}"
        settings = [f"{name}={getattr(self.tiling, name)!r}" for name in ("low", "high", "tiles", "eta", "ramp")]
        return ", ".join([*settings, f"axis={self.axis}"])

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any) -> None:
        error_messages = arguments[-1]
        error_messages += take_foreign_edges(state_dict, prefix, self.tiling)
        super()._load_from_state_dict(state_dict, prefix, *arguments)


class AutoFTA(InitializedWhenMissing):
    """FTA whose bounds set themselves: `fta.rescale`, and then `FTA(-4, 4, tiles, eta)`.

    Training mode updates the buffer `running_state`, and `eval()` freezes it. No cast to half precision rounds it.

    The replicas of a DistributedDataParallel or FSDP model share one state, so each must call the layer equally often
    in training. Pass `process_group` to name the processes that share it yourself, as for `nn.SyncBatchNorm`.

    Examples
    --------
    >>> import torch
    >>> from fta_torch import AutoFTA
    >>> layer = AutoFTA(20)
    >>> layer(torch.full((32, 64), 100.0)).shape, layer.running_state
    (torch.Size([32, 1280]), tensor([1.0000e+00, 1.0000e+04]))
    """

    running_state: Tensor
    process_group: Any = None

    def __init__(
        self,
        tiles: int = 20,
        eta: float | None = None,
        *,
        ramp: str = "paper",
        axis: int = -1,
        process_group: Any = None,
    ) -> None:
        super().__init__()
        self.process_group = process_group
        self.activation = FTA(-AUTO_BOUND, AUTO_BOUND, tiles, eta, ramp=ramp, axis=axis)
        # Stable-Baselines3 copies the buffers named running_* to its target networks.
        self.register_buffer("running_state", torch.zeros(2, dtype=torch.float32))

    @property
    def tiling(self) -> Tilings:
        return self.activation.tiling

    def reset_parameters(self) -> None:
        """Forget the scale."""
        self.running_state.zero_()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        before = self.running_state
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        if self.running_state.element_size() < 4:
            self.running_state = before.to(self.running_state.device)
        return self

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any) -> None:
        key, error_messages = prefix + "running_state", arguments[-1]
        stored = state_dict.get(key)
        if isinstance(stored, Tensor) and stored.element_size() < 4:
            state_dict[key] = stored.float()  # With `assign=True`, the buffer takes its dtype.
            if not (stored.is_meta or stored.isfinite().all()):
                error_messages.append(f'"{key}" is not finite: {stored.dtype} cannot hold it. Save it in float32.')
        super()._load_from_state_dict(state_dict, prefix, *arguments)

    def _replicas(self) -> Any:
        if self.process_group is None and getattr(self, "_is_fsdp_managed_module", False):
            return torch.distributed.group.WORLD
        return self.process_group

    def forward(self, z: Tensor) -> Tensor:
        if isinstance(z, fx.Proxy):
            return cast(Tensor, as_one_node(self, z))
        scaled, state = rescale_in_layer(self, z, self.running_state, training=self.training, replicas=self._replicas())
        out: Tensor = self.activation(scaled)
        if state is not None and state.dtype == self.running_state.dtype:
            self.running_state.copy_(state)
        elif state is not None:  # FSDP casts buffers to half precision without calling `_apply`.
            self.running_state = state
        return out


class FTALinear(_Tiled, InitializedWhenMissing):
    """FTA, then a dense layer, through `fta.linear`: (..., in_features) gives (..., out_features).

    `weight` and `bias` have the shapes and initial values of `nn.Linear(in_features * tiles, out_features)`.

    Examples
    --------
    >>> import fta
    >>> import torch
    >>> from fta_torch import FTALinear
    >>> layer = FTALinear(64, 3, fta.Tiling(-3, 3, 12, ramp="continuous"))
    >>> layer.weight.shape, layer(torch.zeros(32, 64)).shape
    (torch.Size([3, 768]), torch.Size([32, 3]))
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        tiling: Tilings,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features, self.tiling = in_features, out_features, frozen(tiling)
        dense = nn.Linear(feature_count(tiling, in_features), out_features, bias, device, dtype)
        self.weight, self.bias = dense.weight, dense.bias
        self._prepare(self.weight.device)

    reset_parameters = nn.Linear.reset_parameters

    def _initialize(self, tensor: Tensor) -> None:
        bound = feature_count(self.tiling, self.in_features) ** -0.5  # nn.Linear's, for its weight and its bias.
        nn.init.uniform_(tensor, -bound, bound)

    def forward(self, z: Tensor) -> Tensor:
        if isinstance(z, fx.Proxy):
            return cast(Tensor, as_one_node(self, z))
        weight = self.weight
        if (
            not (torch.compiler.is_compiling() or torch.jit.is_tracing())  # type: ignore[attr-defined,no-untyped-call]
            and z.dtype == weight.dtype
            and z.shape[-1:] == (self.in_features,)
            and multiplies_densely(self.tiling, z.numel(), self.out_features)
        ):
            return nn.functional.linear(fta.activate(z, self.tiling), weight, self.bias)
        out: Tensor = fta.linear(z, self.tiling, weight.T, self.bias)
        device = z.device.type
        if device != "meta" and torch.is_autocast_enabled(device) and out.dtype != torch.float64:
            return out.to(torch.get_autocast_dtype(device))  # Autocast covers a matrix product, but not a gather.
        return out

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, tiling={self.tiling!r}, "
            f"bias={self.bias is not None}"
        )
