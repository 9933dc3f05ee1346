"""The rows on which layers are paired: the user's example, or else rows that are made up to fit the models."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fta_porting.networks.base import Network
from fta_porting.networks.flax import row_widths
from fta_porting.networks.keras import KerasNetwork
from fta_porting.running.traces import ROWS

_OPEN_SIZE = 8  # For an axis, such as time, that a model leaves open.


def pairing_rows(arrays: Sequence[Any]) -> list[Any]:
    """ROWS of them. An example of zeros, as exporters take, shows only its shape, so it is mixed with ones."""
    random = np.random.default_rng(0)
    chosen = np.linspace(0, len(arrays[0]) - 1, ROWS).round().astype(int)
    return [
        x[chosen]
        if np.any(x != x.flat[0])
        else np.where(random.random(x[chosen].shape) < 0.5, x[chosen], x.flat[0] == 0)
        for x in arrays
    ]


def made_up(networks: Sequence[Network]) -> Iterator[tuple[Any, ...]]:
    """Examples that the models might take."""
    random = np.random.default_rng(0)

    def rows(shape: Sequence[int | None], dtype: str = "float32") -> Any:
        full = ROWS, *(size or _OPEN_SIZE for size in shape)
        return random.standard_normal(full, np.float32) if "float" in dtype else np.zeros(full, dtype)

    for network in networks:
        if isinstance(network, KerasNetwork) and network.declared_inputs:
            yield tuple(rows(each.shape[1:], each.dtype) for each in network.model.inputs)
            return
    weights = [values for layer in networks[0].layers for values in layer.read().values()]
    yield from ((rows([width]),) for width in row_widths(weights))
