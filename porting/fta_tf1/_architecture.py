"""Working out a network from its weights and the run's settings, where no saved graph shows it."""

import re
from functools import cached_property

from fta_tf1._bounds import action_bound, drawn_bounds
from fta_tf1._scopes import OTHERWISE, Variables, is_target, role_of, scopes_of, weights_in
from fta_tf1._settings import Settings, warn
from fta_tf1._steps import Dense, Elementwise, Join, Network, Scale, Step, Tile
from fta_tf1._translation import counts, translate

_TILED_AGENT = re.compile("TC(DQN|DDPG|NN)")
# The names that the authors' program takes, but for ModelDDPG, whose actor and critic read the settings differently.
_KNOWN_AGENT = re.compile(f"^(NoTarget)?(DQN|DDPG)$|DQNSpReg|ModelDQN|{_TILED_AGENT.pattern}")


def agent_name(variables: Variables, settings: Settings, scope: str) -> str:
    """Agents with a tiling also use their name as a scope, so their settings can do without it."""
    role = role_of(scope)
    if role == "actor":
        role = next(filter(_TILED_AGENT.search, map(role_of, scopes_of(variables))), "DDPG")
    agent = settings.text("name", {"qnn": "DQN", "critic": "DDPG"}.get(role, role))
    if _TILED_AGENT.search(role) and ("RBF" in role) != ("RBF" in agent):
        raise ValueError(f"The settings have name={agent!r}, but {role!r} saved the checkpoint. Only one is RBF.")
    return agent


def tiles_by_name(agent: str) -> bool | None:
    """Whether the authors' agent of this name has a tiling, or None if the name does not say."""
    return bool(_TILED_AGENT.search(agent)) if _KNOWN_AGENT.search(agent) and "FTA" not in agent else None


def is_critic(agent: str, scope: str) -> bool:
    return role_of(scope) == "critic" or ("DDPG" in agent and role_of(scope) != "actor")


class Architecture:
    """The network in one scope of a checkpoint."""

    def __init__(self, variables: Variables, settings: Settings, scope: str) -> None:
        self._variables, self._settings, self._scope = variables, settings, scope
        self._agent, self._is_actor = agent_name(variables, settings, scope), role_of(scope) == "actor"
        self._weights = weights_in(variables, scope)

    def network(self) -> Network:
        settings = self._settings
        first, second, last = (Dense(*kernel.shape) for kernel, _ in self._weights)
        for key, units in (("n_h1", first.outputs), ("n_h2", second.outputs)):
            if settings.count(key, units) != units:
                raise ValueError(
                    f"The settings have {key}={settings.count(key)}, but that layer of {self._scope!r} has {units} "
                    "units. Are they from another run?"
                )
        tiled = self._tiles_second_layer(widens=last.inputs != second.outputs)
        hidden = Elementwise("tanh" if settings.flag("usetanh") else "relu")

        states, steps = first.inputs, list[Step]()
        if "TCNN" in self._agent:
            states = _tiled_states(settings, first.inputs)
            steps += self._tiling(states, first.inputs)
        steps += [first, *self._after_first_layer(first, second, hidden, tiled=tiled), second]
        if tiled:
            steps += self._tiling(second.outputs, last.inputs)
        elif last.inputs == second.outputs:
            steps.append(hidden)
        else:
            cause = "sparseactor=0" if self._is_actor and not settings.flag("sparseactor") else f"name={self._agent!r}"
            raise ValueError(
                f"In {self._scope!r}, dense_1 has {second.outputs} outputs and dense_2 has {last.inputs} inputs, "
                f"but {cause} puts no tiling between them."
            )
        steps.append(last)
        if self._is_actor:
            bound = action_bound(settings, last.outputs)
            steps += [Elementwise("tanh"), Scale(bound)]
        return Network(states, tuple(steps))

    def _tiles_second_layer(self, *, widens: bool) -> bool:
        agent = self._agent
        if _KNOWN_AGENT.search(agent):
            tiled = bool(re.search("TC(DQN|DDPG)", agent)) or (widens and "FTA" in agent)
        elif tiled := widens:
            warn(
                f"name={agent!r} is none of the authors' agents. Its weights show a tiling, so it is taken for theirs."
            )
        else:
            raise ValueError(
                f"name={agent!r} is none of the authors' agents that can be loaded, and weights do not show a "
                "network's activations. If this one is built as that of DQN, TCDQN, RBFTCDQN, TCNN, DDPG or TCDDPG, "
                f"set name to that. {OTHERWISE}"
            )
        return self._settings.flag("sparseactor") and (tiled or widens) if self._is_actor else tiled

    def _after_first_layer(self, first: Dense, second: Dense, hidden: Elementwise, *, tiled: bool) -> list[Step]:
        """No setting says that a run also tiled its first layer, but the second layer's inputs show it."""
        critic = is_critic(self._agent, self._scope)
        actions = self._actions(otherwise=second.inputs - first.outputs) if critic else 0
        features = second.inputs - actions
        if (critic and actions < 1) or not (features == first.outputs or (tiled and features > first.outputs)):
            raise ValueError(
                f"In {self._scope!r}, dense has {first.outputs} outputs and dense_1 has {second.inputs} inputs, which "
                f"does not fit name={self._agent!r}. {OTHERWISE}"
            )
        steps: list[Step] = [hidden] if features == first.outputs else self._tiling(first.outputs, features)
        if isinstance(steps[-1], Tile):  # The authors' class keeps only the penalty of its latest call.
            steps[-1] = Tile(steps[-1].tiling, penalty=0.0)
        return [*steps, Join(actions)] if critic else steps

    def _actions(self, otherwise: int) -> int:
        if "actionDim" in self._settings:
            return self._settings.count("actionDim")
        actor_bias = self._variables.get("actor/dense_2/bias")
        return otherwise if actor_bias is None else actor_bias.size

    def _tiling(self, units: int, features: int) -> list[Step]:
        _check_tiles_fit(self._settings, units, features)
        return list(self._activation)

    @cached_property
    def _activation(self) -> list[Step]:
        settings, bounds = self._settings, None
        if counts(settings)[1] > 1:
            # DDPG's critic and TC-NN's target network each have an FTA of their own, which is the second to be made.
            second = is_critic(self._agent, self._scope) or ("TCNN" in self._agent and is_target(self._scope))
            bounds = drawn_bounds(settings, draw=int(second))
        elif "fta_input_max" not in settings:
            warn("The settings have no fta_input_max, and the weights do not hold it. Using the agents' default, 1.0.")
            settings.values["fta_input_max"] = 1.0
        activation = translate(settings, self._agent, bounds)
        return [*activation.first, activation.last]


def warn_of_scaled_states(settings: Settings) -> None:
    if (scale := settings.number("statescale", 1.0)) != 1:
        warn(f"statescale={scale} is not part of the network. Divide the states by it, as the authors' DQN agent does.")
    if settings.flag("stateBounded"):
        warn(
            "stateBounded=True is not part of the network. Give it (observation - low) / (high - low), with the bounds "
            "of the observation space, as the authors' environments do."
        )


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


def _check_tiles_fit(settings: Settings, units: int, features: int) -> None:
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
