"""`copy_weights`. It tries the weights in the target itself, and takes them all back if anything is wrong."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fta_porting import differences
from fta_porting.compare.comparison import judge
from fta_porting.networks import network_of
from fta_porting.networks.base import Network, restoring
from fta_porting.networks.flax import LinenNetwork
from fta_porting.networks.graph import GraphNetwork
from fta_porting.running.inputs import read_inputs
from fta_porting.running.models import Model, aligned, prepare
from fta_porting.running.traces import Trace
from fta_porting.weights import by_name, examples
from fta_porting.weights.by_data import Search
from fta_porting.weights.plan import Plan
from fta_porting.weights.target import NAMES, Link, Target

_HALF_PRECISION = {"bfloat16": 0.06, "float16": 0.01}  # The tolerance for each.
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


def _tolerance(networks: Sequence[Network]) -> float | None:
    variables = [each.variable for network in networks for layer in network.layers for each in layer.weights.values()]
    dtypes = [
        *(getattr(each.get(), "dtype", "") for each in variables),
        *(getattr(each.model, "compute_dtype", "") for each in networks),
    ]
    return next((share for name, share in _HALF_PRECISION.items() if any(name in str(each) for each in dtypes)), None)


def _tried(networks: Sequence[Network], example: Any) -> _Example:
    inputs = read_inputs(example, networks, "example")
    rows = examples.pairing_rows(inputs.arrays)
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


def _check(example: _Example, tolerance: float | None) -> None:
    a, b = example.models[0], replace(example.models[1], layout=())
    found = aligned(a, a.run(example.rows), b, b.run(example.rows))  # The values can now tell where the channels are.
    assert isinstance(found, Model)
    if not (result := judge(a, found, example.all_rows, tolerance, learning=False)):
        raise ValueError(f"With the source's weights the target gives other outputs, so it is unchanged.\n{result}")


def _against_the_calls(example: _Example, groups: Sequence[Sequence[Link]]) -> str | None:
    """The order of definition cannot be trusted where the two models call those layers in different orders."""
    ours, theirs = (Trace(model, example.rows).called for model in example.models)
    for group in groups:
        partner = {link.source: link.target for link in group if link.source in ours and link.target in theirs}
        if [partner[each] for each in ours if each in partner] != [each for each in theirs if each in partner.values()]:
            return by_name.unknown_order(list(partner), list(partner.values()))
    return None


def _made_up(networks: Sequence[Network]) -> _Example | None:
    for guess in examples.made_up(networks):
        with suppress(ValueError):
            return _tried(networks, guess)
    return None


def _copy(networks: Sequence[Network], plan: Plan, example: _Example | None, target: Target) -> list[str]:
    """By the data of an example as far as that goes, and otherwise by names and shapes. It gives the warnings."""
    tolerance, claimed, certain = _tolerance(networks), example is not None, list[Link]()
    ordered = None if plan.skipped else networks  # Nothing says where a skipped layer stands among the target's.
    plan.require_counterparts(all_of_them=not claimed)
    if example and example.obstacle:
        raise ValueError(f"The models do not give the same outputs: {example.obstacle}.")
    if not example and any(by_name.pair(plan.sources, plan.targets, plan.given, ordered)[1:]):
        example = _made_up(networks)
    if example and not example.obstacle:
        search = Search(example.models, example.rows, target, plan, tolerance)
        try:
            target.confirm(search.run(), tolerance)
            _check(example, tolerance)
            search.require_evidence()
            return list(target.new_epsilons())
        except ValueError:
            if claimed and plan.filled:  # Otherwise the user does not claim that the models agree.
                raise
        target.undo()
        certain = search.certain() if plan.skipped else []
        plan.require_counterparts(all_of_them=True)
    links, by_order, doubt = by_name.pair(plan.sources, plan.targets, plan.given, ordered, certain)
    if doubt := doubt or (example and _against_the_calls(example, by_order)):
        needed = "an example" + " and the skipped layers filled first" * bool(plan.skipped)
        raise ValueError(f"{doubt} With {needed}, the layers are paired by its data and the result is checked.")
    for link in links:
        target.place(link)
    target.confirm(links, tolerance)
    cautions = [*target.new_epsilons(), *_other_tilings(networks)]
    left = [each for each in networks[1].layers if each.weights and each not in {link.target for link in links}]
    if plan.skipped and (
        claimed or not (differences.holds(left, plan.skipped) and differences.holds(plan.skipped, left))
    ):
        cautions.append(
            f"The copy is unchecked, because the skipped layers have not been filled. Fill the target's "
            f"{differences.listed((each.label for each in left), len(left)) or 'layers'}, and then call compare."
        )
    return cautions


def copy_weights(
    source: Any, target: Any, example: Any = None, *, pairs: Mapping[str, str] | None = None, skip: Iterable[str] = ()
) -> None:
    """Give `target` the weights of `source`, between any two of PyTorch, Keras and Flax.

    It copies dense, convolution, embedding, GRU and LSTM layers, layer, batch, group and RMS norms, bare parameters,
    `FTALinear` and the state of `AutoFTA`. Any other array of either model, or one that it cannot pair, is a
    ValueError that names it, and then nothing has changed. The frameworks' norms have different default epsilons, so
    the target takes the source's, with a warning.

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
    skip : list of str, optional
        Layers or modules of the source that you copy yourself. Do that first, and the copy is checked as usual.
        Otherwise it warns that it is unchecked, and refuses any pairing that it would have to guess.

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
    for name, network in zip(NAMES, networks, strict=True):
        # Running a model that has no weights yet would change it. Linen's layers are known only after a run.
        if example is None or not isinstance(network, LinenNetwork):
            try:
                _ = network.layers
            except ValueError as error:
                raise ValueError(f"{name.capitalize()} is refused. {error}") from None
    with np.errstate(all="ignore"):
        tried = None if example is None else _tried(networks, example)
        plan = Plan(networks, {} if pairs is None else pairs, skip)
        changes = Target(plan.sources)

        def copy() -> None:
            for caution in _copy(networks, plan, tried, changes):
                warnings.warn(caution, stacklevel=4)  # It may be set to raise, so the changes are not yet kept.
            changes.keep = True

        restoring(copy, changes.undo)
