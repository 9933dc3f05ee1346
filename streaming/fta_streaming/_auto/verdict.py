"""From the heads' four opinions to one prediction, and from its target to their errors.

These are plain functions of numbers, which Numba can compile as they stand. `opinions` has a row for each. A
regressor's one output is in standard deviations of the target. A classifier's aim at 1 for the class and 0 otherwise.
"""

import math

from fta_streaming._auto.moments import DEVIATION, MEAN, include, reach
from fta_streaming._auto.state import FIRST_LOSS, OPINIONS, SHARPNESS, STEPS
from fta_streaming._inputs import Floats

_LOSS_MEMORY = 200.0  # Examples.
_DECISIVENESS = 0.15
_SHARPNESS_RATE, _SHARPEST = 0.02, 30.0
HEAVIEST = 100.0  # In sums over examples, one with more importance than this would drown the rest for too long.


def blend(opinions: Floats, totals: Floats, scores: Floats) -> None:
    """Fill `scores` with the opinions' mean. An opinion's weight falls exponentially with its excess recent loss."""
    least, total = math.inf, 0.0
    for opinion in range(OPINIONS):
        least = min(least, totals[FIRST_LOSS + opinion])
    for output in range(len(scores)):
        scores[output] = 0.0
    for opinion in range(OPINIONS):
        excess = totals[FIRST_LOSS + opinion] / least - 1 if least else 0.0
        weight = math.exp(-_DECISIVENESS * min(totals[STEPS], _LOSS_MEMORY) * excess)
        total += weight
        for output in range(len(scores)):
            scores[output] += weight * opinions[opinion, output]
    for output in range(len(scores)):
        scores[output] /= total


def announce(scores: Floats, totals: Floats, classifies: bool, out: Floats) -> None:
    """Fill `out` with the prediction: a number in the target's units, or a softmax over the classes."""
    if not classifies:
        out[0] = totals[MEAN] + totals[DEVIATION] * scores[0]
        return
    top, total = -math.inf, 0.0
    for output in range(len(scores)):
        top = max(top, scores[output])
    for output in range(len(scores)):
        out[output] = math.exp(totals[SHARPNESS] * (scores[output] - top))
        total += out[output]
    for output in range(len(scores)):
        out[output] /= total


def sharpen(scores: Floats, totals: Floats, probabilities: Floats, label: int, importance: float) -> None:
    """One step down the log loss, for the logarithm of the softmax's sharpness."""
    lead = scores[label]
    for output in range(len(scores)):
        lead -= probabilities[output] * scores[output]
    change = min(max(_SHARPNESS_RATE * importance * totals[SHARPNESS] * lead, -0.5), 0.5)
    totals[SHARPNESS] = min(max(totals[SHARPNESS] * math.exp(change), 1.0), _SHARPEST)


def judge(opinions: Floats, outputs: int, totals: Floats, classifies: bool, target: float, importance: float) -> None:
    """Replace each opinion by its error, and count that in its recent loss. A class's `target` is its number."""
    goal = 0.0
    if not classifies:
        if totals[DEVIATION]:
            goal = min(max(target - totals[MEAN], -reach(totals)), reach(totals)) / totals[DEVIATION]
        include(totals, target, min(importance, 1.0))
    kept = min(1 - 1 / _LOSS_MEMORY, 1 - 3 / (totals[STEPS] + 4))  # The first, poor predictions are soon forgotten.
    for opinion in range(OPINIONS):
        loss = 0.0
        for output in range(outputs):
            score = opinions[opinion, output]
            if classifies:  # A score beyond its aim is no error.
                error = max(1 - score, 0.0) if output == target else min(-score, 0.0)
                loss += min(error * error, 1.0)
            else:
                error = goal - score
                loss += error * error
            opinions[opinion, output] = error
        totals[FIRST_LOSS + opinion] = kept * totals[FIRST_LOSS + opinion] + min(importance, HEAVIEST) * loss + 1e-15
    totals[STEPS] += 1
