"""Working out a network from its weights and the run's settings, and checking that the two agree."""

import re
from typing import Any

from fta_tf1._scopes import OTHERWISE, Variables, choose_scope, role_of, scopes_of, weights_in
from fta_tf1._settings import Settings, read_bounds, warn
from fta_tf1._steps import Dense, Elementwise, Join, Network, Scale, Step, Weights
from fta_tf1._translation import counts, known_bounds, translate

_TILED_AGENT = re.compile("TC(DQN|DDPG|NN)")


def recognize(
    variables: Variables, settings: Settings, scope: str | None, action_bound: Any
) -> tuple[str, Network, Weights]:
    """The scope that was taken, its network, and its weights."""
    scope = choose_scope(variables, settings.text("name"), scope)
    weights = weights_in(variables, scope)
    role, agent = role_of(scope), _agent(variables, settings, scope)
    first, second, last = (Dense(*kernel.shape) for kernel, _ in weights)
    for key, units in (("n_h1", first.outputs), ("n_h2", second.outputs)):
        if settings.count(key, units) != units:
            raise ValueError(
                f"The settings have {key}={settings.count(key)}, but that layer of {scope!r} has {units} units. "
                "Are they from another run?"
            )
    if (scale := settings.number("statescale", 1.0)) != 1:
        warn(f"statescale={scale} is not part of the network. Divide the states by it, as the authors' DQN agent does.")
    hidden = Elementwise("tanh" if settings.flag("usetanh") else "relu")
    states, steps = first.inputs, list[Step]()

    if "TCNN" in agent:
        states = _tiled_states(settings, first.inputs)
        steps += _activation(settings, agent, states, first.inputs)
    steps += [first, hidden]

    is_critic = role == "critic" or ("DDPG" in agent and role != "actor")
    if is_critic and second.inputs > first.outputs:
        steps.append(Join(second.inputs - first.outputs))
    elif is_critic or second.inputs != first.outputs:
        raise ValueError(
            f"In {scope!r}, dense has {first.outputs} outputs and dense_1 has {second.inputs} inputs, which does not "
            f"fit name={agent!r}. {OTHERWISE}"
        )
    steps.append(second)

    widens = last.inputs != second.outputs
    if _tiles_second_layer(settings, agent, role, widens=widens):
        steps += _activation(settings, agent, second.outputs, last.inputs)
    elif widens:
        cause = "sparseactor=0" if role == "actor" and not settings.flag("sparseactor") else f"name={agent!r}"
        raise ValueError(
            f"In {scope!r}, dense_1 has {second.outputs} outputs and dense_2 has {last.inputs} inputs, "
            f"but {cause} puts no tiling between them."
        )
    else:
        steps.append(hidden)
    steps.append(last)

    if role == "actor":
        steps += [Elementwise("tanh"), Scale(_action_bound(settings, action_bound, last.outputs))]
    return scope, Network(states, tuple(steps)), weights


def _agent(variables: Variables, settings: Settings, scope: str) -> str:
    """The agent's name. Agents with a tiling also use it as a scope, so their settings can do without it."""
    role = role_of(scope)
    if role == "actor":
        role = next(filter(_TILED_AGENT.search, map(role_of, scopes_of(variables))), "DDPG")
    agent = settings.text("name", {"qnn": "DQN", "critic": "DDPG"}.get(role, role))
    if _TILED_AGENT.search(role) and ("RBF" in role) != ("RBF" in agent):
        raise ValueError(f"The settings have name={agent!r}, but {role!r} saved the checkpoint. Only one is RBF.")
    return agent


def _tiles_second_layer(settings: Settings, agent: str, role: str, *, widens: bool) -> bool:
    if role == "actor":
        return settings.flag("sparseactor") and (widens or "TC" in agent)  # Plain DDPG ignores the flag.
    if known := re.search("TCNN|(TC)?(DQN|DDPG)", agent):
        return bool(known[1]) or (widens and "FTA" in agent)
    if not widens:
        raise ValueError(
            f"name={agent!r} is none of the authors' agents, and the weights do not show where a tiling goes. "
            f"Set name to DQN, TCDQN, RBFTCDQN, TCNN, DDPG or TCDDPG. {OTHERWISE}"
        )
    return True


def _tiled_states(settings: Settings, features: int) -> int:
    tiles, tilings = counts(settings)
    if "stateDim" in settings:
        return settings.count("stateDim")
    if features % (tiles * tilings):
        fits = [count // tilings for count in range(tilings, features + 1, tilings) if features % count == 0]
        raise ValueError(
            f"n_tiles={tiles} with n_tilings={tilings} does not fit the weights, which take {features} features. "
            f"n_tiles would fit at {fits}: give stateDim to find out which."
        )
    return tilings if tilings > 1 and settings.flag("individual_tiling") else features // (tiles * tilings)


def _activation(settings: Settings, agent: str, units: int, features: int) -> list[Step]:
    tiles, tilings = counts(settings)
    individual = tilings > 1 and settings.flag("individual_tiling")
    if individual and tilings != units:
        raise ValueError(f"individual_tiling needs one tiling a unit: n_tilings={units} would fit, not {tilings}.")
    shared = 1 if individual else tilings
    if units * shared * tiles != features:
        if features % (units * shared) == 0:
            fix = f"n_tiles={features // (units * shared)} would fit."
        elif features % units == 0:
            fix = f"n_tiles × n_tilings must be {features // units}."
        else:
            fix = f"No tile count would fit. {OTHERWISE}"
        raise ValueError(
            f"n_tiles={tiles} with n_tilings={tilings} does not fit the weights, which take {features} features "
            f"from {units} units. {fix}"
        )
    bounds = None
    if tilings > 1 and (bounds := known_bounds(settings)) is None:
        raise ValueError(
            f"The run drew the bounds of its {tilings} tilings at random from {settings.values['fta_input_max']}, and "
            "a checkpoint does not hold them. Add them to the settings, in order, as the list drawn_bounds."
        )
    if tilings == 1 and "fta_input_max" not in settings:
        warn("The settings have no fta_input_max, and a checkpoint does not hold it. Using the agents' default, 1.0.")
        settings.values["fta_input_max"] = 1.0
    first, last = translate(settings, agent, bounds)
    return [*first, last]


def _action_bound(settings: Settings, given: Any, actions: int) -> tuple[float, ...]:
    name, value = ("actionBound", settings.values.get("actionBound")) if given is None else ("action_bound", given)
    if value is None:
        raise ValueError(
            "The actor's output is a bound times tanh, and neither the checkpoint nor the settings hold that bound. "
            "Give the environment's action_space.high as action_bound= or --action-bound."
        )
    bounds = read_bounds(name, value)
    if len(bounds) not in (1, actions):
        raise ValueError(f"{name} must be one number, or one for each of {actions} actions, but got {value!r}.")
    return bounds
