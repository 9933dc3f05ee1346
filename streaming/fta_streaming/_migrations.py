"""What earlier releases stored, in today's format. Each learner keeps what it learned, and goes on by today's rule.

Formats 1 and 2 are those of version 0.1.0. Their arrays have numbered columns, where later formats have named
fields. Format 3 is that of version 0.2.0. Its `AutoRegressor` corrected the ensemble's score by least squares.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

import fta
from fta_streaming._auto import ensemble, ranges, state
from fta_streaming._moments import MOMENTS, WARM_UP

FORMAT = 4

Learned = tuple[dict[str, Any], dict[str, Any]]


class Mean(NamedTuple):
    """The first release's pickles name this class, in a module that is gone."""

    weight: float
    value: float


sys.modules["fta_streaming._running"] = sys.modules[__name__]


def from_first_release(pickled: dict[str, Any]) -> Learned:
    """It pickled the attributes of a `Regressor` or a `TDPredictor` as they were."""
    features = pickled["_features"]
    settings = {name: getattr(features, name) for name in ("projections", "standardize", "seed")}
    header = {"settings": settings | {"alpha": pickled["_alpha"]}, "keys": [*features.slots]}
    arrays = {name: getattr(features, name)[: len(features.slots)] for name in ("moments", "directions")}
    return header | {"offset": pickled["_offset"]}, arrays | {"weights": pickled["_weights"][: features.size]}


def _fixed_features(header: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    """The first values were not kept, so the mean stands in. The weights hint at the targets' spread."""
    moments, target = np.zeros(len(arrays["moments"]), MOMENTS), np.zeros(1, MOMENTS)
    moments["count"], moments["mean"], moments["deviation"] = arrays["moments"].T
    moments["first"] = moments["mean"][:, None]
    if spread := np.abs(arrays["weights"]).max():
        target["count"], target["mean"], target["deviation"] = WARM_UP, header["offset"][1], spread
        target["reach"] = 100 * spread
    return arrays | {"moments": moments, "target": target, "offset": np.array(header["offset"], np.float64)}


def _end_warm_up(own: Any, old: Any) -> None:
    """The centre and the scale were the moments themselves."""
    own["count"] = np.where(old[..., 0] > 0, np.maximum(old[..., 0], WARM_UP), 0)
    own["mean"] = own["centre"] = old[..., 1]
    own["deviation"] = own["scale"] = old[..., 2]


def _as_indicator(old: Any, score: float) -> Any:
    """The linear term and the tiles of an input that always had this score, as one weight for each head."""
    tiles = fta.activate([score], state.TILING)
    linear, tile = old[:, :, 0].copy(), old[:, :, 1 + tiles.argmax()].copy()
    for field in ("value", "average"):
        linear[field], tile[field] = score * linear[field], old[field][:, :, 1:] @ tiles
    return np.stack([linear, tile], axis=-1)


def _auto(header: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    """An input that had never varied had the score 1, or 0 for the value 0. Now it has an indicator for each.

    Its own value keeps its slot. If its other score predicted anything, it gets a range for 0 and an empty one, which
    takes every other value.
    """
    inputs, projections, heads, totals = (arrays[name] for name in ("inputs", "projections", "heads", "totals"))
    count, heads = len(inputs), np.ascontiguousarray(heads, np.float64).view(state.WEIGHT)[..., 0]
    of_inputs = heads[:, state.FIRST_SLOT :].reshape(len(heads), count, 1 + state.TILES)
    at_0, at_1 = _as_indicator(of_inputs, 0.0), _as_indicator(of_inputs, 1.0)
    single, is_0 = inputs[:, 2] == 0, inputs[:, 1] == 0
    two_scores = single & (is_0 | (at_0["value"] != 0).any(axis=(0, 2)) | (at_0["average"] != 0).any(axis=(0, 2)))
    needs_0, needs_empty = (two_scores & ~is_0).nonzero()[0], two_scores.nonzero()[0]
    source = np.concatenate([np.arange(count), needs_0, needs_empty])
    scores = np.concatenate([~is_0, np.zeros(len(needs_0), bool), np.ones(len(needs_empty), bool)])
    for_0, empty = count + np.arange(len(needs_0)), count + len(needs_0) + np.arange(len(needs_empty))

    new = state.blank("classes" in header, len(source), len(heads))
    own, single = new.ranges, single[source]
    _end_warm_up(own, inputs[source])
    own["mean"][count:] = own["centre"][count:] = own["count"][empty] = 0
    own["share"], own["last_seen"], own["next"] = inputs[source, 6], inputs[source, 7], -1
    own["room"][:count] = ranges.MOST_RANGES - np.bincount(source, minlength=count)
    own["next"][needs_empty] = empty
    own["next"][for_0], own["next"][needs_0] = own["next"][needs_0], for_0

    for column, field in enumerate(("direction", "squares")):
        new.projections[field][:, state.SCORE] = projections[source, column] * ~single[:, None]
        new.projections[field][:, state.INDICATOR] = projections[source, column] * (single & scores)[:, None]
    of_slots = np.zeros((len(heads), len(source), state.PER_SLOT), state.WEIGHT)
    of_slots["rate"] = 0.1 * own["share"][:, None]
    curves = [state.LINEAR_TERMS + state.SCORE, *range(state.OWN_TILES, state.PER_SLOT)]
    indicators = list(state.INDICATORS)
    of_slots[..., curves] = np.where(single[:, None], of_slots[..., curves], of_inputs[:, source])
    as_indicators = np.where(scores[:, None], at_1[:, source], at_0[:, source])
    of_slots[..., indicators] = np.where(single[:, None], as_indicators, of_slots[..., indicators])
    new.weights[:, : state.FIRST_SLOT] = heads[:, : state.FIRST_SLOT]
    new.weights[:, state.FIRST_SLOT :] = of_slots.reshape(len(heads), len(source) * state.PER_SLOT)

    steps, sharpness, *losses = totals[6:]
    own = new.totals[0]
    _end_warm_up(own["target"], totals)
    own["steps"] = own["experience"] = steps
    own["sharpness"], own["typical_importance"], own["heaviest_importance"] = sharpness, 1, 1
    own["losses"] = np.divide(losses, min(1 + steps / 4, 200))  # They were decaying sums, and are means.
    return new._asdict()


def _copy_fields(new: Any, old: Any) -> None:
    if new.dtype.names is None:
        new[...] = old
    for name in {*(new.dtype.names or ())} & {*(old.dtype.names or ())}:
        _copy_fields(new[name], old[name])


def _fold_correction(new: state.State, old: Any) -> None:
    """The correction was linear in the experts' scores and in the last residuals, but for a clip of its inputs.

    The tile head has every feature of the linear head, so it can take over the whole corrected score. The linear head's
    losses are raised so that it counts for nothing, until new examples have measured it again.
    """
    totals, weights, target = new.totals[0], new.weights[0], old["target"]
    rate = ensemble.MIXING_RATE * np.clip(old["experience"], 1e-9, ensemble.LOSS_WINDOW)

    def shares(losses: Any) -> Any:
        powers = np.exp(-rate * (losses / losses.min() - 1))
        return powers / powers.sum()

    correction, before = shares(old["correction_losses"])[1] * old["correction"], shares(old["losses"])
    of_experts, of_residuals, of_level = correction[:4], correction[4:7], correction[7]
    mixture = of_experts + before * (1 - of_experts.sum() + of_level)
    terms = state.first_feature(np.arange(len(new.ranges)))[:, None] + [state.INDICATOR, state.SCORE]
    linear = np.append(state.LINEAR_INTERCEPT, terms + state.LINEAR_TERMS)
    pairs = np.array([weights["value"], weights["average"]])
    corrected = mixture[2:] @ pairs
    corrected[np.append(state.TILE_INTERCEPT, terms + state.TILE_TERMS)] += mixture[:2] @ pairs[:, linear]
    level = (target["centre"] - target["mean"]) / target["scale"]
    corrected[state.TILE_INTERCEPT] += of_residuals @ old["residuals"] + of_level * level
    change = corrected - shares(old["losses"][2:]) @ pairs
    change[linear] = 0
    weights["value"] += change
    weights["average"] += change
    totals["losses"][:2] = np.maximum(old["losses"][:2], old["losses"][2:].min() * (1 + 20 / rate))


def _without_correction(header: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    new, old = state.blank("classes" in header, len(arrays["ranges"]), len(arrays["biases"])), arrays["totals"][0]
    for name, array in new._asdict().items():
        _copy_fields(array, arrays["reaches" if name == "thresholds" else name])
    if old["correction"].any():
        _fold_correction(new, old)
    return new._asdict()


def upgraded(header: dict[str, Any], arrays: dict[str, Any]) -> Learned:
    """The pickles of version 0.1.0 had no format."""
    if header.get("format") not in (3, FORMAT):
        return header, (_auto if "heads" in arrays else _fixed_features)(header, arrays)
    return header, _without_correction(header, arrays) if "reaches" in arrays else arrays
