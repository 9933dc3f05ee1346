"""The old Gym's modules and environment names, on Gymnasium."""

import secrets
import sys
from dataclasses import replace
from functools import cache
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, get_env_id, load_env_creator, parse_env_id

from fta_tf1._run import old_environments
from fta_tf1._run.old_environments import FromGymnasium, TimeLimit
from fta_tf1._run.stand_in import StandIn

_CLASSES = ("Env", "Wrapper", "ObservationWrapper", "RewardWrapper", "ActionWrapper")
_LOG_LEVELS = {"DEBUG": 10, "INFO": 20, "WARN": 30, "ERROR": 40, "DISABLED": 50}
_own: dict[str, EnvSpec] = {}
"""What the program has registered. These have the old interface, so Gymnasium must not see them."""


@cache
def gym() -> StandIn:
    classes = {name: getattr(old_environments, name) for name in _CLASSES}
    registry: dict[str, Any] = {"make": make, "register": register, "spec": spec}
    seeding = StandIn("gym.utils.seeding", np_random=_np_random)
    return StandIn(
        "gym",
        __version__=gymnasium.__version__,
        core=StandIn("gym.core", **classes),
        envs=StandIn("gym.envs", registration=StandIn("gym.envs.registration", **registry), **registry),
        error=gymnasium.error,
        logger=StandIn("gym.logger", gymnasium.logger, set_level=_set_log_level, **_LOG_LEVELS),
        Space=gymnasium.Space,
        spaces=gymnasium.spaces,
        utils=StandIn("gym.utils", gymnasium.utils, seeding=seeding),
        wrappers=StandIn("gym.wrappers", TimeLimit=TimeLimit, time_limit=old_environments),
        **classes,
        **registry,
    )


def register(id: str, entry_point: Any = None, **settings: Any) -> None:
    settings.pop("tags", None)
    _own[id] = EnvSpec(id, entry_point, **settings)


def spec(id: str) -> EnvSpec:
    module, _, id = id.rpartition(":")
    if module:
        __import__(module)
    return _own.get(id) or _todays_spec(id)


def make(id: str, **arguments: Any) -> Any:
    found = spec(id)
    if found is _own.get(found.id):
        create: Any = found.entry_point if callable(found.entry_point) else load_env_creator(str(found.entry_point))
        env = create(**found.kwargs | arguments)
        env.unwrapped.spec = found
    else:
        bare = replace(found, max_episode_steps=None, order_enforce=False, disable_env_checker=True)
        env = FromGymnasium(gymnasium.make(bare, **arguments), found)
    return TimeLimit(env, found.max_episode_steps) if found.max_episode_steps else env


@cache
def _todays_spec(id: str) -> EnvSpec:
    """A retired version gives way to the nearest later one."""
    namespace, name, version = parse_env_id(id)
    later = [get_env_id(namespace, name, each) for each in range(version or 0, (version or 0) + 10)]
    if version is None or (found := next(filter(_can_be_made, later), id)) == id:
        return gymnasium.spec(id)
    print(f"fta-run-tf1: Gymnasium has retired {id}, so {found} stands in for it.", file=sys.stderr)
    today = gymnasium.spec(found)
    if found == "Ant-v4":  # Only this version leaves out the contact forces, 84 of the 111 observations.
        return replace(today, kwargs=today.kwargs | {"use_contact_forces": True})
    return today


def _can_be_made(id: str) -> bool:
    # Gymnasium still lists the versions for mujoco-py, with a function that raises. Pusher-v4 needs MuJoCo 2.
    if id not in gymnasium.registry or id == "Pusher-v4":
        return False
    return "mujoco_py" not in getattr(gymnasium.registry[id].entry_point, "__name__", "")


def _np_random(seed: int | None = None) -> tuple[np.random.RandomState, int]:
    """A program's own environments call `randint` and `randn`, which Gymnasium's generator lacks."""
    seed = secrets.randbits(64) if seed is None else seed
    return np.random.RandomState(np.random.MT19937(seed)), seed


def _set_log_level(level: int) -> None:
    gymnasium.logger.min_level = level
