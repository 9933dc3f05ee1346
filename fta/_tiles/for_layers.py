"""What a framework's layer needs to know of its tilings."""

from typing import Any

from fta._tiles.choice import dense_layer_is_quickest
from fta._tiles.tables import Tables
from fta._tiles.tiling import Tiling, Tilings, each_tiling


def feature_count(tiling: Tilings, in_features: int) -> int:
    return sum(each.out_features(in_features) for each in each_tiling(tiling))


def multiplies_densely(tiling: Tilings, inputs: int, outputs: int) -> bool:
    """Whether an eager layer should multiply all of FTA's outputs itself, instead of calling `linear`."""
    tiles = window = 0
    for each in each_tiling(tiling):
        tiles, window = tiles + each.tiles, window + each._single.window
    return dense_layer_is_quickest(inputs, tiles, window, outputs)


def frozen(tiling: Tilings) -> Tilings:
    """A checked, hashable form of `tiling`, for a layer to keep."""
    return tiling if isinstance(tiling, Tiling) else each_tiling(tiling)


def double_tables(tiling: Tiling) -> Tables:
    """The tiling's tables in float64."""
    return tiling._double


def keep_on_torch_device(tiling: Tilings, device: Any) -> None:
    """Copy a tiling's constants to a `torch.device` ahead of torch.compile."""
    from fta._arrays.torch import keep_on

    for each in each_tiling(tiling):
        for tables in [each._single] if device.type == "mps" else [each._single, each._double]:  # MPS has no float64.
            for constant in tables.constants():
                keep_on(constant, device)
