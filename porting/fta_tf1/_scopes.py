"""Choosing one of the networks in a checkpoint."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fta_tf1._steps import Weights

Variables = dict[str, NDArray[Any]]

OTHERWISE = (
    "For another architecture, fta_tf1.original(path) runs the saved graph, from which fta_conformance.copy_weights "
    "fills a model of your own, and fta_tf1.read_variables(path) gives the variables by name."
)
LAYERS, PARTS = ("dense", "dense_1", "dense_2"), ("kernel", "bias")
WEIGHT_NAMES = tuple(f"{layer}/{part}" for layer in LAYERS for part in PARTS)


def scopes_of(variables: Variables) -> list[str]:
    first = "dense/kernel"
    return [name.removesuffix(first).rstrip("/") for name in variables if f"/{name}".endswith(f"/{first}")]


def role_of(scope: str) -> str:
    """A scope's own name, which a target network shares with its online network."""
    return scope.rpartition("/")[2].removeprefix("target_")


def is_target(scope: str) -> bool:
    return any(part.startswith("target_") for part in scope.split("/"))


def weight_names(scope: str) -> list[str]:
    return [f"{scope}/{name}" if scope else name for name in WEIGHT_NAMES]


def choose_scope(variables: Variables, agent: str, scope: str | None) -> str:
    """The scope that was asked for, or else that of the online network which acts."""
    scopes = scopes_of(variables)
    if not scopes:
        raise ValueError(
            f"The checkpoint has no dense/kernel. Its variables begin {list(variables)[:6]}. For three dense layers "
            f"under other names, give those with names= or --names. {OTHERWISE}"
        )
    listing = ", ".join(map(repr, scopes))
    if scope is not None:
        if scope.rstrip("/") not in scopes:
            raise ValueError(f"The checkpoint has no network in scope {scope!r}. Its scopes are {listing}.")
        return scope.rstrip("/")
    online = [each for each in scopes if not is_target(each)]
    if "actor" in online and ("DDPG" in agent or not agent):
        return "actor"
    if "DDPG" not in agent and agent and agent in online:
        return agent
    if len(online) == 1:
        return online[0]
    raise ValueError(f"It is not clear which network to take. Choose with scope= or --scope from {listing}.")


def weights_in(variables: Variables, scope: str) -> Weights:
    """The three dense layers that each of the authors' networks has. Anything else with weights is an error."""
    prefix = f"{scope}/" if scope else ""
    others = tuple(f"{each}/" for each in scopes_of(variables) if each != scope and each.startswith(prefix))
    found = {
        name.removeprefix(prefix): value
        for name, value in variables.items()
        if name.startswith(prefix) and not name.startswith(others) and not _is_optimizer_state(name, variables)
    }
    if {name: value.ndim for name, value in found.items()} != dict(zip(WEIGHT_NAMES, (2, 1) * 3, strict=True)):
        shapes = ", ".join(f"{name} {value.shape}" for name, value in found.items())
        raise ValueError(f"Scope {scope!r} is not the authors' three dense layers: it holds {shapes}. {OTHERWISE}")
    single = {name: value.astype(np.float32) for name, value in found.items()}
    return [(single[f"{layer}/kernel"], single[f"{layer}/bias"]) for layer in LAYERS]


def owner_of(name: str, variables: Variables) -> str | None:
    """The variable that this is a slot of. A slot is named after it, under the scope that made the optimizer."""
    parts = name.split("/")[:-1]
    return next((owner for start in range(len(parts)) if (owner := "/".join(parts[start:])) in variables), None)


def _is_optimizer_state(name: str, variables: Variables) -> bool:
    """A slot, or a counter, which has no axis."""
    return variables[name].ndim == 0 or owner_of(name, variables) is not None
