"""From the four experts' scores to one prediction: an exponentially weighted average, and a classifier's softmax.

A regressor's one score is a standard score of the target. A classifier's scores aim at 1 for the class and 0 for the
others. Numba can compile these functions as they stand. `totals` is a record of `state.TOTALS`, and `experts` has shape
(4, outputs). The functions write their results into their arguments.
"""

import math
from typing import Any

from fta_streaming._auto.state import EXPERTS
from fta_streaming._auto.targets import MAX_WEIGHT
from fta_streaming._inputs import Floats

LOSS_WINDOW, MIXING_RATE, _LEAST_LOSS = 200.0, 0.15, 1e-18
_SHARPNESS_RATE, _MAX_SHARPNESS, _BIAS_RATE = 0.02, 30.0, 0.005


def softmax(logits: Floats) -> None:
    top, total = -math.inf, 0.0
    for logit in logits:
        top = max(top, logit)
    for i in range(len(logits)):
        logits[i] = math.exp(logits[i] - top)
        total += logits[i]
    for i in range(len(logits)):
        logits[i] /= total


def mix(totals: Any, experts: Floats, shares: Floats, scores: Floats) -> None:
    """An expert's share falls exponentially with its recent loss, as a multiple of the best expert's."""
    losses = totals["losses"]
    least = min(losses[0], losses[1], losses[2], losses[3])
    for i in range(EXPERTS):
        shares[i] = -MIXING_RATE * min(totals["experience"], LOSS_WINDOW) * (losses[i] / least - 1) if least else 0.0
    softmax(shares)
    for output in range(len(scores)):
        scores[output] = 0.0
        for i in range(EXPERTS):
            scores[output] += shares[i] * experts[i, output]


def probabilities(totals: Any, scores: Floats, biases: Floats, out: Floats) -> None:
    for i in range(len(scores)):
        out[i] = totals["sharpness"] * scores[i] + biases[i]
    softmax(out[: len(scores)])


def calibrate(totals: Any, scores: Floats, biases: Floats, predicted: Floats, label: float, importance: float) -> None:
    """One gradient step on the log loss, for the softmax's biases and the logarithm of its inverse temperature."""
    slope = 0.0
    for i in range(len(scores)):
        error = (i == label) - predicted[i]
        slope += error * scores[i]
        biases[i] += _BIAS_RATE * min(importance, MAX_WEIGHT) * error
    change = min(max(_SHARPNESS_RATE * importance * totals["sharpness"] * slope, -0.5), 0.5)
    totals["sharpness"] = min(max(totals["sharpness"] * math.exp(change), 1.0), _MAX_SHARPNESS)


def to_errors(totals: Any, experts: Floats, target: float, importance: float) -> None:
    """Replace each expert's scores by its errors, and update its recent loss. A classifier's is a squared hinge."""
    rate = max(1 / LOSS_WINDOW, 3 / (totals["experience"] + 4))  # The first, poor predictions are soon forgotten.
    for expert in range(EXPERTS):
        loss = 0.0
        for i in range(experts.shape[1]):
            score = experts[expert, i]
            if totals["classifies"]:
                error = max(1 - score, 0.0) if i == target else min(-score, 0.0)
                loss += min(error * error, 1.0)
            else:
                error = target - score
                loss += error * error
            experts[expert, i] = error
        kept = totals["losses"][expert] * (1 - rate * min(importance, 1.0))
        totals["losses"][expert] = kept + rate * min(importance, MAX_WEIGHT) * loss + _LEAST_LOSS
