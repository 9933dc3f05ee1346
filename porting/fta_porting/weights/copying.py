"""`copy_weights`. It tries the weights in the target itself, and takes them all back if anything is wrong."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fta_porting import differences
from fta_porting.compare.comparison import judge
from fta_porting.networks import network_of
from fta_porting.networks.base import Network
from fta_porting.networks.flax import LinenNetwork
from fta_porting.networks.graph import GraphNetwork
from fta_porting.networks.layers import Layer
from fta_porting.running.inputs import read_inputs
from fta_porting.running.models import Model, aligned, prepare
from fta_porting.running.traces import Trace
from fta_porting.weights import by_name, examples
from fta_porting.weights.by_data import Search
from fta_porting.weights.target import NAMES, Link, Target

_SAME = 1e-3  # How far apart the same values may be, as a share of their size, in single precision.
_HALF_PRECISION = {"bfloat16": 0.06, "float16": 0.01}  # The same for these.
_ROWS_CHECKED = 192


class _Example(NamedTuple):
    models: list[Model]
    rows: list[Any]
    """For pairing."""
    all_rows: list[Any]
    """For the check."""
    obstacle: str | None


def _network(name: str, model: Any) -> Network:
    with suppress(TypeError):
        network = network_of(name, model)
        if network.has_layers and not (name == NAMES[1] and isinstance(network, GraphNetwork)):
            return network
    raise TypeError(
        f"{name.capitalize()} is refused. It must be a PyTorch, Keras or Flax model, "
        f"but it is a {type(model).__name__}."
    )


def _layers(name: str, network: Network) -> list[Layer]:
    try:
        if obstacle := next(filter(None, (layer.obstacle for layer in network.layers)), None):
            raise ValueError(obstacle)
    except ValueError as error:
        raise ValueError(f"{name.capitalize()} is refused. {error}") from None
    return differences.with_weights(network.layers)


def _tolerance(networks: Sequence[Network]) -> float | None:
    variables = [each.variable for network in networks for layer in network.layers for each in layer.weights.values()]
    dtypes = [
        *(each.get().dtype for each in variables),
        *(getattr(each.model, "compute_dtype", "") for each in networks),
    ]
    return next((share for name, share in _HALF_PRECISION.items() if any(name in str(each) for each in dtypes)), None)


def _tried(networks: Sequence[Network], example: Any) -> _Example:
    inputs = read_inputs(example, networks, "example")
    rows = examples.telling_rows(inputs.arrays)
    (a, ours), (b, theirs) = (prepare(*each, inputs, rows) for each in zip(NAMES, networks, strict=True))
    step = -(-len(inputs.arrays[0]) // (_ROWS_CHECKED - len(rows[0])))
    all_rows = [np.concatenate([x[::step], more]) for x, more in zip(inputs.arrays, rows, strict=True)]
    found = aligned(a, ours, b, theirs)
    return _Example([a, found], rows, all_rows, None) if isinstance(found, Model) else _Example([a, b], rows, [], found)


def _other_tilings(networks: Sequence[Network]) -> Iterator[str]:
    ours, theirs = ([layer for layer in network.layers if layer.tiling] for network in networks)
    named = differences.namesakes(ours, theirs)
    rest = iter(layer for layer in theirs if layer not in named.values())
    for source in ours if len(ours) == len(theirs) else ():
        layer = named.get(source) or next(rest)
        if text := differences.other_tiling(source, layer, NAMES):
            yield f"The target's {layer.label} keeps its own tiling, so the models will differ: {text}."


def _warn(cautions: Iterable[str]) -> None:
    """Call this while the changes can still be taken back, because a warning may be set to raise."""
    for caution in cautions:
        warnings.warn(caution, stacklevel=5)


def _copy_by_links(networks: Sequence[Network], links: Sequence[Link]) -> None:
    with Target(networks[0].layers) as target:
        for link in links:
            target.place(link)
        target.confirm(links, _tolerance(networks))
        _warn([*target.new_epsilons(), *_other_tilings(networks)])


def _copy_by_data(networks: Sequence[Network], example: _Example, given: Mapping[Layer, Layer]) -> None:
    if example.obstacle:
        raise ValueError(f"The models do not give the same outputs: {example.obstacle}.")
    tolerance, (a, b) = _tolerance(networks), example.models
    with Target(networks[0].layers) as target:
        target.confirm(Search(example.models, example.rows, target, given, tolerance or _SAME).run(), tolerance)
        if not (result := judge(a, b, example.all_rows, tolerance, learning=False)):
            raise ValueError(f"With the source's weights the target gives other outputs, so it is unchanged.\n{result}")
        _warn(target.new_epsilons())


def _against_the_calls(example: _Example, groups: Sequence[Sequence[Link]]) -> str | None:
    """The order of definition cannot be trusted where the two models call those layers in different orders."""
    ours, theirs = (Trace(model, example.rows).called for model in example.models)
    for group in groups:
        partner = {link.source: link.target for link in group if link.source in ours and link.target in theirs}
        if [partner[each] for each in ours if each in partner] != [each for each in theirs if each in partner.values()]:
            return by_name.unknown_order(group)
    return None


def _without_an_example(networks: Sequence[Network], pairs: Any) -> None:
    sources, targets = (_layers(*each) for each in zip(NAMES, networks, strict=True))
    given = by_name.given_pairs(pairs, sources, targets)
    by_name.require_counterparts(sources, targets, all_of_them=True)
    links, by_order, doubt = by_name.pair(networks, sources, targets, given)
    example = None
    if doubt or (by_order and not all(network.sequence() for network in networks)):
        for guess in examples.made_up(networks):
            with suppress(ValueError):
                example = _tried(networks, guess)
                break
    if example:
        with suppress(ValueError):  # Without an example the user does not claim that the models agree.
            return _copy_by_data(networks, example, given)
        doubt = doubt or _against_the_calls(example, by_order)
    if doubt:
        raise ValueError(f"{doubt} With an example, the layers are paired by its data and the result is checked.")
    return _copy_by_links(networks, links)


def _with_an_example(networks: Sequence[Network], example: Any, pairs: Any) -> None:
    for name, network in zip(NAMES, networks, strict=True):
        if not isinstance(network, LinenNetwork):  # Running a model that has no weights yet would change it.
            _layers(name, network)
    tried = _tried(networks, example)
    sources, targets = (_layers(*each) for each in zip(NAMES, networks, strict=True))
    given = by_name.given_pairs(pairs, sources, targets)
    by_name.require_counterparts(sources, targets, all_of_them=False)
    _copy_by_data(networks, tried, given)


def copy_weights(source: Any, target: Any, example: Any = None, *, pairs: Mapping[str, str] | None = None) -> None:
    """Give `target` the weights of `source`, between any two of PyTorch, Keras and Flax.

    It copies dense, convolution, embedding, GRU and LSTM layers, layer, batch, group and RMS norms, bare parameters,
    `FTALinear` and the state of `AutoFTA`. Anything that it cannot copy or pair is a ValueError that names it, and
    then nothing has changed. The frameworks' norms have different default epsilons, so the target takes the source's,
    with a warning.

    Parameters
    ----------
    source, target : model
        A `torch.nn.Module`, a built Keras model or a Flax NNX module. For Linen, pass `module.bind(variables)`: a
        target's `variables` are changed in place. The source may also be the result of `fta_tf1.original`.
    example : array of shape (rows, ...), or a tuple or a dict of them, optional
        Some inputs. Layers are then paired by the values that they receive, and the copy is kept only if both models
        give the same outputs. Without it they are paired by name, by shape, and by their order where that is known.
    pairs : dict, optional
        From the name of a layer of the source to that of the target's, for layers that nothing else can tell apart.

    Examples
    --------
    >>> import numpy as np
    >>> import torch
    >>> from flax import nnx
    >>> from fta_conformance import copy_weights
    >>> source, target = torch.nn.Linear(6, 3), nnx.Linear(6, 3, rngs=nnx.Rngs(0))
    >>> copy_weights(source, target, torch.randn(8, 6))
    >>> np.array_equal(target.kernel[...], source.weight.detach().T)
    True
    """
    networks = [_network(name, model) for name, model in zip(NAMES, (source, target), strict=True)]
    with np.errstate(all="ignore"):
        if example is None:
            _without_an_example(networks, {} if pairs is None else pairs)
        else:
            _with_an_example(networks, example, {} if pairs is None else pairs)
