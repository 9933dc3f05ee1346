"""The settings of the authors' `FTA` class, read back from the operations that it put in a graph."""

import json
from typing import Any

import numpy as np

from fta_tf1._graph.layers import as_typed
from fta_tf1._graph.nodes import Graph
from fta_tf1._graph.patterns import match

COLLECTION = "fta_tf1.activations"
"""Where `fta_tf1.FTA` notes its settings in a graph, since its operations are not the authors'."""

_FIRST = [("Relu", "z"), ("Tanh", "z"), ("Sigmoid", "z"), ("Sin", "z"), ("Maximum", ("Minimum", "z")), "z"]
_UNITS = ("Reshape", "first", "#shape")
_DISTANCE = ("Add", ("Relu", ("Sub", "#edges", _UNITS)), ("Relu", ("Sub", ("Sub", _UNITS, "#width"), "#edges")))
_FUZZY = ("Add", ("Mul", ("Cast", ("LessEqual", _DISTANCE, "#eta")), _DISTANCE), ("Cast", ("Greater", _DISTANCE)))
_TILES = ("Sub", "#one", [_FUZZY, ("Sign", _DISTANCE)])
_RADIAL = ("Exp", ("RealDiv", ("Neg", ("Square", ("Sub", "#edges", _UNITS))), "#eta"))
_ACTIVATION = ("Reshape", [("Mul", _TILES, "#strength"), _TILES, _RADIAL])


def tiling_at(graph: Graph, tensor: str) -> tuple[dict[str, Any], str] | None:
    """The settings and the input of the activation that gives this tensor. The extra key "radial" stands for RBF."""
    if COLLECTION in graph.meta.collection_def:
        for note in map(json.loads, graph.meta.collection_def[COLLECTION].bytes_list.value):
            if (output := note["output"].removesuffix(":0")) in graph.nodes and graph.origin(output) == tensor:
                return note["settings"], note["input"].removesuffix(":0")
    if not (found := match(graph, _ACTIVATION, tensor)):
        return None
    edges, first = graph.value(found["#edges"]), match(graph, _FIRST, found["first"]) or {}
    function = next((op.lower() for op in ("Relu", "Tanh", "Sigmoid", "Sin") if op in first), "linear")
    settings = {"radial": "Exp" in found, "actfunctypeFTA": "clip" if "Maximum" in first else function}
    settings["n_tiles"] = edges.shape[-1]
    if edges.ndim == 1:
        low, high = _range_of(edges)
        eta = as_typed(graph.value(found["#eta"])) if "#eta" in found else 0.0
        settings |= {"n_tilings": 1, "fta_input_min": low, "fta_input_max": high, "fta_eta": eta}
    else:
        settings |= {"n_tilings": len(edges), "drawn_bounds": [-as_typed(row[0]) for row in edges]}
        settings["individual_tiling"] = len(graph.value(found["#shape"])) == 3
    return settings, first["z"]


def _range_of(edges: Any) -> tuple[float, float]:
    """The graph has only the left edges, in float32. The upper bound is the shortest decimal that gives those."""
    low, tiles = as_typed(edges[0]), len(edges)
    about = low + (float(edges[-1]) - low) * tiles / max(tiles - 1, 1)
    for high in (-low, *(round(about, digits) for digits in range(12))):
        if np.array_equal(np.linspace(low, high, tiles, endpoint=False).astype(np.float32), edges):
            return low, high
    return low, about
