"""A ported network as a NumPy function."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fta_tf1._adam import AdamState, check_shapes
from fta_tf1._steps import Dense, Join, Network, Weights


@dataclass(frozen=True, eq=False, repr=False)
class NumpyNetwork:
    """What `load` gives for `to="numpy"`. Call it on states, and for a critic on actions too, with any leading axes.

    It computes in float32, as the run did.

    Attributes
    ----------
    weights : list of (kernel, bias)
        Each dense layer's arrays. A kernel is (inputs, outputs).

    Examples
    --------
    >>> import fta_tf1
    >>> q = fta_tf1.load("tests/tf1/data/acrobot", "tests/tf1/data/Params.json", to="numpy")
    >>> q([1, 0, 1, 0, 0, 0]).shape, q.weights[-1][0].shape
    ((3,), (1280, 3))
    """

    network: Network
    weights: Weights

    def __call__(self, *inputs: ArrayLike) -> NDArray[Any]:
        arrays, sizes = [np.asarray(each, np.float32) for each in inputs], self.network.input_sizes
        if [each.shape[-1:] for each in arrays] != [(size,) for size in sizes]:
            names = ("states", "actions")
            wanted = " and ".join(f"{name} of shape (..., {size})" for name, size in zip(names, sizes, strict=False))
            raise ValueError(f"The network takes {wanted}, but got shapes {[each.shape for each in arrays]}.")
        x, weights = arrays[0], iter(self.weights)
        for step in self.network.steps:
            if isinstance(step, Dense):
                kernel, bias = next(weights)
                x = x @ kernel + bias
            elif isinstance(step, Join):
                x = np.concatenate([x, arrays[1]], axis=-1)
            else:
                x = step(x)
        return x

    def __reduce__(self) -> tuple[Any, ...]:
        # The steps go as JSON, so that a pickle does not name their classes.
        return NumpyNetwork, (None, self.weights), {"json": self.network.to_json()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "json" in state:  # A pickle of version 0.1.0 holds the steps themselves.
            vars(self)["network"] = Network.from_json(vars(self).pop("json"))


build = NumpyNetwork
Function = NumpyNetwork  # Its name in pickles of version 0.1.0.


def adam(model: NumpyNetwork, state: AdamState) -> AdamState:
    check_shapes(state, [array.shape for pair in model.weights for array in pair])
    return state
