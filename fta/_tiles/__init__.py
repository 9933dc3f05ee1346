"""The Fuzzy Tiling Activation. Read definition.py first: everything else prepares it, or gets its bits sooner.

Making a `Tiling` (tiling.py) reads its settings as exact numbers (settings.py), rounds each tile's breakpoints once
(breakpoints.py), and tabulates the definition between them (cells.py, aligned.py, tables.py).

A call of `activate` (activation.py) or `linear` (linear.py) puts the units last (layout.py), chooses a method
(choice.py), and runs it (methods.py, or the optional kernels/).

The toolkit stands on those: active.py, penalty.py, radial.py, measures.py, and for checking bounds
diagnosis.py, plot.py and watch.py, which hears of each call through listeners.py.

tf1_jumps.py is a tiling that jumps where the authors' TensorFlow 1 code does, and for_layers.py serves the adapters.
"""

from fta._tiles.for_layers import double_tables, feature_count, frozen, keep_on_torch_device, multiplies_densely
from fta._tiles.listeners import listening
from fta._tiles.settings import MAX_TILES, MAX_UNIT_TILES, read_decimal, read_per_unit
from fta._tiles.tf1_jumps import MovedTiling
from fta._tiles.tiling import PerUnit, Tilings, each_tiling

__all__ = [
    "MAX_TILES",
    "MAX_UNIT_TILES",
    "MovedTiling",
    "PerUnit",
    "Tilings",
    "double_tables",
    "each_tiling",
    "feature_count",
    "frozen",
    "keep_on_torch_device",
    "listening",
    "multiplies_densely",
    "read_decimal",
    "read_per_unit",
]
