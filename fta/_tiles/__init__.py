"""The Fuzzy Tiling Activation. Read definition.py first: everything else prepares it, or gets its bits sooner.

Making a `Tiling` (tiling.py) reads its settings as exact numbers (settings.py), rounds each tile's breakpoints once
(breakpoints.py), and tabulates the definition between them (cells.py, tables.py).

A call of `activate` (activation.py) or `linear` (linear.py) puts the units last (layout.py), chooses a method
(choice.py), and runs it (methods.py, or the optional `fta._kernels`).

The toolkit stands on those: active.py, penalty.py, radial.py, rescale.py, measures.py, and for checking bounds
diagnosis.py, plot.py and watch.py, which hears of each call through listeners.py.
"""
