"""From a checkpoint, or from a file that `fta-port` wrote, to a network."""

import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

from fta._plumbing.arguments import check_choice, read_count, read_number
from fta._plumbing.extras import needing
from fta_tf1._adam import AdamState, moments, step_count
from fta_tf1._agreement import network_of
from fta_tf1._architecture import Architecture, agent_name, is_critic, warn_of_scaled_states
from fta_tf1._checkpoint import find_prefix, read_variables
from fta_tf1._graph.network import SavedNetwork, uses_on_data
from fta_tf1._graph.nodes import read_graph, reading
from fta_tf1._graph.running import Original
from fta_tf1._renaming import renamed
from fta_tf1._scopes import choose_scope, weight_names, weights_in
from fta_tf1._settings import Params, Settings
from fta_tf1._steps import Network, Weights

FRAMEWORKS = ("torch", "keras", "flax")


def import_target(to: str, choices: tuple[str, ...] = FRAMEWORKS) -> ModuleType:
    """The module that builds a framework's networks."""
    check_choice("to", to, choices)
    with needing(to, f"A {to} network"):
        return importlib.import_module(f"fta_tf1._{to}")


class Loaded(NamedTuple):
    scope: str
    network: Network
    weights: Weights
    original: Original | None
    """The saved graph that the network was held against, if there is one."""


def read_network(
    prefix: Path, settings: Settings, scope: str | None, action_bound: Any, names: Mapping[str, str] | None
) -> Loaded:
    stored = read_variables(prefix)
    variables = renamed(stored, names)
    scope = choose_scope(variables, settings.text("name"), scope)
    weights = weights_in(variables, scope)
    if action_bound is not None:
        settings = settings.with_values(settings.values | {"actionBound": action_bound})
    warn_of_scaled_states(settings)

    stored_names = dict(zip(variables, stored, strict=True))
    kernels = [stored_names[name] for name in weight_names(scope)[::2]]
    graph = read_graph(prefix, stored) if os.path.lexists(f"{prefix}.meta") else None
    if graph and uses_on_data(graph, kernels):
        with reading(graph.path):
            saved = SavedNetwork(graph, kernels)
        network = network_of(saved, variables, settings, scope)
        saved.check(network, weights)
        return Loaded(scope, network, weights, saved.original)
    if not settings.given:
        raise ValueError(
            f"The weights do not show a network's activations, and no {prefix.name}.meta beside them does. Put that "
            "file there, or give the run's settings with params= or --params."
        )
    return Loaded(scope, Architecture(variables, settings, scope).network(), weights, None)


def load(
    path: str | os.PathLike[str],
    params: Params | None = None,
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
    params : dict, or the path of the run's Params.json, optional
        The run's settings. Where the checkpoint has its .meta file, the graph in it supplies those that are left out,
        and any that it contradicts are refused. Without that file they are needed, and must be right.
    to : {"numpy", "torch", "keras", "flax"}
    scope : str, optional
        The variable scope to take. The default is the online network, which for DDPG is the actor.
    action_bound : float, or one float per action, optional
        What multiplies the tanh of DDPG's actor. It takes the place of the setting `actionBound`, which most runs
        lack. No other network uses it.
    names : dict, optional
        For three dense layers under other names. It maps any of "dense", "dense_1", "dense_2", "kernel" and "bias",
        or a whole name such as "dense/kernel", to what the checkpoint calls it.

    Returns
    -------
    NumpyNetwork, torch.nn.Module, keras.Model or flax.nnx.Module
        It maps states, (batch, d), to Q-values or actions. A critic takes states and actions, in Keras as one list.

    Examples
    --------
    >>> import fta_tf1
    >>> settings = {"name": "NoTargetTCDQN", "n_tiles": 20, "fta_input_max": 20.0, "fta_eta": 2.0}
    >>> fta_tf1.load("tests/tf1/data/acrobot", settings, to="torch")[-1]
    Linear(in_features=1280, out_features=3, bias=True)
    """
    settings = Settings(params)
    target = import_target(to, ("numpy", *FRAMEWORKS))
    _, network, weights, _ = read_network(find_prefix(path), settings, scope, action_bound, names)
    return target.build(network, weights)


def load_adam(
    path: str | os.PathLike[str],
    params: Params | None,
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
    >>> import fta_tf1
    >>> run = "tests/tf1/data/agents/dqn"
    >>> network = fta_tf1.load(run, f"{run}/Params.json", to="torch")
    >>> fta_tf1.load_adam(run, f"{run}/Params.json", network).state[network[0].weight]["step"]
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

    >>> import fta_tf1
    >>> fta_tf1.restore("q.safetensors", to="torch")[-1]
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
