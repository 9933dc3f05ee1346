"""The constants that only a checkpoint's .meta file holds: drawn bounds, and the bound of DDPG's actor."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fta_tf1._checkpoint import tensorflow
from fta_tf1._settings import warn


class SavedGraph:
    """The graph beside a checkpoint. It is parsed when first needed and never run. Without the file it is empty."""

    def __init__(self, prefix: Path) -> None:
        self.path = Path(f"{prefix}.meta")

    def tiling_bounds(self, scope: str) -> NDArray[np.float32] | None:
        """The authors' class joins a constant row of left edges for each tiling, and subtracts its input from them."""
        for node in self._operations(scope, "Sub"):
            edges = self._inputs(node)[0]
            rows = self._inputs(edges)[:-1] if edges.op == "ConcatV2" else []  # Its last input is the axis.
            if rows and all(row.op == "Const" for row in rows):
                return np.array([-_value_of(row).flat[0] for row in rows], np.float32)
        return None

    def action_bound(self, scope: str) -> NDArray[Any] | None:
        """The constant that multiplies the scope's last tanh."""
        last_tanh = self._operations(scope, "Tanh")[-1:]
        for node in self._operations(scope, "Mul"):
            factors = {factor.op: factor for factor in self._inputs(node)}
            if "Const" in factors and factors.get("Tanh") in last_tanh:
                return _value_of(factors["Const"]).reshape(-1)
        return None

    def _operations(self, scope: str, kind: str) -> list[Any]:
        prefix = f"{scope}/" if scope else ""
        return [node for name, node in self._nodes.items() if node.op == kind and name.startswith(prefix)]

    def _inputs(self, node: Any) -> list[Any]:
        # An input is "name" or "name:output". One that starts with ^ only orders the operations.
        return [self._nodes[name.partition(":")[0]] for name in node.input if not name.startswith("^")]

    @cached_property
    def _nodes(self) -> dict[str, Any]:
        if not self.path.is_file():
            return {}
        saved = tensorflow().compat.v1.MetaGraphDef()
        from google.protobuf.message import DecodeError  # type: ignore[import-untyped]  # It comes with TensorFlow.

        try:
            saved.ParseFromString(self.path.read_bytes())
        except DecodeError:
            saved.Clear()
        nodes = {node.name: node for node in saved.graph_def.node}
        used = {name.lstrip("^").partition(":")[0] for node in nodes.values() for name in node.input}
        if not nodes or not used <= nodes.keys():
            warn(f"{self.path} is damaged, so its constants are not used.")
            return {}
        return nodes


def _value_of(constant: Any) -> NDArray[Any]:
    return np.asarray(tensorflow().make_ndarray(constant.attr["value"].tensor))
