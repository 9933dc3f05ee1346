"""The bounds that a run's settings lack: those that several tilings drew, and that of DDPG's actor."""

from typing import Any

import numpy as np

from fta_tf1._graph import SavedGraph
from fta_tf1._settings import Settings, read_bounds, warn
from fta_tf1._translation import bound_choices, counts, draw_bounds, known_bounds


def drawn_bounds(settings: Settings, graph: SavedGraph, scope: str, draw: int) -> tuple[float, ...]:
    """From the graph, or the settings, or by making the run's draws again. `draw` says which of those, from 0."""
    given = known_bounds(settings)
    if (saved := graph.tiling_bounds(scope)) is not None:
        return _preferring_saved(_as_in_settings(saved, settings, graph), given, "drawn_bounds", graph)
    if given is not None:
        return given
    _, tilings = counts(settings)
    if "seed" not in settings:
        raise ValueError(
            f"The run drew the bounds of its {tilings} tilings at random from {settings.values['fta_input_max']}, and "
            f"the weights do not hold them. Put the run's {graph.path.name} beside the checkpoint, or add its seed to "
            "the settings, or add the bounds in order as the list drawn_bounds."
        )
    seed = settings.number("seed")
    if not (seed.is_integer() and 0 <= seed < 2**32):
        raise ValueError(f"seed must be a whole number from 0 to 2**32 - 1, but got seed={settings.values['seed']!r}.")
    warn(
        f"No {graph.path.name} gives the tilings' bounds, so they are drawn again with seed={int(seed)}. Check that it "
        "is this run's number: all runs of a setting write the same Params.json."
    )
    return draw_bounds(settings, int(seed), draw)


def _as_in_settings(saved: Any, settings: Settings, graph: SavedGraph) -> tuple[float, ...]:
    """The graph holds each bound in float32, but the run made its edges from the settings' float64."""
    choices = bound_choices(settings) if "fta_input_max" in settings else read_bounds("bounds", saved)
    exact = {np.float32(choice): choice for choice in choices}
    if len(saved) != counts(settings)[1] or not exact.keys() >= set(saved):
        raise ValueError(
            f"{graph.path} holds tilings with the bounds {saved}, which n_tilings={counts(settings)[1]} and "
            f"fta_input_max={list(choices)} cannot give. Are the settings from another run?"
        )
    return tuple(exact[bound] for bound in saved)


def action_bound(settings: Settings, graph: SavedGraph, scope: str, given: Any, actions: int) -> tuple[float, ...]:
    """From the caller, or the graph, or the settings."""
    name, value = ("actionBound", settings.values.get("actionBound")) if given is None else ("action_bound", given)
    bounds = None if value is None else read_bounds(name, value)
    if given is None and (saved := graph.action_bound(scope)) is not None:
        bounds = _preferring_saved(read_bounds(f"The action bound in {graph.path}", saved), bounds, name, graph)
    if bounds is None:
        raise ValueError(
            f"The actor's output is a bound times tanh. The settings lack that bound, and no {graph.path.name} gives "
            "it. Give the environment's action_space.high[0] as action_bound= or --action-bound."
        )
    if len(bounds) not in (1, actions):
        raise ValueError(f"{name} must be one number, or one for each of {actions} actions, but got {list(bounds)}.")
    return bounds


def _preferring_saved(
    saved: tuple[float, ...], given: tuple[float, ...] | None, key: str, graph: SavedGraph
) -> tuple[float, ...]:
    if given is not None and not np.array_equal(np.array(saved, np.float32), np.array(given, np.float32)):
        warn(f"The settings have {key}={list(given)}, but {graph.path.name} has {list(saved)}, which is used.")
    return saved
