"""From what a saved graph shows to a network, refusing any setting that says otherwise."""

from typing import Any

import numpy as np

from fta_tf1._architecture import Architecture, tiles_by_name
from fta_tf1._graph.network import SavedNetwork
from fta_tf1._scopes import OTHERWISE, Variables, role_of
from fta_tf1._settings import Settings, read_bounds
from fta_tf1._steps import Dense, Elementwise, Network, Scale, Step, Tile
from fta_tf1._translation import bound_choices, translate


def network_of(saved: SavedNetwork, variables: Variables, settings: Settings, scope: str) -> Network:
    if saved.ending[:1] == [Elementwise("tanh")]:
        bound = saved.ending[-1].factors if isinstance(saved.ending[-1], Scale) else (1.0,)
        settings = _agreed(saved, settings, {"actionBound": list(bound)})
    if saved.steps is None:  # The settings have to say what the graph does. It is run to check them.
        if not settings.given:
            raise ValueError(
                f"The network in {saved.path} is not built as the authors', so give its settings. {OTHERWISE}"
            )
        return Architecture(variables, settings, scope).network()

    _agreed(saved, settings, _shown_by_layers(saved.steps, scope))
    _check_name(saved, settings, [each for each in saved.steps if isinstance(each, dict)], scope)
    steps: list[Step] = []
    for step in saved.steps:
        if isinstance(step, dict):  # The authors' class keeps only the penalty of its latest call.
            steps = [Tile(each.tiling, penalty=0.0) if isinstance(each, Tile) else each for each in steps]
            steps += _activation(saved, settings, step)
        else:
            steps.append(step)
    return Network(saved.states, (*steps, *saved.ending))


def _shown_by_layers(steps: list[Any], scope: str) -> dict[str, Any]:
    first, second, _ = (step for step in steps if isinstance(step, Dense))
    shown: dict[str, Any] = {"n_h1": first.outputs, "n_h2": second.outputs}
    if (hidden := {step.function for step in steps if isinstance(step, Elementwise)}) in ({"relu"}, {"tanh"}):
        shown["usetanh"] = hidden == {"tanh"}
    if role_of(scope) == "actor":
        shown["sparseactor"] = any(isinstance(step, dict) for step in steps)
    return shown


def _check_name(saved: SavedNetwork, settings: Settings, tilings: list[dict[str, Any]], scope: str) -> None:
    name = settings.text("name")
    other_kind = bool(name) and any(tiling["radial"] != ("RBF" in name) for tiling in tilings)
    if other_kind or (role_of(scope) != "actor" and tiles_by_name(name) not in (None, bool(tilings))):
        shown = ("RBF" if tilings[0]["radial"] else "FTA") if tilings else "no tiling"
        raise ValueError(f"The settings have name={name!r}, but in {saved.path} the network {scope!r} has {shown}.")


def _activation(saved: SavedNetwork, settings: Settings, shown: dict[str, Any]) -> list[Step]:
    settings, bounds = _agreed(saved, settings, shown), None
    if "drawn_bounds" in shown:
        # The graph holds each bound in float32, but the run made its edges from the settings' float64.
        choices = bound_choices(settings) if "fta_input_max" in settings else shown["drawn_bounds"]
        exact = {np.float32(choice): choice for choice in choices}
        if not exact.keys() >= set(map(np.float32, shown["drawn_bounds"])):
            raise ValueError(
                f"{saved.path} holds tilings with the bounds {shown['drawn_bounds']}, which "
                f"fta_input_max={list(choices)} cannot give. Are the settings from another run?"
            )
        bounds = tuple(exact[np.float32(bound)] for bound in shown["drawn_bounds"])
    activation = translate(settings, "RBF" if shown["radial"] else "FTA", bounds)
    return [*activation.first, activation.last]


def _agreed(saved: SavedNetwork, settings: Settings, shown: dict[str, Any]) -> Settings:
    """The settings, with the graph's values for those that they leave out."""
    if wrong := [key for key, value in shown.items() if key in settings and not _same(settings, key, value)]:
        given, found = (", ".join(f"{key}={values[key]!r}" for key in wrong) for values in (settings.values, shown))
        raise ValueError(
            f"The settings have {given}, but the graph in {saved.path} has {found}. Correct them, or leave them out "
            "to take the graph's."
        )
    return settings.with_values(shown | settings.values)


def _same(settings: Settings, key: str, shown: Any) -> bool:
    if isinstance(shown, bool):
        return settings.flag(key) == shown
    if isinstance(shown, str):
        return settings.text(key) == shown
    if np.ndim(settings.values[key]) and not isinstance(shown, list):
        return False
    given = read_bounds(key, settings.values[key]) if isinstance(shown, list) else [settings.number(key)]
    return (len(given) == np.size(shown) or 1 in (len(given), np.size(shown))) and np.allclose(given, shown, 1e-6, 0)
