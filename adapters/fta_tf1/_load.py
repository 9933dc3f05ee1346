"""From a checkpoint, or from a file that `fta-port` wrote, to a network."""

import os
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from fta_tf1._architecture import recognize
from fta_tf1._checkpoint import read_variables
from fta_tf1._extras import import_from_extra
from fta_tf1._settings import Params, Settings

FRAMEWORKS = ("torch", "keras", "flax")


def import_target(to: str, choices: tuple[str, ...] = FRAMEWORKS) -> ModuleType:
    """The module that builds a framework's networks."""
    if to not in choices:
        raise ValueError(f"to must be one of {', '.join(map(repr, choices))}, but got to={to!r}.")
    return import_from_extra(f"fta_tf1._{to}", to, f"A {to} network")


def load(
    path: str | os.PathLike[str],
    params: Params,
    *,
    to: Literal["numpy", "torch", "keras", "flax"],
    scope: str | None = None,
    action_bound: float | Sequence[float] | None = None,
) -> Any:
    """Turn a checkpoint of the authors' DQN, FTA, RBF, TC-NN or DDPG agent into a network. It needs TensorFlow.

    Parameters
    ----------
    path : str or path
        The checkpoint's folder, its prefix, or any one of its files.
    params : dict, or the path of the run's Params.json
        The run's settings. A checkpoint does not hold the tiling, so they must be right.
    to : {"numpy", "torch", "keras", "flax"}
    scope : str, optional
        The variable scope to take. The default is the online network, which for DDPG is the actor.
    action_bound : float, or one float per action, optional
        What multiplies the tanh of DDPG's actor, in place of the setting `actionBound`. No other network uses it.

    Returns
    -------
    function, torch.nn.Module, keras.Model or flax.nnx.Module
        It maps states, (batch, d), to Q-values or actions. A critic takes states and actions, in Keras as one list.

    Examples
    --------
    >>> settings = {"name": "NoTargetTCDQN", "n_tiles": 20, "fta_input_max": 20.0, "fta_eta": 2.0}
    >>> load("tests/tf1/data/acrobot", settings, to="torch")[3:]
    Sequential(
      (3): FTA(low=-20.0, high=20.0, tiles=20, eta=2.0, ramp='paper', axis=-1)
      (4): Linear(in_features=1280, out_features=3, bias=True)
    )
    """
    settings = Settings(params)
    target = import_target(to, ("numpy", *FRAMEWORKS))
    _, network, weights = recognize(read_variables(path), settings, scope, action_bound)
    return target.build(network, weights)


def restore(path: str | os.PathLike[str], *, to: Literal["torch", "keras", "flax"]) -> Any:
    """Load a file that `fta-port` wrote. It needs neither TensorFlow nor the settings, and runs no code from the file.

    Parameters
    ----------
    path : str or path
    to : {"torch", "keras", "flax"}
        The framework that the file was written for.

    Returns
    -------
    torch.nn.Module, keras.Model or flax.nnx.Module
        The network that `load` gives.

    Examples
    --------
    After `fta-port tests/tf1/data/acrobot --params tests/tf1/data/Params.json --to torch --out q.safetensors`:

    >>> restore("q.safetensors", to="torch")[-1]
    Linear(in_features=1280, out_features=3, bias=True)
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"There is no file at {file}.")
    target = import_target(to)
    try:
        return target.restore(file)
    except OSError:
        raise
    except Exception as error:  # Each format's library has errors of its own.
        raise ValueError(f"{file} is damaged, or `fta-port --to {to}` did not write it: {error!r}") from error
