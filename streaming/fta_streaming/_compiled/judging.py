"""The loops for _auto/blend.py, and for the targets in _auto/definition.py."""

import math
from typing import Any

from fta._arrays.numba import unsigned
from fta._linear.kernels.shared import dense_dot, inner
from fta_streaming._auto import blend, targets
from fta_streaming._auto.state import CLUES, CORRECTION_PRIOR, OPINIONS, RESIDUAL_RATES, is_presence
from fta_streaming._moments import ORDINARY


@inner
def favour(losses: Any, totals: Any, shares: Any) -> None:
    least, total = math.inf, 0.0
    for loss in losses:
        least = min(least, loss)
    for i in range(len(losses)):
        excess = losses[i] / least - 1 if least else 0.0
        shares[i] = math.exp(-blend.DECISIVENESS * min(totals["experience"], blend.LOSS_MEMORY) * excess)
        total += shares[i]
    for i in range(len(losses)):
        shares[i] /= total


@inner
def probabilities(scores: Any, biases: Any, totals: Any, out: Any) -> None:
    top, total = -math.inf, 0.0
    for i in range(len(scores)):
        out[i] = totals["sharpness"] * scores[i] + biases[i]
        top = max(top, out[i])
    for i in range(len(scores)):
        out[i] = math.exp(out[i] - top)
        total += out[i]
    for i in range(len(scores)):
        out[i] /= total


@inner
def judge_classes(
    opinions: Any, scores: Any, biases: Any, totals: Any, out: Any, label: float, importance: float
) -> None:
    """Calibrate the softmax, replace each opinion by its error, and count that in its recent loss."""
    lead = 0.0
    for i in range(len(scores)):
        miss = (i == label) - out[i]
        lead += miss * scores[i]
        biases[i] += blend.BIAS_RATE * min(importance, blend.HEAVIEST) * miss
    change = min(max(blend.SHARPNESS_RATE * importance * totals["sharpness"] * lead, -0.5), 0.5)
    totals["sharpness"] = min(max(totals["sharpness"] * math.exp(change), 1.0), blend.SHARPEST)
    for opinion in range(OPINIONS):
        loss = 0.0
        for i in range(len(scores)):
            score = opinions[opinion, i]
            opinions[opinion, i] = error = max(1 - score, 0.0) if i == label else min(-score, 0.0)
            loss += min(error * error, 1.0)
        totals["losses"][opinion] = blend.recent(totals["losses"][opinion], loss, totals, importance)


@inner
def corrected(opinions: Any, score: float, totals: Any, clues: Any, shares: Any) -> Any:
    """It also fills `clues`."""
    limit = blend.clue_limit(totals)
    for i in range(OPINIONS):
        clues[i] = min(max(opinions[i, 0] - score, -limit), limit)
    for i in range(len(RESIDUAL_RATES)):
        clues[OPINIONS + i] = totals["residuals"][i]
    clues[CLUES - 1] = blend.level(totals, score)
    favour(totals["correction_losses"], totals, shares)
    return score + shares[1] * dense_dot(totals["correction"], clues)


@inner
def _learn_correction(totals: Any, clues: Any, residual: float, importance: float, pull: Any) -> None:
    correction, covariance, losses = totals["correction"], totals["covariance"], totals["correction_losses"]
    miss, fade = residual - dense_dot(correction, clues), blend.CORRECTION_FADE * min(importance, 1.0)
    noise = max(losses[1], (miss / blend.LARGEST_MISS) ** 2)
    if noise:
        for i in range(CLUES):
            pull[i] = 0.0
            for j in range(CLUES):
                covariance[i, j] += fade * (CORRECTION_PRIOR * (i == j) - covariance[i, j])
                pull[i] += covariance[i, j] * clues[j]
        doubt = noise / min(importance, blend.HEAVIEST) + abs(dense_dot(clues, pull[:CLUES]))
        for i in range(CLUES):
            gain = pull[i] / doubt
            correction[i] += gain * miss
            for j in range(CLUES):
                covariance[i, j] -= gain * pull[j]
    losses[0] = blend.recent(losses[0], residual * residual, totals, importance)
    losses[1] = blend.recent(losses[1], miss * miss, totals, importance)
    limit, residuals = blend.clue_limit(totals), totals["residuals"]
    for i in range(len(RESIDUAL_RATES)):
        residuals[i] += RESIDUAL_RATES[i] * (min(max(residual, -limit), limit) - residuals[i])


@inner
def _believe(totals: Any, reaches: Any, at: Any, x: Any, target: float, score: float, weight: float) -> Any:
    """The goal, and the usual share of its error. A feature that does not believe it gets the value 0."""
    error, least = targets.surprise(totals, target, score, weight), ORDINARY * totals["target"]["deviation"]
    usual = farthest = max(reaches[at[0]], least)
    if abs(error) > usual:
        for k in at:
            farthest = max(farthest, reaches[unsigned(k)])
    believed = error if targets.is_new_level(totals) else min(max(error, -farthest), farthest)
    shifting = targets.is_shifting(totals)
    for i in range(len(at)):
        reach = max(reaches[unsigned(at[i])], least)
        if abs(error) > reach:
            reaches[unsigned(at[i])] = 2 * reach if reach > 0 else abs(error)
            x[i] *= 2 * reach >= abs(believed)
        else:
            reaches[unsigned(at[i])] = reach * (1 - targets.FADE * weight)
        if shifting and not is_presence(at[i]):
            x[i] = 0.0
    goal = targets.later_goal(totals, target, score, believed, usual, weight)
    return goal, 0.0 if shifting else usual / abs(believed) if abs(believed) > usual else 1.0


@inner
def judge_number(
    opinions: Any, score: float, totals: Any, reaches: Any, features: Any, target: float, importance: float, spare: Any
) -> Any:
    """As `judge_classes`, and the correction learns. It returns the usual share of the error."""
    (at, x), (clues, pull) = features, spare
    if targets.has_frame(totals):
        goal, usual_share = _believe(totals, reaches, at, x, target, score, min(importance, 1.0))
        _learn_correction(totals, clues, (goal - score) * usual_share, importance, pull)
    else:
        goal, usual_share = targets.first_goal(totals, target), 1.0
    for opinion in range(OPINIONS):
        opinions[opinion, 0] = error = goal - opinions[opinion, 0]
        totals["losses"][opinion] = blend.recent(totals["losses"][opinion], error * error, totals, importance)
    return usual_share
