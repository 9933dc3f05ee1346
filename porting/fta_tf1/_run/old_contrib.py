"""`tf.contrib`, from the places that its code has moved to. So defaults and variable names are the old ones."""

import importlib
from collections.abc import Callable
from typing import Any

from fta._plumbing.extras import needing
from fta_tf1._run.stand_in import Gone, StandIn


class Contrib(StandIn):
    """Each module is made when the program first asks for it."""

    def _find(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        path = f"{self.__name__}.{name}"
        if name not in _MODULES:
            return Gone(path)
        import tensorflow as tf

        with needing("tf1", path):
            return _MODULES[name](path, tf.compat.v1)


def _slim(module: str = "") -> Any:
    return importlib.import_module(f"tf_slim.{module}".rstrip("."))


def _with_long_path(path: str, real: Any, inner: str, /, **own: Any) -> StandIn:
    """Programs also import from where the source lay, as in tensorflow.contrib.layers.python.layers."""
    module = StandIn(path, real, **own)
    vars(module)["python"] = StandIn(f"{path}.python", **{inner: module})
    return module


def _framework(path: str, v1: Any) -> StandIn:
    scopes, variables = _slim("ops.arg_scope"), _slim("ops.variables")
    return _with_long_path(
        path,
        variables,
        "ops",
        **_names(scopes, "add_arg_scope arg_scope arg_scoped_arguments current_arg_scope has_arg_scope"),
        **_names(_slim("ops.framework_ops"), "get_graph_from_inputs get_name_scope"),
        **_names(v1.train, "init_from_checkpoint list_variables load_checkpoint load_variable"),
        **_names(v1, "argsort is_tensor nest sort"),
        variables=variables,
    )


def _rnn(path: str, v1: Any) -> StandIn:
    return StandIn(path, v1.nn.rnn_cell, **_names(v1.nn, "static_bidirectional_rnn static_rnn static_state_saving_rnn"))


def _names(module: Any, names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names.split()}


_MODULES: dict[str, Callable[[str, Any], StandIn]] = {
    "distributions": lambda path, v1: StandIn(path, v1.distributions),
    "framework": _framework,
    "layers": lambda path, _: _with_long_path(path, _slim("layers"), "layers"),
    "losses": lambda path, _: StandIn(path, _slim("losses")),
    "metrics": lambda path, _: StandIn(path, _slim("metrics")),
    "rnn": _rnn,
    "slim": lambda path, _: _with_long_path(path, _slim(), "slim"),
}
