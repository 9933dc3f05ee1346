"""A candidate for FTA in any of its forms: a function, a layer class, or one layer with its own tiling."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from fta_conformance._candidates.given import read_setting
from fta_conformance._reference.activation import Setting
from fta_porting.arrays import is_a

RAMPS = ("paper", "continuous")
_SETTINGS = "low", "high", "tiles", "eta"


@dataclass(frozen=True, eq=False)
class Activation:
    subject: Any
    ramp: str = "paper"
    setting: Setting | None = None
    """The one tiling that the subject has, if it takes `z` alone."""
    device: str = "cpu"

    def __post_init__(self) -> None:
        vars(self)["__qualname__"] = getattr(self.subject, "__qualname__", type(self.subject).__name__)

    @property
    def is_layer(self) -> bool:
        return self.setting is not None or inspect.isclass(self.subject)

    def bind(self, *arguments: Any) -> Callable[[Any], Any]:
        """A function of `z`, for (low, high, tiles, eta)."""
        # Whatever offers no choice of ramp is taken to have the one that the user named.
        options = {"ramp": self.ramp} if self.ramp != "paper" and _takes(self.subject, ramp="") else {}
        if not self.is_layer:
            return lambda z: self.subject(z, *arguments, **options)
        layer: Any = self.subject if self.setting else self.subject(*arguments, **options)
        if is_a(layer, "flax.linen", "Module") and layer.scope is None:
            return lambda z: layer.apply({}, z)
        if is_a(layer, "torch.nn", "Module") and self.device != "cpu":
            layer = copy.deepcopy(layer).to(self.device.replace("gpu", "cuda"))
        return lambda z: layer(z)

    def __call__(self, z: Any, *arguments: Any) -> Any:
        return self.bind(*arguments)(z)


def as_activation(candidate: Any) -> Activation:
    return candidate if isinstance(candidate, Activation) else Activation(candidate)


def _takes(subject: Any, *arguments: Any, **options: Any) -> bool:
    """A framework's `__call__` takes anything, so the method behind it decides."""
    methods = () if inspect.isclass(subject) else ("forward", "call")
    function = next((getattr(subject, name) for name in methods if hasattr(subject, name)), subject)
    try:
        signature = inspect.signature(function)
        signature.bind_partial(*arguments, **options)
    except TypeError:
        return False
    except ValueError:  # Compiled code may have no signature.
        return not options
    return options.keys() <= signature.parameters.keys()


def _own_settings(layer: Any) -> Sequence[Any]:
    holder = getattr(layer, "tiling", layer)
    if not all(hasattr(holder, name) for name in _SETTINGS):
        raise ValueError(
            f"The {type(layer).__name__} does not have the attributes low, high, tiles and eta. "
            "Say what its tiling is, as in --tiling=-20,20,20,2 or tiling=(-20, 20, 20, 2)."
        )
    return [getattr(holder, name) for name in _SETTINGS]


def _read_tiling(settings: Sequence[Any], ramp: str) -> Setting:
    if len(settings) not in (3, 4):
        raise ValueError(f"A tiling is low, high, tiles and perhaps eta, but got {len(settings)} numbers.")
    numbers = [each.item() if getattr(each, "shape", 0) == () else each for each in settings]
    low, high, tiles, eta = numbers if len(numbers) == 4 else [*numbers, None]
    try:
        tiling = read_setting(low, high, tiles, 0 if eta is None else eta, ramp)
    except ValueError as error:
        raise ValueError(f"The candidate's tiling cannot be used: {error}.") from None
    # A float cannot hold a width such as 2/49, so an eta that close to a multiple of half the width means it.
    halves = Fraction(2) if eta is None else 2 * tiling.eta / tiling.width
    return (
        replace(tiling, eta=round(halves) * tiling.width / 2)
        if abs(halves - round(halves)) < Fraction(1, 10**12) * halves
        else tiling
    )


def adapt(candidate: Any, ramp: str | None, tiling: str | Sequence[Any] | None, device: str) -> Activation:
    """Raises ValueError for a layer whose tiling is not known."""
    is_code = inspect.isclass(candidate) or inspect.isroutine(candidate)
    if tiling is None and (is_code or _takes(candidate, "z", *_SETTINGS)):
        return Activation(candidate, ramp or "paper", None, device)
    if inspect.isclass(candidate):
        raise ValueError("A tiling is for a layer that is already made. A class is checked on many tilings.")
    own_ramp = getattr(getattr(candidate, "tiling", candidate), "ramp", None)
    ramp = ramp or (own_ramp if own_ramp in RAMPS else "paper")
    settings = _own_settings(candidate) if tiling is None else tiling.split(",") if isinstance(tiling, str) else tiling
    return Activation(candidate, ramp, _read_tiling(settings, ramp), device)
