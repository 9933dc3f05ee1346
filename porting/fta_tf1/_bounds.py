"""The bounds that a run's settings lack, where no saved graph has them: several tilings', and DDPG's actor's."""

from fta_tf1._settings import Settings, read_bounds, warn
from fta_tf1._translation import counts, draw_bounds, known_bounds


def drawn_bounds(settings: Settings, draw: int) -> tuple[float, ...]:
    """From the settings, or by making the run's draws again. `draw` says which of those, from 0."""
    if (given := known_bounds(settings)) is not None:
        return given
    _, tilings = counts(settings)
    if "seed" not in settings:
        raise ValueError(
            f"The run drew the bounds of its {tilings} tilings at random from {settings.values['fta_input_max']}, and "
            "the weights do not hold them. Put the run's .meta file beside the checkpoint, or add its seed to the "
            "settings, or add the bounds in order as the list drawn_bounds."
        )
    seed = settings.number("seed")
    if not (seed.is_integer() and 0 <= seed < 2**32):
        raise ValueError(f"seed must be a whole number from 0 to 2**32 - 1, but got seed={settings.values['seed']!r}.")
    warn(
        f"No .meta file gives the tilings' bounds, so they are drawn again with seed={int(seed)}. Check that it is "
        "this run's number: all runs of a setting write the same Params.json."
    )
    return draw_bounds(settings, int(seed), draw)


def action_bound(settings: Settings, actions: int) -> tuple[float, ...]:
    if "actionBound" not in settings:
        raise ValueError(
            "The actor's output is a bound times tanh. The settings lack that bound, and no .meta file gives it. "
            "Give the environment's action_space.high[0] as action_bound= or --action-bound."
        )
    bounds = read_bounds("actionBound", settings.values["actionBound"])
    if len(bounds) not in (1, actions):
        raise ValueError(
            f"The action bound must be one number, or one for each of {actions} actions, not {list(bounds)}."
        )
    return bounds
