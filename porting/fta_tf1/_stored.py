"""What pickles of version 0.1.0 need. They hold the steps themselves, where later ones hold them as plain data."""

import sys
from typing import Any

from fta_tf1._steps import step_to_json


def keep_former_names() -> None:
    module = vars(sys.modules["fta_tf1._numpy"])
    module["Function"] = module["NumpyNetwork"]


def upgraded_activation(state: dict[str, Any]) -> dict[str, Any]:
    if "steps" in state:
        return state
    kept = {key: value for key, value in state.items() if key not in ("_first", "_last")}
    return kept | {"steps": list(map(step_to_json, (*state["_first"], state["_last"])))}


def upgraded_network(state: dict[str, Any]) -> dict[str, Any]:
    return state if "json" in state else {"weights": state["weights"], "json": state["network"].to_json()}
