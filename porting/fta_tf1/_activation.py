"""The interface of the authors' `FTA` class, on the core."""

import json
import sys
from typing import Any, cast

import fta
from fta._arrays import Array, namespace_of, traceable
from fta_tf1._graph.tilings import COLLECTION
from fta_tf1._settings import Params, Settings
from fta_tf1._steps import Radial, Tile, step_from_json, step_to_json
from fta_tf1._translation import counts, draw_bounds, known_bounds, translate


class FTA:
    """The authors' `FTA` class, for NumPy, PyTorch, JAX and TensorFlow arrays and for `tf.compat.v1` graphs.

    An input within rounding of a jump takes the side that the original's float32 arithmetic gives it.
    A setting that has no effect gives a warning here, and none in later calls.

    Parameters
    ----------
    params : dict, or the path of a Params.json
        The authors' settings: `name`, `n_tiles`, `fta_input_max`, `fta_input_min`, `fta_eta`, `n_tilings`,
        `individual_tiling`, `actfunctypeFTA` and `outofbound_reg`. With several tilings, the extra key
        `drawn_bounds` gives their bounds in place of a random draw.
    seed : int, optional
        Seeds that draw. The default is NumPy's global generator, which the original uses.

    Attributes
    ----------
    n_tiles : int
    n_tilings : int
    fta_loss : scalar array, or 0.0
        The weighted out-of-bounds penalty of the latest call of `func`, averaged over the batch.
    tiling : fta.Tiling, or a tuple of them
        What the settings mean to the rest of this library, which puts each jump at its exact place.
    drawn_bounds : tuple of float, or None
        The bound of each of several tilings. No weight holds them, so save them or the seed with the settings.

    Examples
    --------
    >>> import numpy as np
    >>> from fta_tf1 import FTA
    >>> layer = FTA({"name": "TCDQN", "n_tiles": 4, "fta_input_max": 1.0, "fta_eta": 0.25, "outofbound_reg": 0.5})
    >>> layer.func(np.array([[0.125], [3.0]]))
    array([[0.   , 0.875, 1.   , 0.   ],
           [0.   , 0.   , 0.   , 0.   ]])
    >>> float(layer.fta_loss)
    0.75
    """

    def __init__(self, params: Params, *, seed: int | None = None) -> None:
        settings = Settings(params)
        if "name" not in settings:
            raise ValueError("The settings need a name, such as 'TCDQN'. One that contains 'RBF' asks for RBF.")
        self.n_tiles, self.n_tilings = counts(settings)
        self.drawn_bounds = (known_bounds(settings) or draw_bounds(settings, seed)) if self.n_tilings > 1 else None
        self._first, self._last, self.tiling = translate(settings, settings.text("name"), self.drawn_bounds)
        self.fta_loss: Any = 0.0

    @traceable
    def func(self, z: Array) -> Array:
        """The activation: (..., d) gives (..., d * n_tiles), or n_tilings times that when units share the tilings.

        A symbolic Keras tensor goes through Keras layers. The model can then be saved, and the penalty joins the
        model's own losses while `fta_loss` is 0.0.

        Examples
        --------
        >>> import keras
        >>> from fta_tf1 import FTA
        >>> layer = FTA({"name": "TCDQN", "fta_input_max": 20.0})
        >>> layer.func(keras.layers.Dense(64)(keras.Input((6,)))).shape
        (None, 1280)
        """
        if (keras := sys.modules.get("keras")) and isinstance(z, keras.KerasTensor):
            from fta_tf1._keras import layer_for

            self.fta_loss = 0.0
            for each in (*self._first, self._last):
                z = layer_for(each)(z)
            return z

        xp, given = namespace_of(z), z
        z, dtype = xp.widen(z, "z")
        for step in self._first:
            z = step(z)
        if isinstance(self._last, Tile) and self._last.penalty:
            mean = getattr(xp.module, "reduce_mean", None) or xp.module.mean
            self.fta_loss = self._last.penalty * mean(fta.out_of_bounds_penalty(z, self.tiling))
        features = xp.cast(self._last(z), dtype)
        if (graph := getattr(given, "graph", None)) and not graph.building_function:
            note = {"input": given.name, "output": features.name, "settings": self._as_settings()}
            graph.add_to_collection(COLLECTION, json.dumps(note))
        return features

    def _as_settings(self) -> dict[str, Any]:
        """What `load` would read from the operations of the authors' class."""
        first = next((getattr(step, "function", "clip") for step in self._first), "linear")
        found = {"radial": isinstance(self._last, Radial), "actfunctypeFTA": first, "n_tiles": self.n_tiles}
        found["n_tilings"], tiling = self.n_tilings, cast(Any, self.tiling)
        if self.drawn_bounds:
            return found | {"drawn_bounds": self.drawn_bounds, "individual_tiling": not isinstance(tiling, tuple)}
        eta = self._last.sigma if isinstance(self._last, Radial) else tiling.eta
        return found | {"fta_input_min": tiling.low, "fta_input_max": tiling.high, "fta_eta": eta}

    def set_extra_act_strength(self, input: Array, n_h: int) -> None:
        """Do nothing, as the original does without `extra_strength`. The authors' example network calls it."""

    def __getstate__(self) -> dict[str, Any]:
        # The steps go as plain data, so that a pickle does not name their classes.
        state = dict(vars(self))
        state["steps"] = [step_to_json(step) for step in (*state.pop("_first"), state.pop("_last"))]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "steps" in state:  # A pickle of version 0.1.0 holds the steps themselves.
            *first, self._last = map(step_from_json, vars(self).pop("steps"))
            self._first = tuple(first)
