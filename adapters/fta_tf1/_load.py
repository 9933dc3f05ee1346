"""From a checkpoint, or from a file that `fta-port` wrote, to a network."""

import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from fta._plumbing.arguments import check_choice, read_count, read_number
from fta._plumbing.extras import needing
from fta_tf1._adam import AdamState, moments, step_count
from fta_tf1._architecture import Architecture, agent_name, is_critic
from fta_tf1._checkpoint import find_prefix, read_variables
from fta_tf1._graph import SavedGraph
from fta_tf1._renaming import renamed
from fta_tf1._scopes import choose_scope
from fta_tf1._settings import Params, Settings
from fta_tf1._steps import Network, Weights

FRAMEWORKS = ("torch", "keras", "flax")


def import_target(to: str, choices: tuple[str, ...] = FRAMEWORKS) -> ModuleType:
    """The module that builds a framework's networks."""
    check_choice("to", to, choices)
    with needing(to, f"A {to} network"):
        return importlib.import_module(f"fta_tf1._{to}")


def read_network(
    prefix: Path, settings: Settings, scope: str | None, action_bound: Any, names: Mapping[str, str] | None
) -> tuple[str, Network, Weights]:
    """The scope that was taken, its network, and its weights."""
    variables = renamed(read_variables(prefix), names)
    scope = choose_scope(variables, settings.text("name"), scope)
    architecture = Architecture(variables, settings, SavedGraph(prefix), scope)
    return scope, architecture.network(action_bound), architecture.weights


def load(
    path: str | os.PathLike[str],
    params: Params,
    *,
    to: Literal["numpy", "torch", "keras", "flax"],
    scope: str | None = None,
    action_bound: float | Sequence[float] | None = None,
    names: Mapping[str, str] | None = None,
) -> Any:
    """Turn a checkpoint of the authors' DQN, FTA, RBF, TC-NN or DDPG agent into a network. It needs TensorFlow.

    Parameters
    ----------
    path : str or path
        The checkpoint's folder, its prefix, or any one of its files.
    params : dict, or the path of the run's Params.json
        The run's settings. The weights do not hold the tiling, so they must be right.
    to : {"numpy", "torch", "keras", "flax"}
    scope : str, optional
        The variable scope to take. The default is the online network, which for DDPG is the actor.
    action_bound : float, or one float per action, optional
        What multiplies the tanh of DDPG's actor. The default is in the checkpoint's .meta file, or else is the setting
        `actionBound`. No other network uses it.
    names : dict, optional
        For three dense layers under other names. It maps any of "dense", "dense_1", "dense_2", "kernel" and "bias",
        or a whole name such as "dense/kernel", to what the checkpoint calls it.

    Returns
    -------
    NumpyNetwork, torch.nn.Module, keras.Model or flax.nnx.Module
        It maps states, (batch, d), to Q-values or actions. A critic takes states and actions, in Keras as one list.

    Examples
    --------
    >>> from fta_tf1 import load
    >>> settings = {"name": "NoTargetTCDQN", "n_tiles": 20, "fta_input_max": 20.0, "fta_eta": 2.0}
    >>> load("tests/tf1/data/acrobot", settings, to="torch")[-1]
    Linear(in_features=1280, out_features=3, bias=True)
    """
    settings = Settings(params)
    target = import_target(to, ("numpy", *FRAMEWORKS))
    _, network, weights = read_network(find_prefix(path), settings, scope, action_bound, names)
    return target.build(network, weights)


def load_adam(
    path: str | os.PathLike[str],
    params: Params,
    network: Any,
    *,
    scope: str | None = None,
    names: Mapping[str, str] | None = None,
    learning_rate: float | None = None,
    steps: int | None = None,
) -> Any:
    """An Adam for a loaded network, which goes on from the run's own state. It needs TensorFlow.

    Parameters
    ----------
    path, params, scope, names
        As in the call of `load`.
    network
        What `load` or `restore` gave.
    learning_rate : float, optional
        The default is the setting `alpha`, times `critic_factor` for a critic.
    steps : int, optional
        The number of updates so far. It is needed only if the checkpoint's optimizers have made different numbers.

    Returns
    -------
    AdamState, torch.optim.Adam, keras.optimizers.Adam or flax.nnx.Optimizer
        For the network's framework. It takes the steps that TensorFlow 1's Adam would have taken.

    Examples
    --------
    >>> from fta_tf1 import load, load_adam
    >>> run = "tests/tf1/data/agents/dqn"
    >>> network = load(run, f"{run}/Params.json", to="torch")
    >>> load_adam(run, f"{run}/Params.json", network).state[network[0].weight]["step"]
    tensor(1801.)
    """
    settings, target = Settings(params), _target_of(network)
    variables = renamed(read_variables(path), names)
    scope = choose_scope(variables, settings.text("name"), scope)
    mean, square = moments(variables, scope)
    if learning_rate is None:
        if "alpha" not in settings:
            raise ValueError("The settings have no alpha, the run's learning rate. Add it, or give learning_rate=.")
        critic = is_critic(agent_name(variables, settings, scope), scope)
        learning_rate = settings.number("alpha") * (settings.number("critic_factor", 10.0) if critic else 1)
    steps = step_count(variables, scope) if steps is None else read_count("steps", steps, 0, 2**31 - 1)
    return target.adam(network, AdamState(read_number("learning_rate", learning_rate, 0), steps, mean, square))


def _target_of(network: Any) -> ModuleType:
    # Keras comes first, because its models can be PyTorch's or Flax's too.
    classes = {"keras": "keras.Model", "torch": "torch.nn.Module", "flax": "flax.nnx.Module"}
    for to, path in (classes | {"numpy": "fta_tf1.NumpyNetwork"}).items():
        module, _, name = path.rpartition(".")
        if isinstance(network, getattr(sys.modules.get(module), name, ())):
            return import_target(to, (to,))
    raise TypeError(f"network must be what fta_tf1.load or fta_tf1.restore gave, but got {type(network).__name__}.")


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

    >>> from fta_tf1 import restore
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
