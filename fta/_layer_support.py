"""What the project's adapters and learners need beyond the public names. It is the only private module they import."""

from dataclasses import asdict
from typing import Any

from fta._arrays import Array, Namespace, namespace_of, traceable
from fta._arrays.list_dispatch import lists_of
from fta._kernels import enabled as kernels_enabled
from fta._tiles.listeners import listening
from fta._tiles.moved import MovedTiling
from fta._tiles.rescale import AUTO_BOUND
from fta._tiles.settings import MAX_TILES, MAX_UNIT_TILES, read_decimal, read_per_unit
from fta._tiles.tables import Tables
from fta._tiles.tiling import PerUnit, Tiling, Tilings, each_tiling
from fta._training import rescale_in_layer
from fta._updates.groups import Group, check_rule, one_number
from fta._updates.network import History, check_settings, network_step
from fta._updates.network_td import TDHistory, network_td_step
from fta._updates.rule_base import StepRule

__all__ = [
    "AUTO_BOUND",
    "MAX_TILES",
    "MAX_UNIT_TILES",
    "Array",
    "Group",
    "History",
    "MovedTiling",
    "Namespace",
    "PerUnit",
    "StepRule",
    "TDHistory",
    "Tables",
    "Tilings",
    "check_rule",
    "check_settings",
    "double_tables",
    "each_tiling",
    "feature_count",
    "frozen",
    "keep_on_torch_device",
    "kernels_enabled",
    "listening",
    "lists_of",
    "namespace_of",
    "network_step",
    "network_td_step",
    "one_number",
    "read_decimal",
    "read_per_unit",
    "rescale_in_layer",
    "tiling_from_json",
    "tiling_to_json",
    "traceable",
]

MovedTiling.__module__ = __name__  # Pickles name this path, which stays.


def feature_count(tiling: Tilings, in_features: int) -> int:
    return sum(each.out_features(in_features) for each in each_tiling(tiling))


def frozen(tiling: Tilings) -> Tilings:
    """A checked, hashable form of `tiling`, for a layer to keep."""
    return tiling if isinstance(tiling, Tiling) else each_tiling(tiling)


def double_tables(tiling: Tiling) -> Tables:
    """The tiling's tables in float64."""
    return tiling._double


def tiling_to_json(tiling: Tilings) -> Any:
    """A tiling's settings as a dict, or several tilings' as a list of them."""
    return asdict(tiling) if isinstance(tiling, Tiling) else [asdict(each) for each in tiling]


def tiling_from_json(settings: Any) -> Any:
    """The inverse of `tiling_to_json`."""
    if not isinstance(settings, dict):
        return tuple(map(tiling_from_json, settings))
    return (MovedTiling if "thresholds" in settings else Tiling)(**settings)


def keep_on_torch_device(tiling: Tilings, device: Any) -> None:
    """Copy a tiling's constants to a `torch.device` ahead of torch.compile."""
    from fta._arrays.torch import keep_on

    for each in each_tiling(tiling):
        for tables in [each._single] if device.type == "mps" else [each._single, each._double]:  # MPS has no float64.
            for constant in tables.constants():
                keep_on(constant, device)
