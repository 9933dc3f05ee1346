"""`copy_weights`: every check comes before the first change."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from fta_conformance._models.compare.calls import tiling_difference
from fta_conformance._models.compare.exported import is_a
from fta_conformance._models.weights.layers import Layer, layers_of


def _read(role: str, model: Any) -> list[Layer]:
    try:
        return layers_of(model)
    except (TypeError, ValueError) as error:
        error.args = (f"The {role} is refused. {error}",)
        raise


def _contents(layer: Layer) -> str:
    return ", ".join(f"{name} {weight.values.shape}" for name, weight in sorted(layer.weights.items())) or "no weights"


def _pairs(sources: list[Layer], targets: list[Layer]) -> Iterator[tuple[Layer, Layer]]:
    for source, target in zip_longest(*([layer for layer in side if layer.kind] for side in (sources, targets))):
        if source is None or target is None:
            role, other = ("source", "target") if source else ("target", "source")
            raise ValueError(f"The {role}'s {(source or target).label} has no counterpart in the {other}.")
        if (source.kind, _contents(source)) != (target.kind, _contents(target)):
            raise ValueError(
                f"The source's {source.label} has {_contents(source)}, but the target's {target.label} has "
                f"{_contents(target)}. Layers are paired in the order in which they were defined."
            )
        yield source, target


def _assignments(pairs: list[tuple[Layer, Layer]]) -> Iterator[Callable[[], object]]:
    planned: dict[int, Any] = {}
    for source, target in pairs:
        for name, weight in target.weights.items():
            values = source.weights[name].values
            if weight.assign is None:
                raise ValueError("The target's variables are frozen. Bind it to flax.core.unfreeze(variables).")
            if not np.array_equal(planned.setdefault(id(weight.holder), values), values, equal_nan=True):
                raise ValueError(
                    f"The target's {target.label} shares its {name} with a layer, but the source's does not."
                )
            yield partial(weight.assign, values)
        if source.epsilon is not None and source.epsilon != target.epsilon:
            if target.set_epsilon is None:
                raise ValueError(
                    f"The target's {target.label} has epsilon {target.epsilon:g}, which Linen does not let change. "
                    f"Make it with epsilon={source.epsilon!r}, as the source's {source.label} has."
                )
            yield partial(target.set_epsilon, source.epsilon)


def _cautions(sources: list[Layer], targets: list[Layer], pairs: list[tuple[Layer, Layer]]) -> Iterator[str]:
    for source, target in pairs:
        if source.epsilon != target.epsilon:
            yield (
                f"The target's {target.label} takes the source's epsilon, {source.epsilon!r}, in place of "
                f"{target.epsilon!r}. A file of weights does not hold it, so give it where the layer is made too."
            )
    ours, theirs = ([layer for layer in side if layer.tiling] for side in (sources, targets))
    for source, target in zip(ours, theirs, strict=True) if len(ours) == len(theirs) else ():
        a, b = (each if isinstance(each, tuple) else (each,) for each in (source.tiling, target.tiling))
        if text := tiling_difference(a, b, eps=float(np.finfo(np.float32).eps), names=("the source", "the target")):
            yield f"The target's {target.label} keeps its own tiling, so the models will differ: {text}."


def copy_weights(source: Any, target: Any) -> None:
    """Give `target` the weights of `source`, between any two of PyTorch, Keras and Flax.

    It copies dense layers, layer norms, `FTALinear` and the state of `AutoFTA`, paired in the order in which they were
    defined. Layers without weights are passed over. Any other layer, or a pair that does not match, is a ValueError
    that names it, and then nothing has changed. `compare` shows whether the two models now agree.

    The frameworks' layer norms have different default epsilons, so the target takes the source's, with a warning.
    A tiling that differs gets a warning too, and stays as it is.

    Parameters
    ----------
    source, target : model
        A `torch.nn.Module`, a built Keras model or a Flax NNX module. For Linen, pass `module.bind(variables)`: a
        target's `variables` are changed in place.

    Examples
    --------
    >>> import torch
    >>> from flax import nnx
    >>> import numpy as np
    >>> from fta_conformance import copy_weights
    >>> source, target = torch.nn.Linear(6, 3), nnx.Linear(6, 3, rngs=nnx.Rngs(0))
    >>> copy_weights(source, target)
    >>> np.array_equal(target.kernel[...], source.weight.detach().T)
    True
    """
    sources, targets = _read("source", source), _read("target", target)
    pairs = list(_pairs(sources, targets))
    assignments = list(_assignments(pairs))
    for caution in _cautions(sources, targets, pairs):  # First, because a warning may be set to raise.
        warnings.warn(caution, stacklevel=2)
    for assign in assignments:
        assign()
    if is_a(target, "keras", "Model") and any(ours.epsilon != theirs.epsilon for ours, theirs in pairs):
        target.train_function = target.test_function = target.predict_function = None  # They hold the old epsilon.
