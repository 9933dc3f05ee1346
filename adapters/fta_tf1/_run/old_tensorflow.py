"""TensorFlow 1's names, from `tf.compat.v1` and tf_keras."""

import importlib
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any, NoReturn

from fta_tf1._run.stand_in import StandIn

_INTERNAL = ("core", "python")
UNCHANGED = tuple(f"tensorflow.{name}" for name in (*_INTERNAL, "compat"))
"""The modules that are imported as they are today."""


@cache
def tensorflow() -> StandIn:
    import tensorflow as tf

    importlib.import_module("tf_keras")  # Without it, the first tf.layers call would fail with an obscure error.
    logger = tf.get_logger()
    level = logger.level
    logger.setLevel("ERROR")  # The switch warns that what it switches on is old.
    tf.compat.v1.disable_v2_behavior()
    logger.setLevel(level)
    warnings.filterwarnings("ignore", r"`tf\.layers\.\w+` is deprecated")
    internal = {name: importlib.import_module(f"tensorflow.{name}") for name in _INTERNAL}
    return StandIn("tensorflow", tf.compat.v1, compat=tf.compat, contrib=_Contrib("tf.contrib"), **internal)


@cache
def keras() -> StandIn:
    """The separate Keras of that time also ran on TensorFlow 1's graphs."""
    return StandIn("keras", tensorflow().keras)


class _Contrib(StandIn):
    """`tf.contrib`, or one of its modules. The error waits for a name within that module, so as to say which."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if self.__name__ == "tf.contrib":
            return _Contrib(f"tf.contrib.{name}")
        raise AttributeError(_removed(f"{self.__name__}.{name}"))

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise AttributeError(_removed(self.__name__))


def refuse_contrib(name: str, fromlist: Sequence[str]) -> None:
    """An import fails at once, since a program may be ready to catch that."""
    if f"{name}.".startswith("tensorflow.contrib."):
        wanted = ", ".join(f"{name}.{each}" for each in fromlist) or name
        raise ModuleNotFoundError(_removed(wanted), name=name)


def _removed(name: str) -> str:
    return (
        f"{name} is missing: TensorFlow 2 has no tf.contrib, so this line needs an edit. tf.layers has most of its "
        "layers, such as dense for fully_connected, and the package tf_slim has the rest of slim."
    )
