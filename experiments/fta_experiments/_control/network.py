"""A trained network, and its file."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fta import Tiling
from fta_experiments._control.design import Design
from fta_experiments._extras import require

_FORMAT = 1
_KEY = "fta_experiments"


def _read_design(stored: dict[str, Any]) -> Design:
    first, second = (tuple(Tiling(**each) for each in layer) for layer in stored["tilings"])
    bins = stored["input_bins"] and Tiling(**stored["input_bins"])
    fields: dict[str, Any] = {name: tuple(stored[name]) for name in ("hidden", "activations")}
    fields |= {"tilings": (first, second), "input_bins": bins}
    return Design(**stored | fields)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A DQN's Q-network or a DDPG's actor. Every run saves one in `networks/`; read it with `Network.load`.

    Examples
    --------
    >>> from fta_experiments import Network
    >>> Network.load("acrobot.safetensors")([1, 0, 1, 0, 0, 0]).shape  # A Q-value for each action.
    (3,)
    """

    _design: Design
    _layers: Any
    _observation_shape: tuple[int, ...]
    _first_action: int = 0
    _action_bounds: Any = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Network":
        """Read a network from its safetensors file, which holds no code."""
        require("experiments")
        require("control")
        from safetensors import SafetensorError, safe_open

        from fta_experiments._dense import Dense
        from fta_experiments._scalings import Scaled

        try:
            with safe_open(Path(path), framework="numpy") as file:
                about = json.loads((file.metadata() or {})[_KEY])
                if about["format"] != _FORMAT:
                    raise ValueError(f"{path} has format {about['format']}, but this version reads format {_FORMAT}.")
                layers: list[Any] = [Dense(*(file.get_tensor(f"{i}.{k}") for k in Dense._fields)) for i in range(3)]
                design = _read_design(about["design"])
                if design.scaling:
                    layers[1] = Scaled(layers[1], file.get_tensor("1.state"), design.scaling)
        except (SafetensorError, KeyError) as error:
            raise ValueError(f"{path} is damaged, or is no network that fta-reproduce or fta-sweep saved.") from error
        shape = tuple(about["observation_shape"])
        return cls(design, tuple(layers), shape, about["first_action"], about["action_bounds"])

    def _serialized(self) -> bytes:
        import jax
        from safetensors.numpy import save

        about = {
            "format": _FORMAT,
            "design": dataclasses.asdict(self._design),
            "observation_shape": self._observation_shape,
            "first_action": self._first_action,
            "action_bounds": self._action_bounds,
        }
        leaves = jax.tree.leaves_with_path(self._layers)
        arrays = {f"{path[0].idx}.{path[-1].name}": np.asarray(leaf) for path, leaf in leaves}
        return save(arrays, {_KEY: json.dumps(about)})

    def __call__(self, observations: ArrayLike) -> NDArray[Any]:
        """Q-values (..., actions), or the actor's actions, for one observation or a batch of them."""
        from fta_experiments._control.layers import outputs, rescaled

        x, shape = np.asarray(observations, dtype=np.float32), self._observation_shape
        batch = x.shape[: x.ndim - len(shape)]
        if x.shape != batch + shape:
            raise ValueError(f"The network takes observations of shape {shape}, but got shape {x.shape}.")
        raw = outputs(self._design, self._layers, x.reshape(*batch, int(np.prod(shape))))
        if self._action_bounds is None:
            return np.asarray(raw)
        low, high = np.asarray(self._action_bounds, dtype=np.float32)
        return np.asarray(rescaled(np.tanh(np.asarray(raw)).reshape(batch + low.shape), low, high))

    def act(self, observations: ArrayLike) -> Any:
        """The greedy action, as the environment's `step` takes it."""
        values = self(observations)
        return values if self._action_bounds is not None else values.argmax(axis=-1) + self._first_action
