"""The interface of Gym 0.15.7, on Gymnasium. Names that earlier versions had are there too, where they do not clash.

core.py has the base classes, and built_in.py gives Gymnasium's environments the old interface. Each other file stands
for Gym's module of its name. This one puts them together as the package that a program imports.
"""

from functools import cache
from typing import Any

import gymnasium

from fta_tf1._run.old_gym import built_in, core, monitor, registration, seeding, spaces, wrappers
from fta_tf1._run.stand_in import StandIn

_CLASSES = ("Env", "GoalEnv", "Wrapper", "ObservationWrapper", "RewardWrapper", "ActionWrapper")
_LOG_LEVELS = {"DEBUG": 10, "INFO": 20, "WARN": 30, "ERROR": 40, "DISABLED": 50}
_SPACE_FILES = ("box", "dict", "discrete", "multi_binary", "multi_discrete", "space", "tuple")


@cache
def gym() -> StandIn:
    registry = registration.registry
    functions: dict[str, Any] = {"make": registry.make, "register": registry.register, "spec": registry.spec}
    registering = StandIn("gym.envs.registration", registration, **functions)
    flattening = {name: getattr(gymnasium.spaces, name) for name in ("flatdim", "flatten", "unflatten", "utils")}
    space_files = {name: StandIn(f"gym.spaces.{name}", spaces) for name in _SPACE_FILES}
    # baselines imports this module whether or not it records a video. Only a use of it is an error.
    monitoring = StandIn("gym.wrappers.monitoring", video_recorder=StandIn("gym.wrappers.monitoring.video_recorder"))
    monitors = {"Monitor": monitor.Monitor, "monitor": monitor, "monitoring": monitoring}
    return StandIn(
        "gym",
        __version__=core.VERSION,
        core=StandIn("gym.core", core),
        envs=StandIn("gym.envs", registration=registering, registry=registry, **functions, **built_in.families()),
        error=gymnasium.error,
        logger=_logger(),
        Space=spaces.Space,
        spaces=StandIn("gym.spaces", spaces, **flattening, **space_files),
        utils=StandIn("gym.utils", gymnasium.utils, seeding=StandIn("gym.utils.seeding", seeding)),
        version=StandIn("gym.version", VERSION=core.VERSION),
        wrappers=StandIn("gym.wrappers", wrappers, time_limit=wrappers, **monitors),
        **{name: getattr(core, name) for name in _CLASSES},
        **functions,
    )


def _logger() -> StandIn:
    def set_level(level: int) -> None:
        gymnasium.logger.min_level = level

    def printer(level: str) -> Any:
        def log(message: str, *values: Any) -> None:
            if gymnasium.logger.min_level <= _LOG_LEVELS[level]:
                print(f"{level}: {message % values}")

        return log

    own = {"set_level": set_level, "setLevel": set_level, "debug": printer("DEBUG"), "info": printer("INFO")}
    return StandIn("gym.logger", gymnasium.logger, **own, **_LOG_LEVELS)
