"""State dicts of other FTA implementations, which store their tiles' left edges."""

from typing import Any

import numpy as np
import torch

from fta._tiles import Tilings, double_tables, each_tiling

_NAMES = ("c", "_c", "c_mat")


def take_foreign_edges(state_dict: dict[str, Any], prefix: str, tiling: Tilings) -> list[str]:
    """Remove stored edges from `state_dict`, and describe those that are not this tiling's."""
    complaints = []
    for key in [prefix + name for name in _NAMES if prefix + name in state_dict]:
        stored = torch.as_tensor(state_dict.pop(key))
        if not _agree(stored, tiling):
            values = np.unique(_on_host(stored))
            span = f" from {values[0]:g} to {values[-1]:g}" if len(values) else ""
            complaints.append(
                f"\"{key}\" holds another implementation's tile edges, and they are not this layer's: the checkpoint "
                f"has {len(values)} left edges{span}, but the layer has {tiling!r}."
            )
    return complaints


def _on_host(stored: torch.Tensor) -> Any:
    return stored.cpu().double().numpy(force=True)  # Some devices have no float64.


def _agree(stored: torch.Tensor, tiling: Tilings) -> bool:
    edges = np.concatenate([double_tables(each).edges.host[..., :-1] for each in each_tiling(tiling)], axis=-1)
    if stored.numel() == 0 or stored.numel() % edges.size:
        return False
    # Edges were summed in float32, and may have been cast to half precision since.
    eps = max(torch.finfo(stored.dtype).eps if stored.is_floating_point() else 0, 2.0**-19)
    rows = _on_host(stored).reshape(-1, edges.size)
    return bool(np.all(np.abs(rows - edges.reshape(-1)) <= eps * np.abs(edges).max()))
